#pragma once

#include <memory>
#include <vector>

#include "engine/runtime/backend.hpp"

namespace fascicle::cuda {

/// A back end for each card. Throws the reason if there is none.
std::vector<std::unique_ptr<engine::Backend>> backends();

}  // namespace fascicle::cuda
