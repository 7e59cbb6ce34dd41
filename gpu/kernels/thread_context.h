// What a thread works on: its instance, its column and its place in a *team*, the threads that share one column's
// neurons. The block-wide reductions are here too.

#ifndef FASCICLE_KERNELS_THREAD_CONTEXT_H
#define FASCICLE_KERNELS_THREAD_CONTEXT_H

#include "gpu/kernels/arguments.h"
#include "gpu/kernels/formulas.h"

// The arrays that most kernels take, in the order of gpu::Arrays. In a pass, v0 is the weights and v1 the gradient.
#define ARRAY_PARAMS                                                                                     \
  GLOBAL const float *inputs, GLOBAL const float *targets, GLOBAL float *outputs, GLOBAL float *scratch, \
      GLOBAL float *history, GLOBAL float *scalars, GLOBAL const int *order, GLOBAL const int *tables,   \
      GLOBAL const float *mask, GLOBAL float *v0, GLOBAL float *v1, GLOBAL float *v2, GLOBAL float *v3,  \
      GLOBAL float *v4
#define ARRAY_ARGS inputs, targets, outputs, scratch, history, scalars, order, tables, mask, v0, v1, v2, v3, v4

// Loops over this thread's share of [0, count): rank, rank + size, and so on. Every thread has the same trip count, so
// that in a fused kernel it is a constant and the loop can be unrolled.
#define TEAM_FOR(team, i, count) UNROLL TEAM_LOOP(team, i, count)
// For a long body. Left to itself, NVRTC unrolls hundreds of rounds, and then takes a minute.
#define TEAM_FOR_ROLLED(team, i, count) UNROLL_SOME TEAM_LOOP(team, i, count)
#define TEAM_LOOP(team, i, count)                            \
  for (int i##_0 = 0; i##_0 < (count); i##_0 += (team).size) \
    for (int i = i##_0 + (team).rank, once = 1; once && i < (count); once = 0)
#define FOR_UNROLLED(i, count) UNROLL_ALWAYS for (int i = 0; i < (count); ++i)
#define EACH_SAMPLE(r) FOR_UNROLLED(r, SAMPLES_PER_LANE)

typedef struct {
  PER_THREAD int rank;
  int size;
} Team;

// Always pass it by pointer. NVIDIA's OpenCL copies a struct of this size byte by byte, and then keeps it out of
// registers.
typedef struct {
  Column col;
  PassArgs args;
  int lanes;
  int columns;
  int instance;  // may lie beyond the last instance, in a packet's padding
  int slice;
  int lane;  // the column if lanes go across samples, or else 0
  PER_THREAD int thread;
  int threads;
  Team team;
  int sequence;  // the first of the microbatch
  int last;      // the end of the slice
  int time;
  GLOBAL const float* inputs;  // this pointer and those below already point at the instance's part
  GLOBAL const float* targets;
  GLOBAL float* outputs;
  GLOBAL float* history;
  int history_step;  // floats between consecutive values of one sequence's history
  GLOBAL float* scalars;
  GLOBAL float* loss;
  GLOBAL float* gradient;
  GLOBAL const int* order;      // or the instance's row list
  SHARED float* reduce_buffer;  // a float for each thread
#if TILED
  SHARED float* tile_slots;  // the slots of the block's first column
#endif
#if FUSED_LAYERS
  LaunchInfo launch_info;
  GLOBAL float* scratch;
  int unit;               // among those in the scratch buffer
  int first_column;       // of the block, among the unit's
  SHARED float* operand;  // the sources of the current dense layer, as [source][sample]
#endif
#if STREAMS_BF16
  GLOBAL const unsigned short* rounded_weights;
#endif
} ThreadContext;

// Sets the fields that follow from the unit and the lane. The caller sets the column, the thread index and the team.
DEVICE void init_context(ThreadContext* ctx, PassArgs args, LaunchInfo launch_info, int unit, int lane, ARRAY_PARAMS) {
  ctx->args = args;
  ctx->lanes = launch_info.lanes;
  ctx->columns = launch_info.columns;
  ctx->instance =
      launch_info.lanes == ACROSS_INSTANCES ? unit / args.slices * launch_info.columns + lane : unit / args.slices;
  ctx->slice = unit % args.slices;
  ctx->lane = launch_info.lanes == ACROSS_SAMPLES ? lane : 0;
  ctx->sequence = args.first + ctx->slice * args.slice_size;
  ctx->last = imin(args.end, ctx->sequence + args.slice_size);
  ctx->time = 0;
  const size_t rows_before = (size_t)imin(ctx->instance, args.weights.instances - 1) * rows_in_table(args);
  ctx->inputs = inputs + (args.own_inputs ? rows_before * args.inputs : 0);
  ctx->targets = targets + (args.own_targets ? rows_before * args.outputs : 0);
  ctx->outputs = outputs + rows_before * args.stored_columns;
  ctx->scalars = scalars + ctx->instance;
  ctx->order = order + (args.lists ? list_start(args, ctx->instance) * (sizeof(ListedRow) / sizeof(int)) : 0);

  const Layout rings = {args.weights.instances, args.history, args.weights.interleave, 0};
  const Layout gradients = {args.weights.instances, args.weights.length, args.weights.interleave, 0};
  ctx->history = (args.zero_history ? scratch + launch_info.histories + ctx->slice * element_count(rings) : history) +
                 element_at(rings, ctx->instance, 0);
  ctx->history_step = args.weights.interleave;
  if (launch_info.lanes == ACROSS_SAMPLES && args.zero_history) {  // each column has a sequence of its own
    ctx->history_step = launch_info.columns * SAMPLES_PER_LANE;
    ctx->history = scratch + launch_info.histories + (size_t)unit * args.history * ctx->history_step + lane;
  }
  ctx->gradient = (args.slices > 1 ? scratch + launch_info.gradients + ctx->slice * element_count(gradients) : v1) +
                  element_at(gradients, ctx->instance, 0);
  ctx->loss = (args.slices > 1 ? scratch + launch_info.losses + (size_t)ctx->slice * args.weights.instances
               : args.scalars  ? scalars
                               : outputs) +
              ctx->instance;
}

// The activations of one of the units in the scratch. Inputs that all instances share are loaded for the first alone.
DEVICE GLOBAL float* unit_slots(LaunchInfo launch_info, GLOBAL float* scratch, int unit, int slot, bool paired) {
  GLOBAL float* const first =
      scratch + launch_info.slots +
      (size_t)(slot < launch_info.shared_slots ? 0 : unit) * launch_info.slot_count * launch_info.columns;
  return first + (size_t)(paired ? 2 * launch_info.paired_slots + slot : 2 * slot) * (launch_info.columns / 2);
}

// The instance's totals for long sums, which engine/ir/long_sums.hpp describes.
DEVICE GLOBAL float* totals_of(const ThreadContext* ctx, GLOBAL float* all_totals) {
  const Layout totals = {ctx->args.weights.instances, ctx->args.weights.length, ctx->args.weights.interleave, 0};
  return all_totals + ctx->slice * element_count(totals) + element_at(totals, ctx->instance, 0);
}

// Adds `sum` to `total`, and returns the rounding error, as in Kahan summation.
DEVICE float carry_into(GLOBAL float* total, float sum) {
  const float before = *total;
  const float after = before + sum;
  *total = after;
  return sum - (after - before);
}

DEVICE float scalar_of(const ThreadContext* ctx, int row) {
  return ctx->scalars[(size_t)row * scalar_stride(ctx->args.weights.instances)];
}

// The distance between a block's threads that work on the same instance.
DEVICE int instance_step(const ThreadContext* ctx) { return ctx->lanes == ACROSS_INSTANCES ? ctx->columns : 1; }

// The team of all the block's threads that work on this thread's instance.
DEVICE Team block_team_of(const ThreadContext* ctx) {
  const Team all = {ctx->thread / instance_step(ctx), ctx->threads / instance_step(ctx)};
  return all;
}

// The same team, renumbered so that the thread of rank `first` has rank 0.
DEVICE Team rotated(Team team, int first) {
  const Team renumbered = {first == 0 ? team.rank : (team.rank + team.size - first) % team.size, team.size};
  return renumbered;
}

// Reduces `value` over `parts` threads that are `step` apart; both are powers of two. Only the first of these threads
// gets the result. Every thread of the block must call it.
DEVICE float block_reduce(const ThreadContext* ctx, int op, float value, int parts, int step) {
  const int span = parts * step;
  int reach = step;
  UNROLL_ALWAYS for (int bit = 1; bit < WARP_SIZE; bit *= 2) {
    if (bit == reach && bit < span) {
      value = reduce_pair(op, value, shuffle_xor(value, bit));
      reach *= 2;
    }
  }
  while (reach < span) {
    const int count = imin(span / reach, 32);
    ctx->reduce_buffer[ctx->thread] = value;
    SYNC_THREADS();
    if ((ctx->thread & (count - 1) * reach) == 0) {
      for (int i = 1; i < count; ++i) value = reduce_pair(op, value, ctx->reduce_buffer[ctx->thread + i * reach]);
    }
    SYNC_THREADS();
    reach *= count;
  }
  return value;
}

// Adds `part` over the block's threads of this instance, and stores the total as a mean loss.
DEVICE void store_mean_loss(const ThreadContext* ctx, float part, int rows) {
  const Team all = block_team_of(ctx);
  const float total = block_reduce(ctx, REDUCE_SUM, part, all.size, instance_step(ctx));
  if (all.rank == 0 && ctx->instance < ctx->args.weights.instances)
    *ctx->loss = total / ((float)rows * (float)ctx->args.loss_terms);
}

#endif
