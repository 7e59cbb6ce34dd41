#pragma once

#include <vector>

namespace fascicle::training {

/// The mean Euclidean distance from a point to the nearest point that differs from it, or infinity if all are equal.
/// The points must be finite and of one length. It polls the Scope.
double mean_neighbour_distance(const std::vector<std::vector<float>>& points);

}  // namespace fascicle::training
