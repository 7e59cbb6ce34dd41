// The unfused schedule has a kernel for each kind of step. Sizes are arguments, and each unit's slots are a
// [slot][column] matrix in the scratch buffer.
//
// Unless a kernel says otherwise, grid axis 0 has one block for every 32 columns of each unit, and a warp's lanes are
// those columns. All the warps along axis 1 form the team that shares the step's neurons. With lanes across neurons a
// unit has one column, and every thread along axis 1 is a member of its team.

#ifndef FASCICLE_KERNELS_STEP_KERNELS_H
#define FASCICLE_KERNELS_STEP_KERNELS_H

#include "gpu/kernels/contract.h"
#include "gpu/kernels/gemv.h"
#include "gpu/kernels/interpreter.h"
#include "gpu/kernels/thread_context.h"
#include "gpu/kernels/weight_grad.h"

#define MAX_THREADS 1024

DEVICE void init_step_context(ThreadContext* ctx, PassArgs args, LaunchInfo launch_info, SHARED float* reduce_buffer,
                              ARRAY_PARAMS) {
  const int width = launch_info.lanes == ACROSS_NEURONS ? 1 : 32;
  const int blocks = launch_info.lanes == ACROSS_SAMPLES ? launch_info.columns / 32 : 1;
  const int unit = BLOCK_IDX(0) / blocks;
  const int column = BLOCK_IDX(0) % blocks * 32 + (THREAD_IDX & (width - 1));
  init_context(ctx, args, launch_info, launch_info.first_unit + unit, column, ARRAY_ARGS);
  ctx->sequence += launch_info.sequence;
  ctx->time = launch_info.time;
  ctx->thread = THREAD_IDX;
  ctx->threads = BLOCK_DIM;
  ctx->team.rank = width == 1 ? BLOCK_IDX(1) * BLOCK_DIM + THREAD_IDX : (BLOCK_IDX(1) * BLOCK_DIM + THREAD_IDX) / 32;
  ctx->team.size = width == 1 ? GRID_DIM(1) * BLOCK_DIM : GRID_DIM(1) * BLOCK_DIM / 32;
  ctx->reduce_buffer = reduce_buffer;
  ctx->col.slots = scratch + launch_info.slots + (size_t)unit * launch_info.slot_count * launch_info.columns + column;
  ctx->col.weights = v0 + element_at(args.weights, ctx->instance, 0);
  ctx->col.tables = tables;
  ctx->col.pitch = launch_info.columns;
  ctx->col.weight_step = args.weights.interleave;
}

// A kernel must not write to its struct arguments, because PoCL gives all threads the same copy. So the next two
// functions change copies that they take by value.
DEVICE LaunchInfo one_block_each(LaunchInfo launch_info) {
  launch_info.columns = imin(launch_info.columns, 32);
  return launch_info;
}

DEVICE void init_gemv_context(ThreadContext* ctx, PassArgs args, LaunchInfo launch_info, SHARED float* reduce_buffer,
                              ARRAY_PARAMS) {
  launch_info.lanes = ACROSS_NEURONS;
  launch_info.columns = args.weights.interleave = 1;
  init_step_context(ctx, args, launch_info, reduce_buffer, ARRAY_ARGS);
}

#define STEP_KERNEL(name, Step, call)                                                   \
  KERNEL(256, 1) name(PassArgs args, LaunchInfo launch_info, Step step, ARRAY_PARAMS) { \
    grid_launch_dependents();                                                           \
    ThreadContext ctx;                                                                  \
    init_step_context(&ctx, args, launch_info, 0, ARRAY_ARGS);                          \
    grid_dependency_wait();                                                             \
    call;                                                                               \
  }

// A load of inputs releases its dependent launch only after all earlier kernels have finished. Every contraction comes
// after such a load, so it may read its weights before it waits.
#define MOVE_KERNEL(name, run)                                                                  \
  KERNEL(256, 1) name(PassArgs args, LaunchInfo launch_info, Move move, ARRAY_PARAMS) {         \
    if (move.kind != MOVE_LOAD && move.kind != MOVE_LOAD_BY_SEQUENCE) grid_launch_dependents(); \
    ThreadContext ctx;                                                                          \
    init_step_context(&ctx, args, launch_info, 0, ARRAY_ARGS);                                  \
    grid_dependency_wait();                                                                     \
    grid_launch_dependents();                                                                   \
    run(&ctx, move);                                                                            \
  }

