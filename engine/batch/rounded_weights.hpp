#pragma once

#include <cstdint>
#include <utility>

#include "engine/runtime/backend.hpp"
#include "engine/runtime/instance_array.hpp"

namespace fascicle::engine {

/// A copy of a batch's weights in bfloat16, for calls whose time goes to reading them.
class RoundedWeights {
 public:
  RoundedWeights(Launcher& launcher, const InstanceArray& weights)
      : launcher_(launcher),
        weights_(weights),
        copy_(launcher.backend.allocate(divide_up<std::size_t>(element_count(weights.layout()), 2))) {}

  [[nodiscard]] Address address() const { return copy_.get(); }

  void refresh() {
    launcher_.backend.round_to_bf16(weights_.address(), copy_.get(), element_count(weights_.layout()));
    seen_ = changes();
  }

  /// Launches a task that reads the copy and changes no weight. Any other launch may have changed them.
  void launch(const Task& task, const Call& call) {
    if (seen_ != changes()) refresh();
    launcher_.launch(task, call);
    seen_ = changes();
  }

 private:
  using Changes = std::pair<std::int64_t, std::int64_t>;
  [[nodiscard]] Changes changes() const { return {launcher_.launches(), weights_.host_writes()}; }

  Launcher& launcher_;
  const InstanceArray& weights_;
  Buffer copy_;
  Changes seen_{-1, -1};
};

}  // namespace fascicle::engine
