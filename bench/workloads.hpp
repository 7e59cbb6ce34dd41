#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "fascicle/fascicle.hpp"

namespace fascicle::bench {

enum class Topology : std::uint8_t { mlp, elman, irregular, cnn, gru };

/// What is timed. A swarm's iteration has a particle for each of the workload's instances.
enum class Call : std::uint8_t { run, host_step, loss, online_epoch, offline_epoch, swarm_iteration, adam_epoch };

struct Workload {
  std::string name;
  Call call = Call::run;
  /// For a CNN: the pixels of a square image, the channels of each 5x5 convolution with 2x2 pooling, and the outputs.
  std::vector<std::size_t> sizes;
  std::size_t instances = 1;
  std::size_t samples = 1;
  std::size_t cpu_instances = SIZE_MAX;  ///< the most that a processor is given, to keep a run short
  std::size_t cpu_samples = SIZE_MAX;
  Topology topology = Topology::mlp;
  std::vector<Activation> activation{};
  std::string schedule = "auto";
  std::string variant = "auto";
  bool quick = false;         ///< to set up in milliseconds, all instances start alike and few rows differ
  bool midsize = false;       ///< one of `midsize_workloads`, whose outputs are linear
  std::size_t minibatch = 1;  ///< the samples in one of Adam's updates
  std::size_t steps = 1;      ///< in each sample of an Adam epoch through time
  bool also_in_bf16 = false;
  std::string precision = "float32";
  std::string formula{};  ///< in place of an MLP's hidden activations

  [[nodiscard]] Network network() const;
  [[nodiscard]] std::size_t links_from_inputs() const;
  [[nodiscard]] Workload cut_for_cpu() const;
};

inline constexpr float learning_rate = 0.01F;

[[nodiscard]] std::vector<Workload> standard_workloads();

/// Reads WORKLOAD:KEY=VALUE,..., a standard workload with some of its settings changed.
[[nodiscard]] Workload varied_workload(const std::string& text);

/// The swarm's local and private evaluations, as samples, width and depth grow.
[[nodiscard]] std::vector<Workload> swarm_variants();

/// Uniform in [low, 1). They repeat after a million or so.
[[nodiscard]] std::vector<float> random_values(std::size_t count, float low = -1);

}  // namespace fascicle::bench
