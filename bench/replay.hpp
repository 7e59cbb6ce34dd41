#pragma once

#include <span>
#include <vector>

#include "bench/workloads.hpp"

namespace fascicle::bench {

/// An MLP's parameters after one epoch of textbook backprop in float64. If there are fewer rows than the workload has
/// samples, they repeat.
[[nodiscard]] std::vector<double> replay_epoch(const Workload& workload, std::span<const float> parameters,
                                               std::span<const float> inputs, std::span<const float> targets);

}  // namespace fascicle::bench
