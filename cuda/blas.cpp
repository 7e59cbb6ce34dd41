#include "cuda/blas.hpp"

#include <cublas_v2.h>

#include <utility>

#include "gpu/dynamic_library.hpp"

namespace fascicle::cuda {
namespace {

// The header overloads this function for C++, so its type is spelt out. The cast checks it.
using Multiply =
    decltype(static_cast<cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                            const void*, const void*, cudaDataType, int, long long, const void*,
                                            cudaDataType, int, long long, const void*, void*, cudaDataType, int,
                                            long long, int, cublasComputeType_t, cublasGemmAlgo_t)>(
        &cublasGemmStridedBatchedEx));

struct Cublas {
  gpu::DynamicLibrary library{fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR)};
  FASCICLE_IMPORT(cublasCreate_v2);
  FASCICLE_IMPORT(cublasDestroy_v2);
  FASCICLE_IMPORT(cublasGetStatusString);
  FASCICLE_IMPORT(cublasSetStream_v2);
  FASCICLE_IMPORT(cublasSetWorkspace_v2);
  Multiply multiply = library.find<Multiply>("cublasGemmStridedBatchedEx");
};

const Cublas& cublas() {
  static const Cublas api;
  return api;
}

void check_blas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) engine::fail("cuBLAS failed: {}", cublas().cublasGetStatusString(status));
}

}  // namespace

std::unique_ptr<Blas> Blas::open() {
  try {
    cublas();
  } catch (const Error&) {
    return nullptr;
  }
  auto blas = std::make_unique<Blas>();
  cublasHandle_t handle = nullptr;
  check_blas(cublas().cublasCreate_v2(&handle));
  blas->handle_.reset(handle, cublas().cublasDestroy_v2);

  return blas;
}

void Blas::multiply(gpu::Gemm gemm, const void* a, const void* b, float* c, void* workspace, cudaStream_t stream) {
  if (gemm.c.down != 1) {  // cuBLAS is column-major, so compute the transpose: c^T = b^T a^T
    std::swap(a, b);
    std::swap(gemm.a, gemm.b);
    std::swap(gemm.rows, gemm.columns);
    for (gpu::Matrices* matrices : {&gemm.a, &gemm.b, &gemm.c}) std::swap(matrices->down, matrices->across);
  }
  const auto form = [](const gpu::Matrices& m) { return m.down == 1 ? CUBLAS_OP_N : CUBLAS_OP_T; };
  const auto lead = [](const gpu::Matrices& m) { return m.down == 1 ? m.across : m.down; };
  const auto next = [](const gpu::Matrices& m) { return static_cast<long long>(m.matrix); };
  const auto first = [&](const void* array, const gpu::Matrices& m) {
    return static_cast<const char*>(array) + m.first * (gemm.bf16 ? 2 : 4);
  };
  const cudaDataType type = gemm.bf16 ? CUDA_R_16BF : CUDA_R_32F;
  const float kept = gemm.accumulate != 0 ? 1 : 0;
  const std::scoped_lock lock(mutex_);
  check_blas(cublas().cublasSetStream_v2(handle_.get(), stream));
  check_blas(cublas().cublasSetWorkspace_v2(handle_.get(), workspace, gpu::blas_workspace_floats * sizeof(float)));
  check_blas(cublas().multiply(handle_.get(), form(gemm.a), form(gemm.b), gemm.rows, gemm.columns, gemm.inner,
                               &gemm.scale, first(a, gemm.a), type, lead(gemm.a), next(gemm.a), first(b, gemm.b), type,
                               lead(gemm.b), next(gemm.b), &kept, c + gemm.c.first, CUDA_R_32F, lead(gemm.c),
                               next(gemm.c), gemm.count, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

}  // namespace fascicle::cuda
