#include "engine/apart_blocks.hpp"

#include <numeric>

namespace fascicle::engine {

const Block& ApartBlocks::stored_block(int e) {
  if (stored_[e]) return *stored_[e];
  const Outline::Entry& entry = outline_.entries[e];
  const Links& links = network_.links[e];
  const int targets = outline_.groups[entry.to].size;
  const int sources = outline_.groups[entry.from].size;
  Block block = dense_block(none, targets, none, sources, none, sources, 1);
  if (links.window) {
    block = tables_.windowed(none, none, entry.sliding);
    block.target_stride = block.sources;
    block.source_stride = 1;
  }
  if (links.window || links.pairs || sources >= targets) {
    block.weight = positions_.store(entry.weights, entry.count);
  } else {
    block = dense_block(none, targets, none, sources, positions_.reserve(entry.count), 1, targets);
    for (int t = 0; t < targets; ++t) positions_.map({entry.weights + t * sources, block.weight + t, sources, targets});
  }
  return stored_[e].emplace(block);
}

Block ApartBlocks::block(int e, int target, int source) {
  const Outline::Entry& entry = outline_.entries[e];
  const Links& links = network_.links[e];
  const Outline::Group& from = outline_.groups[entry.from];
  const Outline::Group& to = outline_.groups[entry.to];
  if (links.pool != Pool::none) {
    if (!links.window) return dense_block(target, to.size, source, from.size, none, 0, 0);
    Block block = tables_.windowed(target, source, entry.sliding);
    block.sources = entry.sliding.height * entry.sliding.width;
    return block;
  }
  const Block& stored = stored_block(entry.owner);
  if (links.pairs) return picking_block(*links.pairs, target, to.size, source, stored.weight);
  if (links.transposed) return tables_.reversed(stored, target, source);
  Block block = stored;
  if (links.window) {
    block = tables_.windowed(target, source, entry.sliding);
    block.weight = stored.weight;
    block.target_stride = stored.target_stride;
    block.source_stride = stored.source_stride;
  }
  block.target = target;
  block.source = source;
  return block;
}

Block ApartBlocks::picking_block(const std::vector<std::array<std::uint32_t, 2>>& pairs, int target, int targets,
                                 int source, int weight) {
  std::vector<int> starts(targets + 2);
  for (const auto& pair : pairs) ++starts[pair[1] + 2];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<int> sources(pairs.size());
  std::vector<int> picks(pairs.size());
  for (int i = 0; i < std::ssize(pairs); ++i) {
    const int j = starts[pairs[i][1] + 1]++;
    sources[j] = source + static_cast<int>(pairs[i][0]);
    picks[j] = weight + i;
  }
  starts.pop_back();
  Block block = tables_.listed(target, starts, sources);
  block.weight = weight;
  block.picks = tables_.add(picks);
  return block;
}

}  // namespace fascicle::engine
