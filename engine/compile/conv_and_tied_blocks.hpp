#pragma once

#include <optional>
#include <vector>

#include "engine/compile/weight_layout.hpp"
#include "engine/network/resolved_network.hpp"

namespace fascicle::engine {

/// Makes the blocks of windows, pools and shared weights. Weights get their positions when they are first needed.
class ApartBlocks {
 public:
  ApartBlocks(const Network& network, const Outline& outline, Positions& positions, Tables& tables)
      : network_(network), outline_(outline), positions_(positions), tables_(tables), stored_(outline.entries.size()) {}

  /// For an entry whose groups begin at these slots.
  Block block(int e, int target, int source);

 private:
  /// The links of an entry that has weights, between no slots yet.
  const Block& stored_block(int e);

  const Network& network_;
  const Outline& outline_;
  Positions& positions_;
  Tables& tables_;
  std::vector<std::optional<Block>> stored_;  // by entry
};

}  // namespace fascicle::engine
