#include "cli/score.hpp"

#include <algorithm>
#include <cmath>

#include "formats/prepare/class_rows.hpp"

namespace fascicle::cli {

double sum_of_squared_differences(std::span<const float> a, std::span<const float> b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const bool both_undefined = std::isnan(a[i]) && std::isnan(b[i]);  // as where no rule of a fuzzy system fires
    if (!both_undefined) sum += std::pow(double(a[i]) - b[i], 2);
  }
  return sum;
}

void Score::add(std::span<const float> outputs, std::span<const float> targets) {
  squares_ += sum_of_squared_differences(outputs, targets);
  values_ += targets.size();
  if (classes_) judge(outputs, targets);
}

void Score::judge(std::span<const float> outputs, std::span<const float> targets) {
  seen_zero_ |= std::ranges::count(targets, 0.0F) > 0;
  seen_minus_one_ |= std::ranges::count(targets, -1.0F) > 0;
  std::vector<float> truths(targets.begin(), targets.end());
  std::ranges::replace(truths, -1.0F, 0.0F);
  classes_ =
      !(seen_zero_ && seen_minus_one_) && formats::are_classes({truths.data(), {truths.size() / width_, width_}});
  for (std::size_t i = 0; classes_ && i < truths.size(); i += width_) {
    const std::span<const float> row = outputs.subspan(i, width_);
    predictions_.push_back({std::uint32_t(formats::class_of(std::span(truths).subspan(i, width_))),
                            std::uint32_t(formats::class_of(row)), width_ == 1 ? row[0] : row[1] - row[0]});
  }
}

std::optional<ClassMetrics> Score::metrics() const {
  if (!classes_) return std::nullopt;
  if (!std::isfinite(mse())) return ClassMetrics{NAN, class_metrics(predictions_).majority, NAN, NAN, NAN};
  std::vector<Prediction> predictions = predictions_;
  if (width_ == 1 && seen_minus_one_) {
    for (Prediction& prediction : predictions) prediction.predicted = prediction.score > 0 ? 1 : 0;
  }
  return class_metrics(std::move(predictions));
}

}  // namespace fascicle::cli
