// The fused schedule: one launch runs a whole pass, or in training many updates.
//
//   for each mini-batch:
//     for each microbatch of this unit's slice:
//       forward steps for each time step
//       backward steps and the weight gradient for each time step, from the last
//     apply the optimizer's rules
//
// A thread block, or a cluster of them, owns one unit. It has COLUMNS x THREADS_PER_COLUMN threads, and each team of
// THREADS_PER_COLUMN threads shares the neurons of SAMPLES_PER_LANE columns. Ahead of this file,
// The generator in gpu/fused/ defines the sizes, and functions that call the steps with constant arguments; generated.h
// shows an example.
//
// Shared memory holds the slots as [slot][PITCH], the weights and their gradient, and one float for each thread's part
// of a reduction. Slots and weights may be in registers instead, and weights in global memory.

#ifndef FASCICLE_KERNELS_FUSED_H
#define FASCICLE_KERNELS_FUSED_H

#ifndef LANES
#include "gpu/kernels/generated.h"
#endif

#include "gpu/kernels/common.h"

// Loops over an instance's weights. It is fully unrolled only if they are in registers, since such loops would
// otherwise take longer to compile than the steps.
#if WEIGHTS_IN_REGISTERS
#define EACH_POSITION TEAM_FOR
#else
#define EACH_POSITION(team, p, count) _Pragma("unroll 8") for (int p = (team).rank; p < (count); p += (team).size)
#endif

// Copies an instance's weights or gradient between global memory and shared memory or registers.
DEVICE void copy_vector(const ThreadContext* ctx, WEIGHT_SPACE float* on_chip, GLOBAL float* stored, bool into_chip) {
  const Team all = block_team_of(ctx);
  EACH_POSITION(all, p, ctx->args.weights.length) {
    if (into_chip) {
      on_chip[padded_position(p) * ctx->col.weight_step] = stored[p * ctx->args.weights.interleave];
    } else {
      stored[p * ctx->args.weights.interleave] = on_chip[padded_position(p) * ctx->col.weight_step];
    }
  }
}

// With lanes across samples, a thread keeps tiles of the weight gradient in registers. The tables describe each tile: 4
// target slots, TILE_ACROSS source slots, and for each pair of them its weight's position or -1.
enum { TILE_SUMS = 4 * TILE_ACROSS, TILE_WORDS = 4 + TILE_ACROSS + TILE_SUMS };

// sums[t][k] += sum_n delta[t][n] * activation[k][n], over the block's columns n in order.
DEVICE void add_tile(GLOBAL const int* tile, SHARED const float* slots, float* sums) {
  SHARED const float4* rows[4 + TILE_ACROSS];
  FOR_UNROLLED(i, 4 + TILE_ACROSS) rows[i] = (SHARED const float4*)(slots + tile[i] * PITCH);
  _Pragma("unroll 2") for (int c = 0; c < COLUMNS / 4; ++c) {
    float4 sources[TILE_ACROSS];
    FOR_UNROLLED(k, TILE_ACROSS) sources[k] = rows[4 + k][c];
    FOR_UNROLLED(t, 4) {
      const float4 delta = rows[t][c];
      FOR_UNROLLED(k, TILE_ACROSS) sums[TILE_ACROSS * t + k] = dot4(delta, sources[k], sums[TILE_ACROSS * t + k]);
    }
  }
}

DEVICE void store_tile(GLOBAL const int* tile, const float* sums, float scale, WEIGHT_SPACE float* to, int step) {
  GLOBAL const int* const positions = tile + 4 + TILE_ACROSS;
  FOR_UNROLLED(i, TILE_SUMS) {
    if (positions[i] >= 0) to[positions[i] * step] = scale * sums[i];
  }
}

// Prefetches the inputs of two time steps ahead. Without it, every time step would wait for global memory.
DEVICE void prefetch_inputs(const ThreadContext* ctx) {
  const int row = imin((int)sample_of(ctx, 0).row + 2, rows_in_table(ctx->args) - 1);
  TEAM_FOR(ctx->team, sector, (ctx->args.inputs + 7) / 8)
    prefetch_l1(ctx->inputs + (size_t)row * ctx->args.inputs + 8 * sector);
}

// Whether the optimizer of any instance in this block has asked to repeat the pass over the mini-batch.
DEVICE bool wanted_again(const ThreadContext* ctx) {
  const int first = ctx->instance - ctx->instance % instance_step(ctx);
  bool again = false;
  for (int i = first; i < imin(first + instance_step(ctx), ctx->args.weights.instances); ++i) {
    again |= ctx->scalars[(size_t)AGAIN * scalar_stride(ctx->args.weights.instances) + i - ctx->instance] != 0;
  }
  return again;
}

