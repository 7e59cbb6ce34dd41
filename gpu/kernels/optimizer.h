// Applies the rules of engine/formulas/update_rules.h to one instance. For an element rule, the threads of a team share
// the instance's weights. An instance rule changes only scalars, so the team's first thread runs it alone.

#ifndef FASCICLE_KERNELS_OPTIMIZER_H
#define FASCICLE_KERNELS_OPTIMIZER_H

#include "gpu/kernels/thread_context.h"

// The arrays that a rule reads and writes. The first two, usually the weights and the gradient, are in the memory space
// where the kernel keeps its weights.
typedef struct {
  WEIGHT_SPACE float* first;
  WEIGHT_SPACE float* second;
  GLOBAL float* third;
  GLOBAL float* fourth;
  GLOBAL float* last;
  GLOBAL const float* mask;
  int step;       // floats between consecutive elements of the first two
  int last_step;  // and of the last two
} RuleVectors;

DEVICE void load_scalars(const ThreadContext* ctx, RuleArgs rule_args, float* k) {
  FOR_UNROLLED(row, SCALARS) k[row] = row < rule_args.scalars ? scalar_of(ctx, row) : 0.0F;
}

DEVICE void set_scalar(const ThreadContext* ctx, int row, float value) {
  ctx->scalars[(size_t)row * scalar_stride(ctx->args.weights.instances)] = value;
}

// A thread loads this many elements before it stores any. The compiler cannot reorder them itself, because it must
// assume that a store aliases the next load.
#ifndef RULE_BATCH
#define RULE_BATCH 1
#endif

// Defines apply_RULE. The rule is inlined, so the compiler drops the loads of the scalars that it does not use.
#define FASCICLE_AS_ELEMENT_APPLY(name, reads, writes, wants)                                                         \
  DEVICE void apply_##name(const ThreadContext* ctx, Team team, RuleArgs rule_args, RuleVectors v, Element* totals) { \
    float k[SCALARS];                                                                                                 \
    load_scalars(ctx, rule_args, k);                                                                                  \
    UNROLL for (int first = 0; first < rule_args.layout.length; first += RULE_BATCH * team.size) {                    \
      Element e[RULE_BATCH];                                                                                          \
      FOR_UNROLLED(n, RULE_BATCH) {                                                                                   \
        const int p = first + n * team.size + team.rank;                                                              \
        if (p < rule_args.layout.length) load_element(e + n, ctx, rule_args, v, p, reads, wants, (int)k[CLOCK]);      \
      }                                                                                                               \
      FOR_UNROLLED(n, RULE_BATCH) {                                                                                   \
        const int p = first + n * team.size + team.rank;                                                              \
        if (p >= rule_args.layout.length) continue;                                                                   \
        FOR_UNROLLED(i, SUMS) e[n].sum[i] = totals->sum[i];                                                           \
        name(e + n, k);                                                                                               \
        FOR_UNROLLED(i, SUMS) totals->sum[i] = e[n].sum[i];                                                           \
        store_element(e + n, rule_args, v, p, writes);                                                                \
      }                                                                                                               \
    }                                                                                                                 \
  }

// Whether weight p is frozen or stuck.
DEVICE bool is_fixed(RuleArgs rule_args, RuleVectors v, int p) {
  return rule_args.masked && v.mask[(size_t)p * rule_args.layout.interleave] != 0;
}

DEVICE void load_element(Element* e, const ThreadContext* ctx, RuleArgs rule_args, RuleVectors v, int p, int reads,
                         int wants, int time) {
  if (reads & BIT_OF(0)) e->v[0] = v.first[(Offset)padded_position(p) * v.step];
  if (reads & BIT_OF(1)) e->v[1] = is_fixed(rule_args, v, p) ? 0.0F : v.second[(Offset)padded_position(p) * v.step];
  if (reads & BIT_OF(2)) e->v[2] = v.third[(size_t)p * rule_args.layout.interleave];
  if (reads & BIT_OF(3)) e->v[3] = v.fourth[(size_t)p * v.last_step];
  if (reads & BIT_OF(LAST_VECTOR)) e->v[LAST_VECTOR] = v.last[(size_t)p * v.last_step];
  if (!WANTS_ANY_NOISE(wants)) return;
  const Philox words =
      philox(rule_counter(rule_args, wants, ctx->instance, time, p), rule_args.seed_low, rule_args.seed_high);
  e->noise[0] = unit_interval(words.word[0]);
  e->noise[1] = unit_interval(words.word[1]);
  if (mirrors(rule_args, wants, ctx->instance)) e->noise[1] = half_turned(e->noise[1]);
}

DEVICE void store_element(const Element* e, RuleArgs rule_args, RuleVectors v, int p, int writes) {
  if ((writes & BIT_OF(0)) && !is_fixed(rule_args, v, p)) v.first[(Offset)padded_position(p) * v.step] = e->v[0];
  if (writes & BIT_OF(1)) v.second[(Offset)padded_position(p) * v.step] = e->v[1];
  if (writes & BIT_OF(2)) v.third[(size_t)p * rule_args.layout.interleave] = e->v[2];
  if (writes & BIT_OF(3)) v.fourth[(size_t)p * v.last_step] = e->v[3];
  if (writes & BIT_OF(LAST_VECTOR)) v.last[(size_t)p * v.last_step] = e->v[LAST_VECTOR];
}

DEVICE void store_sums(const Element* e, const ThreadContext* ctx, Team team, RuleArgs rule_args) {
  if (rule_args.sums < 0) return;
  FOR_UNROLLED(i, SUMS) {
    const float total = block_reduce(ctx, REDUCE_SUM, e->sum[i], team.size, instance_step(ctx));
    if (team.rank == 0) set_scalar(ctx, rule_args.sums + i, total);
  }
}

FASCICLE_ELEMENT_RULES(FASCICLE_AS_ELEMENT_APPLY)

#define FASCICLE_AS_INSTANCE_APPLY(name)                                                                         \
  DEVICE void apply_##name(const ThreadContext* ctx, Team team, RuleArgs rule_args, RuleVectors v, Element* e) { \
    if (team.rank != 0) return;                                                                                  \
    float k[SCALARS];                                                                                            \
    load_scalars(ctx, rule_args, k);                                                                             \
    name(k);                                                                                                     \
    FOR_UNROLLED(row, SCALARS) {                                                                                 \
      if (row < rule_args.scalars) set_scalar(ctx, row, k[row]);                                                 \
    }                                                                                                            \
  }

FASCICLE_INSTANCE_RULES(FASCICLE_AS_INSTANCE_APPLY)

#endif
