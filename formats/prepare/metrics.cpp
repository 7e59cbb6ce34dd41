#include <algorithm>
#include <cmath>
#include <map>

#include "fascicle/data.hpp"

namespace fascicle {
namespace {

// The chance that a positive row outscores a negative one; a tie counts half.
double area_under_roc(std::vector<Verdict>& verdicts) {
  if (std::ranges::any_of(verdicts, [](const Verdict& verdict) { return std::isnan(verdict.score); })) return NAN;
  std::ranges::sort(verdicts, {}, &Verdict::score);
  double wins = 0;
  double positives = 0;
  double negatives = 0;
  for (auto first = verdicts.begin(); first != verdicts.end();) {
    const auto last = std::ranges::upper_bound(first, verdicts.end(), first->score, {}, &Verdict::score);
    const auto tied_positives = double(std::ranges::count(first, last, 1U, &Verdict::truth));
    const double tied_negatives = double(last - first) - tied_positives;
    wins += tied_positives * (negatives + tied_negatives / 2);
    positives += tied_positives;
    negatives += tied_negatives;
    first = last;
  }
  return wins / (positives * negatives);
}

}  // namespace

bool are_classes(View targets) {
  const std::span values(targets.data, targets.shape.count());
  const std::size_t width = targets.shape[1];
  const auto count = [](std::span<const float> some, float value) {
    return std::size_t(std::ranges::count(some, value));
  };
  if (width <= 1) return width == 1 && count(values, 0) + count(values, 1) == values.size();
  for (auto rest = values; !rest.empty(); rest = rest.subspan(width)) {
    if (count(rest.first(width), 1) != 1 || count(rest.first(width), 0) != width - 1) return false;
  }
  return true;
}

std::size_t class_of(std::span<const float> row) {
  if (row.size() == 1) return row[0] > 0.5F ? 1 : 0;
  return std::size_t(std::ranges::max_element(row) - row.begin());
}

ClassMetrics class_metrics(std::vector<Verdict> verdicts) {
  std::map<std::uint32_t, double> rows_of_class;
  double commonest = 0;
  double right = 0;
  double called_positive = 0;
  double true_positives = 0;
  for (const auto& [truth, predicted, score] : verdicts) {
    commonest = std::max(commonest, ++rows_of_class[truth]);
    right += truth == predicted ? 1 : 0;
    called_positive += predicted == 1 ? 1 : 0;
    true_positives += predicted == 1 && truth == 1 ? 1 : 0;
  }
  const auto rows = double(verdicts.size());
  return {right / rows, commonest / rows, true_positives / rows_of_class[1], true_positives / called_positive,
          area_under_roc(verdicts)};
}

}  // namespace fascicle
