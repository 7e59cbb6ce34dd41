#pragma once

// The functions that the .cu files define. The rest of this folder is host code, which does not need nvcc.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <string>
#include <vector>

namespace fascicle::cuda {

const void* builtin_kernel(const std::string& name);

/// As Backend::ranking.
std::vector<std::size_t> rank_on_device(const float* scores, std::size_t count, cudaStream_t stream);

/// As Backend::rotate_rows.
cudaError_t rotate_on_device(float* matrices, std::size_t count, int depth, std::size_t width, int rows,
                             cudaStream_t stream);

/// Succeeds if the current card can run this build's kernels. It is quick even if the driver must compile PTX.
cudaError_t load_smallest_kernel();

}  // namespace fascicle::cuda
