#include "engine/network/fault_numbering.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace fascicle::engine {
namespace {

using Pair = std::array<std::uint32_t, 2>;

/// The tap of a window that links a source to a target, or none.
int tap_between(const Sliding& s, int source, int target) {
  const int from = source / s.source_channels;
  const int to = target / s.channels;
  const int down = from / s.source_columns - (to / s.columns * s.stride_down - s.padding_down);
  const int across = from % s.source_columns - (to % s.columns * s.stride_across - s.padding_across);
  return down < 0 || down >= s.height || across < 0 || across >= s.width ? none : down * s.width + across;
}

/// The first places of a source and a target that a tap links; none if it only ever lies in the padding.
std::pair<int, int> first_places(const Sliding& s, int tap) {
  const int row = divide_up(std::max(s.padding_down - tap / s.width, 0), s.stride_down);
  const int column = divide_up(std::max(s.padding_across - tap % s.width, 0), s.stride_across);
  if (row >= s.rows || column >= s.columns) return {none, none};
  return {source_place(s, row, column, tap / s.width, tap % s.width), row * s.columns + column};
}

}  // namespace

void Numbering::add_links(int e, int source, int target, Found& found) {
  const Outline::Entry& entry = outline_.entries[e];
  const Links& links = network_.links[e];
  const int first = outline_.entries[entry.owner].weights;
  if (links.pairs) {
    const auto pair_at = [&](int i) { return (*links.pairs)[i]; };
    std::vector<int>& sorted = sorted_pairs_[e];
    if (sorted.empty()) {
      sorted.resize(links.pairs->size());
      std::iota(sorted.begin(), sorted.end(), 0);
      std::ranges::sort(sorted, {}, pair_at);
    }
    const Pair wanted{static_cast<std::uint32_t>(source), static_cast<std::uint32_t>(target)};
    for (const int i : std::ranges::equal_range(sorted, wanted, {}, pair_at)) found.weights.push_back(first + i);
    return;
  }
  if (outline_.groups[entry.to].input && source == target) return;
  if (links.transposed) std::swap(source, target);
  const Sliding& s = entry.sliding;
  const int tap = links.window ? tap_between(s, source, target) : 0;
  if (tap == none) return;
  if (links.pool != Pool::none) {
    found.pooled = found.pooled || !links.window || source % s.channels == target % s.channels;
  } else if (links.window) {
    found.weights.push_back(first + (target % s.channels * s.height * s.width + tap) * s.source_channels +
                            source % s.source_channels);
  } else {
    found.weights.push_back(first + target * outline_.groups[outline_.entries[entry.owner].from].size + source);
  }
}

Numbering::Found Numbering::links_between(std::size_t source, std::size_t target) {
  const auto [from, i] = outline_.numbered(source);
  const auto [to, j] = outline_.numbered(target);
  Found found;
  for (int e = 0; e < std::ssize(outline_.entries); ++e) {
    if (outline_.entries[e].from == from && outline_.entries[e].to == to) add_links(e, i, j, found);
  }
  // Entries that share their weights can give the same one twice, and flipping it twice would undo the flip.
  std::ranges::sort(found.weights);
  found.weights.erase(std::unique(found.weights.begin(), found.weights.end()), found.weights.end());
  return found;
}

std::vector<Pair> Numbering::weighted_links() const {
  std::vector<Pair> all(outline_.weights);
  for (std::size_t e = 0; e < outline_.entries.size(); ++e) {
    const Outline::Entry& entry = outline_.entries[e];
    const Links& links = network_.links[e];
    const Sliding& s = entry.sliding;
    for (int i = 0; i < entry.count; ++i) {
      int source = i % outline_.groups[entry.from].size;
      int target = i / outline_.groups[entry.from].size;
      if (links.pairs) {
        source = static_cast<int>((*links.pairs)[i][0]);
        target = static_cast<int>((*links.pairs)[i][1]);
      } else if (links.window) {
        const int taps = s.height * s.width;
        const auto [from, to] = first_places(s, i / s.source_channels % taps);
        if (from == none) continue;
        source = from * s.source_channels + i % s.source_channels;
        target = to * s.channels + i / s.source_channels / taps;
      } else if (outline_.groups[entry.to].input && source == target) {
        continue;
      }
      all[entry.weights + i] = {outline_.number(entry.from, source), outline_.number(entry.to, target)};
    }
  }
  return all;
}

}  // namespace fascicle::engine
