#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

#include "engine/runtime/fail.hpp"

namespace fascicle::cuda {

inline void check(cudaError_t status, std::string_view action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // clears the error, which the next call would otherwise report too
  engine::fail("CUDA failed while {}: {}", action, cudaGetErrorString(status));
}

}  // namespace fascicle::cuda
