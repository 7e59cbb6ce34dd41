#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

namespace fascicle::formats {

/// There must be at least one number.
inline float median_of(std::vector<float> numbers) {
  const auto upper = numbers.begin() + std::ssize(numbers) / 2;
  std::nth_element(numbers.begin(), upper, numbers.end());
  return numbers.size() % 2 == 1 ? *upper : std::midpoint(*std::max_element(numbers.begin(), upper), *upper);
}

}  // namespace fascicle::formats
