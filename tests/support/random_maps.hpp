#pragma once

#include <cstdint>

#include "fascicle/network.hpp"

namespace fascicle::test {

/// A small network of convolutions and poolings with odd sizes, strides and paddings; every fourth seed gives lines in
/// place of grids. By turns its maps also have dense or listed links, second readers, and shared, transposed or frozen
/// kernels. With `delays` a map also feeds itself through a window.
[[nodiscard]] Network random_maps(std::uint64_t seed, bool delays = false);

}  // namespace fascicle::test
