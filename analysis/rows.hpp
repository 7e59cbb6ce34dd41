// Samples as plain rows on the host.
#pragma once

#include <cstddef>
#include <vector>

#include "fascicle/data.hpp"

namespace fascicle::analysis {

/// Throws unless there are samples, and they have the network's numbers of inputs and of targets.
void check_samples(const Network& network, const Data& data);
/// A copy of so many samples, `step` apart, each as a row of its own even if it is a patch.
[[nodiscard]] Data some_rows(const Data& data, std::size_t first, std::size_t count, std::size_t step = 1);
/// Rows of inputs after the network's scaling.
[[nodiscard]] std::vector<float> in_network_units(const Network& network, std::vector<float> inputs);

}  // namespace fascicle::analysis
