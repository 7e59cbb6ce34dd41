// The kernels that run between passes, under either schedule.

#ifndef FASCICLE_KERNELS_UTILITY_KERNELS_H
#define FASCICLE_KERNELS_UTILITY_KERNELS_H

#include "gpu/kernels/optimizer.h"
#include "gpu/kernels/thread_context.h"
#include "gpu/kernels/tile.h"

// to[i] = sum_k matrix[row k][i] / divisor, where row k is chosen[k], or k if there is no such list. A block owns 32
// values of i, and its warps share the rows.
DEVICE void sum_rows(GLOBAL const float* matrix, Uint64 width, GLOBAL const int* chosen, int rows, float divisor,
                     SHARED float* reduce_buffer, GLOBAL float* to) {
  grid_launch_dependents();
  ThreadContext ctx;
  ctx.thread = THREAD_IDX;
  ctx.reduce_buffer = reduce_buffer;
  const size_t i = (size_t)BLOCK_IDX(0) * 32 + THREAD_IDX % 32;
  grid_dependency_wait();
  float sum = 0;
  if (i < width) {
    _Pragma("unroll 8") for (int k = THREAD_IDX / 32; k < rows; k += BLOCK_DIM / 32) sum +=
        matrix[(chosen ? chosen[k] : k) * width + i];
  }
  sum = block_reduce(&ctx, REDUCE_SUM, sum, BLOCK_DIM / 32, 32);
  if (THREAD_IDX < 32 && i < width) to[i] = sum / divisor;
}

KERNEL(256, 1)
reduce_slices_kernel(GLOBAL const float* from, Uint64 first, Uint64 count, int slices, GLOBAL float* to) {
  SHARED_ARRAY(reduce_buffer, 256);
  sum_rows(from + first, count, 0, slices, 1.0F, reduce_buffer, to);
}

KERNEL(256, 1)
mean_of_rows_kernel(GLOBAL const float* matrix, Uint64 width, GLOBAL const int* chosen, int count, GLOBAL float* mean) {
  SHARED_ARRAY(reduce_buffer, 256);
  sum_rows(matrix, width, chosen, count, (float)count, reduce_buffer, mean);
}

#define FASCICLE_AS_ELEMENT_CASE(name, reads, writes, wants) \
  case name##_rule: apply_##name(&ctx, ctx.team, rule_args, vectors, &e); break;
#define FASCICLE_AS_INSTANCE_CASE(name) FASCICLE_AS_ELEMENT_CASE(name, 0, 0, 0)

// The random numbers take most of this rule's time, and both particles of a mirrored pair have the same ones. So the
// first particle's threads draw both.
DEVICE void draw_mirrored_pair(const ThreadContext* ctx, RuleArgs rule_args, RuleVectors v) {
  if (mirrors(rule_args, WANTS_MIRRORED_NOISE, ctx->instance)) return;
  const int length = rule_args.layout.length;
  const bool has_twin = (ctx->instance + 1) % rule_args.span != 0;
  const RuleVectors twin = {v.first + length, v.second + length, v.third + length, v.fourth, v.last, v.mask, 1,
                            v.last_step};
  const int time = (int)scalar_of(ctx, CLOCK);
  TEAM_FOR(ctx->team, p, length) {
    Element e;
    load_element(&e, ctx, rule_args, v, p, BIT_OF(ES_CENTRE) | BIT_OF(ES_CENTRE_DEVIATION), WANTS_NOISE, time);
    es_draw(&e, 0);
    store_element(&e, rule_args, v, p, BIT_OF(WEIGHT) | BIT_OF(ES_OFFSET));
    e.noise[1] = half_turned(e.noise[1]);
    es_draw(&e, 0);
    if (has_twin) store_element(&e, rule_args, twin, p, BIT_OF(WEIGHT) | BIT_OF(ES_OFFSET));
  }
}

