// Highway compiles this file, and with it the formulas and the loops, once for each SIMD target.

#include "cpu/kernels.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>
#include <span>
#include <type_traits>

#ifdef FASCICLE_HWY_HAS_PLAIN_NEON
#define FASCICLE_NEON HWY_NEON_WITHOUT_AES
#define FASCICLE_CHOOSE_NEON HWY_CHOOSE_NEON_WITHOUT_AES
#else
#define FASCICLE_NEON HWY_NEON
#define FASCICLE_CHOOSE_NEON HWY_CHOOSE_NEON
#endif

// Only AVX-512, AVX2, NEON and the fallback are built: the formulas need operators, which SVE and RVV lack.
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | FASCICLE_NEON | HWY_EMU128 | HWY_SCALAR))
// Highway would leave out the fallback where every processor has something better, as on aarch64.
#define HWY_COMPILE_ALL_ATTAINABLE
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels.cpp"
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
namespace {

using namespace engine;

// Each SIMD target compiles these formulas again, so their include guards are lifted.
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
#include "cpu/epilogue.inl"
#include "cpu/contract.inl"
#include "cpu/weight_grad.inl"
#include "cpu/gemm.inl"
#include "cpu/convolution.inl"
#include "cpu/dispatch.inl"
#include "cpu/random.inl"
#include "cpu/optimizer.inl"
#include "cpu/elementwise.inl"
#include "cpu/pass_runner.inl"
// clang-format on

constexpr const char* name = HWY_TARGET == HWY_AVX3        ? "avx512"
                             : HWY_TARGET == HWY_AVX2      ? "avx2"
                             : HWY_TARGET == FASCICLE_NEON ? "neon"
                                                           : "portable";
constexpr Kernels kernels{name, lanes, run_pass, apply_rule};

}  // namespace
}  // namespace fascicle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fascicle::cpu {

std::vector<const Kernels*> supported_kernels() {
  const std::array<std::pair<std::int64_t, const Kernels*>, 3> tuned{{{HWY_AVX3, HWY_CHOOSE_AVX3(kernels)},
                                                                      {HWY_AVX2, HWY_CHOOSE_AVX2(kernels)},
                                                                      {FASCICLE_NEON, FASCICLE_CHOOSE_NEON(kernels)}}};
  std::vector<const Kernels*> supported;
  for (const auto& [target, kernels] : tuned) {
    if (kernels != nullptr && (hwy::SupportedTargets() & target) != 0) supported.push_back(kernels);
  }
  supported.push_back(HWY_CHOOSE_FALLBACK(kernels));
  return supported;
}

}  // namespace fascicle::cpu
#endif
