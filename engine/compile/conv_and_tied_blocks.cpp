#include "engine/compile/conv_and_tied_blocks.hpp"

namespace fascicle::engine {

const LinkBlock& ConvAndTiedBlocks::stored_links(int e) {
  if (stored_[e]) return *stored_[e];
  const ResolvedNetwork::Entry& entry = resolved_.entries[e];
  const Links& given = network_.links[e];
  const int targets = resolved_.groups[entry.to].size;
  const int sources = resolved_.groups[entry.from].size;
  LinkBlock links = dense_block(none, targets, none, sources, none, sources, 1);
  if (given.window) {
    links = tables_.windowed(none, none, entry.geometry);
    links.target_stride = links.sources;
    links.source_stride = 1;
  }
  if (given.window || given.pairs || sources >= targets) {
    links.weight = weight_layout_.store(entry.weights, entry.count);
  } else {
    links = dense_block(none, targets, none, sources, weight_layout_.reserve(entry.count), 1, targets);
    for (int t = 0; t < targets; ++t)
      weight_layout_.assign({entry.weights + t * sources, links.weight + t, sources, targets});
  }
  return stored_[e].emplace(links);
}

LinkBlock ConvAndTiedBlocks::link_block(int e, int target, int source) {
  const ResolvedNetwork::Entry& entry = resolved_.entries[e];
  const Links& given = network_.links[e];
  const ResolvedNetwork::Group& from = resolved_.groups[entry.from];
  const ResolvedNetwork::Group& to = resolved_.groups[entry.to];
  if (given.pool != Pool::none) {
    if (!given.window) return dense_block(target, to.size, source, from.size, none, 0, 0);
    LinkBlock links = tables_.windowed(target, source, entry.geometry);
    links.sources = entry.geometry.height * entry.geometry.width;
    return links;
  }
  const LinkBlock& stored = stored_links(entry.owner);
  if (given.pairs) {
    std::vector<Tables::Link> edges;
    edges.reserve(given.pairs->size());
    for (int weight = stored.weight; const auto [i, t] : *given.pairs)
      edges.push_back({static_cast<int>(t), source + static_cast<int>(i), weight++});
    LinkBlock links = tables_.sparse_indexed(target, to.size, edges);
    links.weight = stored.weight;
    return links;
  }
  if (given.transposed) return tables_.reversed(stored, target, source);
  LinkBlock links = stored;
  if (given.window) {
    links = tables_.windowed(target, source, entry.geometry);
    links.weight = stored.weight;
    links.target_stride = stored.target_stride;
    links.source_stride = stored.source_stride;
  }
  links.target = target;
  links.source = source;
  return links;
}

}  // namespace fascicle::engine
