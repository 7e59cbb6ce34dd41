#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "engine/batch/fixed_parameters.hpp"
#include "engine/runtime/backend.hpp"
#include "engine/runtime/instance_array.hpp"
#include "engine/runtime/samples.hpp"

namespace fascicle::engine {

/// What the options ask for by name. Throws if the device cannot give it.
ScheduleRequest schedule_request_of(const BatchOptions& options, const DeviceInfo& device);

/// All the samples as one update. If they are a `series` they are one sequence, unless cut.
PassArgs make_pass_args(const Samples& samples, int inputs, int outputs, bool series,
                        std::size_t longest_sequence = SIZE_MAX);

/// A compiled network's weights on a device, and the means to build and launch programs over them.
struct DeviceBatch : Launcher {
  DeviceBatch(Backend& device, Network given, const BatchOptions& options);

  [[nodiscard]] int instances() const { return count_; }
  /// The job's number for one of the batch's instances.
  [[nodiscard]] int global_index(int instance) const { return static_cast<int>(part.first) + instance; }
  /// For vectors like the weights, `copies` for each instance.
  [[nodiscard]] Layout layout_for(std::size_t copies = 1) const;

  [[nodiscard]] InstanceArray zeros(const Layout& layout) const { return {backend, layout, requested.threads}; }

  /// One update over all the samples, for vectors laid out so. With delays they are one sequence, unless cut.
  [[nodiscard]] PassArgs pass_args(const Samples& samples, const Layout& layout,
                                   std::size_t longest_sequence = SIZE_MAX) const;
  /// As in Backend.
  [[nodiscard]] bool updates_in_one_microbatch(const Pass& pass, const PassArgs& args) const;
  /// Places a job on the device.
  [[nodiscard]] PassOp pass_op(Pass pass, PassArgs args, const Operands& operands, std::vector<RuleArgs> update = {},
                               bool keeps_rounded_weights = false) const;
  [[nodiscard]] RuleArgs rule_args(int rule, const Layout& layout, int scalars) const;

  /// Gives the instances [first, end) their rows of flat parameters, or all the same row. What is stuck stays so.
  void set_weights(int first, int end, std::span<const float> rows);

  void set_best(std::size_t instance) {
    best = [instance] { return instance; };
  }

  /// Between vectors like the weights and flat rows on the device, of which there may be one for all.
  void pack(Layout layout, Address vectors, Address rows, bool one_row, bool into_vectors);

  /// These values of each part of the job, one after another.
  [[nodiscard]] std::vector<float> joined(std::span<const float> own) const;
  /// Whether it is so in any part.
  [[nodiscard]] bool anywhere(bool here) const;

  std::size_t given_parameters;  ///< how many the network had before faults added links to it
  Network network;
  Plan plan;
  ScheduleRequest requested;
  std::uint64_t seed;
  bool reference;  ///< the CPU only keeps the weights, and the Reference computes
  Part part;       ///< `whole` is never 0
  InstanceArray weights;
  FixedParameters fixed_parameters;
  Path path;
  /// Gives Batch::best. It is a function because a Search leaves the number on the device until someone asks.
  std::function<std::size_t()> best = [] { return std::size_t{0}; };
  bool untouched = false;  ///< the weights are still those that the batch began with, and none were given
  /// Rises whenever the weights may have changed, so that a trainer or a search can tell that someone else set them.
  std::size_t weights_version = 0;

 private:
  /// The job's instances, and those that the other parts have in their place.
  [[nodiscard]] int global_instances(const PassArgs& args) const;

  int count_;
  Buffer positions_;  // of each flat parameter
};

}  // namespace fascicle::engine
