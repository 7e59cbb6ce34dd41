#pragma once

#include <string>
#include <vector>

#include "bench/workloads.hpp"

namespace fascicle::bench {

/// Registers sweep/CALL/AXIS/SIZE on these devices: each kind of call as its width, depth, instances or samples grow.
void add_sweeps(const std::vector<std::string>& devices);

/// online/WEIGHTS: an online epoch of one network, of 4 to 400,000 weights and biases.
[[nodiscard]] std::vector<Workload> online_networks();

}  // namespace fascicle::bench
