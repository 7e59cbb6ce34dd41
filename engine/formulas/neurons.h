// What happens to a neuron in one column. A back end supplies `Column` and its accessors: slot_at, set_slot, weight_at,
// entry_at and float_at (the tables, as ints and as floats).

#ifndef FASCICLE_FORMULAS_NEURONS_H
#define FASCICLE_FORMULAS_NEURONS_H

#include "engine/formulas/activations.h"
#include "engine/formulas/dialect.h"
#include "engine/formulas/indexing.h"
#include "engine/formulas/steps.h"

// A bit for each kind that may occur. Leaving out the others saves a fused kernel most of its time to compile.
#ifndef ACTIVATIONS_USED
#define ACTIVATIONS_USED (~0UL)
#endif

#define FASCICLE_AS_CASE(name, parameters)                            \
  case name##_kind:                                                   \
    if (ACTIVATIONS_USED >> name##_kind & 1U) return name##_at(u, p); \
    break;

FORMULA Response activation_at(int kind, real u, const real* p) {
  switch (kind) {
    FASCICLE_ACTIVATIONS(FASCICLE_AS_CASE)
    default: break;
  }
  return response(u, lit(1));
}

FORMULA Response respond(Function function, real u) {
  const real p[4] = {lit(function.p[0]), lit(function.p[1]), lit(function.p[2]), lit(function.p[3])};
  if (function.limit < 0) return activation_at(function.kind, u, p);
  const Response held = activation_at(function.kind, clamped(u, lit(-function.limit), lit(function.limit)), p);
  return response(held.y, choose(below(lit(function.limit), absolute(u)), lit(0), held.slope));
}

COLUMN_FORMULA int index_at(Column at, Index index, int i) {
  return index.table < 0 ? index.first + i : entry_at(at, index.table + i);
}

COLUMN_FORMULA Function function_at(Column at, Fold fold, int t) {
  if (fold.functions < 0) return fold.function;
  const int i = fold.functions + t * FUNCTION_WORDS;
  const Function listed = {entry_at(at, i),
                           entry_at(at, i + 1),
                           float_at(at, i + 2),
                           {float_at(at, i + 3), float_at(at, i + 4), float_at(at, i + 5), float_at(at, i + 6)}};
  return listed;
}

COLUMN_FORMULA void normalise(Column at, Softmax group) {
  real sum = lit(0);
  if (group.errors >= 0) {
    UNROLL for (int i = 0; i < group.count; ++i) sum = sum + slot_at(at, group.errors + i);
    UNROLL for (int i = 0; i < group.count; ++i) {
      set_slot(at, group.errors + i, slot_at(at, group.errors + i) - sum * slot_at(at, group.first + i));
    }
    return;
  }
  real top = slot_at(at, group.first);
  UNROLL for (int i = 1; i < group.count; ++i) top = maximum(top, slot_at(at, group.first + i));
  UNROLL for (int i = 0; i < group.count; ++i) {
    const real raised = exponential(slot_at(at, group.first + i) - top);
    set_slot(at, group.first + i, raised);
    sum = sum + raised;
  }
  UNROLL for (int i = 0; i < group.count; ++i) {
    const real y = slot_at(at, group.first + i) * reciprocal(sum);
    set_slot(at, group.first + i, y);
    if (group.slopes >= 0) set_slot(at, group.slopes + i, y);
  }
}

// From the user's units to the network's.
COLUMN_FORMULA real scaled(Column at, int scaling, int column, real value) {
  if (scaling < 0) return value;
  const int i = scaling + column * SCALE_WORDS;
  if (entry_at(at, i + 3) & SCALE_LOG) {
    const real size = logarithm(lit(1) + absolute(value));
    value = choose(below(value, lit(0)), negated(size), size);
  }
  value = (value - lit(float_at(at, i))) * lit(float_at(at, i + 1)) + lit(float_at(at, i + 2));
  return entry_at(at, i + 3) & SCALE_CLAMPS ? clamped(value, lit(-1), lit(1)) : value;
}

COLUMN_FORMULA real unscaled(Column at, int scaling, int column, real value) {
  if (scaling < 0) return value;
  const int i = scaling + column * SCALE_WORDS;
  return (value - lit(float_at(at, i + 2))) / lit(float_at(at, i + 1)) + lit(float_at(at, i));
}

// MOVE_PIN or MOVE_MUTE.
COLUMN_FORMULA real pinned(Column at, Move move, int i, real value) {
  const int pin = move.others.first + i;
  return choose(same(weight_at(at, pin), lit(0)), value,
                move.kind == MOVE_PIN ? weight_at(at, pin + move.count) : lit(0));
}

FORMULA real surprise(real share, real y) {
  return negated(share * logarithm(choose(below(y, lit(1e-37F)), lit(1e-37F), y)));
}

// `counts` is 1 in a column that holds a sample, and 0 in padding.
COLUMN_FORMULA void compare_output(Column at, Compare compare, int i, real given, real counts) {
  const int slot = index_at(at, compare.slots, i);
  const int column = index_at(at, compare.columns, i);
  const real y = slot_at(at, slot);
  const real target = scaled(at, compare.scaling, column, given);
  const real miss = y - target;
  if (compare.tally != TALLY_NOTHING) {
    real cost = lit(0.5F) * miss * miss;
    if (compare.tally == TALLY_MSE) {
      const real off =
          compare.scaling < 0 ? miss : miss / lit(float_at(at, compare.scaling + column * SCALE_WORDS + 1));
      cost = off * off;
    } else if (compare.loss != LOSS_SQUARED) {
      cost = surprise(target, y);
      if (compare.loss == LOSS_BINARY) cost = cost + surprise(lit(1) - target, lit(1) - y);
    }
    const int tally = compare.tallies + column;
    const real before = slot_at(at, tally);
    cost = choose(below(lit(0), counts), cost, lit(0));
    if (compare.carries >= 0) {
      cost = cost + slot_at(at, compare.carries + column);
      set_slot(at, compare.carries + column, cost - (before + cost - before));
    }
    set_slot(at, tally, before + cost);
  }
  if (compare.to_errors != 0) {  // times the slope, which cancels the cross-entropy's division by y
    real error = compare.loss == LOSS_BINARY ? lit(compare.gain) * miss : negated(target);
    if (compare.loss == LOSS_SQUARED) error = miss * slot_at(at, slot + compare.to_slopes);
    if (compare.loss == LOSS_GIVEN) {
      const float factor = compare.scaling < 0 ? 1.0F : float_at(at, compare.scaling + column * SCALE_WORDS + 1);
      error = given * lit(compare.gain / factor);
      if (compare.to_slopes != 0) error = error * slot_at(at, slot + compare.to_slopes);
    }
    error = choose(below(lit(0), counts), error, lit(0));
    set_slot(at, slot + compare.to_errors, compare.adds ? slot_at(at, slot + compare.to_errors) + error : error);
  }
}

#endif
