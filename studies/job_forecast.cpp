#include "studies/job_forecast.hpp"

#include <algorithm>
#include <cmath>

#include "studies/job_features.hpp"

namespace fascicle::studies {

JobForecast::JobForecast(std::span<const float> scores, std::span<const float> failed, float threshold) {
  for (std::size_t job = 0; job < scores.size(); ++job)
    predictions.push_back({std::uint32_t(failed[job]), scores[job] > threshold ? 1U : 0U, scores[job]});
  counts = confusion(predictions);
  metrics = class_metrics(predictions);
  curve = cuts(predictions);
}

double JobForecast::lift_at(double share) const {
  // The curve goes straight across tied scores.
  const auto after = std::ranges::lower_bound(curve.begin() + 1, curve.end() - 1, share, {},
                                              [](const Cut& cut) { return share_flagged(cut.counts); });
  const Confusion& low = after[-1].counts;
  const Confusion& high = after->counts;
  return std::lerp(sensitivity(low), sensitivity(high),
                   (share - share_flagged(low)) / (share_flagged(high) - share_flagged(low)));
}

JobForecast like_the_last_similar_job(const Data& features, std::size_t first) {
  const Data last = select_features(features, feature_names(FeatureSet::last), first, features.rows());
  return {last.inputs, last.targets, 0.5};
}

JobForecast never_failing(const Data& features, std::size_t first) {
  return {std::vector<float>(features.rows() - first), std::span(features.targets).subspan(first), 0.5};
}

}  // namespace fascicle::studies
