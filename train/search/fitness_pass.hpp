#pragma once

#include "engine/batch/device_batch.hpp"
#include "engine/batch/episodes.hpp"
#include "engine/runtime/instance_scalars.hpp"

namespace fascicle::training {

/// Measures the mean returns of a batch's instances, and leaves them on the device.
class FitnessPass {
 public:
  FitnessPass(engine::DeviceBatch& batch, const engine::Episodes& episodes);

  void set_normalisation(std::span<const float> values);
  /// Queues the episodes of this seed and epoch. They add to the record.
  void launch(std::uint64_t seed, int epoch);

  /// Each instance's mean return, over the most steps that an episode may have.
  [[nodiscard]] View fitness() const;
  [[nodiscard]] std::vector<float> downloaded_fitness() const;
  /// [instances, episodes, width], as EpisodeRecord describes it.
  [[nodiscard]] std::vector<float> record() const;
  void set_record(std::span<const float> record);

  const engine::Episodes episodes;
  Path path;

 private:
  engine::DeviceBatch& batch_;
  engine::EpisodeStarts starts_;
  engine::InstanceScalars fitness_;
  engine::Buffer record_;
  engine::Task task_;
};

}  // namespace fascicle::training
