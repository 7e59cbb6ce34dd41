#pragma once

#include <cstdint>
#include <optional>
#include <tuple>

#include "engine/batch/device_batch.hpp"

namespace fascicle::engine {

/// What Batch::predict keeps on the device: the list of the instances that have not diverged, and room for the outputs
/// of all instances.
class EnsembleMean {
 public:
  /// Throws if the network's outputs have no mean.
  explicit EnsembleMean(DeviceBatch& batch);

  /// Reads the weights again if they may have changed since the last `reduce`. Throws if all instances have diverged.
  void choose_instances();
  /// Returns [instances, samples, outputs] on the device, for a run to fill.
  [[nodiscard]] MutableView outputs_for(std::size_t samples);
  /// Writes the mean of those outputs over the chosen instances.
  void reduce(const View& outputs, const MutableView& mean);

 private:
  using Changes = std::tuple<std::int64_t, std::int64_t, std::size_t>;
  [[nodiscard]] Changes changes() const;

  DeviceBatch& batch_;
  std::optional<Changes> seen_;
  Buffer chosen_;
  int count_ = 0;
  Buffer outputs_;
  std::size_t capacity_ = 0;
  StagingBuffer mean_;
};

}  // namespace fascicle::engine
