// What is learnt from the out-of-fold predictions: a choice of families, a temperature, and the sizes of intervals.
#pragma once

#include <cstddef>
#include <vector>

#include "fit/held_out.hpp"

namespace fascicle::fitting {

/// The numbers of the families that are left after dropping, one at a time, those without which the mean is better.
std::vector<std::size_t> helpful_families(const HeldOut& held_out, const std::vector<Predictions>& families);

/// The temperature of the members' softmax that gives their mean the lowest log-loss.
double best_temperature(const HeldOut& held_out, const std::vector<Predictions>& families);
/// The probabilities that a softmax would have given at this temperature.
std::vector<Predictions> at_temperature(std::vector<Predictions> families, std::size_t classes, double temperature);

/// As Model::residuals.
std::vector<float> sorted_residuals(const HeldOut& held_out, const Predictions& predictions);

}  // namespace fascicle::fitting
