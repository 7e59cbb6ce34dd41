#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <optional>

#include "cuda/context.hpp"
#include "engine/runtime/backend.hpp"

namespace fascicle::cuda {

/// The stream that the caller gave the current Scope. With none it is the legacy default stream, so that our kernels
/// are ordered with the caller's own.
cudaStream_t stream_of_scope();

/// The ID of the graph capture that the caller has started on that stream, if there is one.
std::optional<unsigned long long> capture_of_scope();

/// Orders a batch's calls across streams. The caller may destroy a stream before the next call, so every call on such a
/// stream ends by recording an event. On the default stream, no event is recorded until a call uses another stream.
///
/// Events cannot order captured work with work outside the capture. So captured calls have an event of their own, which
/// orders them within their graph. The caller must order the graph's launches with other calls.
class CudaStreamOrder final : public engine::StreamOrder {
 public:
  explicit CudaStreamOrder(int device) : device_(device) {}

  void lock() override { begin(false); }
  void lock_capturable() override { begin(true); }
  void unlock() noexcept override;

 private:
  void begin(bool capturable);
  void join(cudaStream_t wanted);
  void join_capture(cudaStream_t wanted, unsigned long long capture);
  void make_event(std::shared_ptr<CUevent_st>& event) const;

  int device_;
  int depth_ = 0;  // of nested locks
  std::unique_ptr<OnCard> card_;

  cudaStream_t stream_ = cudaStreamLegacy;
  unsigned long long id_ = 0;
  std::shared_ptr<CUevent_st> ended_;

  cudaStream_t captured_stream_ = nullptr;  // during a captured call
  std::optional<unsigned long long> capture_;
  std::shared_ptr<CUevent_st> captured_ended_;
};

}  // namespace fascicle::cuda
