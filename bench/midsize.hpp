#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "bench/timing.hpp"
#include "bench/workloads.hpp"

namespace fascicle::bench {

/// A run, a loss, or an epoch of Adam or of full-batch backprop, in any topology and precision. Throws if the result
/// differs from that of the reference, which rounds to bfloat16 if the device did.
[[nodiscard]] std::unique_ptr<Subject> midsize_on_engine(const Workload& workload, const std::string& device,
                                                         std::size_t threads);

}  // namespace fascicle::bench
