#pragma once

#include "fascicle/fuzzy.hpp"
#include "topologies/wiring.hpp"

namespace fascicle::topologies {

/// Numbers that differ by less count as equal, so a rule fires from this strength on. It is fuzzylite's.
inline constexpr double fuzzy_tolerance = 1e-6;

/// Adds what computes an input's degree in a set. The degree of a NaN is infinite.
Wiring::Neuron add_membership(Wiring& wiring, Wiring::Neuron input, const FuzzySet& set);

/// The activation that gives the magnitude.
inline Activation magnitude() { return {"leaky_relu", {{"leak", -1}}}; }

}  // namespace fascicle::topologies
