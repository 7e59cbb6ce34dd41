#pragma once

// The shared C definitions, for the host.

#include <cstddef>
#include <cstdint>

#include "engine/formulas/activation_list.h"
#include "fascicle/network.hpp"

namespace fascicle::engine {

inline unsigned high_product(unsigned a, unsigned b) { return static_cast<unsigned>(std::uint64_t{a} * b >> 32U); }

#define INDEXING [[gnu::always_inline]] inline
#define UNROLL_ALWAYS _Pragma("GCC unroll 16")
#include "engine/formulas/indexing.h"
#include "engine/formulas/random.h"
#include "engine/formulas/steps.h"
#include "engine/formulas/update_rule_list.h"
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
inline bool is_pool(const Fold& fold) {
  return fold.fold == POOL_MAX || fold.fold == POOL_MEAN || fold.fold == POOL_CHOSEN || finds_place(fold.fold) ||
         is_neighbourhood(fold.fold);
}

/// Whether a rule changes each instance's scalars, and not the elements of its vectors.
inline bool is_instance_rule(int rule) { return rule > ELEMENT_RULES; }

inline int fold_of(Gather gather, Combine combine) {
  const int clips = combine == Combine::min ? FOLD_CLIPS : 0;
  switch (gather) {
    case Gather::sum: return FOLD_SUM + clips;
    case Gather::product: return FOLD_PRODUCT + clips;
    case Gather::min: return FOLD_MIN + clips;
    case Gather::max: return FOLD_MAX + clips;
    case Gather::distance: return FOLD_DISTANCE + clips;
    case Gather::probor: return FOLD_PROBOR + clips;
  }
  return none;
}

inline int fold_of(Pool pool) {
  switch (pool) {
    case Pool::none: return FOLD_SUM;
    case Pool::max: return POOL_MAX;
    case Pool::mean: return POOL_MEAN;
    case Pool::winner: return POOL_WINNER;
    case Pool::centroid: return POOL_CENTROID;
    case Pool::bisector: return POOL_BISECTOR;
    case Pool::som: return POOL_SOM;
    case Pool::mom: return POOL_MOM;
    case Pool::lom: return POOL_LOM;
  }
  return none;
}

inline Block dense_block(int target, int targets, int source, int sources, int weight, int target_stride,
                         int source_stride) {
  return {.target = target,
          .targets = targets,
          .sources = sources,
          .weight = weight,
          .source = source,
          .target_stride = target_stride,
          .source_stride = source_stride,
          .rows = none,
          .links = none,
          .picks = none,
          .owners = none,
          .window = none};
}

/// A sum that leaves its targets open.
inline Fold open_sum(const Block& block, bool adds) {
  return {.block = block,
          .fold = FOLD_SUM,
          .adds = adds ? 1 : 0,
          .bias = none,
          .ending = END_OPEN,
          .slopes = none,
          .choices = none,
          .functions = none,
          .function = {.kind = linear_kind, .limit = none, .p = {1}}};
}

// Kernels read these from the tables one field at a time.
static_assert(sizeof(Sliding) == 14 * sizeof(int), "sliding_at in formulas/contractions.h must read every field");
static_assert(sizeof(Patching) == 16 * sizeof(int), "patching_at in formulas/contractions.h must read every field");
static_assert(sizeof(Function) == FUNCTION_WORDS * sizeof(int));

}  // namespace fascicle::engine
