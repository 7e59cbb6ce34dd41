#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace fascicle::engine {

/// The indices of the scores from the lowest to the highest. Equal scores keep their order, and NaNs go last.
std::vector<std::size_t> rank_on_host(std::span<const float> scores);

}  // namespace fascicle::engine
