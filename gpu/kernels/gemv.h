// Dense contractions for one sample: matrix-vector products.
#ifndef FASCICLE_KERNELS_GEMV_H
#define FASCICLE_KERNELS_GEMV_H

#include "gpu/kernels/contract.h"

#if !defined(LANES) || LANES_ACROSS_NEURONS

// Lanes across neurons: `split` threads share a target, and a work-group takes threads / split targets at a time.
// Neighbouring threads read neighbouring weights, whichever side of the block is contiguous.
typedef struct {
  int rows;   // targets at a time
  int row;    // this thread's
  int first;  // its first source
  int jump;   // from one of its loads to the next
  int loads;
  int step;  // between the threads of a target
} Seat;

DEVICE Seat seat_of(const Worker* w, Block block, Spread spread) {
  const int rows = w->threads / spread.split;
  const bool along = block.source_stride == 1;
  const int jump = spread.split * spread.width;
  const Seat seat = {rows,
                     along ? w->thread / spread.split : w->thread % rows,
                     (along ? w->thread % spread.split : w->thread / rows) * spread.width,
                     jump,
                     (block.sources + jump - 1) / jump,
                     along ? 1 : rows};
  return seat;
}

#ifdef LANES  // where sizes are constants, a short batch costs less
#define IS_LOADED(i) ((i) < seat.loads)
#else
#define IS_LOADED(i) true
#endif

// Loads go in batches, so that several are in flight. If it `waits`, a batch's weights are asked for before the launch
// ahead of this one has ended. A block that learns is walked from its end, which the way forward left in the cache.
DEVICE float part_of_sum(Column at, Block block, Spread spread, Seat seat, int t, bool distance, bool waits,
                         float scale) {
  WEIGHTS float* row = at.weights + block.weight + t * block.target_stride;
  SIGNALS const float* signals = at.slots + block.source;
  float sum = 0;
#define SUM_IN_BATCHES(Value, batch, multiply_add, add_distance, moved)                                             \
  for (int done = 0; done < seat.loads; done += (batch)) {                                                          \
    const int first =                                                                                               \
        seat.first + (spread.learns < 0 ? done : (seat.loads - 1) / (batch) * (batch) - done) * seat.jump;          \
    Value weights[batch];                                                                                           \
    Value values[batch];                                                                                            \
    TIMES(i, batch) {                                                                                               \
      const int k = first + i * seat.jump;                                                                          \
      weights[i] =                                                                                                  \
          IS_LOADED(i) && k < block.sources ? *(WEIGHTS const Value*)(row + k * block.source_stride) : ZERO(Value); \
    }                                                                                                               \
    if (waits) wait_for_last_launch();                                                                              \
    TIMES(i, batch) {                                                                                               \
      const int k = first + i * seat.jump;                                                                          \
      values[i] = IS_LOADED(i) && k < block.sources ? *(SIGNALS const Value*)(signals + k) : ZERO(Value);           \
    }                                                                                                               \
    const float factor = spread.learns < 0 ? 0.0F : scale * at.slots[spread.learns + t];                            \
    TIMES(i, batch) {                                                                                               \
      const int k = first + i * seat.jump;                                                                          \
      if (IS_LOADED(i))                                                                                             \
        sum = distance ? add_distance(weights[i], values[i], sum) : multiply_add(weights[i], values[i], sum);       \
      if (spread.learns >= 0 && k < block.sources)                                                                  \
        *(WEIGHTS Value*)(row + k * block.source_stride) = moved(factor, values[i], weights[i]);                    \
    }                                                                                                               \
  }
  if (spread.width == 4) {
    SUM_IN_BATCHES(float4, 4, dot_of, add_gaps, scaled_onto)
  } else if (spread.learns >= 0) {
    SUM_IN_BATCHES(float, 8, fma, add_gap, fma)
  } else {
    SUM_IN_BATCHES(float, 16, fma, add_gap, fma)
  }
  return sum;
}

// Copies this thread's weights, and after each target's its bias, to where they stay for a whole sequence.
DEVICE void hold_weights(const Worker* w, Fold fold, Spread spread, float* held) {
  const Block block = fold.block;
  const Seat seat = seat_of(w, block, spread);
  held += spread.held;
  UNROLL for (int first = 0; first < block.targets; first += seat.rows) {
    const int t = lesser(first + seat.row, block.targets - 1);
    UNROLL for (int i = 0; i < seat.loads * spread.width; ++i) {
      const int k = seat.first + i / spread.width * seat.jump + i % spread.width;
      *held++ =
          k < block.sources ? weight_at(w->at, block.weight + t * block.target_stride + k * block.source_stride) : 0.0F;
    }
    *held++ = seat.first == 0 ? bias_of(w->at, fold, t) : 0.0F;
  }
}

DEVICE float part_of_held_sum(Column at, Block block, Spread spread, Seat seat, const float* held) {
  SIGNALS const float* signals = at.slots + block.source + seat.first;
  float sums[2] = {held[seat.loads * spread.width], 0};  // two chains of additions
  UNROLL for (int i = 0; i < seat.loads; ++i) {
    if ((i + 1) * seat.jump > block.sources && seat.first + i * seat.jump >= block.sources) continue;
    if (spread.width == 4) {
      const float4 weights = {held[4 * i], held[4 * i + 1], held[4 * i + 2], held[4 * i + 3]};
      sums[i % 2] = dot_of(weights, *(SIGNALS const float4*)(signals + i * seat.jump), sums[i % 2]);
    } else {
      sums[i % 2] += held[i] * signals[i * seat.jump];
    }
  }
  return sums[0] + sums[1];
}

// The work-group has those of the `count` targets from `start` on that exist.
DEVICE void run_dense_neurons(const Worker* w, Fold fold, Spread spread, const float* held, int start, int count,
                              bool waits, float scale) {
  const Block block = fold.block;
  const bool distance = fold.fold == FOLD_DISTANCE;
  const Seat seat = seat_of(w, block, spread);
  const int end = lesser(start + count, block.targets);
  int round = 0;
  UNROLL for (int done = 0; done < count; done += seat.rows, ++round) {
    const int t = start + done + seat.row;
    float sum = 0;
    if (spread.held >= 0) {
      sum = part_of_held_sum(w->at, block, spread, seat, held + spread.held + round * (seat.loads * spread.width + 1));
    } else if (t < end) {
      const float bias = seat.first == 0 && !distance ? bias_of(w->at, fold, t) : 0.0F;
      sum = part_of_sum(w->at, block, spread, seat, t, distance, waits, scale) + bias;
    }
    if (waits) wait_for_last_launch();
    sum = total_over(w, sum, spread.split, seat.step);
    if (seat.first == 0 && t < end) end_target(w->at, fold, t, distance ? sqrt(sum) + bias_of(w->at, fold, t) : sum);
  }
}

#endif

#endif