MOVE_KERNEL(move_kernel, run_move)
MOVE_KERNEL(patches_kernel, load_patches)

// Consecutive Pointwise and Reduce steps. If there are several, the grid has one block along axis 1. So it has for one
// that reduces, unless each channel has a block of its own there.
KERNEL(256, 1) elementwise_kernel(PassArgs args, LaunchInfo launch_info, TableList steps, ARRAY_PARAMS) {
  SHARED_ARRAY(reduce_buffer, 256);
  grid_launch_dependents();
  ThreadContext ctx;
  init_step_context(&ctx, args, launch_info, reduce_buffer, ARRAY_ARGS);
  GLOBAL const Reduce* const list = (GLOBAL const Reduce*)(tables + steps.first);
  prefetch_l1((GLOBAL const float*)tables + list->terms.program);
  const bool by_channel = list->op != REDUCE_NONE && GRID_DIM(1) > 1;
  if (by_channel) {
    ctx.team.size /= GRID_DIM(1);
    ctx.team.rank %= ctx.team.size;
  }
  grid_dependency_wait();
  for (int k = 0; k < steps.count; ++k) {
    interpret_elementwise(&ctx, list[k], by_channel ? BLOCK_IDX(1) : -1);
    SYNC_THREADS();
  }
}

// A convolution or a pool, for one column. A thread owns WINDOW_CHANNELS channels of one output pixel, so they share
// the divisions that locate the window.
DEVICE void run_window(const ThreadContext* ctx, Contraction contraction) {
  const ConvGeometry s = geometry_at(ctx->col, contraction.links.window);
  const int parts = (s.channels + WINDOW_CHANNELS - 1) / WINDOW_CHANNELS;
  TEAM_FOR(ctx->team, part, s.rows * s.columns * parts) {
    const WindowRange down = window_rows(s, part / parts / s.columns);
    const WindowRange across = window_columns(s, part / parts % s.columns);
    const int first = part % parts * WINDOW_CHANNELS;
    for (int channel = first; channel < imin(first + WINDOW_CHANNELS, s.channels); ++channel) {
      const int t = part / parts * s.channels + channel;
      apply_epilogue(ctx->col, contraction, t, contract_window(ctx->col, contraction, s, down, across, t, channel));
    }
  }
}

// As run_weight_grad, for a convolution. A thread owns one weight, and adds delta * activation over all output pixels.
DEVICE void run_window_weight_grad(const ThreadContext* ctx, LinkBlock links, GLOBAL float* to, float scale,
                                   bool accumulate) {
  const ConvGeometry s = geometry_at(ctx->col, links.window);
  TEAM_FOR(ctx->team, j, s.channels * links.sources) {
    const int channel = j / links.sources;
    const int offset = j % links.sources / s.source_channels;
    const int k = j % s.source_channels;
    float sum = 0;
    for (int pixel = 0; pixel < s.rows * s.columns; ++pixel) {
      const int under = source_pixel(s, pixel / s.columns, pixel % s.columns, offset / s.width, offset % s.width);
      if (under < 0) continue;
      sum += slot_at(ctx->col, links.target + pixel * s.channels + channel) *
             slot_at(ctx->col, links.source + under * s.source_channels + k);
    }
    const int position =
        links.weight + channel * links.target_stride + offset * s.offset_stride + k * links.source_stride;
    GLOBAL float* const weight = to + (size_t)position * ctx->col.weight_step;
    *weight = (accumulate ? *weight : 0.0F) + scale * sum;
  }
}

DEVICE void run_plain_weight_grad(const ThreadContext* ctx, LinkBlock links, GLOBAL float* to, float scale,
                                  bool accumulate) {
  run_weight_grad(ctx, ctx->team, links, to, scale, accumulate);
}

