#pragma once

#include "engine/population.hpp"

namespace fascicle::training {

/// Moves the drawn centres of radial neurons over the inputs to random rows of `inputs`, which are on the device.
/// A gaussian whose width was not given takes the mean distance from a centre to the nearest other one; that changes
/// the network, and so its plan.
void start_radial_neurons(engine::Population& batch, engine::Address inputs, engine::Rows rows);

}  // namespace fascicle::training
