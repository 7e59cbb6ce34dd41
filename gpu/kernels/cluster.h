// A matrix-vector product that is split over a thread-block cluster. Every block keeps all the unit's slots in its own
// shared memory. It computes `targets_per_block` of the targets, and then copies the others from the other blocks.

#ifndef FASCICLE_KERNELS_CLUSTER_H
#define FASCICLE_KERNELS_CLUSTER_H

#include "gpu/kernels/contract.h"
#include "gpu/kernels/gemv.h"
#include "gpu/kernels/thread_context.h"
#include "gpu/kernels/weight_grad.h"

#if CLUSTER_SIZE > 1

#define FETCH_IN_BATCHES(Value, width)                                                          \
  for (int first = 0; first < count / (width); first += LOADS_IN_FLIGHT * team.size) {          \
    Value values[LOADS_IN_FLIGHT];                                                              \
    EACH_IN_BATCH(i, j, count / (width)) {                                                      \
      if (j * (width) / targets_per_block != CLUSTER_RANK)                                      \
        values[i] = ((const Value*)map_shared_rank(slots, j * (width) / targets_per_block))[j]; \
    }                                                                                           \
    EACH_IN_BATCH(i, j, count / (width)) {                                                      \
      if (j * (width) / targets_per_block != CLUSTER_RANK) ((Value*)slots)[j] = values[i];      \
    }                                                                                           \
  }

// Copies those of the slots [slot, slot + count) that other blocks computed, through distributed shared memory.
DEVICE void fetch_from_cluster(const ThreadContext* ctx, int slot, int count, int targets_per_block) {
  float* const slots = ctx->col.slots + slot;
  const Team team = ctx->team;
  if ((slot | count | targets_per_block) % 4 == 0) {
    FETCH_IN_BATCHES(float4, 4)
  } else {
    FETCH_IN_BATCHES(float, 1)
  }
}

// The barrier after this call must also span the cluster. Otherwise a block could overwrite slots that another block is
// still copying.
DEVICE void run_gemv_cluster(const ThreadContext* ctx, Contraction contraction, GemvConfig config,
                             int targets_per_block, bool with_derivatives, float scale) {
  run_gemv(ctx, contraction, config, 0, CLUSTER_RANK * targets_per_block, targets_per_block, false, scale);
  SYNC_CLUSTER_SHARED();
  fetch_from_cluster(ctx, contraction.links.target, contraction.links.targets, targets_per_block);
  if (with_derivatives) fetch_from_cluster(ctx, contraction.derivatives, contraction.links.targets, targets_per_block);
}

#endif

#endif