DEVICE void run_any_weight_grad(const ThreadContext* ctx, LinkBlock links, GLOBAL float* to, float scale,
                                bool accumulate) {
  if (links.window >= 0) {
    run_window_weight_grad(ctx, links, to, scale, accumulate);
  } else {
    run_plain_weight_grad(ctx, links, to, scale, accumulate);
  }
}

STEP_KERNEL(window_kernel, Contraction, run_window(&ctx, step))
STEP_KERNEL(generic_contraction_kernel, Contraction, run_generic_contraction(&ctx, step))
STEP_KERNEL(settle_kernel, Settle, run_settle(&ctx, step))
STEP_KERNEL(non_sum_backward_kernel, NonSumBackward, run_non_sum_backward(&ctx, step))
STEP_KERNEL(sparse_sum_kernel, Contraction, run_sparse_sum(&ctx, step))
STEP_KERNEL(dense_columns_kernel, Contraction, run_dense_columns(&ctx, step, MAX_TARGETS))

DEVICE void run_streaming_gemv(const ThreadContext* ctx, Contraction contraction, int kind, GemvConfig config,
                               int count, bool learns) {
  contraction.op = kind;
  config.register_offset = -1;
  config.sgd_slot = learns ? max(config.sgd_slot, 0) : -1;  // so that the compiler knows its sign
  run_gemv(ctx, contraction, config, 0, BLOCK_IDX(1) * count, count, true, learns ? -scalar_of(ctx, RATE) : 0.0F);
}

// The matrix-vector products of gemv.h. The grid is (units, targets / count), and a block owns `count` targets.
#define GEMV_KERNEL(name, kind, learns)                                                                              \
  KERNEL(MAX_THREADS, 1)                                                                                             \
  name(PassArgs args, LaunchInfo launch_info, Contraction contraction, GemvConfig config, int count, ARRAY_PARAMS) { \
    SHARED_ARRAY(reduce_buffer, MAX_THREADS);                                                                        \
    grid_launch_dependents();                                                                                        \
    ThreadContext ctx;                                                                                               \
    init_gemv_context(&ctx, args, launch_info, reduce_buffer, ARRAY_ARGS);                                           \
    run_streaming_gemv(&ctx, contraction, kind, config, count, learns);                                              \
  }

GEMV_KERNEL(gemv_kernel, CONTRACT_SUM, false)
GEMV_KERNEL(gemv_sgd_kernel, CONTRACT_SUM, true)
GEMV_KERNEL(gemv_distance_kernel, CONTRACT_DISTANCE, false)

DEVICE LinkBlock link_block_at(GLOBAL const int* tables, TableList link_blocks, int i) {
  return ((GLOBAL const LinkBlock*)(tables + link_blocks.first))[i];
}

DEVICE float gradient_scale(const ThreadContext* ctx) {
  return ctx->args.sgd_in_place ? -scalar_of(ctx, RATE)
                                : 1.0F / (float)rows_between(ctx->args, ctx->args.first, ctx->args.end);
}

// The weight gradient for one sample at a time; see weight_grad.h. Grid axis 2 selects the link block.
#define WEIGHT_GRAD_KERNEL(name, run)                                                               \
  KERNEL(256, 1) name(PassArgs args, LaunchInfo launch_info, TableList link_blocks, ARRAY_PARAMS) { \
    grid_launch_dependents();                                                                       \
    ThreadContext ctx;                                                                              \
    init_step_context(&ctx, args, launch_info, 0, ARRAY_ARGS);                                      \
    const LinkBlock links = link_block_at(tables, link_blocks, BLOCK_IDX(2));                       \
    grid_dependency_wait();                                                                         \
    run(&ctx, links, args.sgd_in_place ? ctx.col.weights : ctx.gradient, gradient_scale(&ctx),      \
        args.sgd_in_place || launch_info.accumulate);                                               \
  }

WEIGHT_GRAD_KERNEL(weight_grad_kernel, run_plain_weight_grad)
WEIGHT_GRAD_KERNEL(any_weight_grad_kernel, run_any_weight_grad)

