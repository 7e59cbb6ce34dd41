#pragma once

// The initial values that a new network takes from its training data before the first epoch.

#include "engine/batch/device_batch.hpp"
#include "train/data.hpp"

namespace fascicle::training {

/// Sets the centres of RBF neurons to random training rows, unless their weights were given. A gaussian with no given
/// width gets the mean distance from a centre to the nearest other centre.
void start_radial_neurons(engine::DeviceBatch& batch, const Data& data);

/// Changes a Hopfield net's states from -1 and 1 to 0 and 1 if its training patterns consist of zeros and ones.
void start_hopfield_states(engine::DeviceBatch& batch, const Data& data);

}  // namespace fascicle::training
