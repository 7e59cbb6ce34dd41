#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "bench/timing.hpp"
#include "bench/workloads.hpp"

namespace fascicle::bench {

/// Throws if the device's result is wrong.
[[nodiscard]] std::unique_ptr<Subject> on_engine(const Workload& workload, const std::string& device,
                                                 std::size_t threads = 0);

}  // namespace fascicle::bench
