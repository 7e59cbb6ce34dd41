// How well a predictor tells the jobs that will fail.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "analysis/class_metrics.hpp"
#include "fascicle/data.hpp"

namespace fascicle::studies {

using analysis::ClassMetrics;
using analysis::Confusion;
using analysis::Cut;
using analysis::Prediction;

struct JobForecast {
  /// A job is predicted to fail if its score is above the threshold. `failed` is 0 or 1 for each.
  JobForecast(std::span<const float> scores, std::span<const float> failed, float threshold);

  /// The share of all failures that is among this share of the jobs, taken by falling score.
  [[nodiscard]] double lift_at(double share) const;

  std::vector<Prediction> predictions;
  Confusion counts;
  ClassMetrics metrics;
  std::vector<Cut> curve;
};

/// The two baselines, for the rows of `job_features` from `first` on.
[[nodiscard]] JobForecast like_the_last_similar_job(const Data& features, std::size_t first);
[[nodiscard]] JobForecast never_failing(const Data& features, std::size_t first);

[[nodiscard]] inline double share_flagged(const Confusion& counts) {
  return double(counts.tp + counts.fp) / double(counts.tp + counts.fp + counts.fn + counts.tn);
}
[[nodiscard]] inline double sensitivity(const Confusion& counts) {
  return double(counts.tp) / double(counts.tp + counts.fn);
}
[[nodiscard]] inline double false_alarm_rate(const Confusion& counts) {
  return double(counts.fp) / double(counts.fp + counts.tn);
}

}  // namespace fascicle::studies
