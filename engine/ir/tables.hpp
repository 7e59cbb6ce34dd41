#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <numeric>
#include <span>
#include <vector>

#include "engine/ir/steps.hpp"
#include "engine/runtime/fail.hpp"

namespace fascicle::engine {

/// The one array of ints that holds whatever steps cannot say with a start and a count.
class Tables {
 public:
  struct Link {
    int target;  ///< counted from the block's first
    int source;
    int weight;
  };

  /// Returns where the values begin.
  int add(std::span<const int> values) {
    if (values.size() > std::numeric_limits<int>::max() - words_.size()) fail("the network has too many listed links");
    words_.insert(words_.end(), values.begin(), values.end());
    return static_cast<int>(words_.size() - values.size());
  }

  template <typename Struct>
  int add_struct(const Struct& value) {
    return add(std::bit_cast<std::array<int, sizeof value / sizeof(int)>>(value));
  }

  /// A block with no weights yet.
  Block windowed(int target, int source, const Sliding& sliding) {
    Block block = dense_block(target, sliding.rows * sliding.columns * sliding.channels, source,
                              sliding.height * sliding.width * sliding.source_channels, none, 0, 0);
    block.window = add_struct(sliding);
    return block;
  }

  /// A dense block is a window with one place and one tap.
  [[nodiscard]] Sliding sliding(const Block& block) const {
    if (!is_windowed(block)) {
      return {.rows = 1,
              .columns = 1,
              .channels = block.targets,
              .source_rows = 1,
              .source_columns = 1,
              .source_channels = block.sources,
              .height = 1,
              .width = 1,
              .stride_down = 1,
              .stride_across = 1};
    }
    Sliding found{};
    std::memcpy(&found, &words_[block.window], sizeof found);
    return found;
  }

  /// The same links and weights, from the slots of a dense or windowed block's targets to those of its sources.
  Block reversed(const Block& block, int target, int source) {
    Block back = dense_block(target, block.sources, source, block.targets, none, 0, 0);
    if (is_windowed(block)) {
      Sliding s = sliding(block);
      std::swap(s.rows, s.source_rows);
      std::swap(s.columns, s.source_columns);
      std::swap(s.channels, s.source_channels);
      s.reversed = 1 - s.reversed;
      back = windowed(target, source, s);
      if (block.weight == none) back.sources = block.sources;
    }
    back.weight = block.weight;
    back.target_stride = block.source_stride;
    back.source_stride = block.target_stride;
    return back;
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
    return {.target = target,
            .targets = targets,
            .sources = even ? each : none,
            .weight = none,
            .source = none,
            .rows = even ? none : add(starts),
            .links = add(sources),
            .picks = none,
            .owners = none,
            .window = none};
  }

  /// Likewise, from links in any order. Each picks its own weight, unless they all have `none`.
  Block picking(int target, int targets, std::span<const Link> links) {
    // A counting sort. The counts lie two places on, so that filling leaves each start in its own place.
    std::vector<int> starts(targets + 2);
    for (const Link& link : links) ++starts[link.target + 2];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    std::vector<int> sources(links.size());
    std::vector<int> picks(links.size());
    for (const Link& link : links) {
      const int j = starts[link.target + 1]++;
      sources[j] = link.source;
      picks[j] = link.weight;
    }
    starts.pop_back();
    Block block = listed(target, starts, sources);
    if (links.empty() || links.front().weight != none) block.picks = add(picks);
    return block;
  }

  [[nodiscard]] int at(Index index, int i) const {
    return index.table == none ? index.first + i : words_[index.table + i];
  }
  [[nodiscard]] int first_link(const Block& block, int t) const {
    return block.sources != none ? t * block.sources : words_[block.rows + t];
  }
  [[nodiscard]] std::int64_t link_count(const Block& block) const {
    return block.sources != none ? std::int64_t{block.targets} * block.sources : first_link(block, block.targets);
  }
  [[nodiscard]] int source_of(const Block& block, int link) const {
    return is_listed(block) ? words_[block.links + link] : block.source + link % block.sources;
  }
  [[nodiscard]] int weight_of(const Block& listed, int link) const {
    return listed.picks == none ? listed.weight + link : words_[listed.picks + link];
  }
  [[nodiscard]] const std::vector<int>& words() const { return words_; }

 private:
  std::vector<int> words_;
};

}  // namespace fascicle::engine
