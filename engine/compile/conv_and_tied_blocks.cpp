#include "engine/compile/conv_and_tied_blocks.hpp"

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
  if (links.pairs) {
    std::vector<Tables::Link> picks;
    picks.reserve(links.pairs->size());
    for (int weight = stored.weight; const auto [i, t] : *links.pairs)
      picks.push_back({static_cast<int>(t), source + static_cast<int>(i), weight++});
    Block block = tables_.picking(target, to.size, picks);
    block.weight = stored.weight;
    return block;
  }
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

}  // namespace fascicle::engine
