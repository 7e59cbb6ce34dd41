#include "studies/metrics.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "fascicle/error.hpp"

namespace fascicle::studies {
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

Confusion confusion(std::span<const Verdict> verdicts) {
  Confusion counts;
  for (const Verdict& verdict : verdicts) {
    const bool called = verdict.predicted == 1;
    ++(verdict.truth == 1 ? (called ? counts.tp : counts.fn) : (called ? counts.fp : counts.tn));
  }
  return counts;
}

std::vector<Cut> cuts(std::vector<Verdict> verdicts) {
  if (std::ranges::any_of(verdicts, [](const Verdict& verdict) { return std::isnan(verdict.score); }))
    throw Error("rows cannot be ranked by scores that are not all numbers");
  if (verdicts.empty()) return {};
  std::ranges::sort(verdicts, std::greater(), &Verdict::score);
  const auto positives = std::size_t(std::ranges::count(verdicts, 1U, &Verdict::truth));
  Confusion counts{.fn = positives, .tn = verdicts.size() - positives};
  std::vector<Cut> found;
  for (const Verdict& verdict : verdicts) {
    if (found.empty() || verdict.score < found.back().threshold) found.push_back({verdict.score, counts});
    --(verdict.truth == 1 ? counts.fn : counts.tn);
    ++(verdict.truth == 1 ? counts.tp : counts.fp);
  }
  found.push_back({std::nextafter(verdicts.back().score, -INFINITY), counts});
  return found;
}

}  // namespace fascicle::studies
