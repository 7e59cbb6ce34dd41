// The general form of a contraction, for one target t of one column:
//
//   u[t] = reduce_k term(weight[t][k], activation[source k])
//
// It takes the links in order and works for every op. The back ends have faster code for large blocks. This file also
// has the backward step of reductions other than sums, windows, and Hopfield nets.

#ifndef FASCICLE_FORMULAS_CONTRACTIONS_H
#define FASCICLE_FORMULAS_CONTRACTIONS_H

#include "engine/formulas/dialect.h"
#include "engine/formulas/indexing.h"
#include "engine/formulas/steps.h"

typedef struct {
  int source;
  int weight;
} Link;

COLUMN_FORMULA int first_link(Column col, LinkBlock links, int t) {
  return links.sources >= 0 ? t * links.sources : table_int(col, links.row_offsets + t);
}

COLUMN_FORMULA int link_weight(Column col, LinkBlock links, int j) {
  return links.weight_index < 0 ? links.weight + j : table_int(col, links.weight_index + j);
}

// Returns the j-th link of a dense or sparse block. That link must lead into target t.
COLUMN_FORMULA Link link_at(Column col, LinkBlock links, int t, int j) {
  Link link;
  if (links.source_index >= 0) {
    link.source = table_int(col, links.source_index + j);
    link.weight = link_weight(col, links, j);
  } else {
    link.source = links.source + j - t * links.sources;
    link.weight = links.weight + t * links.target_stride + (j - t * links.sources) * links.source_stride;
  }
  return link;
}

FORMULA real contract_identity(int op) {
  const int reduction = reduction_of(op);
  return reduction == CONTRACT_MIN   ? infinity()
         : reduction == CONTRACT_MAX ? negated(infinity())
                                     : lit(reduction == CONTRACT_PRODUCT ? 1 : 0);
}

FORMULA real contract_term(int op, real weight, real activation) {
  // A NaN activation gives the weight. The operand order matters: x86's minimum returns the second if either is a NaN.
  if (combines_by_min(op)) return minimum(activation, weight);
  return op == CONTRACT_DISTANCE ? (activation - weight) * (activation - weight) : activation * weight;
}

// Adds one more term to the reduction. The term may also be a partial result over other links.
FORMULA real contract_combine(int op, real result, real term) {
  const int reduction = reduction_of(op);
  if (reduction == CONTRACT_PRODUCT) return result * term;
  if (reduction == CONTRACT_PROBOR) return result + term - result * term;
  if (reduction != CONTRACT_MIN && reduction != CONTRACT_MAX) return result + term;
  if (combines_by_min(op)) return reduction == CONTRACT_MIN ? minimum(result, term) : maximum(result, term);
  // Propagate a NaN, or a diverged instance would look healthy.
  const real kept = where(is_equal(term, term), result, term);
  return where(reduction == CONTRACT_MIN ? is_less(term, result) : is_less(result, term), term, kept);
}

FORMULA real contract_finish(int op, real result) { return op == CONTRACT_DISTANCE ? square_root(result) : result; }

COLUMN_FORMULA real link_term(Column col, LinkBlock links, int op, int t, int j) {
  const Link link = link_at(col, links, t, j);
  const real activation = slot_at(col, link.source);
  return op == CONTRACT_UNWEIGHTED ? activation : contract_term(op, weight_at(col, link.weight), activation);
}

COLUMN_FORMULA real contract_links(Column col, LinkBlock links, int op, int t) {
  const int first = first_link(col, links, t);
  const int end = first_link(col, links, t + 1);
  real result = lit(0);
  UNROLL for (int j = first; j < end; ++j) {
    const real term = link_term(col, links, op, t, j);
    result = j == first ? term : contract_combine(op, result, term);
  }
  return contract_finish(op, result);
}

// The probabilistic OR is 1 - product(1 - term), so its factors are 1 - term.
FORMULA real factor_of(int reduction, real term) { return reduction == CONTRACT_PROBOR ? lit(1) - term : term; }

COLUMN_FORMULA void non_sum_backward(Column col, NonSumBackward non_sum, int t) {
  const LinkBlock links = non_sum.links;
  const int reduction = reduction_of(non_sum.op);
  const bool multiplies = reduction == CONTRACT_PRODUCT || reduction == CONTRACT_PROBOR;
  const int first = first_link(col, links, t);
  const int end = first_link(col, links, t + 1);
  const real whole = contract_links(col, links, non_sum.op, t);
  real left = slot_at(col, non_sum.deltas + t);
  if (reduction == CONTRACT_DISTANCE) left = where(is_less(lit(0), whole), left / whole, lit(0));
  if (multiplies) {  // store each link's product of the later factors, which avoids dividing by a factor of 0
    real later = lit(1);
    UNROLL for (int j = end - 1; j >= first; --j) {
      set_slot(col, non_sum.by_source + j, later);
      later = later * factor_of(reduction, link_term(col, links, non_sum.op, t, j));
    }
  }
  UNROLL for (int j = first; j < end; ++j) {
    const Link link = link_at(col, links, t, j);
    const real activation = slot_at(col, link.source);
    const real weight = weight_at(col, link.weight);
    const real term = contract_term(non_sum.op, weight, activation);
    real by_term = left;
    if (multiplies) {
      by_term = left * slot_at(col, non_sum.by_source + j);
      left = left * factor_of(reduction, term);
    } else if (reduction == CONTRACT_MIN || reduction == CONTRACT_MAX) {  // in a tie, the first link gets the delta
      by_term = where(is_equal(term, whole), left, lit(0));
      left = left - by_term;
    }
    real by_source = reduction == CONTRACT_DISTANCE ? activation - weight : weight;
    real by_weight = reduction == CONTRACT_DISTANCE ? weight - activation : activation;
    if (combines_by_min(non_sum.op)) {
      by_weight = where(is_less(weight, activation), lit(1), lit(0));
      by_source = lit(1) - by_weight;
    }
    set_slot(col, non_sum.by_source + j, by_term * by_source);
    set_slot(col, non_sum.by_weight + link.weight - links.weight, by_term * by_weight);
  }
}

