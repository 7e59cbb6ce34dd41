// The index of the first lowest value: of each swarm's records for a SelectOp, and of all the losses for a BestOp.
//
// Both reduce in two steps. First a thread block of SELECT_THREADS owns a chunk of SELECT_CHUNK particles, and writes
// the chunk's minimum to `minima`. Then one block for each swarm reduces its chunks. A minimum is a sort key above the
// particle's index in its swarm, so that the lower index wins a tie.

#ifndef FASCICLE_KERNELS_SELECTION_H
#define FASCICLE_KERNELS_SELECTION_H

#include "gpu/kernels/sort.h"

#define NO_MINIMUM (~(Uint64)0)

DEVICE Uint64 lower_of(Uint64 a, Uint64 b) { return a < b ? a : b; }
DEVICE Uint64 keyed_index(unsigned key, int index) { return (Uint64)key << 32 | (unsigned)index; }
DEVICE int index_in(Uint64 keyed) { return (int)(keyed & 0xFFFFFFFFU); }

// The minimum over the block, in every thread. `memory` has two floats for each thread.
DEVICE Uint64 block_minimum(SHARED float* memory, Uint64 lowest) {
  SHARED Uint64* const values = (SHARED Uint64*)memory;
  for (int reach = SELECT_THREADS / 8; reach > 0; reach /= 8) {
    values[THREAD_IDX] = lowest;
    SYNC_THREADS();
    UNROLL_ALWAYS for (int i = 1; i < 8; ++i) lowest =
        lower_of(lowest, values[(THREAD_IDX + i * reach) % SELECT_THREADS]);
    SYNC_THREADS();
  }
  return lowest;
}

DEVICE int first_lowest_of_chunks(SHARED float* memory, GLOBAL const Uint64* minima, int chunks) {
  Uint64 lowest = NO_MINIMUM;
  _Pragma("unroll 4") for (int i = THREAD_IDX; i < chunks; i += SELECT_THREADS) lowest = lower_of(lowest, minima[i]);
  return index_in(block_minimum(memory, lowest));
}

// Lowers the records and advances the clocks. A swarm of one chunk gets its LEADER here, and needs no `minima`.
KERNEL(SELECT_THREADS, 1) select_kernel(SelectArgs args, int chunks, GLOBAL float* scalars, GLOBAL Uint64* minima) {
  SHARED_ARRAY(memory, 2 * SELECT_THREADS);
  grid_launch_dependents();
  const int swarm = BLOCK_IDX(0) / chunks;
  const int start = BLOCK_IDX(0) % chunks * SELECT_CHUNK;
  const int end = imin(start + SELECT_CHUNK, args.swarm_size);
  GLOBAL float* const members = scalars + (size_t)swarm * args.swarm_size;
  const size_t stride = args.stride;
  grid_dependency_wait();
  Uint64 lowest = NO_MINIMUM;
  for (int i = start + THREAD_IDX; i < end; i += SELECT_THREADS) {
    const float record = fmin(members[RECORD * stride + i], members[LOSS * stride + i]);
    members[CLOCK * stride + i] += 1;
    members[RECORD * stride + i] = record;
    lowest = lower_of(lowest, keyed_index(loss_key(record), i));
  }
  lowest = block_minimum(memory, lowest);
  if (THREAD_IDX == 0 && chunks == 1) scalars[LEADER * stride + swarm] = (float)index_in(lowest);
  if (THREAD_IDX == 0 && chunks > 1) minima[BLOCK_IDX(0)] = lowest;
}

KERNEL(SELECT_THREADS, 1)
leader_kernel(SelectArgs args, int chunks, GLOBAL float* scalars, GLOBAL const Uint64* minima) {
  SHARED_ARRAY(memory, 2 * SELECT_THREADS);
  grid_launch_dependents();
  grid_dependency_wait();
  const int leader = first_lowest_of_chunks(memory, minima + (size_t)BLOCK_IDX(0) * chunks, chunks);
  if (THREAD_IDX == 0) scalars[(size_t)LEADER * args.stride + BLOCK_IDX(0)] = (float)leader;
}

// Turns the fitnesses into losses. It flips the sign bit, because negating a float may flush a subnormal number.
KERNEL(SELECT_THREADS, 1)
take_fitness_kernel(BestArgs args, GLOBAL const unsigned* fitness, GLOBAL unsigned* losses, GLOBAL Uint64* minima) {
  SHARED_ARRAY(memory, 2 * SELECT_THREADS);
  grid_launch_dependents();
  const int start = BLOCK_IDX(0) * SELECT_CHUNK;
  const int end = imin(start + SELECT_CHUNK, args.candidates.instances);
  grid_dependency_wait();
  Uint64 lowest = NO_MINIMUM;
  for (int i = start + THREAD_IDX; i < end; i += SELECT_THREADS) {
    const unsigned loss = fitness[i] ^ (args.maximizes ? 0x80000000U : 0U);
    losses[i] = loss;
    lowest = lower_of(lowest, keyed_index(sort_key(bits_as_float((int)loss)), i));
  }
  lowest = block_minimum(memory, lowest);
  if (THREAD_IDX == 0) minima[BLOCK_IDX(0)] = lowest;
}

KERNEL(SELECT_THREADS, 1)
update_best_kernel(int chunks, GLOBAL const Uint64* minima, GLOBAL const float* losses, GLOBAL float* status) {
  SHARED_ARRAY(memory, 2 * SELECT_THREADS);
  grid_launch_dependents();
  grid_dependency_wait();
  const int leader = first_lowest_of_chunks(memory, minima, chunks);
  if (THREAD_IDX != 0) return;
  const bool improved = sort_key(losses[leader]) < sort_key(status[STATUS_LOSS]);
  status[STATUS_LEADER] = (float)leader;
  status[STATUS_IMPROVED] = improved ? 1.0F : 0.0F;
  if (!improved) return;
  status[STATUS_INSTANCE] = (float)leader;
  status[STATUS_LOSS] = losses[leader];
}

// A thread owns one position of the best candidate's vector.
KERNEL(256, 1)
copy_best_kernel(BestArgs args, GLOBAL const float* status, GLOBAL const float* candidates, GLOBAL float* best) {
  grid_launch_dependents();
  const int position = BLOCK_IDX(0) * BLOCK_DIM + THREAD_IDX;
  grid_dependency_wait();
  if (position < args.candidates.length && status[STATUS_IMPROVED] != 0)
    best[position] = candidates[element_at(args.candidates, (int)status[STATUS_LEADER], position)];
}

#endif