// Applies one rule to every instance; see optimizer.h. Grid axis 0 has a block for each packet of interleaved
// instances, and the blocks along axis 1 share that packet's weights.
KERNEL(256, 1) rule_kernel(RuleArgs rule_args, ARRAY_PARAMS) {
  SHARED_ARRAY(reduce_buffer, 256);
  grid_launch_dependents();
  const int width = rule_args.layout.interleave;
  ThreadContext ctx;
  ctx.args.weights = rule_args.layout;
  ctx.lanes = ACROSS_INSTANCES;
  ctx.columns = width;
  ctx.instance = BLOCK_IDX(0) * width + THREAD_IDX % width;
  ctx.thread = THREAD_IDX;
  ctx.team.rank = (BLOCK_IDX(1) * BLOCK_DIM + THREAD_IDX) / width;
  ctx.team.size = GRID_DIM(1) * BLOCK_DIM / width;
  ctx.scalars = scalars + ctx.instance;
  ctx.reduce_buffer = reduce_buffer;
  const size_t first = element_at(rule_args.layout, ctx.instance, 0);
  RuleVectors vectors = {v0 + first, v1 + first, v2 + first, v3 + first, v4 + first, mask + first, width, width};
  grid_dependency_wait();
  if (rule_args.swarm_size > 0) {
    const int swarm = imin(ctx.instance, rule_args.layout.instances - 1) / rule_args.span;
    const Layout other = {0, rule_args.layout.length, rule_args.interleave, 0};
    const int leader = rule_args.reads_leader ? (int)scalars[(size_t)LEADER * rule_args.stride + swarm] : 0;
    const size_t member = element_at(other, swarm * rule_args.swarm_size + leader, 0);
    vectors.fourth = v3 + member;
    vectors.last = v4 + member;
    vectors.last_step = rule_args.interleave;
  }
  if (rule_args.rule == es_draw_rule && width == 1) {
    draw_mirrored_pair(&ctx, rule_args, vectors);
    return;
  }
  Element e = {{0}, {0}, {0}};
  switch (rule_args.rule) {
    FASCICLE_ELEMENT_RULES(FASCICLE_AS_ELEMENT_CASE)
    FASCICLE_INSTANCE_RULES(FASCICLE_AS_INSTANCE_CASE)
    default: break;
  }
  store_sums(&e, &ctx, ctx.team, rule_args);
}

// to[i] = from[i]. A thread takes four values, so that enough loads are in flight to fill the memory bus.
KERNEL(256, 1) copy_kernel(GLOBAL const float* from, GLOBAL float* to, Uint64 count) {
  const size_t first = (size_t)BLOCK_IDX(0) * BLOCK_DIM * 4 + THREAD_IDX;
  grid_dependency_wait();
  float own[4];
  FOR_UNROLLED(n, 4) own[n] = first + n * BLOCK_DIM < count ? from[first + n * BLOCK_DIM] : 0.0F;
  FOR_UNROLLED(n, 4) {
    if (first + n * BLOCK_DIM < count) to[first + n * BLOCK_DIM] = own[n];
  }
}

// rounded[i] = values[i] in bfloat16, for runs of `count` values that lie a step apart. A thread takes four values.
KERNEL(256, 1)
round_kernel(GLOBAL const float* values, Uint64 first_value, Uint64 values_step, GLOBAL unsigned short* rounded,
             Uint64 first_rounded, Uint64 rounded_step, Uint64 count) {
  values += first_value + BLOCK_IDX(1) * values_step;
  rounded += first_rounded + BLOCK_IDX(1) * rounded_step;
  const size_t first = (size_t)BLOCK_IDX(0) * BLOCK_DIM * 4 + THREAD_IDX;
  grid_dependency_wait();
  float own[4];
  FOR_UNROLLED(n, 4) own[n] = first + n * BLOCK_DIM < count ? round_to_bf16(values[first + n * BLOCK_DIM]) : 0.0F;
  FOR_UNROLLED(n, 4) {
    // Truncating a NaN could drop all its mantissa bits, and leave an infinity.
    const unsigned bits = own[n] == own[n] ? (unsigned)float_as_bits(own[n]) >> 16 : 0x7FC0U;
    if (first + n * BLOCK_DIM < count) rounded[first + n * BLOCK_DIM] = (unsigned short)bits;
  }
}

// Copies between `rows`, which is [instance][parameter] in the public order, and the device's layout of `vectors`. A
// thread owns one float.
KERNEL(256, 1) pack_kernel(PackArgs how, GLOBAL float* vectors, GLOBAL float* rows, GLOBAL const int* positions) {
  const size_t i = (size_t)BLOCK_IDX(0) * BLOCK_DIM + THREAD_IDX;
  const size_t instance = i / how.width;
  const int flat = (int)(i - instance * how.width);
  grid_dependency_wait();
  if (instance >= (size_t)how.layout.instances) return;
  GLOBAL float* const element = vectors + element_at(how.layout, (int)instance, how.has_table ? positions[flat] : flat);
  if (how.into_vectors) {
    *element = rows[(how.picks_rows ? (size_t)positions[instance] : instance) * how.pitch + flat];
  } else {
    rows[i] = *element;
  }
}

#endif
