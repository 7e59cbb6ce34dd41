#include "fascicle/confusion.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "fascicle/error.hpp"

namespace fascicle {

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

}  // namespace fascicle
