#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "studies/metrics.hpp"

namespace fascicle::cli {

using studies::ClassMetrics;
using studies::Prediction;

/// How near outputs come to their targets, over rows that arrive a few at a time.
class Score {
 public:
  explicit Score(std::size_t width) : width_(width) {}

  void add(std::span<const float> outputs, std::span<const float> targets);

  [[nodiscard]] double mse() const { return squares_ / double(values_); }
  /// If every row of targets was a class, whether written with 0 and 1 or with -1 and 1.
  [[nodiscard]] std::optional<ClassMetrics> metrics() const;

 private:
  void judge(std::span<const float> outputs, std::span<const float> targets);

  std::size_t width_;
  double squares_ = 0;
  std::size_t values_ = 0;
  bool classes_ = true;
  bool seen_zero_ = false;
  bool seen_minus_one_ = false;
  std::vector<Prediction> predictions_;
};

[[nodiscard]] double sum_of_squared_differences(std::span<const float> a, std::span<const float> b);

}  // namespace fascicle::cli
