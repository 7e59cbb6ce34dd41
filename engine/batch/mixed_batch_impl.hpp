#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "engine/batch/episodes.hpp"
#include "engine/runtime/backend.hpp"
#include "engine/runtime/masked_zero.hpp"
#include "engine/runtime/samples.hpp"
#include "fascicle/mixed_batch.hpp"

namespace fascicle {
namespace engine {

/// What a mixed batch keeps of an instance on the host.
struct MixedInstance {
  MixedInstance() = default;
  /// Compiles the network, and writes its initial weights to `vector`.
  MixedInstance(Network given, std::uint64_t seed, int instance, std::vector<float>& vector);

  Network network;
  Plan plan;
};

}  // namespace engine

class MixedBatch::Impl : public engine::Launcher {
 public:
  Impl(engine::Backend& device, std::vector<Network> networks, const BatchOptions& options);

  [[nodiscard]] int instances() const { return static_cast<int>(compiled.size()); }
  [[nodiscard]] const engine::Plan& first_plan() const { return compiled.front().plan; }

  /// Computes the outputs, or the loss if there are targets.
  void evaluate(const engine::Samples& samples, const View& inputs, const View& targets, const MutableView& results);
  [[nodiscard]] Rollout rollout(const Environment& environment, const RolloutOptions& options);
  [[nodiscard]] std::vector<float> vector_of(int instance) const;
  void set_vector(int instance, std::span<const float> vector);

  std::uint64_t seed;
  Path path;
  std::vector<engine::MixedInstance> compiled;
  std::optional<engine::MaskedZero> masked_zero;

 private:
  struct Prepared {
    engine::Task task;
    engine::Lanes lanes;
  };

  std::vector<std::vector<float>> compile_all(std::vector<Network> networks);
  void place_weights(const std::vector<std::vector<float>>& vectors);
  /// The members, each with the pass that `lower` makes of its plan.
  std::vector<engine::MixedPass> with_passes(const std::function<engine::Pass(const engine::Plan&)>& lower) const;
  Prepared prepare(const engine::Samples& samples);
  Prepared prepare(const std::vector<engine::MixedPass>& members, engine::PassArgs args);

  int threads_;
  std::vector<engine::MixedPass> members_;  // sizes and offsets only; the next two add the passes
  std::vector<engine::MixedPass> running_;
  std::vector<engine::MixedPass> measuring_;
  engine::Buffer weights_;
  engine::Buffer history_;
  engine::InstanceArray awake_;  // 0 for an instance whose history the next call must clear
  bool remembers_ = false;
  bool draws_ = false;
  int calls_ = 0;  // so far, if a formula draws random numbers
  std::int64_t clock_ = 0;
  std::map<engine::Samples, Prepared> prepared_;
  engine::Rollouts rollouts_;
  engine::SampleStaging data_;
  engine::StagingBuffer outputs_;
};

}  // namespace fascicle
