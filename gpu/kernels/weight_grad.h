// A link's gradient is its target slot, an error, times its source slot.

#ifndef FASCICLE_KERNELS_WEIGHT_GRAD_H
#define FASCICLE_KERNELS_WEIGHT_GRAD_H

#include "gpu/kernels/contract.h"
#include "gpu/kernels/thread_context.h"

typedef struct {
  int target;
  int source;
  int weight;
} Ends;

DEVICE int link_count(Column at, Block block) { return first_link(at, block, block.targets); }

// Of a listed block's j-th link, or of the link that has a dense block's j-th weight.
DEVICE Ends ends_of(Column at, Block block, int j) {
  Ends ends;
  ends.weight = link_weight(at, block, j);
  if (block.links >= 0) {
    ends.target = block.target + entry_at(at, block.owners + j);
    ends.source = entry_at(at, block.links + j);
  } else {
    ends.target = block.target + (lies_by_target(block) ? j / block.sources : j % block.targets);
    ends.source = block.source + (lies_by_target(block) ? j % block.sources : j / block.targets);
  }
  return ends;
}

#define OUTER_BATCH (UNROLLED ? 1 : 4)
#define EACH_IN_BATCH(i, j, count) \
  TIMES(i, OUTER_BATCH)            \
    for (int j = first + i * team.members + team.member, once = 1; once && j < (count); once = 0)

// For one column: to[weight] = scale * gradient, plus what it held if it `adds`. A thread owns each weight, and reads
// several before it writes one, since the compiler must take any store to change the next load.
DEVICE void run_outer(const Worker* w, Team team, Block block, WEIGHTS float* to, float scale, bool adds) {
  const Column at = w->at;
  const int count = link_count(at, block);
#if !defined(LANES) || LANES_ACROSS_NEURONS
  const bool by_target = lies_by_target(block);
  const int length = by_target ? block.sources : block.targets;
  const int along = by_target ? block.source : block.target;
  if (w->lanes == ACROSS_NEURONS && block.links < 0 && !w->job.pulls && at.weight_step == 1 &&
      (length | along | block.weight | w->job.weights.length) % 4 == 0) {
    WEIGHTS float4* const sums = (WEIGHTS float4*)(to + block.weight);
    for (int first = 0; first < count / 4; first += OUTER_BATCH * team.members) {
      float4 next[OUTER_BATCH];
      EACH_IN_BATCH(i, j, count / 4) {
        const float factor = scale * at.slots[(by_target ? block.target : block.source) + j / (length / 4)];
        next[i] = scaled_onto(factor, ((SIGNALS const float4*)(at.slots + along))[j % (length / 4)],
                              adds ? sums[j] : ZERO(float4));
      }
      EACH_IN_BATCH(i, j, count / 4) sums[j] = next[i];
    }
    return;
  }
#endif
  UNROLL for (int first = 0; first < count; first += OUTER_BATCH * team.members) {
    float next[OUTER_BATCH];
    EACH_IN_BATCH(i, j, count) {
      const Ends ends = ends_of(at, block, j);
      const float signal =
          w->job.pulls ? weight_at(at, ends.weight) - slot_at(at, ends.source) : slot_at(at, ends.source);
      next[i] = (adds ? to[(Offset)ends.weight * at.weight_step] : 0.0F) + scale * slot_at(at, ends.target) * signal;
    }
    EACH_IN_BATCH(i, j, count) to[(Offset)link_weight(at, block, j) * at.weight_step] = next[i];
  }
}

#endif
