// The reference's own formulas, defined in activations.cpp and gathers.cpp.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "engine/reference/dual.hpp"
#include "fascicle/network.hpp"

namespace fascicle::reference {

using Curve = std::function<Dual(Dual)>;

/// For a softmax this is the identity, because the whole group is normalised afterwards.
[[nodiscard]] Curve curve_of(const Activation& a);
[[nodiscard]] std::vector<double> softmax(std::span<const double> potentials);

[[nodiscard]] Dual term_of(const Neurons& target, Dual weight, Dual signal);
[[nodiscard]] double gathered(Gather gather, std::span<const double> terms);
/// The derivatives of `gathered` by each term. A tie goes to the first term, and a distance of 0 has derivatives of 0.
[[nodiscard]] std::vector<double> gathered_derivatives(Gather gather, std::span<const double> terms);
/// Returns one value, or for a winner its index and its value.
[[nodiscard]] std::vector<double> pooled(Pool pool, std::span<const double> sources);
/// The derivatives of `pooled` by each source. It throws for a winner or a defuzzifier.
[[nodiscard]] std::vector<double> pooled_derivatives(Pool pool, std::span<const double> sources);

/// Rounds to float32, which is what a back end holds, and then to the nearest bfloat16, with ties to even.
[[nodiscard]] inline double to_bfloat16(double value) {
  if (std::isnan(value)) return value;
  const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(value));
  return std::bit_cast<float>((bits + 0x7FFFU + (bits >> 16U & 1U)) & 0xFFFF0000U);
}

}  // namespace fascicle::reference
