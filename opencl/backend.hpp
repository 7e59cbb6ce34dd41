#pragma once

#include <memory>
#include <vector>

#include "engine/runtime/backend.hpp"

namespace fascicle::opencl {

/// A back end for each device of every platform, GPUs first. Throws the reason if there is none.
std::vector<std::unique_ptr<engine::Backend>> backends();

}  // namespace fascicle::opencl