COLUMN_FORMULA ConvGeometry geometry_at(Column col, int table) {
  const ConvGeometry s = {table_int(col, table),      table_int(col, table + 1),  table_int(col, table + 2),
                          table_int(col, table + 3),  table_int(col, table + 4),  table_int(col, table + 5),
                          table_int(col, table + 6),  table_int(col, table + 7),  table_int(col, table + 8),
                          table_int(col, table + 9),  table_int(col, table + 10), table_int(col, table + 11),
                          table_int(col, table + 12), table_int(col, table + 13)};
  return s;
}

COLUMN_FORMULA PatchGeometry patch_geometry_at(Column col, int table) {
  const PatchGeometry p = {geometry_at(col, table), table_int(col, table + 14), table_int(col, table + 15),
                           table_int(col, table + 16)};
  return p;
}

// Returns the convolution or pooling of target t, plus its bias. `down` and `across` are the window offsets that lie
// inside the source grid.
COLUMN_FORMULA real contract_window(Column col, Contraction contraction, ConvGeometry s, WindowRange down,
                                    WindowRange across, int t, int channel) {
  const LinkBlock links = contraction.links;
  real result = contraction.op == POOL_MAX ? contract_identity(CONTRACT_MAX) : lit(0);
  real argmax = lit((float)(down.offset * s.width + across.offset));
  for (int dy = down.offset, y = down.source; dy < down.end; dy += down.offset_step, y += down.source_step) {
    for (int dx = across.offset, x = across.source; dx < across.end;
         dx += across.offset_step, x += across.source_step) {
      const int offset = dy * s.width + dx;
      const int source = (y * s.source_columns + x) * s.source_channels;
      if (contraction.op == CONTRACT_SUM) {
        const int weight = links.weight + channel * links.target_stride + offset * s.offset_stride;
        for (int k = 0; k < s.source_channels; ++k) {
          result = result + weight_at(col, weight + k * links.source_stride) * slot_at(col, links.source + source + k);
        }
        continue;
      }
      real activation = slot_at(col, links.source + source + channel);
      if (contraction.op == POOL_MAX_BACKWARD) {
        activation = where(is_equal(slot_at(col, contraction.argmax + source + channel), lit((float)offset)),
                           activation, lit(0));
      }
      if (contraction.op == POOL_MAX) argmax = where(is_less(result, activation), lit((float)offset), argmax);
      result = contraction.op == POOL_MAX ? contract_combine(CONTRACT_MAX, result, activation) : result + activation;
    }
  }
  if (contraction.op == POOL_MAX && contraction.argmax >= 0) set_slot(col, contraction.argmax + t, argmax);
  if (contraction.op == POOL_MEAN) result = result / lit((float)(s.height * s.width));
  return contraction.bias < 0 ? result : result + weight_at(col, contraction.bias + channel);
}

// Runs a Hopfield net until a round changes no neuron in any lane, or for at most `rounds`.
COLUMN_FORMULA void settle(Column col, Settle net) {
  const real middle = lit(0.5F * (net.low + net.high));
  for (int round = 0; round < net.rounds; ++round) {
    real changes = lit(0);
    for (int i = 0; i < net.count; ++i) {
      const int t = table_int(col, net.orders + round * net.count + i);
      real u = net.bias < 0 ? lit(0) : weight_at(col, net.bias + t);
      for (int k = 0; k < net.count; ++k) {
        if (k != t) u = u + weight_at(col, net.weight + t * net.count + k) * (slot_at(col, net.first + k) - middle);
      }
      const real before = slot_at(col, net.first + t);
      real after = where(is_less(u, lit(0)), lit(net.low), where(is_less(lit(0), u), lit(net.high), before));
      if (net.stuck >= 0) after = where(is_equal(weight_at(col, net.stuck + t), lit(0)), after, before);
      changes = where(is_less(lit(0), absolute(after - before)), lit(1), changes);
      set_slot(col, net.first + t, where(is_equal(u, u), after, u));
    }
    if (!any_lane(is_less(lit(0), changes))) return;
  }
}

#endif
