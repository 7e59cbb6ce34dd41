#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <optional>

#include "cuda/context.hpp"
#include "engine/runtime/backend.hpp"

namespace fascicle::cuda {

/// The caller's, or the legacy default stream, which is ordered with a caller's own kernels there.
cudaStream_t stream_of_scope();

/// Identifies the capture with which the caller is recording that stream into a graph, if there is one.
std::optional<unsigned long long> capture_of_scope();

/// Orders a batch's calls across streams. A caller's stream may be gone by the next call, so each call on one ends with
/// an event. The default stream costs nothing until it is left.
///
/// A capture can neither wait for an event outside it nor be waited for. So captured calls have an event of their own,
/// which orders them within their graph, and it is the caller who orders the graph's launches with other calls.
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
