// A dense contraction whose reduction is not a plain sum, over many samples:
//
//   Y[t][n] = epilogue(bias[t] + reduce_k term(W[t][k], X[k][n]))
//
// for a target t, a source k and a sample n, such as max over min in a fuzzy system or a distance in a radial layer. A
// thread keeps `tile` targets by four samples in registers. All threads of a block have the same targets, whose weights
// pass through shared memory as [k][t]. `split_k` threads share each reduction, and their parts are combined in a fixed
// order.

#ifndef FASCICLE_KERNELS_CONTRACT_NON_SUM_H
#define FASCICLE_KERNELS_CONTRACT_NON_SUM_H

#include "gpu/kernels/contract.h"
#include "gpu/kernels/epilogue_vec4.h"
#include "gpu/kernels/thread_context.h"

// Max over min, computed on the floats' bits as signed ints. It pays because Hopper finds the largest of three ints as
// fast as the larger of two floats. Those ints sort wrongly only among negative floats, so a result that is not
// negative is right. A fuzzy system has no others, but a thread block that finds one starts again on floats.
enum { CONTRACT_MAX_MIN_OF_BITS = -1 };

// As an int, a NaN must lie above every weight.
DEVICE float with_positive_nan(float value) {
#ifdef __CUDACC__
  return value + 0.0F;  // gives the canonical NaN, and leaves the busy integer units alone
#else
  return value == value ? value : infinity();
#endif
}

// Copies the weights of source k, for `tile` targets from `first_target` on, to this thread's row of `weight_tile`.
DEVICE void stage_weight_tile(SHARED float* weight_tile, Column col, LinkBlock links, int tile, int first_target,
                              int k) {
  const int first = links.weight + k * links.source_stride;
  FOR_UNROLLED(j, WIDE_TILE / 4) {
    if (4 * j >= tile) continue;
    float four[4];
    FOR_UNROLLED(i, 4)
      four[i] = weight_at(col, first + imin(first_target + 4 * j + i, links.targets - 1) * links.target_stride);
    ((SHARED float4*)weight_tile)[THREAD_IDX * (tile / 4) + j] = to_float4(four);
  }
}

// Combines source k into `sums`, which is [tile][4 samples].
DEVICE void accumulate_vec4(SHARED const float* weight_tile, int k, float4 activations, int op, int tile, float* sums) {
  float x[4];
  from_float4(activations, x);
  FOR_UNROLLED(j, WIDE_TILE / 4) {
    if (4 * j >= tile) continue;
    float weights[4];
    from_float4(((SHARED const float4*)weight_tile)[k * (tile / 4) + j], weights);
    FOR_UNROLLED(n, 16)
      sums[16 * j + n] = contract_combine(op, sums[16 * j + n], contract_term(op, weights[n / 4], x[n % 4]));
  }
}

// Max over min for the two sources k and l at once. They may be the same source.
DEVICE void accumulate_pair_of_bits(SHARED const float* weight_tile, int k, int l, float4 first, float4 second,
                                    float* sums) {
  float x[8];
  from_float4(first, x);
  from_float4(second, x + 4);
  FOR_UNROLLED(c, 8) x[c] = with_positive_nan(x[c]);
  FOR_UNROLLED(j, WIDE_TILE / 4) {
    float weights[8];
    from_float4(((SHARED const float4*)weight_tile)[k * (WIDE_TILE / 4) + j], weights);
    from_float4(((SHARED const float4*)weight_tile)[l * (WIDE_TILE / 4) + j], weights + 4);
    FOR_UNROLLED(n, 16) {
      sums[16 * j + n] = bits_as_float(imax3(float_as_bits(sums[16 * j + n]),
                                             min(float_as_bits(weights[n / 4]), float_as_bits(x[n % 4])),
                                             min(float_as_bits(weights[4 + n / 4]), float_as_bits(x[4 + n % 4]))));
    }
  }
}

// Combines this thread's sources: runs of four that start at k and lie `jump` apart. Each run's activations are loaded
// one iteration ahead, to hide the latency.
DEVICE void accumulate_dense_links(SHARED const float* weight_tile, GLOBAL const float* sources, int pitch, int k,
                                   int jump, int end, int op, int tile, float* sums) {
#define ACTIVATIONS_OF(link) (*(GLOBAL const float4*)(sources + (size_t)(link) * pitch))
  float4 activations[4];
  if (k + 4 <= end)
    FOR_UNROLLED(i, 4) activations[i] = ACTIVATIONS_OF(k + i);
  for (; k + 4 <= end; k += jump) {
    const int next = k + jump + 4 <= end ? k + jump : k;
    FOR_UNROLLED(pair, 2) {
      const int i = 2 * pair;
      if (op == CONTRACT_MAX_MIN_OF_BITS)
        accumulate_pair_of_bits(weight_tile, k + i, k + i + 1, activations[i], activations[i + 1], sums);
      FOR_UNROLLED(n, 2) {
        if (op != CONTRACT_MAX_MIN_OF_BITS) accumulate_vec4(weight_tile, k + i + n, activations[i + n], op, tile, sums);
        activations[i + n] = ACTIVATIONS_OF(next + i + n);
      }
    }
  }
  _Pragma("unroll 1") for (; k < end; ++k) {
    if (op == CONTRACT_MAX_MIN_OF_BITS) {
      accumulate_pair_of_bits(weight_tile, k, k, ACTIVATIONS_OF(k), ACTIVATIONS_OF(k), sums);
    } else {
      accumulate_vec4(weight_tile, k, ACTIVATIONS_OF(k), op, tile, sums);
    }
  }
}