// Moves a chunk of a long gradient sum into the totals, or with `last` completes the sum. See engine/ir/long_sums.hpp.
DEVICE void run_carry(const ThreadContext* ctx, GLOBAL float* totals, int last) {
  TEAM_FOR(ctx->team, p, ctx->args.weights.length) {
    const size_t i = (size_t)p * ctx->args.weights.interleave;
    ctx->gradient[i] = last ? totals[i] + ctx->gradient[i] : carry_into(totals + i, ctx->gradient[i]);
  }
}

STEP_KERNEL(carry_kernel, int, run_carry(&ctx, totals_of(&ctx, scratch + launch_info.totals), step))

// gradient[t][k] = scale * sum_n delta[t][n] * activation[k][n], for link blocks that are sparse or too small to tile.
// The grid is (units, blocks of links, link blocks), and `parts` threads share one link's sum over the samples n.
KERNEL(256, 1)
weight_grad_samples_kernel(PassArgs args, LaunchInfo launch_info, TableList link_blocks, int parts, ARRAY_PARAMS) {
  SHARED_ARRAY(reduce_buffer, 256);
  grid_launch_dependents();
  const int columns = launch_info.columns;
  ThreadContext ctx;
  init_step_context(&ctx, args, one_block_each(launch_info), reduce_buffer, ARRAY_ARGS);
  GLOBAL const float* slots = scratch + launch_info.slots + (size_t)BLOCK_IDX(0) * launch_info.slot_count * columns;
  const LinkBlock links = link_block_at(tables, link_blocks, BLOCK_IDX(2));
  const int count = link_count(ctx.col, links);
  grid_dependency_wait();
  for (int first = BLOCK_IDX(1) * (BLOCK_DIM / parts); first < count; first += GRID_DIM(1) * (BLOCK_DIM / parts)) {
    const int j = first + THREAD_IDX / parts;
    const LinkEnds ends = link_ends(ctx.col, links, imin(j, count - 1));
    GLOBAL const float4* deltas = (GLOBAL const float4*)(slots + (size_t)ends.target * columns);
    GLOBAL const float4* activations = (GLOBAL const float4*)(slots + (size_t)ends.source * columns);
    float sum = 0;
    _Pragma("unroll 4") for (int c = THREAD_IDX % parts; c < columns / 4; c += parts) sum =
        dot4(deltas[c], activations[c], sum);
    sum = block_reduce(&ctx, REDUCE_SUM, sum, parts, 1);
    GLOBAL float* const to = ctx.gradient + (size_t)ends.weight * args.weights.interleave;
    if (THREAD_IDX % parts == 0 && j < count) *to = (launch_info.accumulate ? *to : 0.0F) + gradient_scale(&ctx) * sum;
  }
}

// values[first + i] = 0, with a thread for each i below `count`.
KERNEL(256, 1) clear_kernel(GLOBAL float* values, Uint64 first, Uint64 count) {
  const size_t i = (size_t)BLOCK_IDX(0) * BLOCK_DIM + THREAD_IDX;
  grid_dependency_wait();
  if (i < count) values[first + i] = 0;
}

// Adds a unit's loss sums over its outputs and columns, and stores the mean. A block owns one unit.
KERNEL(256, 1) reduce_loss_kernel(PassArgs args, LaunchInfo launch_info, int loss_sums, ARRAY_PARAMS) {
  SHARED_ARRAY(reduce_buffer, 256);
  grid_launch_dependents();
  const int columns = launch_info.columns;
  ThreadContext ctx;
  init_step_context(&ctx, args, one_block_each(launch_info), reduce_buffer, ARRAY_ARGS);
  GLOBAL const float* values =
      scratch + launch_info.slots + ((size_t)BLOCK_IDX(0) * launch_info.slot_count + loss_sums) * columns;
  grid_dependency_wait();
  float part = 0;
  _Pragma("unroll 8") for (size_t i = THREAD_IDX; i < (size_t)args.outputs * columns; i += BLOCK_DIM) part += values[i];
  store_mean_loss(&ctx, part, rows_between(args, args.first, args.end));
}

#endif
