#pragma once

#include <optional>
#include <vector>

#include "engine/compile/weight_layout.hpp"
#include "engine/network/resolved_network.hpp"

namespace fascicle::engine {

/// Makes the link blocks of the standalone entries: convolutions, pools and tied weights. An entry's weights get their
/// positions when a block first needs them.
class ConvAndTiedBlocks {
 public:
  ConvAndTiedBlocks(const Network& network, const ResolvedNetwork& resolved, WeightLayout& weight_layout,
                    Tables& tables)
      : network_(network),
        resolved_(resolved),
        weight_layout_(weight_layout),
        tables_(tables),
        stored_(resolved.entries.size()) {}

  /// Returns the block of entry `e`, whose target and source groups begin at these slots.
  LinkBlock link_block(int e, int target, int source);

 private:
  /// Returns the layout of an entry's own weights, as a block whose slots are not set yet.
  const LinkBlock& stored_links(int e);

  const Network& network_;
  const ResolvedNetwork& resolved_;
  WeightLayout& weight_layout_;
  Tables& tables_;
  std::vector<std::optional<LinkBlock>> stored_;  // by entry
};

}  // namespace fascicle::engine
