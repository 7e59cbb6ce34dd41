// Contractions that have no weights and read a whole group: the winner (argmin) and the defuzzifiers.

#ifndef FASCICLE_FORMULAS_POOLS_H
#define FASCICLE_FORMULAS_POOLS_H

#include "engine/formulas/activations.h"
#include "engine/formulas/contractions.h"
#include "engine/formulas/dialect.h"
#include "engine/formulas/indexing.h"
#include "engine/formulas/steps.h"

// Returns the index of the first lowest source, or with `value` its value. If any source is a NaN, so is the result.
COLUMN_FORMULA real winner_of(Column col, LinkBlock links, bool value) {
  real lowest = infinity();
  real index = lit(0);
  real total = lit(0);
  for (int k = 0; k < links.sources; ++k) {
    const real activation = slot_at(col, links.source + k);
    index = where(is_less(activation, lowest), lit((float)k), index);
    lowest = minimum(lowest, activation);
    total = total + absolute(activation);
  }
  return where(is_equal(total, total), value ? lowest : index, total);
}

enum { POINTS_IN_A_SUM = 256 };

// The moment is taken about the middle and summed in parts, so that the rounding error does not grow with the
// resolution.
COLUMN_FORMULA real centroid_of(Column col, LinkBlock links) {
  const float middle = 0.5F * (float)(links.sources - 1);
  real area = lit(0);
  real moment = lit(0);
  for (int first = 0; first < links.sources; first += POINTS_IN_A_SUM) {
    real part_area = lit(0);
    real part_moment = lit(0);
    UNROLL_SOME for (int k = first; k < imin(first + POINTS_IN_A_SUM, links.sources); ++k) {
      const real y = slot_at(col, links.source + k);
      part_area = part_area + y;
      part_moment = part_moment + lit((float)k - middle) * y;
    }
    area = area + part_area;
    moment = moment + part_moment;
  }
  return lit(middle) + moment / area;
}

// fuzzylite finds the bisector by growing two sums inwards from the ends, always adding to the smaller one. The left
// sum thus takes exactly the points that have no more area before them than after them, which can be tested without a
// branch. The margin in `limit` keeps rounding from breaking a tie.
COLUMN_FORMULA real bisector_of(Column col, LinkBlock links) {
  real area = lit(0);
  for (int k = 0; k < links.sources; ++k) area = area + slot_at(col, links.source + k);
  const real limit = area + lit(1e-6F) * (lit(1) + area);
  real before = lit(0);
  real left = lit(0);
  real last = lit(0);
  for (int k = 0; k < links.sources; ++k) {
    const real after = before + slot_at(col, links.source + k);
    last = where(is_less(before + after, limit), lit((float)k), last);
    left = where(is_less(before + after, limit), after, left);
    before = after;
  }
  const real gap = where(is_equal(last, lit((float)(links.sources - 1))), lit(0.5F), lit(1));
  return last + gap * left / area + (area - area);  // NaN if the area is infinite
}

// Returns the smallest, the mean or the largest index of the maximum (SOM, MOM, LOM). Values within 1e-6 count as
// equal, and a NaN is never the maximum. If there is no maximum, the result is the start, the middle or the end of the
// range.
COLUMN_FORMULA real peak_of(Column col, LinkBlock links, int pool) {
  real top = lit(-1);
  real last = lit((float)links.sources - 0.5F);
  real first = pool == POOL_LOM ? last : lit(-0.5F);
  real open = lit(0);
  for (int k = 0; k < links.sources; ++k) {
    const real y = slot_at(col, links.source + k);
    const real rise = y - top;
    const real stays = where(is_less(lit(pool == POOL_LOM ? -1e-6F : 1e-6F), rise), lit(0), lit(1));
    open = where(is_equal(stays, lit(0)), lit(1), where(is_less(lit(-1e-6F), rise), open, lit(0)));
    top = where(is_equal(stays, lit(0)), y, top);
    first = where(is_equal(stays, lit(0)), lit((float)k), first);
    last = where(is_equal(open, lit(0)), last, lit((float)k));
  }
  return pool == POOL_MOM ? lit(0.5F) * (first + last) : first;
}

// Computes target t of any contraction that is not windowed, without its bias.
COLUMN_FORMULA real contract_target(Column col, Contraction contraction, int t) {
  if (!finds_index(contraction.op)) return contract_links(col, contraction.links, contraction.op, t);
  if (contraction.op == POOL_WINNER) return winner_of(col, contraction.links, t == 1);
  if (contraction.op == POOL_CENTROID) return centroid_of(col, contraction.links);
  if (contraction.op == POOL_BISECTOR) return bisector_of(col, contraction.links);
  return peak_of(col, contraction.links, contraction.op);
}

#endif
