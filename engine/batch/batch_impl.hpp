#pragma once

#include <map>
#include <optional>

#include "engine/batch/device_batch.hpp"
#include "engine/batch/ensemble_mean.hpp"
#include "engine/batch/episodes.hpp"
#include "engine/batch/rounded_weights.hpp"
#include "engine/runtime/masked_zero.hpp"
#include "engine/runtime/rng.hpp"
#include "fascicle/batch.hpp"

namespace fascicle {

/// What a Batch adds to its weights: the recurrent state, staging buffers and a cache of prepared programs.
struct Batch::Impl : engine::DeviceBatch {
  Impl(engine::Backend& device, Network given, const BatchOptions& options);

  enum class Purpose : std::uint8_t { run, loss, gradient, backward, backward_to_inputs };
  struct Request {
    Purpose purpose;
    engine::Samples samples;
    engine::Objective objective{};
    auto operator<=>(const Request&) const = default;
  };
  struct Prepared {
    engine::Task task;
    Path path;
    bool reads_rounded_weights;
  };

  /// The best candidate of a Search over this batch. It may come from an earlier generation than the batch's weights.
  struct SearchBest {
    struct Candidate {
      std::size_t instance;  ///< the instance that evaluated it, whose faults it has
      std::vector<float> parameters;
    };
    std::function<Candidate()> read;  ///< downloads it from the device
    std::size_t weights_version;      ///< if the batch's version differs, its weights no longer come from the search
  };

  /// Whether each episode of an instance has a state. The history is then no ring, but in the order of Batch::state.
  [[nodiscard]] bool has_episode_states() const { return made_with.episodes > 0 && plan.max_delay > 0; }
  [[nodiscard]] int state_length() const;
  void start_weights(const BatchOptions& options);
  void resolve_faults(std::span<const std::vector<Fault>> outcomes);
  [[nodiscard]] engine::Pass pass_for(const Request& request) const;
  [[nodiscard]] Prepared prepare(const Request& request);
  /// Launches the program for this request, and prepares it on first use.
  void evaluate(const Request& request, engine::Call call);
  void run(const View& from, const engine::Rows& rows, const MutableView& to);
  void advance_clock(int steps);
  /// The epoch of the next call's random numbers. It stays 0 if there are none, so that equal calls can be replayed.
  int next_epoch() { return plan.draws ? calls++ : 0; }
  [[nodiscard]] engine::DrawKey next_key() { return {seed, global_index(0), next_epoch()}; }

  /// Copies per-instance vectors to the caller, as [instances, parameters] in the flat order.
  void deliver(const engine::InstanceArray& vectors, const MutableView& to);
  /// Delivers the gradient, with 0 for each fixed parameter.
  void deliver_gradient(const MutableView& to);
  /// What zeroes the history by a mask with so many entries.
  [[nodiscard]] engine::MaskedZero& masked_zero(std::size_t entries);

  [[nodiscard]] int checked(std::size_t instance) const { return engine::checked_instance(instance, instances()); }
  /// Returns where an instance's i-th value of Batch::state lies in its history, which is a ring buffer.
  [[nodiscard]] std::size_t ring_position(std::size_t i) const;
  [[nodiscard]] std::vector<float> state(int first, int end) const;
  void set_state(int first, int end, const View& rows);
  void set_parameters(int first, int end, const View& rows);
  void select(std::span<const std::size_t> indices);
  /// Changes the network's input scaling, and keeps its weights.
  void set_input_scaling(std::vector<Scale> scaling);

  BatchOptions made_with;
  engine::InstanceArray history;
  int clock = 0;
  int calls = 0;
  std::map<Request, Prepared> prepared;
  engine::Rollouts rollouts;
  engine::SampleStaging data;
  engine::StagingBuffer outputs;
  std::optional<engine::InstanceArray> gradient;          ///< allocated by the first call that needs it
  std::optional<engine::RoundedWeights> rounded_weights;  ///< allocated by the first call that streams bfloat16
  std::optional<engine::EnsembleMean> ensemble_mean;
  std::map<int, engine::MaskedZero> masked_zeros;  ///< by the mask's entries for each instance
  std::optional<SearchBest> search_best;
};

namespace engine {

// The calls of a batch on the device "reference". They take one instance after another, in float64. The key is that of
// the first instance.
void run_reference(Batch& batch, const View& inputs, Rows rows, const MutableView& outputs, DrawKey key);
void reference_loss(const Batch& batch, const View& inputs, const View& targets, const Samples& samples,
                    const MutableView& errors, DrawKey key);
std::vector<float> reference_gradient(const Batch& batch, const View& inputs, const View& targets,
                                      const Samples& samples, const Objective& objective, DrawKey key);
void reference_backward(const Batch& batch, const View& inputs, const View& by_outputs, const Samples& samples,
                        const MutableView& by_parameters, const MutableView& by_inputs, DrawKey key);
Rollout reference_rollout(const Batch& batch, const Episodes& episodes, const RolloutOptions& options);

}  // namespace engine

/// Gives the trainers and the Python package access to a Batch's private state.
struct BatchInternals {
  using Impl = Batch::Impl;
  static Impl& of(const Batch& batch) { return *batch.impl_; }
};

}  // namespace fascicle
