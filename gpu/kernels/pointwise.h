// Pointwise and Reduce steps, under every lane mapping. The threads of a team share one column's elements.
//
// The macros take a function that does one element's work and returns its term. A fused kernel generates one for each
// step, and the built-in kernels use `interpret_element`.

#ifndef FASCICLE_KERNELS_POINTWISE_H
#define FASCICLE_KERNELS_POINTWISE_H

#include "gpu/kernels/moves.h"
#include "gpu/kernels/thread_context.h"

DEVICE float target_of(const ThreadContext* ctx, Sample sample, int column) {
  return ctx->targets[sample.row * ctx->args.outputs + column];
}

DEVICE float draw_for(const ThreadContext* ctx, Sample sample, int first_counter, int salt, int clock, int shared,
                      int i) {
  const Draw how = {first_counter, salt, clock, shared};
  return draw_element(how, ctx->args.seed_low, ctx->args.seed_high, ctx->args.first_instance + ctx->instance,
                      clock < 0 ? ctx->args.epoch : (int)scalar_of(ctx, clock), (int)sample.row, i);
}

#define RUN_POINTWISE(ctx, step, element)                                                               \
  EACH_SAMPLE(r) {                                                                                      \
    const Sample sample = sample_of(ctx, r);                                                            \
    TEAM_FOR((ctx)->team, i, (step).count) element(ctx, sample_column((ctx)->col, r), sample, step, i); \
  }

// A thread owns a channel, unless the reduction is long and the team `has_one` channel only, the channel `own`. Then
// the threads share its terms, and the team must lie within one block, all of whose threads must get here.
#define RUN_REDUCE(ctx, step, element, own, has_one)                                                                \
  EACH_SAMPLE(r) {                                                                                                  \
    const Column col = sample_column((ctx)->col, r);                                                                \
    const Sample sample = sample_of(ctx, r);                                                                        \
    const bool together =                                                                                           \
        (has_one) && (step).terms.count > MAX_SERIAL_TERMS * (step).channels && (ctx)->team.size > 1;               \
    const int parts = together ? (ctx)->team.size : (step).channels;                                                \
    const int apart = together ? (step).channels : 1;                                                               \
    float total = 0;                                                                                                \
    TEAM_FOR((ctx)->team, part, parts) {                                                                            \
      total = reduce_identity((step).op);                                                                           \
      UNROLL for (int i = (own) + part * apart; i < (step).terms.count; i += parts * apart) total =                 \
          reduce_pair((step).op, total, element(ctx, col, sample, step, i));                                        \
      if (!together && (step).op != REDUCE_NONE) set_slot(col, (step).target + part, total);                        \
    }                                                                                                               \
    if (together) total = block_reduce(ctx, (step).op, total, (ctx)->team.size, (ctx)->threads / (ctx)->team.size); \
    if (together && (ctx)->team.rank == 0) set_slot(col, (step).target + (own), total);                             \
  }

#endif
