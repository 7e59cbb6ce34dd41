// Fused layers, for networks whose weights and activations do not fit on the chip. One launch runs all the steps of a
// phase, and a thread block takes COLUMNS samples of one instance through them. The weight gradients need all samples,
// and stay the separate products of gemm_gradient.h. Tiny-cuda-nn (Müller and others, 2021) divides its work likewise.
//
// The slots are in the scratch buffer, as in the groups schedule. But a dense layer leaves its results in shared memory
// as the next one's operand, and stores them only if another step needs them.
//
// Its generator defines the sizes ahead of this file, and after it the functions that are declared here.

#ifndef FASCICLE_KERNELS_FUSED_LAYERS_H
#define FASCICLE_KERNELS_FUSED_LAYERS_H

#ifndef LANES
#include "gpu/kernels/generated.h"
#endif

#include "gpu/kernels/common.h"
#include "gpu/kernels/layer_product.h"

#if FUSED_LAYERS

DEVICE PassArgs constant_args(PassArgs args);
DEVICE LaunchInfo constant_launch_info(LaunchInfo launch_info);
DEVICE void forward_steps(const ThreadContext* ctx, const float* register_weights, float scale);
DEVICE void pair_other_slots(const ThreadContext* ctx);
DEVICE void apply_rules(const ThreadContext* ctx, Team all, RuleVectors v);

// The epilogue of one target for a thread's eight samples in one group. Those of its first group begin at `vec4`. It
// leaves the results in `sums`.
DEVICE void finish_sums(const ThreadContext* ctx, Contraction contraction, FusedLayer layer, int t, int vec4, int group,
                        float* sums) {
  if (layer.paired_derivatives) {
    float pairs[4];
    from_float4((paired_slots(ctx, contraction.derivatives + t) + vec4 / 2)[4 * group], pairs);
    FOR_UNROLLED(c, 8) sums[c] *= derivative_from(contraction.function, half_of(pairs[c / 2], c % 2));
    return;
  }
  Column col = ctx->col;
  FOR_UNROLLED(n, 2) {
    col.slots = ctx->col.slots - ctx->thread % COLUMNS + first_sample_of(vec4) + first_sample_of(8 * group + n);
    finish_sums_vec4(col, contraction, t, sums + 4 * n, contraction.functions < 0);
  }
}

DEVICE void store_results(const ThreadContext* ctx, FusedLayer layer, int slot, int vec4, int group,
                          const float* results) {
  GLOBAL float* const to = block_slots(ctx, slot) + first_sample_of(vec4);
  FOR_UNROLLED(n, layer.stores_floats ? 2 : 0)
    *(GLOBAL float4*)(to + first_sample_of(8 * group + n)) = to_float4(results + 4 * n);
  if (layer.stores_pairs) (paired_slots(ctx, slot) + vec4 / 2)[4 * group] = paired_samples(results);
}

DEVICE void finish_layer(const ThreadContext* ctx, Contraction contraction, FusedLayer layer, LayerRegisters* own) {
  const LinkBlock links = contraction.links;
  const LayerTile tile = layer_tile(ctx, links, layer);
  const int vec4 = (tile.in.right_layout.first + tile_column(tile.shape, false, tile.lane, 0)) / 4;
  const bool stores_derivatives = contraction.epilogue == EPILOGUE_ACTIVATE && contraction.derivatives >= 0;
  // All loads come before the first store, so that they overlap.
  if (tile.exists) {
    EACH_ROW_OF_SUMS(group, i) {
      const int t = target_of_row(tile, i);
      if (tile.ragged && stores_derivatives && t >= links.targets) continue;
      finish_sums(ctx, contraction, layer, tile.ragged ? imin(t, links.targets - 1) : t, vec4, group,
                  row_of_sums(layer, own, group, i));
    }
  }
  if (layer.keeps_results) SYNC_THREADS();
  if (!tile.exists) return;
  EACH_ROW_OF_SUMS(group, i) {
    const int t = target_of_row(tile, i);
    FOR_UNROLLED(n, layer.keeps_results && i % 2 == 0 ? 2 : 0) {
      set_operand(ctx->operand + operand_offset(t, vec4) + operand_offset(0, 8 * group + n), t, links.targets,
                  tile.ragged, row_of_sums(layer, own, group, i) + 4 * n,
                  row_of_sums(layer, own, group, i + 1) + 4 * n);
    }
  }
  if (layer.keeps_results) publish_operand();  // ahead of the stores to global memory, for which it would wait
  EACH_ROW_OF_SUMS(group, i) {
    const int t = target_of_row(tile, i);
    if (!tile.ragged || t < links.targets)
      store_results(ctx, layer, links.target + t, vec4, group, row_of_sums(layer, own, group, i));
  }
}

DEVICE void run_fused_layer(const ThreadContext* ctx, Contraction contraction, FusedLayer layer) {
  LayerRegisters own;
  multiply_layer(ctx, contraction, layer, &own);
  finish_layer(ctx, contraction, layer, &own);
}

FIXED_KERNEL(THREADS, MIN_BLOCKS_PER_SM)
fused_kernel(PassArgs given_args, LaunchInfo given_launch_info, ARRAY_PARAMS) {
  DYNAMIC_SHARED_ARRAY(memory, SHARED_FLOATS);
  const PassArgs args = constant_args(given_args);
  const LaunchInfo launch_info = constant_launch_info(given_launch_info);
  const int thread = (int)((unsigned)THREAD_IDX % THREADS);
  const int blocks_each = launch_info.columns / COLUMNS;
  ThreadContext ctx;
  ctx.launch_info = launch_info;
  ctx.scratch = scratch;
  ctx.unit = BLOCK_IDX(0) / blocks_each;
  ctx.first_column = BLOCK_IDX(0) % blocks_each * COLUMNS;
  ctx.operand = memory;
  init_context(&ctx, args, launch_info, launch_info.first_unit + ctx.unit, ctx.first_column + thread % COLUMNS,
               ARRAY_ARGS);
  ctx.sequence += launch_info.sequence;
  ctx.time = launch_info.time;
  ctx.thread = thread;
  ctx.threads = THREADS;
  ctx.team.rank = thread / COLUMNS;
  ctx.team.size = THREADS_PER_COLUMN;
  ctx.reduce_buffer = memory + SHARED_FLOATS - THREADS;
  ctx.col.slots =
      scratch + launch_info.slots + (size_t)ctx.unit * launch_info.slot_count * launch_info.columns + ctx.lane;
  ctx.col.weights = v0 + element_at(args.weights, ctx.instance, 0);
  ctx.col.tables = tables;
  ctx.col.pitch = launch_info.columns;
  ctx.col.weight_step = 1;
#if STREAMS_BF16
  ctx.rounded_weights = (GLOBAL const unsigned short*)v1 + element_at(args.weights, ctx.instance, 0);
#endif

  grid_dependency_wait();
  // These rules change only the scalars that the optimizer reads in the weight gradients' epilogue.
  const RuleVectors no_vectors = {0};
  if (ctx.first_column == 0) apply_rules(&ctx, block_team_of(&ctx), no_vectors);
  forward_steps(&ctx, 0, 0);
  grid_launch_dependents();
  pair_other_slots(&ctx);
}

#endif
#endif
