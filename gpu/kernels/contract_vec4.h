// Folds over many samples, in which a thread takes four neighbouring columns at once.

#ifndef FASCICLE_KERNELS_CONTRACT_VEC4_H
#define FASCICLE_KERNELS_CONTRACT_VEC4_H

#include "gpu/kernels/contract.h"
#include "gpu/kernels/thread_context.h"

DEVICE Column quad_column(Job job, Place place, int unit, int quad, GLOBAL float* scratch, GLOBAL const int* tables,
                          GLOBAL float* weights) {
  const Column at = {scratch + place.signals + (size_t)unit * place.slots * place.columns + quad * 4,
                     weights + element_at(job.weights, place.first_unit + unit, 0), tables, place.columns,
                     job.weights.interleave};
  return at;
}

DEVICE GLOBAL float4* quad_at(Column at, int slot) { return (GLOBAL float4*)(at.slots + (size_t)slot * at.pitch); }

// The values go round through the first place, which keeps them in registers with one copy of the activations.
DEVICE void respond_in_turn(Function function, float* values, float* slopes) {
  _Pragma("unroll 1") for (int c = 0; c < 4; ++c) {
    const Response result = respond(function, values[0]);
    TIMES(i, 3) {
      values[i] = values[i + 1];
      slopes[i] = slopes[i + 1];
    }
    values[3] = result.y;
    slopes[3] = result.slope;
  }
}

#define FASCICLE_AS_QUAD_CASE(name, parameters)                 \
  case name##_kind:                                             \
    TIMES(c, 4) {                                               \
      const Response result = name##_at(values[c], function.p); \
      values[c] = result.y;                                     \
      slopes[c] = result.slope;                                 \
    }                                                           \
    break;

// Three times as fast, and four times the code.
DEVICE void respond_at_once(Function function, float* values, float* slopes) {
  switch (function.kind) {
    FASCICLE_ACTIVATIONS(FASCICLE_AS_QUAD_CASE)
    default: break;
  }
}

// As end_target.
DEVICE void end_quad(Column at, Fold fold, int t, float* sums, bool at_once) {
  float held[4] = {0, 0, 0, 0};
  float slopes[4] = {1, 1, 1, 1};
  if (fold.adds) unpack(*quad_at(at, fold.block.target + t), held);
  if (fold.ending == END_TIMES_SLOPE) unpack(*quad_at(at, fold.slopes + t), slopes);
  TIMES(c, 4) sums[c] = (sums[c] + held[c]) * slopes[c];
  if (fold.ending == END_ACTIVATE) {
    const Function function = function_at(at, fold, t);
    if (at_once && function.limit < 0) {
      respond_at_once(function, sums, slopes);
    } else if (function.kind != linear_kind || function.p[0] != 1 || function.limit >= 0) {
      respond_in_turn(function, sums, slopes);
    }
    if (fold.slopes >= 0) *quad_at(at, fold.slopes + t) = packed(slopes);
  }
  *quad_at(at, fold.block.target + t) = packed(sums);
}

// Any fold but a pool that has too few links for a panel, or listed ones. A thread takes a target in four columns, and
// `width` neighbours the same target.
KERNEL(256, 5) quad_kernel(Job job, Place place, Fold fold, int width, ARRAYS) {
  let_next_launch_start();
  const int groups = (place.columns / 4 + width - 1) / width;
  const int quad = GROUP(0) % groups * width + THREAD % width;
  const Column at = quad_column(job, place, GROUP(0) / groups, quad, scratch, tables, v0);
  wait_for_last_launch();
  if (quad >= place.columns / 4) return;
  for (int t = (GROUP(1) * THREADS + THREAD) / width; t < fold.block.targets; t += GROUPS(1) * THREADS / width) {
    const int first = first_link(at, fold.block, t);
    const int end = first_link(at, fold.block, t + 1);
    float sums[4];
    TIMES(c, 4) sums[c] = first < end ? fold_start(fold.fold) : 0.0F;
    _Pragma("unroll 2") for (int j = first; j < end; ++j) {
      const Link link = link_at(at, fold.block, t, j);
      const float weight = fold.fold == FOLD_SIGNALS ? 1.0F : weight_at(at, link.weight);
      float x[4];
      unpack(*quad_at(at, link.source), x);
      if (fold.fold == FOLD_SUM) {
        TIMES(c, 4) sums[c] += weight * x[c];
      } else {
        TIMES(c, 4) sums[c] = fold_step(fold.fold, sums[c], fold_term(fold.fold, weight, x[c]));
      }
    }
    const float bias = bias_of(at, fold, t);
    TIMES(c, 4) sums[c] = fold_end(fold.fold, sums[c]) + bias;
    end_quad(at, fold, t, sums, true);
  }
}

#endif
