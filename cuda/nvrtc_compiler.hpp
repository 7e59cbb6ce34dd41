#pragma once

#include <string>

namespace fascicle::cuda {

/// Why NVRTC cannot compile for sm_`architecture`; empty if it can.
std::string compiler_problem(int architecture);

/// Machine code, from NVRTC or the cache.
std::string compile_cubin(const std::string& text, int architecture);

}  // namespace fascicle::cuda
