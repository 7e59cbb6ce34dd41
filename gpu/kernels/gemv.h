// Dense contractions for one sample, with lanes across neurons. They are matrix-vector products (GEMV):
//
//   y[t] = epilogue(bias[t] + sum_k W[t][k] x[k])
//
// for a target t and a source k, or in a radial layer the Euclidean distance between W[t] and x. `split_k` threads
// share one target's sum, so a block computes threads / split_k targets at a time.
#ifndef FASCICLE_KERNELS_GEMV_H
#define FASCICLE_KERNELS_GEMV_H

#include "gpu/kernels/bf16.h"
#include "gpu/kernels/contract.h"

#if !defined(LANES) || LANES_ACROSS_NEURONS

// Which weights a thread reads. Neighbouring threads read neighbouring weights, whether W is stored by target or by
// source, so that the loads coalesce.
typedef struct {
  int rows;   // targets that the block computes at a time
  int row;    // this thread's target among them
  int first;  // its first source
  int jump;   // sources from one of its loads to the next
  int loads;
  int step;  // distance between the threads that share a target
} GemvThreadMap;

DEVICE GemvThreadMap gemv_thread_map(const ThreadContext* ctx, LinkBlock links, GemvConfig config) {
  const int rows = ctx->threads / config.split_k;
  const bool along = links.source_stride == 1;
  const int jump = config.split_k * config.width;
  const GemvThreadMap thread_map = {rows,
                                    along ? ctx->thread / config.split_k : ctx->thread % rows,
                                    (along ? ctx->thread % config.split_k : ctx->thread / rows) * config.width,
                                    jump,
                                    (links.sources + jump - 1) / jump,
                                    along ? 1 : rows};
  return thread_map;
}

#ifdef LANES  // a fused kernel knows the count, and can drop the unused loads of a batch
#define IS_LOADED(i) ((i) < thread_map.loads)
#else
#define IS_LOADED(i) true
#endif

// This thread's part of target t's sum. Loads are issued in batches, so that several are in flight. With `waits`, the
// weights are loaded before waiting for the previous kernel, and the activations after it.
//
// With fused SGD, x holds deltas, and each weight is also updated: W[t][k] += scale * activation[t] * x[k]. The row is
// then read from its end, because the forward pass left that part in the cache.
DEVICE float gemv_partial_sum(Column col, LinkBlock links, GemvConfig config, GemvThreadMap thread_map, int t,
                              bool distance, bool waits, float scale) {
  WEIGHT_SPACE float* row = col.weights + links.weight + t * links.target_stride;
  SLOT_SPACE const float* activations = col.slots + links.source;
  float sum = 0;
#define SUM_IN_BATCHES(Value, batch, multiply_add, add_distance, moved)                                            \
  for (int done = 0; done < thread_map.loads; done += (batch)) {                                                   \
    const int first =                                                                                              \
        thread_map.first +                                                                                         \
        (config.sgd_slot < 0 ? done : (thread_map.loads - 1) / (batch) * (batch) - done) * thread_map.jump;        \
    Value weights[batch];                                                                                          \
    Value values[batch];                                                                                           \
    FOR_UNROLLED(i, batch) {                                                                                       \
      const int k = first + i * thread_map.jump;                                                                   \
      weights[i] = IS_LOADED(i) && k < links.sources ? *(WEIGHT_SPACE const Value*)(row + k * links.source_stride) \
                                                     : ZERO(Value);                                                \
    }                                                                                                              \
    if (waits) grid_dependency_wait();                                                                             \
    FOR_UNROLLED(i, batch) {                                                                                       \
      const int k = first + i * thread_map.jump;                                                                   \
      values[i] = IS_LOADED(i) && k < links.sources ? *(SLOT_SPACE const Value*)(activations + k) : ZERO(Value);   \
    }                                                                                                              \
    const float factor = config.sgd_slot < 0 ? 0.0F : scale * col.slots[config.sgd_slot + t];                      \
    FOR_UNROLLED(i, batch) {                                                                                       \
      const int k = first + i * thread_map.jump;                                                                   \
      if (IS_LOADED(i))                                                                                            \
        sum = distance ? add_distance(weights[i], values[i], sum) : multiply_add(weights[i], values[i], sum);      \
      if (config.sgd_slot >= 0 && k < links.sources)                                                               \
        *(WEIGHT_SPACE Value*)(row + k * links.source_stride) = moved(factor, values[i], weights[i]);              \
    }                                                                                                              \
  }
  if (config.width == 4) {
    SUM_IN_BATCHES(float4, 4, dot4, add_squared_differences4, axpy4)
  } else if (config.sgd_slot >= 0) {
    SUM_IN_BATCHES(float, 8, fma, add_squared_difference, fma)
  } else {
    SUM_IN_BATCHES(float, 16, fma, add_squared_difference, fma)
  }
  return sum;
}

