// How well a classifier did.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace fascicle::analysis {

/// Fractions; NaN where there is nothing to divide by. The last three take class 1 as the positive one of two.
struct ClassMetrics {
  double accuracy = 0;
  double majority = 0;  ///< the accuracy of always naming the commonest class
  double sensitivity = 0;
  double precision = 0;
  double auc = 0;
};

/// A row's true class, the one predicted, and a score that grows with the belief in class 1.
struct Prediction {
  std::uint32_t truth = 0;
  std::uint32_t predicted = 0;
  float score = 0;
};

[[nodiscard]] ClassMetrics class_metrics(std::vector<Prediction> predictions);

/// True and false positives, and false and true negatives. Class 1 is the positive one.
struct Confusion {
  std::size_t tp = 0;
  std::size_t fp = 0;
  std::size_t fn = 0;
  std::size_t tn = 0;

  bool operator==(const Confusion&) const = default;
};

[[nodiscard]] Confusion confusion(std::span<const Prediction> predictions);

/// What comes of calling positive the rows that score above a threshold.
struct Cut {
  float threshold = 0;
  Confusion counts;
};

/// Every cut between unequal scores, from the one that takes no row to the one that takes all: the corners of the ROC
/// and lift curves. Throws if a score is NaN.
[[nodiscard]] std::vector<Cut> cuts(std::vector<Prediction> predictions);

}  // namespace fascicle::analysis
