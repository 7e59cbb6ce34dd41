// Any fold over one target's links, in their order, and its derivatives. The back ends have faster ways for large
// blocks.

#ifndef FASCICLE_FORMULAS_CONTRACTIONS_H
#define FASCICLE_FORMULAS_CONTRACTIONS_H

#include "engine/formulas/dialect.h"
#include "engine/formulas/indexing.h"
#include "engine/formulas/steps.h"

typedef struct {
  int source;
  int weight;
} Link;

COLUMN_FORMULA int first_link(Column at, Block block, int t) {
  return block.sources >= 0 ? t * block.sources : entry_at(at, block.rows + t);
}

COLUMN_FORMULA int link_weight(Column at, Block block, int j) {
  return block.picks < 0 ? block.weight + j : entry_at(at, block.picks + j);
}

// The j-th of a dense or listed block, which goes into t.
COLUMN_FORMULA Link link_at(Column at, Block block, int t, int j) {
  Link link;
  if (block.links >= 0) {
    link.source = entry_at(at, block.links + j);
    link.weight = link_weight(at, block, j);
  } else {
    link.source = block.source + j - t * block.sources;
    link.weight = block.weight + t * block.target_stride + (j - t * block.sources) * block.source_stride;
  }
  return link;
}

FORMULA real fold_start(int fold) {
  const int gather = gather_of(fold);
  return gather == FOLD_MIN   ? infinity()
         : gather == FOLD_MAX ? negated(infinity())
                              : lit(gather == FOLD_PRODUCT ? 1 : 0);
}

FORMULA real fold_term(int fold, real weight, real signal) {
  // A NaN signal gives the weight. The order matters on x86, whose minimum is its second operand if either is a NaN.
  if (combines_by_min(fold)) return minimum(signal, weight);
  return fold == FOLD_DISTANCE ? (signal - weight) * (signal - weight) : signal * weight;
}

// Takes in one more term, or the result so far over other links.
FORMULA real fold_step(int fold, real result, real term) {
  const int gather = gather_of(fold);
  if (gather == FOLD_PRODUCT) return result * term;
  if (gather == FOLD_PROBOR) return result + term - result * term;
  if (gather != FOLD_MIN && gather != FOLD_MAX) return result + term;
  if (combines_by_min(fold)) return gather == FOLD_MIN ? minimum(result, term) : maximum(result, term);
  // A NaN must not be passed over, or a diverged instance would look healthy.
  const real kept = choose(same(term, term), result, term);
  return choose(gather == FOLD_MIN ? below(term, result) : below(result, term), term, kept);
}

FORMULA real fold_end(int fold, real result) { return fold == FOLD_DISTANCE ? square_root(result) : result; }

COLUMN_FORMULA real link_term(Column at, Block block, int fold, int t, int j) {
  const Link link = link_at(at, block, t, j);
  const real signal = slot_at(at, link.source);
  return fold == FOLD_SIGNALS ? signal : fold_term(fold, weight_at(at, link.weight), signal);
}

COLUMN_FORMULA real fold_links(Column at, Block block, int fold, int t) {
  const int first = first_link(at, block, t);
  const int end = first_link(at, block, t + 1);
  real result = lit(0);
  UNROLL for (int j = first; j < end; ++j) {
    const real term = link_term(at, block, fold, t, j);
    result = j == first ? term : fold_step(fold, result, term);
  }
  return fold_end(fold, result);
}

// A probor is 1 less a product.
FORMULA real factor_of(int gather, real term) { return gather == FOLD_PROBOR ? lit(1) - term : term; }

COLUMN_FORMULA void share_links(Column at, Share share, int t) {
  const Block block = share.block;
  const int gather = gather_of(share.fold);
  const bool multiplies = gather == FOLD_PRODUCT || gather == FOLD_PROBOR;
  const int first = first_link(at, block, t);
  const int end = first_link(at, block, t + 1);
  const real whole = fold_links(at, block, share.fold, t);
  real left = slot_at(at, share.errors + t);
  if (gather == FOLD_DISTANCE) left = choose(below(lit(0), whole), left / whole, lit(0));
  if (multiplies) {  // the product of the later factors, so that nothing is divided
    real later = lit(1);
    UNROLL for (int j = end - 1; j >= first; --j) {
      set_slot(at, share.by_signal + j, later);
      later = later * factor_of(gather, link_term(at, block, share.fold, t, j));
    }
  }
  UNROLL for (int j = first; j < end; ++j) {
    const Link link = link_at(at, block, t, j);
    const real signal = slot_at(at, link.source);
    const real weight = weight_at(at, link.weight);
    const real term = fold_term(share.fold, weight, signal);
    real by_term = left;
    if (multiplies) {
      by_term = left * slot_at(at, share.by_signal + j);
      left = left * factor_of(gather, term);
    } else if (gather == FOLD_MIN || gather == FOLD_MAX) {  // in a tie the first link takes all
      by_term = choose(same(term, whole), left, lit(0));
      left = left - by_term;
    }
    real by_signal = gather == FOLD_DISTANCE ? signal - weight : weight;
    real by_weight = gather == FOLD_DISTANCE ? weight - signal : signal;
    if (combines_by_min(share.fold)) {
      by_weight = choose(below(weight, signal), lit(1), lit(0));
      by_signal = lit(1) - by_weight;
    }
    set_slot(at, share.by_signal + j, by_term * by_signal);
    set_slot(at, share.by_weight + link.weight - block.weight, by_term * by_weight);
  }
}

