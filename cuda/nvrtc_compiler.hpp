#pragma once

#include <string>

namespace fascicle::cuda {

/// Why NVRTC cannot compile for sm_`architecture`; empty if it can.
std::string compiler_problem(int architecture);

/// Compiles the source with NVRTC, unless the kernel cache has its cubin.
std::string compile_cubin(const std::string& text, int architecture);

}  // namespace fascicle::cuda
