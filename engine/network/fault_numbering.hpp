#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <vector>

#include "engine/network/resolved_network.hpp"

namespace fascicle::engine {

/// From the neurons' numbers in a Fault to the flat parameters, and back.
class FaultNumbering {
 public:
  FaultNumbering(const Network& network, const ResolvedNetwork& resolved) : network_(network), resolved_(resolved) {}

  /// The distinct weights from one neuron to another in ascending order, and whether there is such a link that has
  /// none.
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
  std::map<int, std::vector<int>> sorted_pairs_;  // of the listed entries that were asked about
};

}  // namespace fascicle::engine
