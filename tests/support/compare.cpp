#include "tests/support/compare.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace fascicle::test {
namespace {

template <typename Expected, typename Agree>
testing::AssertionResult all_agree(std::span<const float> actual, std::span<const Expected> expected, Agree agree) {
  if (actual.size() != expected.size())
    return testing::AssertionFailure() << fmt::format("got {} values, not {}", actual.size(), expected.size());
  std::vector<std::size_t> wrong;
  for (std::size_t i = 0; i < actual.size(); ++i)
    if (!agree(actual[i], expected[i])) wrong.push_back(i);
  if (wrong.empty()) return testing::AssertionSuccess();
  testing::AssertionResult failure = testing::AssertionFailure();
  failure << fmt::format("{} of {} values differ", wrong.size(), actual.size());
  wrong.resize(std::min<std::size_t>(wrong.size(), 5));
  for (const std::size_t i : wrong) failure << fmt::format("; [{}] is {}, not {:.9g}", i, actual[i], expected[i]);
  return failure;
}

}  // namespace

testing::AssertionResult near(std::span<const float> actual, std::span<const double> expected, double tolerance) {
  return all_agree(actual, expected, [&](float got, double wanted) {
    return std::isfinite(wanted) && std::abs(got - wanted) <= tolerance * std::max(1.0, std::abs(wanted));
  });
}

double largest_magnitude(std::span<const double> values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

testing::AssertionResult near_gradient(std::span<const float> actual, std::span<const double> expected,
                                       double tolerance) {
  const double scale = largest_magnitude(expected);
  return all_agree(actual, expected,
                   [&](float got, double wanted) {
                     return std::isfinite(scale) && std::abs(got - wanted) <= tolerance * scale;
                   })
         << "; the largest is " << scale;
}

testing::AssertionResult same_bits(std::span<const float> actual, std::span<const float> expected) {
  return all_agree(actual, expected, [](float got, float wanted) {
    return std::bit_cast<std::uint32_t>(got) == std::bit_cast<std::uint32_t>(wanted);
  });
}

std::span<const float> row(const std::vector<float>& values, std::size_t instance, std::size_t instances) {
  const std::size_t length = values.size() / instances;
  return std::span(values).subspan(instance * length, length);
}

std::vector<std::size_t> instances_to_check(std::size_t instances) {
  const std::size_t stride = (instances / 40) | 1;
  std::vector<std::size_t> chosen;
  for (std::size_t instance = 0; instance + 1 < instances; instance += stride) chosen.push_back(instance);
  chosen.push_back(instances - 1);
  return chosen;
}

}  // namespace fascicle::test
