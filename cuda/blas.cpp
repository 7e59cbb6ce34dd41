#include "cuda/blas.hpp"

#include <cublas_v2.h>

#include <utility>

#include "gpu/dynamic_library.hpp"

namespace fascicle::cuda {
namespace {

struct Cublas {
  gpu::DynamicLibrary library{fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR)};
  FASCICLE_IMPORT(cublasCreate_v2);
  FASCICLE_IMPORT(cublasDestroy_v2);
  FASCICLE_IMPORT(cublasGetStatusString);
  FASCICLE_IMPORT(cublasSetStream_v2);
  FASCICLE_IMPORT(cublasSetWorkspace_v2);
  FASCICLE_IMPORT(cublasSgemmStridedBatched);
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

void Blas::multiply(gpu::Gemm gemm, const float* a, const float* b, float* c, void* workspace, cudaStream_t stream) {
  if (gemm.c.down != 1) {  // cuBLAS is column-major, so compute the transpose: c^T = b^T a^T
    std::swap(a, b);
    std::swap(gemm.a, gemm.b);
    std::swap(gemm.rows, gemm.columns);
    for (gpu::Matrices* matrices : {&gemm.a, &gemm.b, &gemm.c}) std::swap(matrices->down, matrices->across);
  }
  const auto form = [](const gpu::Matrices& m) { return m.down == 1 ? CUBLAS_OP_N : CUBLAS_OP_T; };
  const auto lead = [](const gpu::Matrices& m) { return m.down == 1 ? m.across : m.down; };
  const auto next = [](const gpu::Matrices& m) { return static_cast<long long>(m.matrix); };
  const float kept = gemm.accumulate != 0 ? 1 : 0;
  const std::scoped_lock lock(mutex_);
  check_blas(cublas().cublasSetStream_v2(handle_.get(), stream));
  check_blas(cublas().cublasSetWorkspace_v2(handle_.get(), workspace, gpu::blas_workspace_floats * sizeof(float)));
  check_blas(cublas().cublasSgemmStridedBatched(handle_.get(), form(gemm.a), form(gemm.b), gemm.rows, gemm.columns,
                                                gemm.inner, &gemm.scale, a + gemm.a.first, lead(gemm.a), next(gemm.a),
                                                b + gemm.b.first, lead(gemm.b), next(gemm.b), &kept, c + gemm.c.first,
                                                lead(gemm.c), next(gemm.c), gemm.count));
}

}  // namespace fascicle::cuda
