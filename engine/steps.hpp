#pragma once

// The shared C definitions, for the host.

#include <cstddef>
#include <cstdint>

#include "engine/formulas/activation_list.h"

namespace fascicle::engine {

inline unsigned high_product(unsigned a, unsigned b) { return static_cast<unsigned>(std::uint64_t{a} * b >> 32U); }

#define INDEXING [[gnu::always_inline]] inline
#define UNROLL_ALWAYS _Pragma("GCC unroll 16")
// clang-format off
#include "engine/formulas/steps.h"
#include "engine/formulas/rule_list.h"
#include "engine/formulas/indexing.h"
#include "engine/formulas/random.h"
// clang-format on
#undef INDEXING
#undef UNROLL_ALWAYS

constexpr int none = -1;

template <typename Integer>
constexpr Integer divide_up(Integer count, Integer unit) {
  return count / unit + (count % unit != 0 ? 1 : 0);
}

template <typename Integer>
constexpr Integer round_up(Integer count, Integer unit) {
  return divide_up(count, unit) * unit;
}

/// Orders losses: the lower first, and NaN last.
inline bool is_ahead(float a, float b) { return halves_behind(b, a) == 2; }

inline bool is_listed(const Block& block) { return block.links != none; }
inline bool is_windowed(const Block& block) { return block.window != none; }
inline bool is_pool(const Fold& fold) { return fold.fold >= POOL_MAX && fold.fold < FOLD_CLIPS; }

inline Block dense_block(int target, int targets, int source, int sources, int weight, int target_stride,
                         int source_stride) {
  return {target, targets, sources, weight, source, target_stride, source_stride, none, none, none, none, none};
}

/// A sum that leaves its targets open.
inline Fold open_sum(const Block& block, bool adds) {
  return {block, FOLD_SUM, adds ? 1 : 0, none, END_OPEN, none, none, none, {linear_kind, 0, none, {1}}};
}

}  // namespace fascicle::engine
