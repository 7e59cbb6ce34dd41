// The rank of each particle in its swarm by loss, as SelectArgs::fitness_ranks defines it:
//   rank[i] = (the number of losses < loss[i]  +  the number of losses <= loss[i]  -  1) / 2
//
// A merge sort orders each swarm's losses as 32-bit keys, and binary searches in the sorted keys then give both counts,
// so no indices are sorted. A thread owns one key in every kernel. In sort_tiles_kernel a thread block owns a tile of
// SORT_TILE keys of one swarm; in the others blocks do not matter. The keys are [swarms, swarm_size], and a "run" is a
// sorted stretch of them. A swarm's last run may be short. No kernel uses atomics, so every launch gives the same bits.

#ifndef FASCICLE_KERNELS_SORT_H
#define FASCICLE_KERNELS_SORT_H

#include "gpu/kernels/thread_context.h"

// Keys compare as their floats do, with -0 equal to 0 and all NaNs equal and last. A key plus 1 never overflows.
DEVICE unsigned sort_key(float value) {
  const unsigned bits = (unsigned)float_as_bits(value);
  const unsigned magnitude = bits & 0x7FFFFFFFU;
  if (magnitude > 0x7F800000U) return 0xFFFFFFFEU;
  return bits == magnitude ? 0x80000000U + magnitude : 0x80000000U - magnitude;
}

// Where the device flushes subnormal numbers they tie with 0, as they do in rank_by_counting_kernel.
DEVICE unsigned loss_key(float loss) { return sort_key(loss == 0 ? 0.0F : loss); }

// The sum over MERGE_WAYS neighbouring runs r of the number of keys below bounds[r]. A run's length is a power of two,
// and only the first `count` keys exist. The binary searches advance together, so that their loads overlap.
DEVICE int count_below(GLOBAL const unsigned* keys, int count, int run, const unsigned* bounds) {
  int below[MERGE_WAYS];
  FOR_UNROLLED(r, MERGE_WAYS) below[r] = 0;
  for (int step = run; step > 0; step /= 2) {
    FOR_UNROLLED(r, MERGE_WAYS) {
      const int probe = r * run + below[r] + step - 1;
      const unsigned key = keys[imin(probe, count - 1)];
      below[r] += ((below[r] < run) & (probe < count) & (key < bounds[r])) ? step : 0;
    }
  }
  int total = 0;
  FOR_UNROLLED(r, MERGE_WAYS) total += below[r];
  return total;
}

// Makes runs of SORT_TILE keys. A thread finds its key's index in the run by counting the keys that go before it.
KERNEL(SORT_TILE, 1) sort_tiles_kernel(SelectArgs args, GLOBAL const float* scalars, GLOBAL unsigned* keys) {
  SHARED_ARRAY(memory, SORT_TILE);
  grid_launch_dependents();
  SHARED unsigned* const tile = (SHARED unsigned*)memory;
  const int tiles = (args.swarm_size + SORT_TILE - 1) / SORT_TILE;
  const int start = BLOCK_IDX(0) % tiles * SORT_TILE;
  const int first = BLOCK_IDX(0) / tiles * args.swarm_size + start;
  const bool exists = start + THREAD_IDX < args.swarm_size;
  grid_dependency_wait();
  const unsigned key = exists ? loss_key(scalars[(size_t)LOSS * args.stride + first + THREAD_IDX]) : 0xFFFFFFFFU;
  tile[THREAD_IDX] = key;
  SYNC_THREADS();
  int before = 0;
  _Pragma("unroll 16") for (int i = 0; i < SORT_TILE; ++i) before += tile[i] < key + (i < THREAD_IDX ? 1U : 0U) ? 1 : 0;
  if (exists) keys[first + before] = key;
}

// Merges each MERGE_WAYS runs at keys + from into one at keys + to. Equal keys keep the order of their runs.
KERNEL(256, 1) merge_runs_kernel(SelectArgs args, int run, GLOBAL unsigned* keys, Uint64 from, Uint64 to) {
  grid_launch_dependents();
  const int instance = BLOCK_IDX(0) * BLOCK_DIM + THREAD_IDX;
  grid_dependency_wait();
  if (instance >= args.swarms * args.swarm_size) return;
  const int in_swarm = instance % args.swarm_size;
  const int in_merged = in_swarm % (MERGE_WAYS * run);
  const int own_run = in_merged / run;
  const int first = instance - in_merged;
  const unsigned key = keys[from + instance];
  unsigned bounds[MERGE_WAYS];
  FOR_UNROLLED(r, MERGE_WAYS) bounds[r] = r < own_run ? key + 1 : r > own_run ? key : 0;
  const int before = count_below(keys + from + first, args.swarm_size - (in_swarm - in_merged), run, bounds);
  keys[to + first + before + in_merged % run] = key;
}

// The ranks, once a swarm has at most MERGE_WAYS runs at keys + from. Searching them all spares the last merge.
KERNEL(256, 1)
rank_by_search_kernel(SelectArgs args, int run, GLOBAL const unsigned* keys, Uint64 from, GLOBAL float* scalars) {
  grid_launch_dependents();
  const int instance = BLOCK_IDX(0) * BLOCK_DIM + THREAD_IDX;
  grid_dependency_wait();
  if (instance >= args.swarms * args.swarm_size) return;
  GLOBAL const unsigned* const runs = keys + from + instance / args.swarm_size * args.swarm_size;
  const unsigned key = loss_key(scalars[(size_t)LOSS * args.stride + instance]);
  int halves = -1;
  FOR_UNROLLED(or_equal, 2) {
    unsigned bounds[MERGE_WAYS];
    FOR_UNROLLED(r, MERGE_WAYS) bounds[r] = key + or_equal;
    halves += count_below(runs, args.swarm_size, run, bounds);
  }
  scalars[(size_t)args.fitness_ranks * args.stride + instance] = 0.5F * (float)halves;
}

// The ranks in swarms of at most one tile, without a sort: a thread compares its loss with all the others.
KERNEL(256, 1) rank_by_counting_kernel(SelectArgs args, GLOBAL float* scalars) {
  grid_launch_dependents();
  const int instance = BLOCK_IDX(0) * BLOCK_DIM + THREAD_IDX;
  grid_dependency_wait();
  if (instance >= args.swarms * args.swarm_size) return;
  GLOBAL const float* const losses =
      scalars + (size_t)LOSS * args.stride + instance / args.swarm_size * args.swarm_size;
  const float own = losses[instance % args.swarm_size];
  int halves = -1;
  _Pragma("unroll 8") for (int i = 0; i < args.swarm_size; ++i) halves += rank_halves_behind(own, losses[i]);
  scalars[(size_t)args.fitness_ranks * args.stride + instance] = 0.5F * (float)halves;
}

#endif