// The thread blocks go through the tiles of targets first, so that those which read the same activations run at the
// same time. Then come the blocks of samples, and the units.
// Returns whether one of this thread's reductions was negative.
DEVICE bool run_non_sum(SHARED float* weight_tile, PassArgs args, LaunchInfo launch_info, Contraction contraction,
                        int split_k, int reduction, bool on_bits, int tile, GLOBAL float* scratch,
                        GLOBAL const int* tables, GLOBAL float* weights) {
  grid_launch_dependents();
  const int own = THREAD_IDX;
  const int tiles = (contraction.links.targets + tile - 1) / tile;
  const int first_target = BLOCK_IDX(0) % tiles * tile;
  const int vec4s = GEMM_THREADS / split_k;
  const int all_vec4s = launch_info.columns / 4;
  const int blocks = (all_vec4s + vec4s - 1) / vec4s;
  const int wanted = BLOCK_IDX(0) / tiles % blocks * vec4s + own % vec4s;
  const int vec4 = imin(wanted, all_vec4s - 1);

  const Column col = vec4_column(args, launch_info, BLOCK_IDX(0) / tiles / blocks, vec4, scratch, tables, weights);
  GLOBAL const float* const sources = col.slots + (size_t)contraction.links.source * launch_info.columns;

  float sums[4 * WIDE_TILE];
  FOR_UNROLLED(i, 4 * WIDE_TILE) sums[i] = contract_identity(reduction);
  for (int done = 0; done < contraction.links.sources; done += GEMM_THREADS) {
    const int count = imin(contraction.links.sources - done, GEMM_THREADS);
    if (own < count) stage_weight_tile(weight_tile, col, contraction.links, tile, first_target, done + own);
    grid_dependency_wait();
    SYNC_THREADS();

    GLOBAL const float* const first = sources + (size_t)done * launch_info.columns;
    const int k = own / vec4s * 4;
    if (on_bits) {
      accumulate_dense_links(weight_tile, first, launch_info.columns, k, split_k * 4, count, CONTRACT_MAX_MIN_OF_BITS,
                             tile, sums);
    } else {
      accumulate_dense_links(weight_tile, first, launch_info.columns, k, split_k * 4, count, reduction, tile, sums);
    }
    SYNC_THREADS();
  }

  // The split-K parts meet in shared memory, four targets at a time. The threads that shared a reduction then share
  // those targets' epilogues.
  bool has_negative = false;
  for (int j = 0; j < tile / 4; ++j) {
    FOR_UNROLLED(i, WIDE_TILE) {
      if (i < tile && i / 4 == j)
        ((SHARED float4*)weight_tile)[i % 4 * GEMM_THREADS + THREAD_IDX] = to_float4(sums + 4 * i);
    }
    SYNC_THREADS();
    for (int i = own / vec4s; i < 4; i += split_k) {
      const int target = first_target + 4 * j + i;
      if (target >= contraction.links.targets || wanted >= all_vec4s) continue;
      float ends[4];
      FOR_UNROLLED(c, 4) ends[c] = contract_identity(reduction);
      for (int part = 0; part < split_k; ++part) {
        float more[4];
        from_float4(((SHARED const float4*)weight_tile)[i * GEMM_THREADS + part * vec4s + own % vec4s], more);
        FOR_UNROLLED(c, 4) ends[c] = contract_combine(reduction, ends[c], more[c]);
      }
      FOR_UNROLLED(c, 4) has_negative = has_negative || ends[c] < 0;
      const float bias = bias_of(col, contraction, target);
      FOR_UNROLLED(c, 4) ends[c] = contract_finish(reduction, ends[c]) + bias;
      apply_epilogue_vec4(col, contraction, target, ends, false);
    }
    SYNC_THREADS();
  }
  return has_negative;
}

KERNEL(GEMM_THREADS, 2)
non_sum_kernel(PassArgs args, LaunchInfo launch_info, Contraction contraction, int split_k, ARRAY_PARAMS) {
  SHARED_ARRAY(weight_tile, WIDE_TILE * GEMM_THREADS);
  run_non_sum(weight_tile, args, launch_info, contraction, split_k, contraction.op, false, NARROW_TILE, scratch, tables,
              v0);
}

KERNEL(GEMM_THREADS, 2)
max_min_kernel(PassArgs args, LaunchInfo launch_info, Contraction contraction, int split_k, ARRAY_PARAMS) {
  SHARED_ARRAY(weight_tile, WIDE_TILE * GEMM_THREADS);
  SHARED_ARRAY(negatives, 4);
  ThreadContext ctx;
  ctx.thread = THREAD_IDX;
  ctx.reduce_buffer = weight_tile;
  _Pragma("unroll 1") for (int attempt = 0; attempt < 2; ++attempt) {
    const bool has_negative = run_non_sum(weight_tile, args, launch_info, contraction, split_k,
                                          CONTRACT_MAX + COMBINE_MIN, attempt == 0, WIDE_TILE, scratch, tables, v0);
    const float count = block_reduce(&ctx, REDUCE_SUM, has_negative ? 1.0F : 0.0F, GEMM_THREADS, 1);
    if (ctx.thread == 0) negatives[0] = count;
    SYNC_THREADS();
    if (negatives[0] == 0) break;
  }
}

#endif
