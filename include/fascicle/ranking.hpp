#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "fascicle/array.hpp"

namespace fascicle {

/// The indices of the scores from the lowest to the highest, sorted on the device. Equals keep their order, and NaNs go
/// last.
[[nodiscard]] std::vector<std::size_t> ranking(View scores, const std::string& device);

}  // namespace fascicle
