// The network of an ensemble's members. Its *head* is the MLP that is trained, and takes the features as its inputs.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "fascicle/data.hpp"
#include "fascicle/files.hpp"
#include "fit/recipe.hpp"

namespace fascicle::fitting {

/// Values are standardised by its output scaling, and classes get a softmax.
Network head_network(const Network& features, const Data& data, bool classes, std::size_t width);

/// Changes freshly drawn weights so that each instance starts as the trivial predictor.
void start_heads(Batch& heads, const Data& data, bool classes, const Recipe& recipe);

/// Divides the potentials of the outputs by the temperature, in [instances, parameters].
void apply_temperature(const Network& head, std::span<float> parameters, double temperature);

/// Puts the features in front of each head, whose weights are [instances, parameters].
Model whole_members(const Network& features, const Network& head, std::span<const float> parameters);

}  // namespace fascicle::fitting
