#pragma once

// What the layered topologies share.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "fascicle/topologies.hpp"

namespace fascicle::topologies {

struct LayeredKind {
  std::string_view name;
  std::size_t fewest_layers;
  std::string_view hidden_activation;
  std::string_view output_activation;
};

/// The groups of a layered network, not yet linked.
Network layers(const LayeredKind& kind, const std::vector<std::size_t>& sizes, const LayerOptions& options);

/// The text of a formula that applies the activation to `argument`.
std::string call_of(const Activation& activation, std::string argument);

/// If the options ask for it, gives each hidden group that has an activation a formula with layer normalisation.
Network normalised(Network network, const LayerOptions& options);

}  // namespace fascicle::topologies
