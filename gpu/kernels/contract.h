// Folds. One thread ends each target, and the order of its sum depends only on sizes: no atomics, and the same bits.

#ifndef FASCICLE_KERNELS_CONTRACT_H
#define FASCICLE_KERNELS_CONTRACT_H

#include "gpu/kernels/thread_context.h"

DEVICE float dot_of(float4 a, float4 b, float sum) { return sum + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }

DEVICE float4 scaled_onto(float factor, float4 a, float4 b) {
  const float4 sum = {b.x + factor * a.x, b.y + factor * a.y, b.z + factor * a.z, b.w + factor * a.w};
  return sum;
}

DEVICE float add_gap(float a, float b, float sum) { return sum + (a - b) * (a - b); }

DEVICE float add_gaps(float4 a, float4 b, float sum) {
  return add_gap(a.w, b.w, add_gap(a.z, b.z, add_gap(a.y, b.y, add_gap(a.x, b.x, sum))));
}

DEVICE float bias_of(Column at, Fold fold, int t) { return fold.bias < 0 ? 0.0F : weight_at(at, fold.bias + t); }

DEVICE void end_target(Column at, Fold fold, int t, float sum) {
  if (fold.adds) sum += slot_at(at, fold.block.target + t);
  if (fold.ending == END_TIMES_SLOPE) sum *= slot_at(at, fold.slopes + t);
  if (fold.ending == END_ACTIVATE) {
    const Response result = respond(function_at(at, fold, t), sum);
    if (fold.slopes >= 0) set_slot(at, fold.slopes + t, result.slope);
    sum = result.y;
  }
  set_slot(at, fold.block.target + t, sum);
}

// A thread takes a whole target of a listed sum.
DEVICE void run_listed(const Worker* w, Fold fold) {
  const Block block = fold.block;
  EACH(w->team, t, block.targets) {
    float sums[DEPTH];
    EACH_DEPTH(r) sums[r] = bias_of(w->at, fold, t);
    const int first = first_link(w->at, block, t);
    const int count = block.sources >= 0 ? block.sources : first_link(w->at, block, t + 1) - first;
    UNROLL_SOME for (int k = 0; k < count; ++k) {
      const float weight = weight_at(w->at, link_weight(w->at, block, first + k));
      const int source = entry_at(w->at, block.links + first + k);
      EACH_DEPTH(r) sums[r] += weight * slot_at(deeper(w->at, r), source);
    }
    EACH_DEPTH(r) end_target(deeper(w->at, r), fold, t, sums[r]);
  }
}

// Likewise of any fold but a window's.
DEVICE void run_any_fold(const Worker* w, Fold fold) {
  EACH(w->team, t, fold.block.targets) {
    EACH_DEPTH(r)
      end_target(deeper(w->at, r), fold, t, bias_of(w->at, fold, t) + fold_target(deeper(w->at, r), fold, t));
  }
}

// Past the block's end a tile repeats its last target.
#define EACH_TARGET(j, t) \
  TIMES(j, MOST_TARGETS)  \
    for (int t = lesser(part * tile + j, block.targets - 1), once = j < tile; once; once = 0)

// Lanes across columns: a thread keeps `tile` targets by DEPTH columns in registers while the sources go by.
DEVICE void run_dense_columns(const Worker* w, Fold fold, int tile) {
  const Block block = fold.block;
  EACH(w->team, part, (block.targets + tile - 1) / tile) {
    float sums[MOST_TARGETS][DEPTH];
    EACH_TARGET(j, t) {
      EACH_DEPTH(r) sums[j][r] = bias_of(w->at, fold, t);
    }
    UNROLL_SOME for (int k = 0; k < block.sources; ++k) {
      EACH_TARGET(j, t) {
        const float weight = weight_at(w->at, block.weight + t * block.target_stride + k * block.source_stride);
        EACH_DEPTH(r) sums[j][r] += weight * slot_at(deeper(w->at, r), block.source + k);
      }
    }
    EACH_TARGET(j, t) {
      if (t == part * tile + j) {
        EACH_DEPTH(r) end_target(deeper(w->at, r), fold, t, sums[j][r]);
      }
    }
  }
}

#endif
