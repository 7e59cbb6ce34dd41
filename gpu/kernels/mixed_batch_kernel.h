// Runs a batch whose instances have different topologies. The kernel is an interpreter, which reads each instance's
// steps from the tables. A block owns one unit at a time, and loops over the units. Its threads form `columns` teams,
// and each team shares the neurons of one sample.
//
// Each block has its own part of the scratch buffer: the slots as [slot][column], and then likewise the history
// if sequences start from zero.

#ifndef FASCICLE_KERNELS_MIXED_BATCH_KERNEL_H
#define FASCICLE_KERNELS_MIXED_BATCH_KERNEL_H

#include "gpu/kernels/contract.h"
#include "gpu/kernels/moves.h"
#include "gpu/kernels/step_kernels.h"
#include "gpu/kernels/thread_context.h"

#define STEP_AS(Step) (*(GLOBAL const Step*)(step + 1))

DEVICE void interpret(const ThreadContext* ctx, GLOBAL const int* step) {
  switch (step[0]) {
    case STEP_MOVE: run_move(ctx, STEP_AS(Move)); break;
    case STEP_ELEMENTWISE: interpret_elementwise(ctx, STEP_AS(Reduce), -1); break;
    case STEP_SPARSE: run_sparse_sum(ctx, STEP_AS(Contraction)); break;
    case STEP_WINDOW: run_window(ctx, STEP_AS(Contraction)); break;
    case STEP_CONTRACTION: run_generic_contraction(ctx, STEP_AS(Contraction)); break;
    default: run_settle(ctx, STEP_AS(Settle));
  }
}

// All threads must agree, so each reads every column's flag now and then.
DEVICE bool any_running(const ThreadContext* ctx, int slot) {
  if (slot < 0 || ctx->time % STEPS_BETWEEN_LOOKS != STEPS_BETWEEN_LOOKS - 1) return true;
  float running = 0;
  for (int c = 0; c < ctx->columns; ++c) running += ctx->col.slots[slot * ctx->columns + c - ctx->lane];
  return running != 0;
}

// The step to run next, given the one that follows in the tables. At the end of the forward phase it loops over the
// time steps, and at the end of all phases over the microbatches.
DEVICE int next_step(ThreadContext* ctx, GLOBAL const MixedInstanceInfo* own, int next) {
  if (next == own->finish && ctx->time + 1 < ctx->args.sequence_length && any_running(ctx, own->running)) {
    ++ctx->time;
    return own->forward;
  }
  if (next < own->end || ctx->sequence + ctx->columns >= ctx->last) return next;
  ctx->sequence += ctx->columns;
  ctx->time = 0;
  return own->start;
}

KERNEL(MIXED_THREADS, 6)
mixed_kernel(PassArgs args, LaunchInfo launch_info, int units, int max_history, ARRAY_PARAMS) {
  SHARED_ARRAY(reduce_buffer, MIXED_THREADS);
  const int lane = THREAD_IDX % launch_info.columns;
  GLOBAL float* const slots =
      scratch + launch_info.slots + (size_t)BLOCK_IDX(0) * (launch_info.slot_count + max_history) * launch_info.columns;
  grid_dependency_wait();
  for (int unit = BLOCK_IDX(0); unit < units; unit += GRID_DIM(0)) {
    ThreadContext ctx;
    init_context(&ctx, args, launch_info, unit, lane, ARRAY_ARGS);
    GLOBAL const MixedInstanceInfo* const own = (GLOBAL const MixedInstanceInfo*)tables + ctx.instance;
    const bool lasts = !args.zero_history && own->max_delay > 0;
    const int mark = lasts ? (int)v1[ctx.instance] : 1;  // 0 after a reset, or else 1 more than the clock
    ctx.args.clock = mark > 0 ? mark - 1 : 0;
    ctx.history =
        args.zero_history ? slots + launch_info.slot_count * launch_info.columns + lane : history + own->history;
    ctx.history_step = args.zero_history ? launch_info.columns : 1;
    ctx.thread = THREAD_IDX;
    ctx.threads = BLOCK_DIM;
    ctx.team.rank = THREAD_IDX / launch_info.columns;
    ctx.team.size = BLOCK_DIM / launch_info.columns;
    ctx.reduce_buffer = reduce_buffer;
    const Column col = {slots + lane, v0 + own->weights, tables + own->tables, launch_info.columns, 1};
    ctx.col = col;
    const int forgotten = mark == 0 ? own->remembered : 0;
    for (int i = ctx.thread; i < forgotten; i += BLOCK_DIM) ctx.history[i] = 0;
    SYNC_THREADS();
    if (lasts && ctx.thread == 0)
      v1[ctx.instance] = (float)(1 + (ctx.args.clock + args.sequence_length) % own->max_delay);
    for (int step = own->prepare; step < own->end; step = next_step(&ctx, own, step + STEP_WORDS)) {
      interpret(&ctx, col.tables + step);
      SYNC_THREADS();
    }
    if (own->loss_sums < 0) continue;
    float part = 0;
    TEAM_FOR(ctx.team, i, args.outputs) part += slot_at(col, own->loss_sums + i);
    store_mean_loss(&ctx, part, args.rows);
    SYNC_THREADS();
  }
}

#endif
