// Several processes can share a campaign. Each runs some of the trials, and all learn every error.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <span>
#include <vector>

namespace fascicle::analysis {

struct TrialRange {
  /// Those that lie in both.
  [[nodiscard]] TrialRange within(TrialRange other) const {
    const std::size_t start = std::max(first, other.first);
    return {start, std::max(start, std::min(end, other.end))};
  }
  [[nodiscard]] std::size_t size() const { return end - first; }

  std::size_t first = 0;
  std::size_t end = 0;
};

/// By default, one process alone.
struct Communicator {
  /// This process's part of so many trials.
  std::function<TrialRange(std::size_t)> share = [](std::size_t trials) { return TrialRange{0, trials}; };
  /// The errors of all parts, in order. The processes call it together.
  std::function<std::vector<float>(std::span<const float>)> join = [](std::span<const float> own) {
    return std::vector(own.begin(), own.end());
  };
};

}  // namespace fascicle::analysis
