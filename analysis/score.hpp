#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "analysis/class_metrics.hpp"
#include "analysis/trivial_predictor.hpp"
#include "fascicle/metrics.hpp"

namespace fascicle::analysis {

/// Gathers the Metrics of rows that arrive a few at a time.
class Score {
 public:
  explicit Score(std::size_t width) : width_(width) {}
  /// Throws if the network has no targets, and nothing else to hold its outputs against.
  explicit Score(const Network& network);

  /// A map has no targets, and those of a network that reconstructs are its inputs.
  void add(std::span<const float> outputs, std::span<const float> targets);

  /// `trivial` must have seen the same rows.
  [[nodiscard]] Metrics metrics(const TrivialPredictor& trivial) const;

 private:
  void add_classes(std::span<const float> outputs, std::span<const float> targets);
  void set_class_metrics(Metrics& metrics) const;

  std::size_t width_;
  bool map_ = false;
  bool recalls_ = false;

  std::size_t rows_ = 0;
  double squares_ = 0;
  double distances_ = 0;
  double recalled_ = 0;

  bool classes_ = true;  ///< every row of targets so far was one
  bool seen_zero_ = false;
  bool seen_minus_one_ = false;
  float lowest_ = INFINITY;
  float highest_ = -INFINITY;
  std::array<double, 3> log_losses_{};  ///< by Belief, which is known only after the last row
  std::vector<Prediction> predictions_;
};

/// Each row's class, if all rows of these targets are classes that are written with 0 and 1, or all with -1 and 1.
[[nodiscard]] std::optional<std::vector<std::uint32_t>> classes_in(std::span<const float> targets, std::size_t width);
/// The class that a row of outputs names. `signed_targets` are written with -1 and 1.
[[nodiscard]] std::uint32_t predicted_class(std::span<const float> outputs, bool signed_targets);

[[nodiscard]] double sum_of_squared_differences(std::span<const float> a, std::span<const float> b);

}  // namespace fascicle::analysis
