#pragma once

#include <algorithm>
#include <bit>
#include <limits>
#include <span>
#include <vector>

#include "engine/fail.hpp"
#include "engine/steps.hpp"

namespace fascicle::engine {

/// The one array of ints that holds whatever steps cannot say with a start and a count.
class Tables {
 public:
  /// Returns where the values begin.
  int add(std::span<const int> values) {
    if (values.size() > std::numeric_limits<int>::max() - words_.size()) fail("the network has too many listed links");
    words_.insert(words_.end(), values.begin(), values.end());
    return static_cast<int>(words_.size() - values.size());
  }

  Index index(std::span<const int> values) {
    const bool consecutive =
        std::ranges::adjacent_find(values, [](int a, int b) { return b != a + 1; }) == values.end();
    return consecutive ? Index{values.empty() ? 0 : values.front(), none} : Index{0, add(values)};
  }

  /// A listed block. `starts` has an entry for each target and one for the end.
  Block listed(int target, std::span<const int> starts, std::span<const int> sources) {
    const int each = starts[1];
    const bool even = std::ranges::adjacent_find(starts, [&](int a, int b) { return b - a != each; }) == starts.end();
    const int targets = static_cast<int>(starts.size()) - 1;
    return {target, targets, even ? each : none, none, none, 0, 0, even ? none : add(starts), add(sources), none, none};
  }

  [[nodiscard]] int at(Index index, int i) const {
    return index.table == none ? index.first + i : words_[index.table + i];
  }
  [[nodiscard]] int first_link(const Block& block, int t) const {
    return block.sources != none ? t * block.sources : words_[block.rows + t];
  }
  [[nodiscard]] int link_count(const Block& block) const { return first_link(block, block.targets); }
  [[nodiscard]] int source_of(const Block& listed, int link) const { return words_[listed.links + link]; }
  [[nodiscard]] const std::vector<int>& words() const { return words_; }

 private:
  std::vector<int> words_;
};

}  // namespace fascicle::engine
