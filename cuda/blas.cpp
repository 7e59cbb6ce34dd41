#include "cuda/blas.hpp"

#include <cublas_v2.h>

#include <utility>

#include "gpu/dynamic_library.hpp"

namespace fascicle::cuda {
namespace {

struct Cublas {
  gpu::Library library{fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR)};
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

void Blas::multiply(gpu::Product product, const float* a, const float* b, float* c, void* workspace,
                    cudaStream_t stream) {
  if (product.c.down != 1) {  // cuBLAS writes by columns, so it is asked for the transpose: b' a'
    std::swap(a, b);
    std::swap(product.a, product.b);
    std::swap(product.rows, product.columns);
    for (gpu::Matrices* matrices : {&product.a, &product.b, &product.c}) std::swap(matrices->down, matrices->across);
  }
  const auto form = [](const gpu::Matrices& m) { return m.down == 1 ? CUBLAS_OP_N : CUBLAS_OP_T; };
  const auto lead = [](const gpu::Matrices& m) { return m.down == 1 ? m.across : m.down; };
  const auto next = [](const gpu::Matrices& m) { return static_cast<long long>(m.matrix); };
  const float kept = product.adds != 0 ? 1 : 0;
  const std::scoped_lock lock(mutex_);
  check_blas(cublas().cublasSetStream_v2(handle_.get(), stream));
  check_blas(cublas().cublasSetWorkspace_v2(handle_.get(), workspace, gpu::library_workspace * sizeof(float)));
  check_blas(cublas().cublasSgemmStridedBatched(
      handle_.get(), form(product.a), form(product.b), product.rows, product.columns, product.depth, &product.scale,
      a + product.a.first, lead(product.a), next(product.a), b + product.b.first, lead(product.b), next(product.b),
      &kept, c + product.c.first, lead(product.c), next(product.c), product.count));
}

}  // namespace fascicle::cuda
