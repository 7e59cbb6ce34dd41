// What sets apart the networks that have no targets, and data whose samples are patches.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <vector>

#include "fascicle/fascicle.hpp"

namespace fascicle::cli {

/// As a Kohonen map does: its outputs are the nearest neuron and its distance.
[[nodiscard]] bool finds_winner(const Network& network);
/// As a Hopfield net does.
[[nodiscard]] bool settles(const Network& network);
/// Its outputs are held against its inputs: an autoencoder, an RBM or a Hopfield net.
[[nodiscard]] bool reconstructs(const Network& network);
[[nodiscard]] bool has_windows(const Network& network);
[[nodiscard]] std::size_t channels_of(const Neurons& group);

/// A Hopfield net's low and high one.
using States = std::array<float, 2>;
[[nodiscard]] std::optional<States> states_of(const Network& network);
/// Whether the data has a value that is neither.
bool warn_of_other_states(const States& states, const Data& data);

/// `{}` if the data has none.
[[nodiscard]] View targets_of(const Data& data);
/// A copy of so many samples, `step` apart, each as a row of its own even if it is a patch.
[[nodiscard]] Data some_rows(const Data& data, std::size_t first, std::size_t count, std::size_t step = 1);
/// Rows of inputs after the network's scaling.
[[nodiscard]] std::vector<float> in_network_units(const Network& network, std::vector<float> inputs);

}  // namespace fascicle::cli
