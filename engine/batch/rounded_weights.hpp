#pragma once

#include <cstdint>
#include <tuple>

#include "engine/batch/device_batch.hpp"

namespace fascicle::engine {

/// A copy of a batch's weights in bfloat16, for calls that are bound by the bandwidth of reading them.
class RoundedWeights {
 public:
  explicit RoundedWeights(DeviceBatch& batch)
      : batch_(batch),
        copy_(batch.backend.allocate(divide_up<std::size_t>(element_count(batch.weights.layout()), 2))) {}

  [[nodiscard]] Address address() const { return copy_.get(); }

  /// Launches a task that reads the copy and changes no weight. The copy is refreshed first if there has been any other
  /// launch or a write by the host, since those may have changed the weights.
  void launch(const Task& task, const Call& call) {
    // A caller's graph may be replayed after any change, so it rounds each time.
    const bool captured = batch_.backend.capturing();
    if (captured || seen_ != changes())
      batch_.backend.round_to_bf16(batch_.weights.address(), copy_.get(), element_count(batch_.weights.layout()));
    batch_.launch(task, call);
    if (!captured) seen_ = changes();
  }

 private:
  using Changes = std::tuple<std::int64_t, std::int64_t, std::size_t>;
  [[nodiscard]] Changes changes() const {
    return {batch_.launches(), batch_.weights.host_writes(), batch_.weights_version};
  }

  DeviceBatch& batch_;
  Buffer copy_;
  Changes seen_{-1, -1, 0};
};

}  // namespace fascicle::engine
