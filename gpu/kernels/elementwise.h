// The steps that take each neuron alone. They are the same however the lanes lie.

#ifndef FASCICLE_KERNELS_ELEMENTWISE_H
#define FASCICLE_KERNELS_ELEMENTWISE_H

#include "gpu/kernels/thread_context.h"

// A column past the last sample repeats one that exists, and counts for nothing.
typedef struct {
  size_t row;
  int sequence;  // before any shuffle
  bool counts;
} Sample;

DEVICE Sample sample_of(const Worker* w, int r) {
  const int wanted = w->sequence + w->lane + r * w->columns;
  const int sequence = lesser(wanted, w->last - 1);
  const int run = w->job.shuffled;
  const int taken = run == 0   ? sequence
                    : run == 1 ? w->order[sequence]
                               : w->order[sequence / run] * run + sequence % run;
  const int row = taken * w->job.length + w->time;
  const bool within = w->job.length == 1 || row < w->job.rows;
  const Sample sample = {(size_t)(within ? row : w->job.rows - 1), sequence, within && wanted < w->last};
  return sample;
}

DEVICE void load_patches(const Worker* w, Move move) {
  const Patching patching = patching_at(w->at, move.patches);
  EACH_DEPTH(r) {
    const Patch patch = patch_at(patching, lesser(w->instance, w->job.weights.instances - 1), (int)sample_of(w, r).row);
    GLOBAL const float* const image = (move.kind == MOVE_LOAD ? w->inputs : w->targets) + patch.image;
    EACH(w->team, i, move.count) {
      const int cell = patch_cell(patching, patch, i);
      set_slot(deeper(w->at, r), move.slots.first + i, scaled(w->at, move.scaling, i, cell < 0 ? 0.0F : image[cell]));
    }
  }
}

// The moves for which gpu::changes is true.
DEVICE float changed(const Worker* w, Move move, Sample sample, int i, float value) {
  if (move.kind == MOVE_WEIGH) return sample.counts ? value * move.value : 0.0F;
  if (move.kind == MOVE_PIN || move.kind == MOVE_MUTE) return pinned(w->at, move, i, value);
  if (move.kind == MOVE_FALLING) {
    return scalar_of(w, move.others.first + i) *
           training_left(w->job, move, sample.sequence, scalar_of(w, CLOCK), scalar_of(w, FALL));
  }
  if (move.kind == MOVE_DRAW) {
    const Philox block = philox(gibbs_counter(move, w->job.first_instance + w->instance, (int)scalar_of(w, CLOCK),
                                              (int)sample.row, i / 64 * 16 + i % 16),
                                w->job.seed_low, w->job.seed_high);
    const unsigned word = i & 32 ? (i & 16 ? block.word[3] : block.word[2]) : i & 16 ? block.word[1] : block.word[0];
    return unit_interval(word) < value ? 1.0F : 0.0F;
  }
  GLOBAL float* const kept =
      w->history + ((size_t)(sample.sequence % w->job.batch) * move.count + i) * w->job.weights.interleave;
  if (move.kind == MOVE_FETCH) return *kept;
  if (sample.counts) *kept = value;
  return value;
}

DEVICE void run_change(const Worker* w, Move move) {
  EACH_DEPTH(r) {
    const Column at = deeper(w->at, r);
    const Sample sample = sample_of(w, r);
    EACH(w->team, i, move.count) {
      const int slot = index_at(at, move.slots, i);
      set_slot(at, slot, changed(w, move, sample, i, slot_at(at, slot)));
    }
  }
}

// A thread that has a row to itself takes it 16 bytes at a time, if it lies so.
DEVICE bool moved_in_fours(const Worker* w, Move move) {
  const bool loads = move.kind == MOVE_LOAD;
  if (!UNROLLED || w->team.members > 1 || move.count % 4 != 0 || (!loads && move.kind != MOVE_STORE)) return false;
  if ((loads ? (size_t)w->inputs : (size_t)w->outputs) % 16 != 0) return false;
  EACH_DEPTH(r) {
    const Column at = deeper(w->at, r);
    const Sample sample = sample_of(w, r);
    UNROLL for (int i = 0; i < move.count; i += 4) {
      float four[4];
      if (loads) {
        unpack(*(GLOBAL const float4*)(w->inputs + sample.row * move.count + i), four);
        TIMES(c, 4) set_slot(at, index_at(at, move.slots, i + c), scaled(at, move.scaling, i + c, four[c]));
      } else if (sample.counts && w->instance < w->job.weights.instances) {
        TIMES(c, 4) four[c] = unscaled(at, move.scaling, i + c, slot_at(at, index_at(at, move.slots, i + c)));
        *(GLOBAL float4*)(w->outputs + sample.row * move.count + i) = packed(four);
      }
    }
  }
  return true;
}

DEVICE void run_move(const Worker* w, Move move) {
  if (moved_in_fours(w, move)) return;
  const int ring = uses_ring(move) ? ring_row(w->job, move, w->time) : 0;
  EACH_DEPTH(r) {
    const Column at = deeper(w->at, r);
    const Sample sample = sample_of(w, r);
    EACH(w->team, i, move.count) {
      const int slot = index_at(at, move.slots, i);
      const int other = index_at(at, move.others, i);
      const size_t kept = (size_t)(ring + other) * w->job.weights.interleave;
      if (move.kind == MOVE_LOAD)
        set_slot(at, slot, scaled(at, move.scaling, i, w->inputs[sample.row * w->job.inputs + i]));
      if (move.kind == MOVE_FILL) set_slot(at, slot, move.value);
      if (move.kind == MOVE_COPY) set_slot(at, slot, slot_at(at, other));
      if (move.kind == MOVE_RECALL) set_slot(at, slot, ring < 0 ? 0.0F : w->history[kept]);
      if (move.kind == MOVE_REMEMBER) w->history[kept] = slot_at(at, slot);
      if (move.kind == MOVE_STORE && sample.counts && w->instance < w->job.weights.instances) {
        w->outputs[sample.row * w->job.stored + i] = unscaled(at, move.scaling, i, slot_at(at, slot));
      }
    }
  }
}

DEVICE void run_compare(const Worker* w, Compare compare) {
  EACH_DEPTH(r) {
    const Sample sample = sample_of(w, r);
    EACH(w->team, i, compare.count) {
      const int column = index_at(w->at, compare.columns, i);
      const float given = compare.given < 0 ? w->targets[sample.row * w->job.outputs + column]
                                            : slot_at(deeper(w->at, r), compare.given + column);
      compare_output(deeper(w->at, r), compare, i, given, sample.counts ? 1.0F : 0.0F);
    }
  }
}

DEVICE void run_softmax(const Worker* w, Softmax softmax) {
  EACH_DEPTH(r) {
    if (w->team.member == 0) normalise(deeper(w->at, r), softmax);
  }
}

DEVICE void run_relax(const Worker* w, Relax relax) {
  EACH_DEPTH(r) {
    if (w->team.member == 0) settle(deeper(w->at, r), relax);
  }
}

DEVICE void run_share(const Worker* w, Share share) {
  EACH_DEPTH(r) {
    EACH(w->team, t, share.block.targets) share_links(deeper(w->at, r), share, t);
  }
}

#endif
