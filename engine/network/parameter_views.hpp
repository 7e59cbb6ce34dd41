#pragma once

#include <vector>

#include "engine/network/resolved_network.hpp"

namespace fascicle::engine {

/// By flat parameter, or empty if none is frozen.
std::vector<bool> frozen_parameters(const Network& network, const ResolvedNetwork& resolved);

}  // namespace fascicle::engine
