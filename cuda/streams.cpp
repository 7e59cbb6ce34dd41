#include "cuda/streams.hpp"

#include <utility>

#include "engine/runtime/scope.hpp"

namespace fascicle::cuda {

cudaStream_t stream_of_scope() {
  void* const given = engine::current_stream();
  return given != nullptr ? static_cast<cudaStream_t>(given) : cudaStreamLegacy;
}

std::optional<unsigned long long> capture_of_scope() {
  if (stream_of_scope() == cudaStreamLegacy) return std::nullopt;  // it cannot be captured
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  unsigned long long id = 0;
  check(cudaStreamGetCaptureInfo(stream_of_scope(), &status, &id), "asking about a stream");
  return status == cudaStreamCaptureStatusNone ? std::nullopt : std::optional(id);
}

void CudaStreamOrder::begin(bool capturable) {
  auto card = std::make_unique<OnCard>(device_);
  const auto capture = capture_of_scope();
  if (capture && !capturable) {
    engine::fail(
        "this call cannot be captured in a CUDA graph; only step, run, loss and a reset with a mask on the card can");
  }
  if (depth_ == 0) {
    capture ? join_capture(stream_of_scope(), *capture) : join(stream_of_scope());
    card_ = std::move(card);
  }
  ++depth_;
}

// Errors are ignored here, because a stream that has failed also fails the next call.
void CudaStreamOrder::unlock() noexcept {
  if (--depth_ > 0) return;
  if (captured_stream_ != nullptr) {
    cudaEventRecord(captured_ended_.get(), std::exchange(captured_stream_, nullptr));
  } else if (stream_ != cudaStreamLegacy) {
    cudaEventRecord(ended_.get(), stream_);
  }
  card_.reset();
}

void CudaStreamOrder::join(cudaStream_t wanted) {
  if (wanted == cudaStreamLegacy && stream_ == cudaStreamLegacy) return;
  make_event(ended_);
  // Equal handles need not be the same stream: a new stream may reuse a handle, and cudaStreamPerThread differs by
  // thread.
  unsigned long long id = 0;
  check(cudaStreamGetId(wanted, &id), "asking about a stream");
  if (stream_ == cudaStreamLegacy) check(cudaEventRecord(ended_.get(), stream_), "marking a stream");
  if (stream_ != wanted || id_ != id) check(cudaStreamWaitEvent(wanted, ended_.get()), "joining two streams");
  stream_ = wanted;
  id_ = id;
}

void CudaStreamOrder::join_capture(cudaStream_t wanted, unsigned long long capture) {
  make_event(captured_ended_);
  if (capture_ == capture) check(cudaStreamWaitEvent(wanted, captured_ended_.get()), "joining two captured streams");
  capture_ = capture;
  captured_stream_ = wanted;
}

void CudaStreamOrder::make_event(std::shared_ptr<CUevent_st>& event) const {
  if (event) return;
  cudaEvent_t made = nullptr;
  check(cudaEventCreateWithFlags(&made, cudaEventDisableTiming), "making an event");
  event = owned(device_, made, cudaEventDestroy);
}

}  // namespace fascicle::cuda
