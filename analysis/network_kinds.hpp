// What sets some networks apart, by their form alone.
#pragma once

#include <cstddef>

#include "fascicle/network.hpp"

namespace fascicle::analysis {

/// As a Kohonen map does: it has no targets, and its outputs are the nearest neuron and its distance.
[[nodiscard]] bool finds_winner(const Network& network);
/// As a Hopfield net does.
[[nodiscard]] bool settles(const Network& network);
/// Its outputs are held against its inputs: an autoencoder, an RBM or a Hopfield net.
[[nodiscard]] bool reconstructs(const Network& network);
[[nodiscard]] bool has_windows(const Network& network);
[[nodiscard]] bool has_delays(const Network& network);

}  // namespace fascicle::analysis
