// Contractions in which one thread reduces all the links of a target:
//
//   Y[t][n] = epilogue(bias[t] + sum_k W[t][k] X[k][n])
//
// for a target t, a source k and a sample n. The threads of a team share the targets of one column. The order of each
// sum depends only on the sizes, so there are no atomics, and every run gives the same bits.

#ifndef FASCICLE_KERNELS_CONTRACT_H
#define FASCICLE_KERNELS_CONTRACT_H

#include "gpu/kernels/thread_context.h"

DEVICE float dot4(float4 a, float4 b, float sum) { return sum + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }

DEVICE float4 axpy4(float factor, float4 a, float4 b) {
  const float4 sum = {b.x + factor * a.x, b.y + factor * a.y, b.z + factor * a.z, b.w + factor * a.w};
  return sum;
}

DEVICE float add_squared_difference(float a, float b, float sum) { return sum + (a - b) * (a - b); }

DEVICE float add_squared_differences4(float4 a, float4 b, float sum) {
  return add_squared_difference(
      a.w, b.w,
      add_squared_difference(a.z, b.z, add_squared_difference(a.y, b.y, add_squared_difference(a.x, b.x, sum))));
}

DEVICE float bias_of(Column col, Contraction contraction, int t) {
  return contraction.bias < 0 ? 0.0F : weight_at(col, contraction.bias + t);
}

// Turns target t's sum into an activation (forward) or a delta (backward), and stores it.
DEVICE void apply_epilogue(Column col, Contraction contraction, int t, float sum) {
  if (contraction.accumulate) sum += slot_at(col, contraction.links.target + t);
  if (contraction.epilogue == EPILOGUE_TIMES_DERIVATIVE)
    sum *= derivative_from(contraction.function, slot_at(col, contraction.derivatives + t));
  if (contraction.epilogue == EPILOGUE_ACTIVATE) {
    const Dual result = apply_activation(function_at(col, contraction, t), sum);
    if (contraction.derivatives >= 0) set_slot(col, contraction.derivatives + t, result.derivative);
    sum = result.y;
  }
  set_slot(col, contraction.links.target + t, sum);
}

// A sum over sparse links, which are stored as CSR.
DEVICE void run_sparse_sum(const ThreadContext* ctx, Contraction contraction) {
  const LinkBlock links = contraction.links;
  TEAM_FOR(ctx->team, t, links.targets) {
    float sums[SAMPLES_PER_LANE];
    EACH_SAMPLE(r) sums[r] = bias_of(ctx->col, contraction, t);
    const int first = first_link(ctx->col, links, t);
    const int count = links.sources >= 0 ? links.sources : first_link(ctx->col, links, t + 1) - first;
    UNROLL_SOME for (int k = 0; k < count; ++k) {
      const float weight = weight_at(ctx->col, link_weight(ctx->col, links, first + k));
      const int source = table_int(ctx->col, links.source_index + first + k);
      EACH_SAMPLE(r) sums[r] += weight * slot_at(sample_column(ctx->col, r), source);
    }
    EACH_SAMPLE(r) apply_epilogue(sample_column(ctx->col, r), contraction, t, sums[r]);
  }
}

// Any reduction over dense or sparse links. It is the slow fallback, and does not handle windows.
DEVICE void run_generic_contraction(const ThreadContext* ctx, Contraction contraction) {
  TEAM_FOR(ctx->team, t, contraction.links.targets) {
    EACH_SAMPLE(r)
      apply_epilogue(sample_column(ctx->col, r), contraction, t,
                     bias_of(ctx->col, contraction, t) + contract_target(sample_column(ctx->col, r), contraction, t));
  }
}

// The neurons change one at a time, so the team's first thread runs the step alone.
DEVICE void run_settle(const ThreadContext* ctx, Settle step) {
  EACH_SAMPLE(r) {
    if (ctx->team.rank == 0) settle(sample_column(ctx->col, r), step);
  }
}

DEVICE void run_non_sum_backward(const ThreadContext* ctx, NonSumBackward non_sum) {
  EACH_SAMPLE(r) {
    TEAM_FOR(ctx->team, t, non_sum.links.targets) non_sum_backward(sample_column(ctx->col, r), non_sum, t);
  }
}

// Loops over the targets of a thread's tile. Past the last target it repeats that one, so no load is out of bounds.
#define EACH_TARGET(j, t)      \
  FOR_UNROLLED(j, MAX_TARGETS) \
    for (int t = imin(part * tile + j, links.targets - 1), once = j < tile; once; once = 0)

// A dense sum, with lanes across instances or samples. A thread keeps the sums of `tile` targets by SAMPLES_PER_LANE
// columns in registers, and loops over the sources.
DEVICE void run_dense_columns(const ThreadContext* ctx, Contraction contraction, int tile) {
  const LinkBlock links = contraction.links;
  TEAM_FOR(ctx->team, part, (links.targets + tile - 1) / tile) {
    float sums[MAX_TARGETS][SAMPLES_PER_LANE];
    EACH_TARGET(j, t) {
      EACH_SAMPLE(r) sums[j][r] = bias_of(ctx->col, contraction, t);
    }
    UNROLL_SOME for (int k = 0; k < links.sources; ++k) {
      EACH_TARGET(j, t) {
        const float weight = weight_at(ctx->col, links.weight + t * links.target_stride + k * links.source_stride);
        EACH_SAMPLE(r) sums[j][r] += weight * slot_at(sample_column(ctx->col, r), links.source + k);
      }
    }
    EACH_TARGET(j, t) {
      if (t == part * tile + j) {
        EACH_SAMPLE(r) apply_epilogue(sample_column(ctx->col, r), contraction, t, sums[j][r]);
      }
    }
  }
}

#endif
