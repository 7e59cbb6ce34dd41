// The formulas of one column that read the tables: indices, activations and scaling. A back end supplies `Column` and
// its accessors, which dialect.h lists.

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
  return index.first + (index.table < 0 ? i : table_int(col, index.table + i));
}

COLUMN_FORMULA ActivationFn function_in(Column col, int table) {
  const ActivationFn function = {table_int(col, table),
                                 table_int(col, table + 1),
                                 table_float(col, table + 2),
                                 {table_float(col, table + 3), table_float(col, table + 4), table_float(col, table + 5),
                                  table_float(col, table + 6)}};
  return function;
}

COLUMN_FORMULA ActivationFn function_at(Column col, Contraction contraction, int t) {
  if (contraction.functions < 0) return contraction.function;
  return function_in(col, contraction.functions + t * ACTIVATION_FN_WORDS);
}

// Converts a value from the user's units to the network's.
COLUMN_FORMULA real scaled(Column col, int scaling, int column, real value) {
  if (scaling < 0) return value;
  const int i = scaling + column * SCALE_WORDS;
  if (table_int(col, i + SCALE_FLAGS) & SCALE_LOG) {
    const real size = logarithm(lit(1) + absolute(value));
    value = where(is_less(value, lit(0)), negated(size), size);
  }
  value = (value - lit(table_float(col, i + SCALE_CENTRE))) * lit(table_float(col, i + SCALE_FACTOR)) +
          lit(table_float(col, i + SCALE_SHIFT));
  return table_int(col, i + SCALE_FLAGS) & SCALE_CLAMPS ? clamped(value, lit(-1), lit(1)) : value;
}

COLUMN_FORMULA real unscaled(Column col, int scaling, int column, real value) {
  if (scaling < 0) return value;
  const int i = scaling + column * SCALE_WORDS;
  return (value - lit(table_float(col, i + SCALE_SHIFT))) / lit(table_float(col, i + SCALE_FACTOR)) +
         lit(table_float(col, i + SCALE_CENTRE));
}

#endif