// Whether the time steps must go on after this one. A thread with its slots in registers meets no barrier in them, and
// decides for its own sequences. Otherwise all threads must agree, so each reads every column's flag now and then.
DEVICE bool goes_on(const ThreadContext* ctx, SHARED const float* shared_slots) {
  float running = 0;
#if RUNNING < 0
  running = 1;
#elif SLOTS_IN_REGISTERS
  EACH_SAMPLE(r) running += slot_at(sample_column(ctx->col, r), RUNNING);
#else
  if (ctx->time % STEPS_BETWEEN_LOOKS != STEPS_BETWEEN_LOOKS - 1) return true;
  for (int c = 0; c < COLUMNS * SAMPLES_PER_LANE; ++c) running += shared_slots[RUNNING * PITCH + c];
#endif
  return running != 0;
}

FIXED_KERNEL(COLUMNS* THREADS_PER_COLUMN, MIN_BLOCKS_PER_SM)
fused_kernel(PassArgs given_args, LaunchInfo given_launch_info, ARRAY_PARAMS) {
  DYNAMIC_SHARED_ARRAY(memory, SHARED_FLOATS);
  // Blocks that start early are spread unevenly over the SMs, which slows a long kernel for its whole run. So training
  // does not let the next kernel start early.
  if (!LEARNS) grid_launch_dependents();
  const PassArgs args = constant_args(given_args);
  LaunchInfo launch_info = given_launch_info;
  launch_info.lanes = LANES;
  launch_info.columns = COLUMNS;
  const int thread = (int)((unsigned)THREAD_IDX % (COLUMNS * THREADS_PER_COLUMN));
  const int lane = thread % COLUMNS;
  ThreadContext ctx;
  init_context(&ctx, args, launch_info, BLOCK_IDX(0) / CLUSTER_SIZE, lane, ARRAY_ARGS);
  ctx.thread = thread;
  ctx.threads = COLUMNS * THREADS_PER_COLUMN;
  ctx.team.rank = THREADS_PER_COLUMN == 1 ? 0 : thread / COLUMNS;
  ctx.team.size = THREADS_PER_COLUMN;
  ctx.reduce_buffer = memory + SHARED_FLOATS - COLUMNS * THREADS_PER_COLUMN;
  ctx.col.tables = KNOWN_TABLES;

#if SLOTS_IN_REGISTERS
  float slots[SLOTS * SAMPLES_PER_LANE];
  ctx.col.slots = slots;
  ctx.col.pitch = SAMPLES_PER_LANE;
#else
  ctx.col.slots = memory + lane;
  ctx.col.pitch = PITCH;
#endif

#if TILED
  ctx.tile_slots = memory;
#endif
#if STREAMS_BF16
  ctx.rounded_weights = (GLOBAL const unsigned short*)v1 + element_at(args.weights, ctx.instance, 0);
#endif
#if MIRRORS
  ctx.col.mirror = memory + lane;
#endif

  const size_t first_element = element_at(args.weights, ctx.instance, 0);
#if WEIGHTS_IN_REGISTERS
  float weights[VECTOR_FLOATS];
  float gradient[VECTOR_FLOATS];
  ctx.col.weight_step = 1;
#elif WEIGHTS_IN_SHARED
  SHARED float* const weights = memory + SLOT_FLOATS + (LANES == ACROSS_INSTANCES ? lane : 0);
  SHARED float* const gradient = TILED ? memory : weights + VECTOR_FLOATS * instance_step(&ctx);
  ctx.col.weight_step = instance_step(&ctx);
#else
  GLOBAL float* const weights = v0 + first_element;
  GLOBAL float* const gradient = ctx.gradient;
  ctx.col.weight_step = args.weights.interleave;
#endif
  ctx.col.weights = weights;
  const bool staged = WEIGHTS_IN_REGISTERS || WEIGHTS_IN_SHARED;
  const RuleVectors vectors = {weights,
                               gradient,
                               v2 + first_element,
                               v3 + first_element,
                               v4 + first_element,
                               mask + first_element,
                               ctx.col.weight_step,
                               args.weights.interleave};
  const Team block_team = block_team_of(&ctx);
  const Team all = {CLUSTER_RANK * block_team.size + block_team.rank, CLUSTER_SIZE * block_team.size};

  grid_dependency_wait();
#if STREAMS_WEIGHTS
  prefetch_weights(&ctx);
#endif
  if (staged) copy_vector(&ctx, weights, v0 + first_element, true);
  float register_weights[REGISTER_WEIGHTS + 1];
  load_all_register_weights(&ctx, register_weights);
  const float rate = args.sgd_in_place ? scalar_of(&ctx, RATE) : 0.0F;
  SYNC_UNIT();

  for (int first = args.first; first < args.end; first += args.minibatch) {
    const int end = args.minibatch == 1 ? first + 1 : imin(args.end, first + args.minibatch);
    const int rows = rows_between(args, first, end);
    const float scale = args.sgd_in_place ? -rate : 1.0F / (float)rows;
    for (int repeat = 0; repeat < args.repeats && (repeat == 0 || wanted_again(&ctx)); ++repeat) {
      if (LEARNS && !args.sgd_in_place && !TILED) {
        EACH_POSITION(all, p, args.weights.length) gradient[p * ctx.col.weight_step] = 0;
      }
#if LONG_SUM_CHUNK > 0
      GLOBAL float* const totals = totals_of(&ctx, scratch + launch_info.totals);
      int steps_in_chunk = 0;
      EACH_POSITION(all, p, args.weights.length) totals[(size_t)p * args.weights.interleave] = 0;
#endif
      float sums[TILE_ROUNDS * TILE_SUMS + GRADIENT_SUMS + 1] = {0};
      prepare_steps(&ctx, register_weights, 0);
      if (CLUSTER_SIZE == 1 || !args.sgd_in_place) SYNC_UNIT();

      ctx.last = imin(end, first + (ctx.slice + 1) * args.slice_size);
      for (ctx.sequence = first + ctx.slice * args.slice_size; ctx.sequence < ctx.last; ctx.sequence += MICROBATCH) {
        ctx.time = 0;
        start_steps(&ctx, register_weights, 0);
        for (int time = 0; HAS_FORWARD && time < args.sequence_length; ++time) {
          ctx.time = time;
          if (args.sequence_length > 1 && args.own_inputs) prefetch_inputs(&ctx);
          forward_steps(&ctx, register_weights, 0);
          if (!goes_on(&ctx, memory)) break;
        }
        finish_steps(&ctx, register_weights, 0);
        for (int time = args.sequence_length - 1; LEARNS && time >= 0; --time) {
          ctx.time = time;
          backward_steps(&ctx, register_weights, scale);
#if TILES > 0
          if (MIRRORS) SYNC_THREADS();
          FOR_UNROLLED(round, TILE_ROUNDS) {
            const int tile = round * ctx.threads + thread;
            if (tile < TILES) add_tile(tables + FIRST_TILE + tile * TILE_WORDS, memory, sums + TILE_SUMS * round);
          }
#elif TILED
          add_tiled_gradients(&ctx, sums);
#else
          weight_grad_steps(&ctx, all, args.sgd_in_place ? weights : gradient, scale);
#endif
          SYNC_UNIT();
#if LONG_SUM_CHUNK > 0
          if (++steps_in_chunk == LONG_SUM_CHUNK) {
            steps_in_chunk = 0;
            EACH_POSITION(all, p, args.weights.length) {
              WEIGHT_SPACE float* const sum = gradient + p * ctx.col.weight_step;
              *sum = carry_into(totals + (size_t)p * args.weights.interleave, *sum);
            }
            SYNC_UNIT();
          }
#endif
        }
      }
#if LONG_SUM_CHUNK > 0
      EACH_POSITION(all, p, args.weights.length) {
        gradient[p * ctx.col.weight_step] += totals[(size_t)p * args.weights.interleave];
      }
#endif

      FOR_UNROLLED(round, TILE_ROUNDS) {
        const int tile = round * ctx.threads + thread;
        if (tile < TILES)
          store_tile(tables + FIRST_TILE + tile * TILE_WORDS, sums + TILE_SUMS * round, scale, gradient,
                     ctx.col.weight_step);
      }
      if (LOSS_SUMS >= 0) {
        float part = 0;
        EACH_SAMPLE(r) {
          TEAM_FOR(ctx.team, i, args.outputs) part += slot_at(sample_column(ctx.col, r), LOSS_SUMS + i);
        }
        store_mean_loss(&ctx, part, rows);
      }
#if TILED && LEARNS
      // The gradient reuses the activations' shared memory. It is zeroed because no tile covers the gaps between link
      // blocks.
      if (LOSS_SUMS >= 0) SYNC_THREADS();
      EACH_POSITION(all, i, VECTOR_FLOATS / 4) ((SHARED float4*)gradient)[i] = ZERO(float4);
      SYNC_THREADS();
      store_tiled_gradients(&ctx, sums, scale, gradient);
#endif
      if (LEARNS && !args.sgd_in_place) SYNC_UNIT();
      if (staged && LEARNS && !CHANGES_WEIGHTS) copy_vector(&ctx, gradient, ctx.gradient, false);
      // NVRTC would keep the address of each of a thread's weights in a register, and the tiles have none to spare.
      const Team updaters = {TILED ? (int)(unhoistable(all.rank) % all.size) : all.rank, all.size};
      apply_rules(&ctx, updaters, vectors);
      if (TILED && LEARNS && !CHANGES_WEIGHTS) SYNC_THREADS();
    }
  }
  if (staged && CHANGES_WEIGHTS) copy_vector(&ctx, weights, v0 + first_element, false);
}

#endif
