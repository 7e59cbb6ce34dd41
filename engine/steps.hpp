#pragma once

// The shared C definitions, for the host.

#include <cstddef>
#include <cstdint>

#include "engine/formulas/activation_list.h"

namespace fascicle::engine {

inline unsigned high_product(unsigned a, unsigned b) { return static_cast<unsigned>(std::uint64_t{a} * b >> 32U); }

#define INDEXING inline
// clang-format off
#include "engine/formulas/steps.h"
#include "engine/formulas/rule_list.h"
#include "engine/formulas/indexing.h"
#include "engine/formulas/random.h"
// clang-format on
#undef INDEXING

constexpr int none = -1;

template <typename Integer>
constexpr Integer divide_up(Integer count, Integer unit) {
  return count / unit + (count % unit != 0 ? 1 : 0);
}

template <typename Integer>
constexpr Integer round_up(Integer count, Integer unit) {
  return divide_up(count, unit) * unit;
}

inline bool is_dense(const Block& block) { return block.links == none; }

inline Block dense_block(int target, int targets, int source, int sources, int weight, int target_stride,
                         int source_stride) {
  return {target, targets, sources, weight, source, target_stride, source_stride, none, none, none, none};
}

/// A sum that leaves its targets open.
inline Fold open_sum(const Block& block, bool adds) {
  return {block, FOLD_SUM, adds ? 1 : 0, none, END_OPEN, none, none, {linear_kind, 0, none, {1}}};
}

}  // namespace fascicle::engine
