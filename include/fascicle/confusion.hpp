#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "fascicle/data.hpp"

namespace fascicle {

/// True and false positives, and false and true negatives. Class 1 is the positive one.
struct Confusion {
  std::size_t tp = 0;
  std::size_t fp = 0;
  std::size_t fn = 0;
  std::size_t tn = 0;

  bool operator==(const Confusion&) const = default;
};

[[nodiscard]] Confusion confusion(std::span<const Verdict> verdicts);

/// What comes of calling positive the rows that score above a threshold.
struct Cut {
  float threshold = 0;
  Confusion counts;
};

/// Every cut between unequal scores, from the one that takes no row to the one that takes all: the corners of the ROC
/// and lift curves. Throws if a score is NaN.
[[nodiscard]] std::vector<Cut> cuts(std::vector<Verdict> verdicts);

}  // namespace fascicle
