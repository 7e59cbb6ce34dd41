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

/// The one array of ints that holds all that a step cannot describe by a start and a count: sparse indices, window
/// geometries, per-neuron functions, scalings and instructions.
class Tables {
 public:
  struct Link {
    int target;  ///< counted from the block's first target
    int source;
    int weight;
  };

  /// Appends the values, and returns their offset.
  int add(std::span<const int> values) {
    if (values.size() > std::numeric_limits<int>::max() - words_.size()) fail("the network has too many listed links");
    words_.insert(words_.end(), values.begin(), values.end());
    return static_cast<int>(words_.size() - values.size());
  }

  template <typename Struct>
  int add_struct(const Struct& value) {
    return add(std::bit_cast<std::array<int, sizeof value / sizeof(int)>>(value));
  }

  template <typename Struct>
  [[nodiscard]] Struct read(int table) const {
    Struct found;
    std::memcpy(&found, &words_[table], sizeof found);
    return found;
  }

  /// Returns a windowed block, whose weights are not set yet.
  LinkBlock windowed(int target, int source, const ConvGeometry& geometry) {
    LinkBlock links = dense_block(target, geometry.rows * geometry.columns * geometry.channels, source,
                                  geometry.height * geometry.width * geometry.source_channels, none, 0, 0);
    links.window = add_struct(geometry);
    return links;
  }

  /// For a dense block, this is a 1x1 window on a 1x1 grid.
  [[nodiscard]] ConvGeometry geometry(const LinkBlock& links) const {
    if (!is_windowed(links)) {
      return {.rows = 1,
              .columns = 1,
              .channels = links.targets,
              .source_rows = 1,
              .source_columns = 1,
              .source_channels = links.sources,
              .height = 1,
              .width = 1,
              .stride_down = 1,
              .stride_across = 1};
    }
    return read<ConvGeometry>(links.window);
  }

  /// Returns the transpose of a dense or windowed block: the same weights, with sources and targets exchanged.
  LinkBlock reversed(const LinkBlock& links, int target, int source) {
    LinkBlock back = dense_block(target, links.sources, source, links.targets, none, 0, 0);
    if (is_windowed(links)) {
      ConvGeometry s = geometry(links);
      std::swap(s.rows, s.source_rows);
      std::swap(s.columns, s.source_columns);
      std::swap(s.channels, s.source_channels);
      s.reversed = 1 - s.reversed;
      back = windowed(target, source, s);
      if (links.weight == none) back.sources = links.sources;
    }
    back.weight = links.weight;
    back.target_stride = links.source_stride;
    back.source_stride = links.target_stride;
    return back;
  }

  Index index(std::span<const int> values) {
    const bool consecutive =
        std::ranges::adjacent_find(values, [](int a, int b) { return b != a + 1; }) == values.end();
    return consecutive ? Index{values.empty() ? 0 : values.front(), none} : Index{0, add(values)};
  }

  /// Returns a sparse (CSR) block. `starts` has each target's first link, and then the number of links.
  LinkBlock sparse(int target, std::span<const int> starts, std::span<const int> sources) {
    const int each = starts[1];
    const bool even = std::ranges::adjacent_find(starts, [&](int a, int b) { return b - a != each; }) == starts.end();
    const int targets = static_cast<int>(starts.size()) - 1;
    return {.target = target,
            .targets = targets,
            .sources = even ? each : none,
            .weight = none,
            .source = none,
            .row_offsets = even ? none : add(starts),
            .source_index = add(sources),
            .weight_index = none,
            .target_index = none,
            .window = none};
  }

  /// Returns a sparse block from links in any order. It has a table of weight positions, unless the links have no
  /// weights.
  LinkBlock sparse_indexed(int target, int targets, std::span<const Link> edges) {
    // A counting sort by target. Target t is counted at index t + 2 and filled through index t + 1, which leaves its
    // start at index t.
    std::vector<int> starts(targets + 2);
    for (const Link& link : edges) ++starts[link.target + 2];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    std::vector<int> sources(edges.size());
    std::vector<int> weight_index(edges.size());
    for (const Link& link : edges) {
      const int j = starts[link.target + 1]++;
      sources[j] = link.source;
      weight_index[j] = link.weight;
    }
    starts.pop_back();
    LinkBlock links = sparse(target, starts, sources);
    if (edges.empty() || edges.front().weight != none) links.weight_index = add(weight_index);
    return links;
  }

  [[nodiscard]] int at(Index index, int i) const {
    return index.first + (index.table == none ? i : words_[index.table + i]);
  }
  [[nodiscard]] int first_link(const LinkBlock& links, int t) const {
    return links.sources != none ? t * links.sources : words_[links.row_offsets + t];
  }
  [[nodiscard]] std::int64_t link_count(const LinkBlock& links) const {
    return links.sources != none ? std::int64_t{links.targets} * links.sources : first_link(links, links.targets);
  }
  [[nodiscard]] int source_of(const LinkBlock& links, int link) const {
    return is_sparse(links) ? words_[links.source_index + link] : links.source + link % links.sources;
  }
  [[nodiscard]] int weight_of(const LinkBlock& sparse, int link) const {
    return sparse.weight_index == none ? sparse.weight + link : words_[sparse.weight_index + link];
  }
  [[nodiscard]] const std::vector<int>& words() const { return words_; }

 private:
  std::vector<int> words_;
};

}  // namespace fascicle::engine