COLUMN_FORMULA Sliding sliding_at(Column at, int table) {
  const Sliding s = {entry_at(at, table),      entry_at(at, table + 1),  entry_at(at, table + 2),
                     entry_at(at, table + 3),  entry_at(at, table + 4),  entry_at(at, table + 5),
                     entry_at(at, table + 6),  entry_at(at, table + 7),  entry_at(at, table + 8),
                     entry_at(at, table + 9),  entry_at(at, table + 10), entry_at(at, table + 11),
                     entry_at(at, table + 12), entry_at(at, table + 13)};
  return s;
}

COLUMN_FORMULA Patching patching_at(Column at, int table) {
  const Patching p = {sliding_at(at, table), entry_at(at, table + 14), entry_at(at, table + 15)};
  return p;
}

// A convolution or a pooling, for a target that has this channel and these reaches, with its bias.
COLUMN_FORMULA real fold_window(Column at, Fold fold, Sliding s, Reach down, Reach across, int t, int channel) {
  const Block block = fold.block;
  real result = fold.fold == POOL_MAX ? fold_start(FOLD_MAX) : lit(0);
  real choice = lit((float)(down.tap * s.width + across.tap));
  for (int dy = down.tap, y = down.source; dy < down.end; dy += down.tap_step, y += down.source_step) {
    for (int dx = across.tap, x = across.source; dx < across.end; dx += across.tap_step, x += across.source_step) {
      const int tap = dy * s.width + dx;
      const int source = (y * s.source_columns + x) * s.source_channels;
      if (fold.fold == FOLD_SUM) {
        const int weight = block.weight + channel * block.target_stride + tap * s.tap_stride;
        for (int k = 0; k < s.source_channels; ++k) {
          result = result + weight_at(at, weight + k * block.source_stride) * slot_at(at, block.source + source + k);
        }
        continue;
      }
      real signal = slot_at(at, block.source + source + channel);
      if (fold.fold == POOL_CHOSEN) {
        signal = choose(same(slot_at(at, fold.choices + source + channel), lit((float)tap)), signal, lit(0));
      }
      if (fold.fold == POOL_MAX) choice = choose(below(result, signal), lit((float)tap), choice);
      result = fold.fold == POOL_MAX ? fold_step(FOLD_MAX, result, signal) : result + signal;
    }
  }
  if (fold.fold == POOL_MAX && fold.choices >= 0) set_slot(at, fold.choices + t, choice);
  if (fold.fold == POOL_MEAN) result = result / lit((float)(s.height * s.width));
  return fold.bias < 0 ? result : result + weight_at(at, fold.bias + channel);
}

COLUMN_FORMULA void settle(Column at, Relax net) {
  const real middle = lit(0.5F * (net.low + net.high));
  for (int round = 0; round < net.rounds; ++round) {
    real changes = lit(0);
    for (int i = 0; i < net.count; ++i) {
      const int t = entry_at(at, net.orders + round * net.count + i);
      real u = net.bias < 0 ? lit(0) : weight_at(at, net.bias + t);
      for (int k = 0; k < net.count; ++k) {
        if (k != t) u = u + weight_at(at, net.weight + t * net.count + k) * (slot_at(at, net.first + k) - middle);
      }
      const real before = slot_at(at, net.first + t);
      real after = choose(below(u, lit(0)), lit(net.low), choose(below(lit(0), u), lit(net.high), before));
      if (net.pins >= 0) after = choose(same(weight_at(at, net.pins + t), lit(0)), after, before);
      changes = choose(below(lit(0), absolute(after - before)), lit(1), changes);
      set_slot(at, net.first + t, choose(same(u, u), after, u));
    }
    if (!anywhere(below(lit(0), changes))) return;
  }
}

#endif
