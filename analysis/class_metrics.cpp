#include "analysis/class_metrics.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "fascicle/error.hpp"

namespace fascicle::analysis {
namespace {

// The chance that a positive row outscores a negative one; a tie counts half.
double area_under_roc(std::vector<Prediction>& predictions) {
  if (std::ranges::any_of(predictions, [](const Prediction& prediction) { return std::isnan(prediction.score); }))
    return NAN;
  std::ranges::sort(predictions, {}, &Prediction::score);
  double wins = 0;
  double positives = 0;
  double negatives = 0;
  for (auto first = predictions.begin(); first != predictions.end();) {
    const auto last = std::ranges::upper_bound(first, predictions.end(), first->score, {}, &Prediction::score);
    const auto tied_positives = double(std::ranges::count(first, last, 1U, &Prediction::truth));
    const double tied_negatives = double(last - first) - tied_positives;
    wins += tied_positives * (negatives + tied_negatives / 2);
    positives += tied_positives;
    negatives += tied_negatives;
    first = last;
  }
  return wins / (positives * negatives);
}

}  // namespace

ClassMetrics class_metrics(std::vector<Prediction> predictions) {
  std::map<std::uint32_t, double> rows_of_class;
  double commonest = 0;
  double right = 0;
  double called_positive = 0;
  double true_positives = 0;
  for (const auto& [truth, predicted, score] : predictions) {
    commonest = std::max(commonest, ++rows_of_class[truth]);
    right += truth == predicted ? 1 : 0;
    called_positive += predicted == 1 ? 1 : 0;
    true_positives += predicted == 1 && truth == 1 ? 1 : 0;
  }
  const auto rows = double(predictions.size());
  return {right / rows, commonest / rows, true_positives / rows_of_class[1], true_positives / called_positive,
          area_under_roc(predictions)};
}

Confusion confusion(std::span<const Prediction> predictions) {
  Confusion counts;
  for (const Prediction& prediction : predictions) {
    const bool called = prediction.predicted == 1;
    ++(prediction.truth == 1 ? (called ? counts.tp : counts.fn) : (called ? counts.fp : counts.tn));
  }
  return counts;
}

std::vector<Cut> cuts(std::vector<Prediction> predictions) {
  if (std::ranges::any_of(predictions, [](const Prediction& prediction) { return std::isnan(prediction.score); }))
    throw Error("rows cannot be ranked by scores that are not all numbers");
  if (predictions.empty()) return {};
  std::ranges::sort(predictions, std::greater(), &Prediction::score);
  const auto positives = std::size_t(std::ranges::count(predictions, 1U, &Prediction::truth));
  Confusion counts{.fn = positives, .tn = predictions.size() - positives};
  std::vector<Cut> found;
  for (const Prediction& prediction : predictions) {
    if (found.empty() || prediction.score < found.back().threshold) found.push_back({prediction.score, counts});
    --(prediction.truth == 1 ? counts.fn : counts.tn);
    ++(prediction.truth == 1 ? counts.tp : counts.fp);
  }
  found.push_back({std::nextafter(predictions.back().score, -INFINITY), counts});
  return found;
}

}  // namespace fascicle::analysis
