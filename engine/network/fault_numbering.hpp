#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <vector>

#include "engine/network/resolved_network.hpp"

namespace fascicle::engine {

/// Maps the neuron numbers of a Fault to flat parameters, and back.
class FaultNumbering {
 public:
  FaultNumbering(const Network& network, const ResolvedNetwork& resolved) : network_(network), resolved_(resolved) {}

  /// The distinct weights of the links from one neuron to another, in ascending order. `pooled` says whether a pool,
  /// which has no weights, links them too.
  struct Found {
    std::vector<int> weights;
    bool pooled = false;
  };
  Found links_between(std::size_t source, std::size_t target);

  /// As Network::weighted_links.
  [[nodiscard]] std::vector<std::array<std::uint32_t, 2>> weighted_links() const;

 private:
  void add_links(int e, int source, int target, Found& found);

  const Network& network_;
  const ResolvedNetwork& resolved_;
  std::map<int, std::vector<int>> sorted_pairs_;  // by entry; filled on first use, for entries that list pairs
};

}  // namespace fascicle::engine
