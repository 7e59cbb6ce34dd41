#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "bench/timing.hpp"
#include "bench/workloads.hpp"
#include "fascicle/data.hpp"

namespace fascicle::bench {

/// One MLP after another.
[[nodiscard]] std::unique_ptr<Subject> on_fann(const Workload& workload);

/// Trains a layered sigmoid network with FANN's own defaults, and gives its mean squared error on the test rows.
[[nodiscard]] float test_error_of_fann(const Network& network, const TrainOptions& options, const Data& training,
                                       const Data& test);

/// The mse of an MLP of sigmoids without each of these links in turn.
[[nodiscard]] std::vector<float> errors_without_links_on_fann(const Network& network, const Data& data,
                                                              const std::vector<Fault>& links);

}  // namespace fascicle::bench
