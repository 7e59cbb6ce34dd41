// The networks and the faults that a campaign tries.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "fascicle/fascicle.hpp"

namespace fascicle::analysis {

/// These instances of a model, each as a network that has all its weights and only faults that are stuck or removed.
[[nodiscard]] std::vector<Network> specimens(const Model& model, const std::vector<std::size_t>& instances,
                                             std::uint64_t seed);

/// Likewise one instance, of a model whose `parameters` are only that one's, or none.
[[nodiscard]] Network specimen(const Model& model, std::size_t instance, std::uint64_t seed);

/// The removal of each neuron, inputs included.
[[nodiscard]] std::vector<Fault> every_neuron(const Network& network);
/// The removal of each link, in the order of the parameters. Links that fail together count once.
[[nodiscard]] std::vector<Fault> every_link(const Network& network);

/// For each trial in turn, `each` different ones of the sites in a random order.
[[nodiscard]] std::vector<Fault> draw_trials(std::vector<Fault> sites, std::size_t each, std::size_t trials,
                                             std::uint64_t seed);

/// Gives the faults the kind and the value of `like`. A flip that names no bit draws one.
[[nodiscard]] std::vector<Fault> of_kind(std::vector<Fault> faults, const Fault& like, std::uint64_t seed);

/// Turns each flip and noise into the stuck weight that it leads to in this specimen, so that it can be repeated.
[[nodiscard]] std::vector<Fault> as_stuck(std::vector<Fault> faults, const Network& specimen, std::uint64_t seed);

}  // namespace fascicle::analysis
