#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <span>
#include <vector>

namespace fascicle::test {

/// Whether every value is within tolerance * max(1, |expected|). A NaN never is.
[[nodiscard]] testing::AssertionResult near(std::span<const float> actual, std::span<const double> expected,
                                            double tolerance = 5e-5);

/// Whether every value is within tolerance * the largest |expected|, however small that is. A derivative is a sum whose
/// terms may cancel, so its rounding error follows the gradient's scale and not its own size.
[[nodiscard]] testing::AssertionResult near_gradient(std::span<const float> actual, std::span<const double> expected,
                                                     double tolerance = 2e-5);
[[nodiscard]] double largest_magnitude(std::span<const double> values);

[[nodiscard]] testing::AssertionResult same_bits(std::span<const float> actual, std::span<const float> expected);

/// One instance's part of an array of [instances, ...].
[[nodiscard]] std::span<const float> row(const std::vector<float>& values, std::size_t instance, std::size_t instances);

[[nodiscard]] inline std::vector<double> widened(std::span<const float> values) {
  return {values.begin(), values.end()};
}

/// All of a few instances; of many, both ends and a spread that visits every lane.
[[nodiscard]] std::vector<std::size_t> instances_to_check(std::size_t instances);

}  // namespace fascicle::test
