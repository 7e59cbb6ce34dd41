#include <thrust/device_vector.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/transform.h>

#include "cuda/device_code.hpp"

namespace {

// Keys that sort as the scores do, with every NaN last.
struct SortKey {
  __device__ unsigned operator()(float score) const {
    const unsigned bits = __float_as_uint(score == 0 ? 0.0F : score);
    return isnan(score) ? ~0U : score < 0 ? ~bits : bits | 0x80000000U;
  }
};

}  // namespace

std::vector<std::size_t> fascicle::cuda::rank_on_device(const float* scores, std::size_t count, cudaStream_t stream) {
  const auto on_stream = thrust::cuda::par.on(stream);
  thrust::device_vector<unsigned> keys(count);
  thrust::device_vector<std::size_t> order(count);
  thrust::transform(on_stream, scores, scores + count, keys.begin(), SortKey());
  thrust::sequence(on_stream, order.begin(), order.end());
  thrust::stable_sort_by_key(on_stream, keys.begin(), keys.end(), order.begin());
  std::vector<std::size_t> ranking(count);
  thrust::copy(order.begin(), order.end(), ranking.begin());
  return ranking;
}
