#include "cuda/device_code.hpp"

namespace {

__device__ void reverse_ring(float* ring, std::size_t stride, int first, int end) {
  for (int last = end - 1; first < last; ++first, --last) {
    const float kept = ring[first * stride];
    ring[first * stride] = ring[last * stride];
    ring[last * stride] = kept;
  }
}

// A thread owns one column of one [depth, width] matrix, and rotates it in place by three reversals.
__global__ void rotate_rows_kernel(float* matrices, std::size_t columns, std::size_t width, int depth, int rows) {
  const std::size_t column = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (column >= columns) return;
  float* const ring = matrices + column / width * width * depth + column % width;
  reverse_ring(ring, width, 0, rows);
  reverse_ring(ring, width, rows, depth);
  reverse_ring(ring, width, 0, depth);
}

}  // namespace

cudaError_t fascicle::cuda::rotate_on_device(float* matrices, std::size_t count, int depth, std::size_t width, int rows,
                                             cudaStream_t stream) {
  constexpr unsigned threads = 256;
  const auto blocks = static_cast<unsigned>((count * width + threads - 1) / threads);
  rotate_rows_kernel<<<blocks, threads, 0, stream>>>(matrices, count * width, width, depth, rows);
  return cudaGetLastError();
}

cudaError_t fascicle::cuda::load_smallest_kernel() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, rotate_rows_kernel);
}