#if STREAMS_BF16
// The same from the weights' copy in bfloat16, with the activations rounded too.
DEVICE float gemv_partial_sum_in_bf16(const ThreadContext* ctx, LinkBlock links, GemvConfig config,
                                      GemvThreadMap thread_map, int t) {
  GLOBAL const unsigned short* const row = ctx->rounded_weights + links.weight + t * links.target_stride;
  float sum = 0;
  _Pragma("unroll 8") for (int i = 0; i < thread_map.loads; ++i) {
    // A load beyond the row repeats its last one and counts for nothing, since a branch would keep the loads apart.
    const int wanted = thread_map.first + i * thread_map.jump;
    const int k = imin(wanted, links.sources - config.width);
    float weights[8];
    float values[8] = {0};
    load_bf16(row + k * links.source_stride, config.width, weights);
    SLOT_SPACE const float* const activations = ctx->col.slots + links.source + k;
    if (config.width == 1) values[0] = *activations;
    FOR_UNROLLED(n, config.width / 4) from_float4(((SLOT_SPACE const float4*)activations)[n], values + 4 * n);
    float added = sum;
    FOR_UNROLLED(c, config.width) added += weights[c] * half_of(pair_of(values[c / 2 * 2], values[c | 1]), c % 2);
    sum = wanted < links.sources ? added : sum;
  }
  return sum;
}
#endif

// Loads this thread's weights into registers, where they stay for the whole launch. Each target's bias follows its
// weights.
DEVICE void load_register_weights(const ThreadContext* ctx, Contraction contraction, GemvConfig config,
                                  float* register_weights) {
  const LinkBlock links = contraction.links;
  const GemvThreadMap thread_map = gemv_thread_map(ctx, links, config);
  register_weights += config.register_offset;
  UNROLL for (int first = 0; first < links.targets; first += thread_map.rows) {
    const int t = imin(first + thread_map.row, links.targets - 1);
    UNROLL for (int i = 0; i < thread_map.loads * config.width; ++i) {
      const int k = thread_map.first + i / config.width * thread_map.jump + i % config.width;
      *register_weights++ = k < links.sources
                                ? weight_at(ctx->col, links.weight + t * links.target_stride + k * links.source_stride)
                                : 0.0F;
    }
    *register_weights++ = thread_map.first == 0 ? bias_of(ctx->col, contraction, t) : 0.0F;
  }
}

DEVICE float gemv_partial_sum_in_registers(Column col, LinkBlock links, GemvConfig config, GemvThreadMap thread_map,
                                           const float* register_weights) {
  SLOT_SPACE const float* activations = col.slots + links.source + thread_map.first;
  float sums[2] = {register_weights[thread_map.loads * config.width], 0};  // two sums hide the FMA latency
  UNROLL for (int i = 0; i < thread_map.loads; ++i) {
    if ((i + 1) * thread_map.jump > links.sources && thread_map.first + i * thread_map.jump >= links.sources) continue;
    if (config.width == 4) {
      const float4 weights = {register_weights[4 * i], register_weights[4 * i + 1], register_weights[4 * i + 2],
                              register_weights[4 * i + 3]};
      sums[i % 2] = dot4(weights, *(SLOT_SPACE const float4*)(activations + i * thread_map.jump), sums[i % 2]);
    } else {
      sums[i % 2] += register_weights[i] * activations[i * thread_map.jump];
    }
  }
  return sums[0] + sums[1];
}

// Computes the targets [start, start + count), as far as they exist. Every thread of the block must call it.
DEVICE void run_gemv(const ThreadContext* ctx, Contraction contraction, GemvConfig config,
                     const float* register_weights, int start, int count, bool waits, float scale) {
  const LinkBlock links = contraction.links;
  const bool distance = contraction.op == CONTRACT_DISTANCE;
  const GemvThreadMap thread_map = gemv_thread_map(ctx, links, config);
  const int end = imin(start + count, links.targets);
  int round = 0;
  UNROLL for (int done = 0; done < count; done += thread_map.rows, ++round) {
    const int t = start + done + thread_map.row;
    float sum = 0;
    if (config.register_offset >= 0) {
      sum = gemv_partial_sum_in_registers(
          ctx->col, links, config, thread_map,
          register_weights + config.register_offset + round * (thread_map.loads * config.width + 1));
    } else if (t < end) {
      const float bias = thread_map.first == 0 && !distance ? bias_of(ctx->col, contraction, t) : 0.0F;
#if STREAMS_BF16
      sum = gemv_partial_sum_in_bf16(ctx, links, config, thread_map, t) + bias;
#else
      sum = gemv_partial_sum(ctx->col, links, config, thread_map, t, distance, waits, scale) + bias;
#endif
    }
    if (waits) grid_dependency_wait();
    sum = block_reduce(ctx, REDUCE_SUM, sum, config.split_k, thread_map.step);
    if (thread_map.first == 0 && t < end)
      apply_epilogue(ctx->col, contraction, t, distance ? sqrt(sum) + bias_of(ctx->col, contraction, t) : sum);
  }
}

#endif

#endif
