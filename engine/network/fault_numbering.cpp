#include "engine/network/fault_numbering.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace fascicle::engine {
namespace {

using Pair = std::array<std::uint32_t, 2>;

/// Returns the window offset that links a source to a target, or `none`.
int offset_between(const ConvGeometry& s, int source, int target) {
  const int from = source / s.source_channels;
  const int to = target / s.channels;
  const int down = from / s.source_columns - (to / s.columns * s.stride_down - s.padding_down);
  const int across = from % s.source_columns - (to % s.columns * s.stride_across - s.padding_across);
  return down < 0 || down >= s.height || across < 0 || across >= s.width ? none : down * s.width + across;
}

/// Returns the first source pixel and target pixel that a window offset links, or `none` if it always lies in the
/// padding.
std::pair<int, int> first_pixels(const ConvGeometry& s, int offset) {
  const int row = divide_up(std::max(s.padding_down - offset / s.width, 0), s.stride_down);
  const int column = divide_up(std::max(s.padding_across - offset % s.width, 0), s.stride_across);
  if (row >= s.rows || column >= s.columns) return {none, none};
  return {source_pixel(s, row, column, offset / s.width, offset % s.width), row * s.columns + column};
}

}  // namespace

void FaultNumbering::add_links(int e, int source, int target, Found& found) {
  const ResolvedNetwork::Entry& entry = resolved_.entries[e];
  const Links& links = network_.links[e];
  const int first = resolved_.entries[entry.owner].weights;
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
  if (resolved_.groups[entry.to].input && source == target) return;
  if (links.transposed) std::swap(source, target);
  const ConvGeometry& s = entry.geometry;
  const int offset = links.window ? offset_between(s, source, target) : 0;
  if (offset == none) return;
  if (links.pool != Pool::none) {
    found.pooled = found.pooled || !links.window || source % s.channels == target % s.channels;
  } else if (links.window) {
    found.weights.push_back(first + (target % s.channels * s.height * s.width + offset) * s.source_channels +
                            source % s.source_channels);
  } else {
    found.weights.push_back(first + target * resolved_.groups[resolved_.entries[entry.owner].from].size + source);
  }
}

FaultNumbering::Found FaultNumbering::links_between(std::size_t source, std::size_t target) {
  const auto [from, i] = resolved_.numbered(source);
  const auto [to, j] = resolved_.numbered(target);
  Found found;
  for (int e = 0; e < std::ssize(resolved_.entries); ++e) {
    if (resolved_.entries[e].from == from && resolved_.entries[e].to == to) add_links(e, i, j, found);
  }
  // Entries that share their weights can give the same one twice, and flipping it twice would undo the flip.
  std::ranges::sort(found.weights);
  found.weights.erase(std::unique(found.weights.begin(), found.weights.end()), found.weights.end());
  return found;
}

std::vector<Pair> FaultNumbering::weighted_links() const {
  std::vector<Pair> all(resolved_.weights);
  for (std::size_t e = 0; e < resolved_.entries.size(); ++e) {
    const ResolvedNetwork::Entry& entry = resolved_.entries[e];
    const Links& links = network_.links[e];
    const ConvGeometry& s = entry.geometry;
    for (int i = 0; i < entry.count; ++i) {
      int source = i % resolved_.groups[entry.from].size;
      int target = i / resolved_.groups[entry.from].size;
      if (links.pairs) {
        source = static_cast<int>((*links.pairs)[i][0]);
        target = static_cast<int>((*links.pairs)[i][1]);
      } else if (links.window) {
        const int offsets = s.height * s.width;
        const auto [from, to] = first_pixels(s, i / s.source_channels % offsets);
        if (from == none) continue;
        source = from * s.source_channels + i % s.source_channels;
        target = to * s.channels + i / s.source_channels / offsets;
        if (links.transposed) std::swap(source, target);
      } else if (resolved_.groups[entry.to].input && source == target) {
        continue;
      }
      all[entry.weights + i] = {resolved_.number(entry.from, source), resolved_.number(entry.to, target)};
    }
  }
  return all;
}

}  // namespace fascicle::engine
