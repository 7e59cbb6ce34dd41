#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <memory>

#include "cuda/check.hpp"
#include "engine/runtime/backend.hpp"
#include "engine/runtime/scope.hpp"

namespace fascicle::cuda {

/// The caller's, or the legacy default stream, which is ordered with a caller's own kernels there.
inline cudaStream_t stream_of_scope() {
  void* const given = engine::current_stream();
  return given != nullptr ? static_cast<cudaStream_t>(given) : cudaStreamLegacy;
}

/// Through the runtime, so that the driver's library need not be linked.
template <typename Function>
Function* driver_function(const char* name) {
  void* found = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &found, 12000, cudaEnableDefault), "asking the driver for a function");
  return reinterpret_cast<Function*>(found);
}

/// A caller's stream may be gone by the next call, so each call on one ends with an event. The default stream costs
/// nothing until it is left. The caller also gets back the card that it had chosen, if any.
class CudaStreamOrder final : public engine::StreamOrder {
 public:
  explicit CudaStreamOrder(int device) : device_(device) {}

  void lock() override {
    get_context_(&callers_);
    join(stream_of_scope());
  }

  // A stream that fails here also fails the next call.
  void unlock() noexcept override {
    if (stream_ != cudaStreamLegacy) cudaEventRecord(ended_.get(), stream_);
    CUcontext now = nullptr;
    get_context_(&now);
    if (callers_ != nullptr && callers_ != now) set_context_(callers_);
  }

 private:
  void join(cudaStream_t wanted) {
    if (wanted == cudaStreamLegacy && stream_ == cudaStreamLegacy) return;
    check(cudaSetDevice(device_), "choosing the card");
    if (!ended_) {
      cudaEvent_t made = nullptr;
      check(cudaEventCreateWithFlags(&made, cudaEventDisableTiming), "making an event");
      ended_.reset(made, cudaEventDestroy);
    }
    // Equal handles need not be the same stream: one may have been made anew, or be each thread's own.
    unsigned long long id = 0;
    check(cudaStreamGetId(wanted, &id), "asking about a stream");
    if (stream_ == cudaStreamLegacy) check(cudaEventRecord(ended_.get(), stream_), "marking a stream");
    if (stream_ != wanted || id_ != id) check(cudaStreamWaitEvent(wanted, ended_.get()), "joining two streams");
    stream_ = wanted;
    id_ = id;
  }

  int device_;
  cudaStream_t stream_ = cudaStreamLegacy;
  unsigned long long id_ = 0;
  std::shared_ptr<CUevent_st> ended_;
  CUcontext callers_ = nullptr;
  decltype(cuCtxGetCurrent)* get_context_ = driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  decltype(cuCtxSetCurrent)* set_context_ = driver_function<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
};

}  // namespace fascicle::cuda
