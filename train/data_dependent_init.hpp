#pragma once

// What a new network takes from its training data before the first epoch.

#include "engine/batch/device_batch.hpp"
#include "train/data.hpp"

namespace fascicle::training {

/// Puts the centres of radial neurons that have no given weights at random rows, and gives those of their gaussians
/// that have no given width the mean distance to the nearest other centre.
void start_radial_neurons(engine::DeviceBatch& batch, const Data& data);

/// Gives a Hopfield net whose states are -1 and 1 the states 0 and 1, if those are all that its patterns have.
void start_hopfield_states(engine::DeviceBatch& batch, const Data& data);

}  // namespace fascicle::training
