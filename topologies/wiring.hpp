#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "fascicle/network.hpp"

namespace fascicle::topologies {

/// Builds a network of frozen weights, one neuron at a time.
class Wiring {
 public:
  struct Neuron {
    std::uint32_t group = 0;
    std::uint32_t index = 0;
    int depth = 0;  ///< the longest chain of neurons from `add` that ends in it
  };
  struct Link {
    Neuron source;
    float weight = 1;
  };

  /// The number of the group with this name, which is added as given if there is none yet.
  std::uint32_t group(Neurons neurons);
  /// Adds a neuron to such a group.
  Neuron add(Neurons kind, const std::vector<Link>& links, Activation activation = {}, float bias = 0);
  void connect(Links links);

  [[nodiscard]] const Neurons& group_of(Neuron neuron) const { return network_.neurons[neuron.group]; }
  [[nodiscard]] Network finish() &&;

 private:
  Network network_;
  std::map<std::string, std::uint32_t> groups_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::size_t> entries_;  // of the listed links between two groups
};

}  // namespace fascicle::topologies
