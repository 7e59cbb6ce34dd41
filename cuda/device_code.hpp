#pragma once

// All that nvcc compiles.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <string>
#include <vector>

namespace fascicle::cuda {

const void* builtin_kernel(const std::string& name);

/// As Backend::ranking.
std::vector<std::size_t> rank_on_device(const float* scores, std::size_t count, cudaStream_t stream);

}  // namespace fascicle::cuda
