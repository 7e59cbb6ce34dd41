#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "engine/batch/fixed_parameters.hpp"
#include "engine/runtime/backend.hpp"
#include "engine/runtime/instance_array.hpp"
#include "engine/runtime/samples.hpp"

namespace fascicle::engine {

/// Parses the options' schedule, variant and precision. Throws if the device cannot provide them.
ScheduleRequest schedule_request_of(const BatchOptions& options, const DeviceInfo& device);

/// Returns arguments that take all the samples as one mini-batch. A `series` is cut into sequences of at most
/// `longest_sequence` time steps.
PassArgs make_pass_args(const Samples& samples, int inputs, int outputs, bool series,
                        std::size_t longest_sequence = SIZE_MAX);

/// Has the back end place a pass, and binds the pass to its operands. See Backend::place.
PassOp place_pass(const Backend& backend, Pass pass, PassArgs args, int global_instances,
                  const ScheduleRequest& requested, const Operands& operands);

/// A compiled network's weights on a device, and the means to build and launch programs over them.
struct DeviceBatch : Launcher {
  DeviceBatch(Backend& device, Network given, const BatchOptions& options);

  [[nodiscard]] int instances() const { return count_; }
  /// Returns an instance's number in the whole job, of which this batch may be one part.
  [[nodiscard]] int global_index(int instance) const { return static_cast<int>(part.first) + instance; }
  /// Returns the layout for vectors like the weights, with `copies` of them for each instance.
  [[nodiscard]] Layout layout_for(std::size_t copies = 1) const;

  [[nodiscard]] InstanceArray zeros(const Layout& layout) const { return {backend, layout, requested.threads}; }

  /// As make_pass_args, for weights with this layout. The samples are a series if the network has delays.
  [[nodiscard]] PassArgs pass_args(const Samples& samples, const Layout& layout,
                                   std::size_t longest_sequence = SIZE_MAX) const;
  /// See Backend::updates_in_one_microbatch.
  [[nodiscard]] bool updates_in_one_microbatch(const Pass& pass, const PassArgs& args) const;
  /// As place_pass, and binds the pass to the rules that follow each mini-batch too.
  [[nodiscard]] PassOp pass_op(Pass pass, PassArgs args, const Operands& operands, std::vector<RuleArgs> update = {},
                               bool keeps_rounded_weights = false) const;
  [[nodiscard]] RuleArgs rule_args(int rule, const Layout& layout, int scalars) const;

  /// Sets the flat parameters of the instances [first, end), from a row each or one row for all. Stuck weights keep
  /// their values.
  void set_weights(int first, int end, std::span<const float> rows);

  /// From vectors on the device that are laid out like the weights. The network must have no faults.
  void copy_weights(Address vectors);

  void set_best(std::size_t instance) {
    best = [instance] { return instance; };
  }

  /// Copies on the device between vectors like the weights and rows of flat parameters. With `one_row`, one row serves
  /// all instances.
  void pack(Layout layout, Address vectors, Address rows, bool one_row, bool into_vectors);

  /// Concatenates the values of all parts of the job, like MPI_Allgatherv. All parts must call it together.
  [[nodiscard]] std::vector<float> joined(std::span<const float> own) const;
  /// Whether `here` is true in any part of the job. All parts must call it together.
  [[nodiscard]] bool anywhere(bool here) const;

  std::size_t given_parameters;  ///< the count before faults added links to the network
  Network network;
  Plan plan;
  ScheduleRequest requested;
  std::uint64_t seed;
  bool reference;  ///< the CPU back end only stores the weights, and the Reference computes
  Part part;       ///< `whole` is never 0
  InstanceArray weights;
  FixedParameters fixed_parameters;
  Path path;
  /// Gives Batch::best. It is a function because a Search leaves the number on the device until someone asks.
  std::function<std::size_t()> best = [] { return std::size_t{0}; };
  bool untouched = false;  ///< the weights are still the initial ones, and the user gave none
  /// Rises whenever the weights may have changed, so that a trainer or a search can tell that someone else set them.
  std::size_t weights_version = 0;

 private:
  /// Counts the instances of `args` over all parts of the job.
  [[nodiscard]] int global_instances(const PassArgs& args) const;

  int count_;
  Buffer positions_;  // the position of each flat parameter
};

}  // namespace fascicle::engine
