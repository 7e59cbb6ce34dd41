#pragma once

#include <cstddef>

#include "engine/runtime/backend.hpp"

namespace fascicle::cpu {

/// Zeros, aligned for any vector. Pages are taken only as they are touched.
engine::Buffer allocate(std::size_t floats);

}  // namespace fascicle::cpu
