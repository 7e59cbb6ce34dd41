// The weight gradient for one sample:
//
//   gradient[t][k] = delta[t] * activation[k]
//
// for the link from a source k to a target t. One thread owns each weight, so there are no atomics.

#ifndef FASCICLE_KERNELS_WEIGHT_GRAD_H
#define FASCICLE_KERNELS_WEIGHT_GRAD_H

#include "gpu/kernels/contract.h"
#include "gpu/kernels/thread_context.h"

typedef struct {
  int target;
  int source;
  int weight;
} LinkEnds;

DEVICE int link_count(Column col, LinkBlock links) { return first_link(col, links, links.targets); }

// The slots and the weight of link j. Sparse links are counted in their CSR order, and dense ones in their weights'
// order.
DEVICE LinkEnds link_ends(Column col, LinkBlock links, int j) {
  LinkEnds ends;
  ends.weight = link_weight(col, links, j);
  if (links.source_index >= 0) {
    ends.target = links.target + table_int(col, links.target_index + j);
    ends.source = table_int(col, links.source_index + j);
  } else {
    ends.target = links.target + (is_target_major(links) ? j / links.sources : j % links.targets);
    ends.source = links.source + (is_target_major(links) ? j % links.sources : j / links.targets);
  }
  return ends;
}

#define LOADS_IN_FLIGHT (UNROLLED ? 1 : 4)
#define EACH_IN_BATCH(i, j, count) \
  FOR_UNROLLED(i, LOADS_IN_FLIGHT) \
    for (int j = first + i * team.size + team.rank, once = 1; once && j < (count); once = 0)

// to[weight] = scale * gradient, added to the old value if `accumulate` is set. A thread loads several weights before
// it stores any, because the compiler must assume that a store aliases the next load.
DEVICE void run_weight_grad(const ThreadContext* ctx, Team team, LinkBlock links, WEIGHT_SPACE float* to, float scale,
                            bool accumulate) {
  const Column col = ctx->col;
  const int count = link_count(col, links);
#if !defined(LANES) || LANES_ACROSS_NEURONS
  const bool target_major = is_target_major(links);
  const int length = target_major ? links.sources : links.targets;
  const int along = target_major ? links.source : links.target;
  if (ctx->lanes == ACROSS_NEURONS && links.source_index < 0 && !ctx->args.distance_grads && col.weight_step == 1 &&
      (length | along | links.weight | ctx->args.weights.length) % 4 == 0) {
    WEIGHT_SPACE float4* const sums = (WEIGHT_SPACE float4*)(to + links.weight);
    for (int first = 0; first < count / 4; first += LOADS_IN_FLIGHT * team.size) {
      float4 next[LOADS_IN_FLIGHT];
      EACH_IN_BATCH(i, j, count / 4) {
        const float factor = scale * col.slots[(target_major ? links.target : links.source) + j / (length / 4)];
        next[i] = axpy4(factor, ((SLOT_SPACE const float4*)(col.slots + along))[j % (length / 4)],
                        accumulate ? sums[j] : ZERO(float4));
      }
      EACH_IN_BATCH(i, j, count / 4) sums[j] = next[i];
    }
    return;
  }
#endif
  UNROLL for (int first = 0; first < count; first += LOADS_IN_FLIGHT * team.size) {
    float next[LOADS_IN_FLIGHT];
    EACH_IN_BATCH(i, j, count) {
      const LinkEnds ends = link_ends(col, links, j);
      const float activation = ctx->args.distance_grads ? weight_at(col, ends.weight) - slot_at(col, ends.source)
                                                        : slot_at(col, ends.source);
      next[i] = (accumulate ? to[(Offset)ends.weight * col.weight_step] : 0.0F) +
                scale * slot_at(col, ends.target) * activation;
    }
    EACH_IN_BATCH(i, j, count) to[(Offset)link_weight(col, links, j) * col.weight_step] = next[i];
  }
}

#endif
