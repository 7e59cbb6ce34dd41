// The steps that are not contractions: loads, stores, element-wise changes, losses, softmax and Hopfield updates. They
// work under every lane mapping. The threads of a team share one column's slots, except in softmax and the Hopfield
// update, which the team's first thread runs alone.

#ifndef FASCICLE_KERNELS_ELEMENTWISE_H
#define FASCICLE_KERNELS_ELEMENTWISE_H

#include "gpu/kernels/thread_context.h"

// The data row that a column holds. A column beyond the last sample repeats an existing row, and is not `valid`.
typedef struct {
  size_t row;
  int sequence;  // before any shuffle
  bool valid;
} Sample;

DEVICE Sample sample_in_column(const ThreadContext* ctx, int column) {
  const int wanted = ctx->sequence + column;
  const int sequence = imin(wanted, ctx->last - 1);
  const int run = ctx->args.shuffled;
  const int taken = run == 0   ? sequence
                    : run == 1 ? ctx->order[sequence]
                               : ctx->order[sequence / run] * run + sequence % run;
  const int row = taken * ctx->args.sequence_length + ctx->time;
  const bool within = ctx->args.sequence_length == 1 || row < ctx->args.rows;
  const Sample sample = {(size_t)(within ? row : ctx->args.rows - 1), sequence, within && wanted < ctx->last};
  return sample;
}

DEVICE Sample sample_of(const ThreadContext* ctx, int r) { return sample_in_column(ctx, ctx->lane + r * ctx->columns); }

// Loads a sample that is a patch of an image, without the patches ever being stored as rows.
DEVICE void load_patches(const ThreadContext* ctx, Move move) {
  const PatchGeometry patch_geometry = patch_geometry_at(ctx->col, move.patches);
  EACH_SAMPLE(r) {
    const Patch patch =
        patch_at(patch_geometry, imin(ctx->instance, ctx->args.weights.instances - 1), (int)sample_of(ctx, r).row);
    GLOBAL const float* const image = (move.kind == MOVE_LOAD ? ctx->inputs : ctx->targets) + patch.image;
    TEAM_FOR(ctx->team, i, move.count) {
      const int cell = patch_cell(patch_geometry, patch, i);
      set_slot(sample_column(ctx->col, r), move.slots.first + i,
               scaled(ctx->col, move.scaling, i, cell < 0 ? 0.0F : image[cell]));
    }
  }
}

// The new value of a move's i-th slot, for the moves that gpu::is_in_place selects.
DEVICE float in_place_value(const ThreadContext* ctx, Move move, Sample sample, int i, float value) {
  if (move.kind == MOVE_SCALE) return sample.valid ? value * move.value : 0.0F;
  if (move.kind == MOVE_STUCK_OUTPUT || move.kind == MOVE_STUCK_DELTA) return apply_stuck(ctx->col, move, i, value);
  if (move.kind == MOVE_DECAYED_SCALAR) {
    return scalar_of(ctx, move.others.first + i) *
           training_left(ctx->args, move, sample.sequence, scalar_of(ctx, CLOCK), scalar_of(ctx, FALL));
  }
  if (move.kind == MOVE_BERNOULLI) {
    const Philox words = philox(gibbs_counter(move, ctx->args.first_instance + ctx->instance,
                                              (int)scalar_of(ctx, CLOCK), (int)sample.row, i / 64 * 16 + i % 16),
                                ctx->args.seed_low, ctx->args.seed_high);
    const unsigned word = i & 32 ? (i & 16 ? words.word[3] : words.word[2]) : i & 16 ? words.word[1] : words.word[0];
    return unit_interval(word) < value ? 1.0F : 0.0F;
  }
  GLOBAL float* const kept =
      ctx->history + ((size_t)(sample.sequence % ctx->args.minibatch) * move.count + i) * ctx->args.weights.interleave;
  if (move.kind == MOVE_LOAD_CHAIN) return *kept;
  if (sample.valid) *kept = value;
  return value;
}

DEVICE void run_in_place(const ThreadContext* ctx, Move move) {
  EACH_SAMPLE(r) {
    const Column col = sample_column(ctx->col, r);
    const Sample sample = sample_of(ctx, r);
    TEAM_FOR(ctx->team, i, move.count) {
      const int slot = index_at(col, move.slots, i);
      set_slot(col, slot, in_place_value(ctx, move, sample, i, slot_at(col, slot)));
    }
  }
}

