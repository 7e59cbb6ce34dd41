// The moves, which load and store a column's slots. They work under every lane mapping, and the threads of a team share
// one column's slots.

#ifndef FASCICLE_KERNELS_MOVES_H
#define FASCICLE_KERNELS_MOVES_H

#include "gpu/kernels/thread_context.h"

// The data row that a column holds. A column beyond the last sample repeats an existing row, and is not `valid`.
typedef struct {
  size_t row;
  int sequence;  // before any shuffle
  bool valid;
  float weight;  // from a row list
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
  Sample sample = {(size_t)(within ? row : ctx->args.rows - 1), sequence, within && wanted < ctx->last, 1.0F};
  if (ctx->args.lists) {
    GLOBAL const ListedRow* const entry = (GLOBAL const ListedRow*)ctx->order + sample.row;
    sample.row = (size_t)entry->row;
    sample.weight = sample.valid ? entry->weight : 0.0F;
  }
  return sample;
}

DEVICE Sample sample_of(const ThreadContext* ctx, int r) { return sample_in_column(ctx, ctx->lane + r * ctx->columns); }

DEVICE void load_distorted(const ThreadContext* ctx, Move move, PatchGeometry patch_geometry) {
  const ConvGeometry s = patch_geometry.window;
  const int epoch = (int)scalar_of(ctx, patch_geometry.distortion_clock);
  EACH_SAMPLE(r) {
    const Sample sample = sample_of(ctx, r);
    const Affine map = distortion_of(ctx->args, s, ctx->instance, epoch, sample.sequence);
    GLOBAL const float* const image = (move.kind == MOVE_LOAD ? ctx->inputs : ctx->targets) + sample.row * move.count;
    TEAM_FOR_ROLLED(ctx->team, i, move.count) {
      const int pixel = i / s.source_channels;
      const Bilinear at = bilinear_at(s, map, pixel / s.source_columns, pixel % s.source_columns);
      set_slot(sample_column(ctx->col, r), move.slots.first + i,
               scaled(ctx->col, move.scaling, i, INTERPOLATED(image + i % s.source_channels, at)));
    }
  }
}

// Loads a sample that is a patch of an image, without the patches ever being stored as rows.
DEVICE void load_patches(const ThreadContext* ctx, Move move) {
  const PatchGeometry patch_geometry = patch_geometry_at(ctx->col, move.patches);
  if (patch_geometry.distortion_clock >= 0) {
    load_distorted(ctx, move, patch_geometry);
    return;
  }
  EACH_SAMPLE(r) {
    const Patch patch =
        patch_at(patch_geometry, imin(ctx->instance, ctx->args.weights.instances - 1), (int)sample_of(ctx, r).row);
    GLOBAL const float* const image = (move.kind == MOVE_LOAD ? ctx->inputs : ctx->targets) + patch.image;
    TEAM_FOR_ROLLED(ctx->team, i, move.count) {
      const int cell = patch_cell(patch_geometry, patch, i);
      set_slot(sample_column(ctx->col, r), move.slots.first + i,
               scaled(ctx->col, move.scaling, i, cell < 0 ? 0.0F : image[cell]));
    }
  }
}

// Loads or stores an aligned data row as float4s, and returns whether it did. That pays in an unrolled kernel where one
// thread owns the row, and for the loads of a built-in kernel, where each lane of a warp reads another row.
DEVICE bool moved_as_vec4(const ThreadContext* ctx, Move move) {
  const bool loads = move.kind == MOVE_LOAD;
#ifdef LANES
  const bool pays = UNROLLED && ctx->team.size == 1 && (loads || move.kind == MOVE_STORE);
#else
  const bool pays = loads && ctx->lanes == ACROSS_SAMPLES;
#endif
  if (!pays || move.count % 4 != 0) return false;
  if ((loads ? (size_t)ctx->inputs : (size_t)ctx->outputs) % 16 != 0) return false;
  EACH_SAMPLE(r) {
    const Column col = sample_column(ctx->col, r);
    const Sample sample = sample_of(ctx, r);
    TEAM_FOR(ctx->team, vec4, move.count / 4) {
      const int i = 4 * vec4;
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

DEVICE GLOBAL float* persistent_at(const ThreadContext* ctx, Move move, Sample sample, int i) {
  return ctx->history +
         ((size_t)(sample.sequence % ctx->args.minibatch) * move.count + i) * ctx->args.weights.interleave;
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
      if (move.kind == MOVE_LOAD_HISTORY) set_slot(col, slot, ring < 0 ? 0.0F : ctx->history[kept]);
      if (move.kind == MOVE_STORE_HISTORY) ctx->history[kept] = slot_at(col, slot);
      if (move.kind == MOVE_LOAD_PERSISTENT) set_slot(col, slot, *persistent_at(ctx, move, sample, i));
      if (move.kind == MOVE_STORE_PERSISTENT && sample.valid) *persistent_at(ctx, move, sample, i) = slot_at(col, slot);
      if (move.kind == MOVE_LOAD_BY_SEQUENCE)
        set_slot(col, slot, ctx->inputs[(size_t)sample.sequence * move.count + i]);
      if (!sample.valid || ctx->instance >= ctx->args.weights.instances) continue;
      if (move.kind == MOVE_STORE)
        ctx->outputs[sample.row * ctx->args.stored_columns + i] = unscaled(col, move.scaling, i, slot_at(col, slot));
      // Every block of a cluster runs this move, and only one may add.
      if (move.kind == MOVE_STORE_BY_SEQUENCE || (move.kind == MOVE_ADD_BY_SEQUENCE && CLUSTER_RANK == 0)) {
        GLOBAL float* const cell = ctx->outputs + sequence_output(ctx->args, move, ctx->instance, sample.sequence) + i;
        *cell = move.kind == MOVE_ADD_BY_SEQUENCE ? *cell + slot_at(col, slot) : slot_at(col, slot);
      }
    }
  }
}

#endif
