#pragma once

#include <array>
#include <vector>

namespace fascicle::analysis {

/// The lowest, the lower quartile, the median, the upper quartile and the highest of the errors that are finite.
using Quartiles = std::array<float, 5>;
[[nodiscard]] Quartiles quartiles(std::vector<float> errors);

}  // namespace fascicle::analysis
