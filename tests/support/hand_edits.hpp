// What faults do, done to a network's own weights and groups. Its first group is its inputs.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "fascicle/network.hpp"

namespace fascicle::test {

[[nodiscard]] Network with_random_weights(const Network& network);

/// The group of the neuron with this number, and its place in that.
[[nodiscard]] std::pair<const Neurons*, std::size_t> place_of(const Network& network, std::size_t neuron);
/// Of a dense entry.
[[nodiscard]] float& weight_in(Network& network, std::size_t source, std::size_t target);

/// A network with no faults. A stuck neuron's group is read through a new one, which passes on all its other neurons.
[[nodiscard]] Network edited_by_hand(Network network, const std::vector<Fault>& faults);

}  // namespace fascicle::test