// Loads or stores a data row as float4s, if one thread owns the row and it is aligned. Returns whether it did.
DEVICE bool moved_as_vec4(const ThreadContext* ctx, Move move) {
  const bool loads = move.kind == MOVE_LOAD;
  if (!UNROLLED || ctx->team.size > 1 || move.count % 4 != 0 || (!loads && move.kind != MOVE_STORE)) return false;
  if ((loads ? (size_t)ctx->inputs : (size_t)ctx->outputs) % 16 != 0) return false;
  EACH_SAMPLE(r) {
    const Column col = sample_column(ctx->col, r);
    const Sample sample = sample_of(ctx, r);
    UNROLL for (int i = 0; i < move.count; i += 4) {
      float four[4];
      if (loads) {
        from_float4(*(GLOBAL const float4*)(ctx->inputs + sample.row * move.count + i), four);
        FOR_UNROLLED(c, 4) set_slot(col, index_at(col, move.slots, i + c), scaled(col, move.scaling, i + c, four[c]));
      } else if (sample.valid && ctx->instance < ctx->args.weights.instances) {
        FOR_UNROLLED(c, 4) four[c] = unscaled(col, move.scaling, i + c, slot_at(col, index_at(col, move.slots, i + c)));
        *(GLOBAL float4*)(ctx->outputs + sample.row * move.count + i) = to_float4(four);
      }
    }
  }
  return true;
}

DEVICE void run_move(const ThreadContext* ctx, Move move) {
  if (moved_as_vec4(ctx, move)) return;
  const int ring = uses_ring(move) ? ring_row(ctx->args, move, ctx->time) : 0;
  EACH_SAMPLE(r) {
    const Column col = sample_column(ctx->col, r);
    const Sample sample = sample_of(ctx, r);
    TEAM_FOR(ctx->team, i, move.count) {
      const int slot = index_at(col, move.slots, i);
      const int other = index_at(col, move.others, i);
      const size_t kept = (size_t)(ring + other) * ctx->history_step + r * ctx->columns;
      if (move.kind == MOVE_LOAD)
        set_slot(col, slot, scaled(col, move.scaling, i, ctx->inputs[sample.row * ctx->args.inputs + i]));
      if (move.kind == MOVE_FILL) set_slot(col, slot, move.value);
      if (move.kind == MOVE_COPY) set_slot(col, slot, slot_at(col, other));
      if (move.kind == MOVE_LOAD_HISTORY) set_slot(col, slot, ring < 0 ? 0.0F : ctx->history[kept]);
      if (move.kind == MOVE_STORE_HISTORY) ctx->history[kept] = slot_at(col, slot);
      if (move.kind == MOVE_STORE && sample.valid && ctx->instance < ctx->args.weights.instances) {
        ctx->outputs[sample.row * ctx->args.stored_columns + i] = unscaled(col, move.scaling, i, slot_at(col, slot));
      }
    }
  }
}

DEVICE void run_loss(const ThreadContext* ctx, LossStep loss_step) {
  EACH_SAMPLE(r) {
    const Sample sample = sample_of(ctx, r);
    TEAM_FOR(ctx->team, i, loss_step.count) {
      const int column = index_at(ctx->col, loss_step.columns, i);
      const float given = loss_step.given < 0 ? ctx->targets[sample.row * ctx->args.outputs + column]
                                              : slot_at(sample_column(ctx->col, r), loss_step.given + column);
      output_loss(sample_column(ctx->col, r), loss_step, i, given, sample.valid ? 1.0F : 0.0F);
    }
  }
}

DEVICE void run_softmax(const ThreadContext* ctx, Softmax softmax) {
  EACH_SAMPLE(r) {
    if (ctx->team.rank == 0) apply_softmax(sample_column(ctx->col, r), softmax);
  }
}

DEVICE void run_hopfield(const ThreadContext* ctx, HopfieldStep hopfield) {
  EACH_SAMPLE(r) {
    if (ctx->team.rank == 0) settle(sample_column(ctx->col, r), hopfield);
  }
}

DEVICE void run_non_sum_backward(const ThreadContext* ctx, NonSumBackward non_sum) {
  EACH_SAMPLE(r) {
    TEAM_FOR(ctx->team, t, non_sum.links.targets) non_sum_backward(sample_column(ctx->col, r), non_sum, t);
  }
}

#endif
