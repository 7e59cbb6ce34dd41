#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <mutex>

#include "gpu/backend.hpp"

struct cublasContext;

namespace fascicle::cuda {

/// cuBLAS on one card. It sums in float32, and never uses TF32.
class Blas {
 public:
  /// Null if the library is not installed.
  static std::unique_ptr<Blas> open();

  void multiply(gpu::Gemm gemm, const void* a, const void* b, float* c, void* workspace, cudaStream_t stream);

 private:
  std::mutex mutex_;
  std::shared_ptr<cublasContext> handle_;
};

}  // namespace fascicle::cuda
