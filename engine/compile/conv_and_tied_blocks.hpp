#pragma once

#include <optional>
#include <vector>

#include "engine/compile/weight_layout.hpp"
#include "engine/network/resolved_network.hpp"

namespace fascicle::engine {

/// Makes the blocks of windows, pools and shared weights. Weights get their positions when they are first needed.
class ConvAndTiedBlocks {
 public:
  ConvAndTiedBlocks(const Network& network, const ResolvedNetwork& resolved, WeightLayout& weight_layout,
                    Tables& tables)
      : network_(network),
        resolved_(resolved),
        weight_layout_(weight_layout),
        tables_(tables),
        stored_(resolved.entries.size()) {}

  /// For an entry whose groups begin at these slots.
  LinkBlock link_block(int e, int target, int source);

 private:
  /// The links of an entry that has weights, between no slots yet.
  const LinkBlock& stored_links(int e);

  const Network& network_;
  const ResolvedNetwork& resolved_;
  WeightLayout& weight_layout_;
  Tables& tables_;
  std::vector<std::optional<LinkBlock>> stored_;  // by entry
};

}  // namespace fascicle::engine
