#pragma once

#include <cstddef>

#include "engine/runtime/backend.hpp"

namespace fascicle::cpu {

/// Allocates zeros, aligned for any SIMD vector. The system commits each page when it is first touched.
engine::Buffer allocate(std::size_t floats);

}  // namespace fascicle::cpu
