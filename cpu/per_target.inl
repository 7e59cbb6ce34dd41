// The first include of each SIMD source file, which defines HWY_TARGET_INCLUDE as its own path. Highway then compiles
// that file once for each target, in the namespace fascicle::cpu::HWY_NAMESPACE. This gives each of those compilations
// the vector type, the formulas, and the declarations of what the SIMD files call in each other.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>

#include "cpu/kernels.hpp"
#include "cpu/targets.hpp"

// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>
// clang-format on

#define FORMULA HWY_INLINE
#define COLUMN_FORMULA       \
  template <typename Column> \
  HWY_INLINE
#define UNROLL
#define UNROLL_SOME
#if HWY_IS_ASAN  // with the sanitizers' checks inlined and unrolled too, compiling takes over 13 GB
#undef HWY_INLINE
#define HWY_INLINE inline
#define UNROLL_FULLY
#define INLINE_LAMBDA HWY_ATTR
#else
#define UNROLL_FULLY _Pragma("GCC unroll 16")
#define INLINE_LAMBDA __attribute__((always_inline)) HWY_ATTR
#endif

HWY_BEFORE_NAMESPACE();
namespace fascicle::cpu::HWY_NAMESPACE {

using namespace engine;

/// Runs one unit of a pass. The files pass_*.cpp define it, one for each lane mapping and microbatch size.
template <Lanes across, int samples_per_lane>
void run_unit(const PassOp& pass_op, const Call& call, const Unit& unit);

/// As Kernels::apply_rule, in optimizer.cpp.
void apply_rule(const RuleArgs& rule_args, const Operands& operands, int packet, int first, int end);

/// Runs a Pointwise step, or with `reduce` the terms of that and their reduction, in pointwise.cpp. `slots` are those
/// of the microbatch's first sample.
void run_elementwise(const Microbatch& microbatch, float* slots, const Pointwise& step, const Reduce* reduce);

/// Computes the columns [first, end) of a product, in gemm.cpp. `packed` has room for `packed_floats`.
void multiply(const Product& product, int first, int end, float* packed);

/// Applies an activation in place to `rows` runs of `count` floats, which lie `stride` apart. Unless `derivatives` is
/// null, it stores the derivatives there in the same layout. activations.cpp has a loop for each ActivationFn::kind.
using ActivationLoop = void (*)(ActivationFn function, float* values, float* derivatives, std::ptrdiff_t count,
                                int rows, std::ptrdiff_t stride);
extern const ActivationLoop activation_loops[];

namespace {

// Each target compiles the formulas again, so their include guards are lifted.
#undef FASCICLE_FORMULAS_ACTIVATIONS_H
#undef FASCICLE_FORMULAS_CONTRACTIONS_H
#undef FASCICLE_FORMULAS_NEURONS_H
#undef FASCICLE_FORMULAS_POOLS_H
#undef FASCICLE_FORMULAS_UPDATE_RULES_H

// clang-format off
#include "cpu/simd.inl"
#include "engine/formulas/activations.h"
#include "engine/formulas/neurons.h"
#include "engine/formulas/contractions.h"
#include "engine/formulas/pools.h"
#include "engine/formulas/update_rules.h"
// clang-format on

}  // namespace
}  // namespace fascicle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
