#pragma once

#include <memory>
#include <vector>

#include "engine/runtime/backend.hpp"

namespace fascicle::cpu {

/// A back end for each SIMD target that this processor has, the fastest first. `detail` names the target.
std::vector<std::unique_ptr<engine::Backend>> backends();

}  // namespace fascicle::cpu
