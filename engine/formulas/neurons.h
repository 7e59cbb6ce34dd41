// The element-wise formulas of one column: activations, softmax, scaling, stuck neurons and losses. A back end supplies
// `Column` and its accessors, which dialect.h lists.

#ifndef FASCICLE_FORMULAS_NEURONS_H
#define FASCICLE_FORMULAS_NEURONS_H

#include "engine/formulas/activations.h"
#include "engine/formulas/dialect.h"
#include "engine/formulas/indexing.h"
#include "engine/formulas/steps.h"

// A bit for each kind of activation that may occur. Leaving out the others saves most of a fused kernel's compile time.
#ifndef ACTIVATIONS_USED
#define ACTIVATIONS_USED (~0UL)
#endif

#define FASCICLE_AS_CASE(name, parameters)                            \
  case name##_kind:                                                   \
    if (ACTIVATIONS_USED >> name##_kind & 1U) return name##_at(u, p); \
    break;

FORMULA Dual activation_at(int kind, real u, const real* p) {
  switch (kind) {
    FASCICLE_ACTIVATIONS(FASCICLE_AS_CASE)
    default: break;
  }
  return dual(u, lit(1));
}

FORMULA Dual apply_activation(ActivationFn function, real u) {
  const real p[4] = {lit(function.p[0]), lit(function.p[1]), lit(function.p[2]), lit(function.p[3])};
  if (function.limit < 0) return activation_at(function.kind, u, p);
  const Dual held = activation_at(function.kind, clamped(u, lit(-function.limit), lit(function.limit)), p);
  return dual(held.y, where(is_less(lit(function.limit), absolute(u)), lit(0), held.derivative));
}

// An activation's derivative, from what the forward pass has stored. That is the derivative itself if `function` is
// linear, and otherwise the output, from which these three activations' derivatives follow.
FORMULA real derivative_from(ActivationFn function, real stored) {
  const real slope = lit(function.p[0]);
  if (function.kind == relu_kind) return where(is_less(lit(0), stored), slope, lit(0));
  if (function.kind == sigmoid_kind) return slope * (stored - stored * stored);
  return function.kind == tanh_kind ? slope * (lit(1) - stored * stored) : stored;
}

COLUMN_FORMULA int index_at(Column col, Index index, int i) {
  return index.table < 0 ? index.first + i : table_int(col, index.table + i);
}

COLUMN_FORMULA ActivationFn function_at(Column col, Contraction contraction, int t) {
  if (contraction.functions < 0) return contraction.function;
  const int i = contraction.functions + t * ACTIVATION_FN_WORDS;
  const ActivationFn own = {
      table_int(col, i),
      table_int(col, i + 1),
      table_float(col, i + 2),
      {table_float(col, i + 3), table_float(col, i + 4), table_float(col, i + 5), table_float(col, i + 6)}};
  return own;
}

COLUMN_FORMULA void apply_softmax(Column col, Softmax group) {
  real sum = lit(0);
  if (group.deltas >= 0) {
    UNROLL for (int i = 0; i < group.count; ++i) sum = sum + slot_at(col, group.deltas + i);
    UNROLL for (int i = 0; i < group.count; ++i) {
      set_slot(col, group.deltas + i, slot_at(col, group.deltas + i) - sum * slot_at(col, group.first + i));
    }
    return;
  }
  real top = slot_at(col, group.first);
  UNROLL for (int i = 1; i < group.count; ++i) top = maximum(top, slot_at(col, group.first + i));
  UNROLL for (int i = 0; i < group.count; ++i) {
    const real raised = exponential(slot_at(col, group.first + i) - top);
    set_slot(col, group.first + i, raised);
    sum = sum + raised;
  }
  UNROLL for (int i = 0; i < group.count; ++i) {
    const real y = slot_at(col, group.first + i) * reciprocal(sum);
    set_slot(col, group.first + i, y);
    if (group.derivatives >= 0) set_slot(col, group.derivatives + i, y);
  }
}

// Converts a value from the user's units to the network's.
COLUMN_FORMULA real scaled(Column col, int scaling, int column, real value) {
  if (scaling < 0) return value;
  const int i = scaling + column * SCALE_WORDS;
  if (table_int(col, i + 3) & SCALE_LOG) {
    const real size = logarithm(lit(1) + absolute(value));
    value = where(is_less(value, lit(0)), negated(size), size);
  }
  value = (value - lit(table_float(col, i))) * lit(table_float(col, i + 1)) + lit(table_float(col, i + 2));
  return table_int(col, i + 3) & SCALE_CLAMPS ? clamped(value, lit(-1), lit(1)) : value;
}

COLUMN_FORMULA real unscaled(Column col, int scaling, int column, real value) {
  if (scaling < 0) return value;
  const int i = scaling + column * SCALE_WORDS;
  return (value - lit(table_float(col, i + 2))) / lit(table_float(col, i + 1)) + lit(table_float(col, i));
}

// Applies MOVE_STUCK_OUTPUT or MOVE_STUCK_DELTA to the move's i-th value.
COLUMN_FORMULA real apply_stuck(Column col, Move move, int i, real value) {
  const int stuck_at = move.others.first + i;
  return where(is_equal(weight_at(col, stuck_at), lit(0)), value,
               move.kind == MOVE_STUCK_OUTPUT ? weight_at(col, stuck_at + move.count) : lit(0));
}

FORMULA real cross_entropy_term(real probability, real y) {
  return negated(probability * logarithm(where(is_less(y, lit(1e-37F)), lit(1e-37F), y)));
}

// Adds the i-th output's loss to its sum, and writes its delta if the step asks for it. `valid` is 1 in a column that
// holds a sample, and 0 in padding.
COLUMN_FORMULA void output_loss(Column col, LossStep loss_step, int i, real given, real valid) {
  const int slot = index_at(col, loss_step.slots, i);
  const int column = index_at(col, loss_step.columns, i);
  const real y = slot_at(col, slot);
  const real target = scaled(col, loss_step.scaling, column, given);
  const real residual = y - target;
  if (loss_step.metric != METRIC_NONE) {
    real cost = lit(0.5F) * residual * residual;
    if (loss_step.metric == METRIC_MSE) {
      const real off = loss_step.scaling < 0
                           ? residual
                           : residual / lit(table_float(col, loss_step.scaling + column * SCALE_WORDS + 1));
      cost = off * off;
    } else if (loss_step.loss != LOSS_SQUARED) {
      cost = cross_entropy_term(target, y);
      if (loss_step.loss == LOSS_BINARY) cost = cost + cross_entropy_term(lit(1) - target, lit(1) - y);
    }
    const int sum_slot = loss_step.loss_sums + column;
    const real before = slot_at(col, sum_slot);
    cost = where(is_less(lit(0), valid), cost, lit(0));
    if (loss_step.compensations >= 0) {
      cost = cost + slot_at(col, loss_step.compensations + column);
      set_slot(col, loss_step.compensations + column, cost - (before + cost - before));
    }
    set_slot(col, sum_slot, before + cost);
  }
  // The delta includes the derivative of the activation, which cancels the 1 / y of the cross-entropy.
  if (loss_step.to_deltas != 0) {
    real delta = loss_step.loss == LOSS_BINARY ? lit(loss_step.gain) * residual : negated(target);
    if (loss_step.loss == LOSS_SQUARED) delta = residual * slot_at(col, slot + loss_step.to_derivatives);
    if (loss_step.loss == LOSS_GIVEN) {
      const float factor =
          loss_step.scaling < 0 ? 1.0F : table_float(col, loss_step.scaling + column * SCALE_WORDS + 1);
      delta = given * lit(loss_step.gain / factor);
      if (loss_step.to_derivatives != 0) delta = delta * slot_at(col, slot + loss_step.to_derivatives);
    }
    delta = where(is_less(lit(0), valid), delta, lit(0));
    set_slot(col, slot + loss_step.to_deltas,
             loss_step.accumulate ? slot_at(col, slot + loss_step.to_deltas) + delta : delta);
  }
}

#endif
