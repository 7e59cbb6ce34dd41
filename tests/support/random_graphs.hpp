#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "fascicle/network.hpp"

namespace fascicle::test {

struct GraphOptions {
  std::uint64_t seed = 1;
  bool delays = false;
  bool steps = true;   ///< whether it may have step neurons, which have no gradient
  bool small = false;  ///< with few kinds of activation, and no groups that feed themselves without a delay
};

/// A small network with something of everything: each kind of activation, limits, a softmax, groups that feed
/// themselves and each other, duplicate pairs, neurons with no links, and an input that is also an output.
/// An odd seed also gives every gather, and scaling.
[[nodiscard]] Network random_graph(const GraphOptions& options);

/// The same network as one group of inputs, one of outputs, one of the rest, and a shuffled list of links.
/// Its groups must be dense, have no delays and share one activation.
[[nodiscard]] Network as_bare_list(const Network& layered, std::uint64_t seed);

[[nodiscard]] std::vector<float> uniform(std::size_t count, std::uint64_t seed, float low = -1, float high = 1);

/// [instances, parameters], sized so that signals neither fade nor saturate. No bias is zero.
[[nodiscard]] std::vector<float> random_parameters(const Network& network, std::size_t instances, std::uint64_t seed);

}  // namespace fascicle::test
