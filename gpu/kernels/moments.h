// The sums of a MomentsOp, over the particles i of each swarm and at each position p:
//   first[p] = sum_i a[i] z[i][p]    second[p] = sum_i b[i] (z[i][p]^2 - 1)
//
// A thread block owns MOMENTS_THREADS / split_k positions of one swarm (grid axis 0) and a slice of `slice_size`
// particles (axis 1). `split_k` neighbouring threads share a position, and each adds every split_k-th particle in
// order. It is the particles' interleave or 1, so that a warp reads neighbouring floats. Each slice's sums are laid out
// like the swarms' vectors, one slice after another; reduce_slices_kernel adds them if there are several.

#ifndef FASCICLE_KERNELS_MOMENTS_H
#define FASCICLE_KERNELS_MOMENTS_H

#include "gpu/kernels/thread_context.h"

KERNEL(MOMENTS_THREADS, 1)
moments_kernel(MomentsArgs args, int split_k, int slice_size, GLOBAL const float* particles,
               GLOBAL const float* scalars, GLOBAL float* first, GLOBAL float* second, Uint64 second_offset) {
  SHARED_ARRAY(first_parts, MOMENTS_THREADS);
  SHARED_ARRAY(second_parts, MOMENTS_THREADS);
  grid_launch_dependents();
  const int positions = MOMENTS_THREADS / split_k;
  const int blocks_per_swarm = (args.swarms.length + positions - 1) / positions;
  const int swarm = BLOCK_IDX(0) / blocks_per_swarm;
  const int position = BLOCK_IDX(0) % blocks_per_swarm * positions + THREAD_IDX / split_k;
  // The swarms that pad the last packet get sums of 0.
  const bool exists = swarm < args.swarms.instances && position < args.swarms.length;
  const int swarm_start = imin(swarm, args.swarms.instances - 1) * args.swarm_size;
  const int start = swarm_start + BLOCK_IDX(1) * slice_size;
  const int end = exists ? imin(start + slice_size, swarm_start + args.swarm_size) : 0;
  GLOBAL const float* const elements = particles + (size_t)position * args.particles.interleave;
  GLOBAL const float* const a = scalars + (size_t)args.weights * args.stride;
  GLOBAL const float* const b = a + args.stride;
  grid_dependency_wait();
  float first_sum = 0;
  float second_sum = 0;
  _Pragma("unroll 8") for (int i = start + THREAD_IDX % split_k; i < end; i += split_k) {
    const int lane = i & (args.particles.interleave - 1);  // element_at without its division
    const float z = elements[(size_t)(i - lane) * args.particles.length + lane];
    first_sum += a[i] * z;
    second_sum += b[i] * (z * z - 1);
  }
  first_parts[THREAD_IDX] = first_sum;
  second_parts[THREAD_IDX] = second_sum;
  SYNC_THREADS();
  if (THREAD_IDX % split_k != 0 || position >= args.swarms.length) return;
  for (int part = 1; part < split_k; ++part) {
    first_sum += first_parts[THREAD_IDX + part];
    second_sum += second_parts[THREAD_IDX + part];
  }
  const size_t element = BLOCK_IDX(1) * element_count(args.swarms) + element_at(args.swarms, swarm, position);
  first[element] = first_sum;
  second[second_offset + element] = second_sum;
}

#endif
