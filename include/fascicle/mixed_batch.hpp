#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "fascicle/batch.hpp"

namespace fascicle {

/// A batch in which each instance is a network of its own. All have the same numbers of inputs and of outputs.
/// Memory is linear in the links that there are, and no kernel is compiled. Its calls are those of a Batch.
class MixedBatch {
 public:
  /// Of the options it takes the seed, the device and the threads.
  explicit MixedBatch(std::vector<Network> networks, const BatchOptions& options = {});
  MixedBatch(MixedBatch&&) noexcept;
  MixedBatch& operator=(MixedBatch&&) noexcept;
  ~MixedBatch();

  [[nodiscard]] std::vector<float> run(View inputs);
  void run(View inputs, MutableView outputs);
  void step(View inputs, MutableView outputs);
  [[nodiscard]] Rollout rollout(const Environment& environment, const RolloutOptions& options = {});

  void reset();
  void reset(std::span<const std::uint8_t> mask);
  void reset(View mask);

  [[nodiscard]] std::vector<float> loss(View inputs, View targets);
  void loss(View inputs, View targets, MutableView errors);

  [[nodiscard]] std::vector<float> parameters(std::size_t instance) const;
  void set_parameters(std::size_t instance, View parameters);

  void wait();

  /// With the weights that the instance has now, for a Batch to train or save.
  [[nodiscard]] Network network(std::size_t instance) const;
  [[nodiscard]] std::size_t instances() const;
  [[nodiscard]] std::size_t input_count() const;
  [[nodiscard]] std::size_t output_count() const;
  [[nodiscard]] Path path() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fascicle
