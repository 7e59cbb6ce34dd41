// What a whole group gives with no weights: a place in it, or from a place each neuron's pull.

#ifndef FASCICLE_FORMULAS_POOLS_H
#define FASCICLE_FORMULAS_POOLS_H

#include "engine/formulas/activations.h"
#include "engine/formulas/contractions.h"
#include "engine/formulas/dialect.h"
#include "engine/formulas/indexing.h"
#include "engine/formulas/steps.h"

// The first lowest source's place, or its value. A NaN among them is the result.
COLUMN_FORMULA real winner_of(Column at, Block block, bool value) {
  real lowest = infinity();
  real place = lit(0);
  real total = lit(0);
  for (int k = 0; k < block.sources; ++k) {
    const real signal = slot_at(at, block.source + k);
    place = choose(below(signal, lowest), lit((float)k), place);
    lowest = minimum(lowest, signal);
    total = total + absolute(signal);
  }
  return choose(same(total, total), value ? lowest : place, total);
}

enum { POINTS_IN_A_SUM = 256 };

// Taken about the middle and in parts, or rounding would grow with the resolution.
COLUMN_FORMULA real centroid_of(Column at, Block block) {
  const float middle = 0.5F * (float)(block.sources - 1);
  real area = lit(0);
  real moment = lit(0);
  for (int first = 0; first < block.sources; first += POINTS_IN_A_SUM) {
    real part_area = lit(0);
    real part_moment = lit(0);
    UNROLL_SOME for (int k = first; k < lesser(first + POINTS_IN_A_SUM, block.sources); ++k) {
      const real y = slot_at(at, block.source + k);
      part_area = part_area + y;
      part_moment = part_moment + lit((float)k - middle) * y;
    }
    area = area + part_area;
    moment = moment + part_moment;
  }
  return lit(middle) + moment / area;
}

// Two sums grow inwards from the ends, always the lesser. So the left one takes just those points that have no more
// before them than after them, which needs no branch. The margin keeps a tie one through rounding.
COLUMN_FORMULA real bisector_of(Column at, Block block) {
  real area = lit(0);
  for (int k = 0; k < block.sources; ++k) area = area + slot_at(at, block.source + k);
  const real limit = area + lit(1e-6F) * (lit(1) + area);
  real before = lit(0);
  real left = lit(0);
  real last = lit(0);
  for (int k = 0; k < block.sources; ++k) {
    const real after = before + slot_at(at, block.source + k);
    last = choose(below(before + after, limit), lit((float)k), last);
    left = choose(below(before + after, limit), after, left);
    before = after;
  }
  const real gap = choose(same(last, lit((float)(block.sources - 1))), lit(0.5F), lit(1));
  return last + gap * left / area + (area - area);  // NaN if the area is infinite
}

// The first, the middle or the last of the highest places. Values within 1e-6 count as equal, and a NaN is never
// the highest. If no value is, the result is the start, the middle or the end of the range.
COLUMN_FORMULA real peak_of(Column at, Block block, int pool) {
  real top = lit(-1);
  real last = lit((float)block.sources - 0.5F);
  real first = pool == POOL_LOM ? last : lit(-0.5F);
  real open = lit(0);
  for (int k = 0; k < block.sources; ++k) {
    const real y = slot_at(at, block.source + k);
    const real rise = y - top;
    const real stays = choose(below(lit(pool == POOL_LOM ? -1e-6F : 1e-6F), rise), lit(0), lit(1));
    open = choose(same(stays, lit(0)), lit(1), choose(below(lit(-1e-6F), rise), open, lit(0)));
    top = choose(same(stays, lit(0)), y, top);
    first = choose(same(stays, lit(0)), lit((float)k), first);
    last = choose(same(open, lit(0)), last, lit((float)k));
  }
  return pool == POOL_MOM ? lit(0.5F) * (first + last) : first;
}

// The pull on a place of a grid that is `target_stride` wide.
COLUMN_FORMULA real pull_at(Column at, Fold fold, real place) {
  const real width = lit((float)fold.block.target_stride);
  const real winner = slot_at(at, fold.block.source);
  const real rate = slot_at(at, fold.block.source + 1);
  const real radius = slot_at(at, fold.block.source + 2);
  const real down =
      nearest((place + lit(0.5F)) / width - lit(0.5F)) - nearest((winner + lit(0.5F)) / width - lit(0.5F));
  const real across = place - winner - down * width;
  if (fold.fold == POOL_NEAR) return choose(below(radius, maximum(absolute(down), absolute(across))), lit(0), rate);
  const real spread = maximum(lit(2) * radius * radius, lit(1e-6F));
  return rate * exponential(maximum(negated(down * down + across * across) / spread, lit(-100)));
}

// Any fold but a window's, without its bias.
COLUMN_FORMULA real fold_target(Column at, Fold fold, int t) {
  if (!finds_place(fold.fold) && !is_neighbourhood(fold.fold)) return fold_links(at, fold.block, fold.fold, t);
  if (fold.fold == POOL_WINNER) return winner_of(at, fold.block, t == 1);
  if (fold.fold == POOL_CENTROID) return centroid_of(at, fold.block);
  if (fold.fold == POOL_BISECTOR) return bisector_of(at, fold.block);
  return is_neighbourhood(fold.fold) ? pull_at(at, fold, lit((float)t)) : peak_of(at, fold.block, fold.fold);
}

#endif
