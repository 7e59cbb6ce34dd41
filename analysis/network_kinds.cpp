#include "analysis/network_kinds.hpp"

#include <algorithm>

namespace fascicle::analysis {

bool finds_winner(const Network& network) {
  return network.unsupervised && std::ranges::any_of(network.links, [&](const Links& entry) {
           return entry.pool == Pool::winner && network.outputs == std::vector{entry.to};
         });
}

bool settles(const Network& network) {
  return std::ranges::any_of(network.neurons, [](const Neurons& group) { return group.settles > 0; });
}

bool reconstructs(const Network& network) {
  return network.unsupervised && !finds_winner(network) && network.input_count() == network.output_count();
}

bool has_windows(const Network& network) {
  return std::ranges::any_of(network.links, [](const Links& entry) { return entry.window.has_value(); });
}

bool has_delays(const Network& network) { return network.longest_delay() > 0; }

}  // namespace fascicle::analysis
