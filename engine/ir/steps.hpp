#pragma once

// Gives the host the C definitions of engine/formulas/, and helpers to make and classify steps.

#include <cstddef>
#include <cstdint>

#include "engine/formulas/activation_list.h"
#include "fascicle/network.hpp"

namespace fascicle::engine {

inline unsigned umul_hi(unsigned a, unsigned b) { return static_cast<unsigned>(std::uint64_t{a} * b >> 32U); }

#define INDEXING [[gnu::always_inline]] inline
#define UNROLL_ALWAYS _Pragma("GCC unroll 16")
#include "engine/formulas/distortion.h"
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

/// Whether loss `a` ranks before `b`: the lower first, and NaN last.
inline bool is_ahead(float a, float b) { return rank_halves_behind(b, a) == 2; }

inline Index from(int first) { return {first, none}; }
inline Index shifted(Index index, int distance) { return {index.first + distance, index.table}; }
inline bool operator==(Index a, Index b) { return a.first == b.first && a.table == b.table; }

inline bool is_sparse(const LinkBlock& links) { return links.source_index != none; }
inline bool is_windowed(const LinkBlock& links) { return links.window != none; }
inline bool is_pool(const Contraction& contraction) {
  return contraction.op == POOL_MAX || contraction.op == POOL_MEAN || contraction.op == POOL_MAX_BACKWARD ||
         finds_index(contraction.op);
}

/// Whether a rule changes each instance's scalars, and not the elements of its vectors.
inline bool is_instance_rule(int rule) { return rule > ELEMENT_RULES; }

inline int op_of(Gather gather, Combine combine) {
  const int clips = combine == Combine::min ? COMBINE_MIN : 0;
  switch (gather) {
    case Gather::sum: return CONTRACT_SUM + clips;
    case Gather::product: return CONTRACT_PRODUCT + clips;
    case Gather::min: return CONTRACT_MIN + clips;
    case Gather::max: return CONTRACT_MAX + clips;
    case Gather::distance: return CONTRACT_DISTANCE + clips;
    case Gather::probor: return CONTRACT_PROBOR + clips;
  }
  return none;
}

inline int op_of(Pool pool) {
  switch (pool) {
    case Pool::none: return CONTRACT_SUM;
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

inline LinkBlock dense_block(int target, int targets, int source, int sources, int weight, int target_stride,
                             int source_stride) {
  return {.target = target,
          .targets = targets,
          .sources = sources,
          .weight = weight,
          .source = source,
          .target_stride = target_stride,
          .source_stride = source_stride,
          .row_offsets = none,
          .source_index = none,
          .weight_index = none,
          .target_index = none,
          .window = none};
}

/// Returns a sum with no bias and no epilogue.
inline Contraction plain_sum(const LinkBlock& links, bool accumulate) {
  return {.links = links,
          .op = CONTRACT_SUM,
          .accumulate = accumulate ? 1 : 0,
          .bias = none,
          .epilogue = EPILOGUE_NONE,
          .derivatives = none,
          .argmax = none,
          .functions = none,
          .function = {.kind = linear_kind, .limit = none, .p = {1}}};
}

// Kernels read these from the tables one field at a time.
static_assert(sizeof(ConvGeometry) == 14 * sizeof(int), "geometry_at in formulas/contractions.h must read every field");
static_assert(sizeof(PatchGeometry) == 17 * sizeof(int),
              "patch_geometry_at in formulas/contractions.h must read every field");
static_assert(sizeof(Instruction) == INSTRUCTION_WORDS * sizeof(int));
static_assert(sizeof(ActivationFn) == ACTIVATION_FN_WORDS * sizeof(int));

}  // namespace fascicle::engine
