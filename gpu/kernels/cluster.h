// A crew of work-groups shares a unit. Each has all the signals, but computes only its `share` of a large fold's.

#ifndef FASCICLE_KERNELS_CLUSTER_H
#define FASCICLE_KERNELS_CLUSTER_H

#include "gpu/kernels/contract.h"
#include "gpu/kernels/gemv.h"
#include "gpu/kernels/thread_context.h"
#include "gpu/kernels/weight_grad.h"

#if CREW > 1

#define FETCH_IN_BATCHES(Value, width)                                                                              \
  for (int first = 0; first < count / (width); first += OUTER_BATCH * team.members) {                               \
    Value values[OUTER_BATCH];                                                                                      \
    EACH_IN_BATCH(i, j, count / (width)) {                                                                          \
      if (j * (width) / share != CREW_MEMBER) values[i] = ((const Value*)at_member(slots, j * (width) / share))[j]; \
    }                                                                                                               \
    EACH_IN_BATCH(i, j, count / (width)) {                                                                          \
      if (j * (width) / share != CREW_MEMBER) ((Value*)slots)[j] = values[i];                                       \
    }                                                                                                               \
  }

DEVICE void fetch_from_crew(const Worker* w, int slot, int count, int share) {
  float* const slots = w->at.slots + slot;
  const Team team = w->team;
  if ((slot | count | share) % 4 == 0) {
    FETCH_IN_BATCHES(float4, 4)
  } else {
    FETCH_IN_BATCHES(float, 1)
  }
}

// The next step's barrier must be the crew's too, lest a member change what another still fetches.
DEVICE void run_dense_crew(const Worker* w, Fold fold, Spread spread, int share, bool with_slopes, float scale) {
  run_dense_neurons(w, fold, spread, 0, CREW_MEMBER * share, share, false, scale);
  LOCAL_CREW_BARRIER();
  fetch_from_crew(w, fold.block.target, fold.block.targets, share);
  if (with_slopes) fetch_from_crew(w, fold.slopes, fold.block.targets, share);
}

#endif

#endif
