#pragma once

#include <string>
#include <vector>

namespace fascicle::bench {

/// Registers growth/threads/WORKLOAD/COUNT, and on these devices growth/AXIS/{1,10}, start/graph and start/kernel.
/// The counter `memory` and start/kernel's time hold only for the first benchmark of a process.
void add_growth(const std::vector<std::string>& devices);

}  // namespace fascicle::bench
