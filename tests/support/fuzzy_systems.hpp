// Random fuzzy systems, and fuzzy inference in plain float64 that shares nothing with the library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "fascicle/fuzzy.hpp"

namespace fascicle::test {

/// Any 42 seeds in a row have every pair of implication and aggregation under every defuzzifier.
[[nodiscard]] FuzzySystem random_fuzzy_system(std::uint32_t seed);

/// Rows with corners, values out of range, and a few that are not finite.
[[nodiscard]] std::vector<float> random_fuzzy_inputs(const FuzzySystem& system, std::size_t rows, std::uint32_t seed);

/// A row's outputs. With a `noise` seed, degrees and sample values are each off by about a float32's rounding.
[[nodiscard]] std::vector<double> infer(const FuzzySystem& system, const FuzzyOptions& options,
                                        std::span<const float> row, std::uint32_t noise = 0);

}  // namespace fascicle::test
