#pragma once

#include <cstdint>
#include <memory>

#include "engine/batch/fixed_parameters.hpp"
#include "engine/runtime/backend.hpp"
#include "engine/runtime/instance_array.hpp"
#include "engine/runtime/samples.hpp"

namespace fascicle::engine {

/// What the options ask for by name. Throws if the device cannot give it.
Wishes wishes_of(const BatchOptions& options, const DeviceInfo& device);

/// All the samples as one update. If they are a `series` they are one sequence, unless cut.
Job job_of(const Samples& samples, int inputs, int outputs, bool series, std::size_t longest_sequence = SIZE_MAX);

/// A compiled network's weights on a device, and the means to build and launch programs over them.
struct Population : Launcher {
  Population(Backend& device, Network given, const BatchOptions& options);

  [[nodiscard]] int instances() const { return count_; }
  /// The job's number for one of the batch's instances.
  [[nodiscard]] int in_job(int instance) const { return static_cast<int>(part.first) + instance; }
  /// For vectors like the weights, `copies` for each instance.
  [[nodiscard]] Layout layout_for(std::size_t copies = 1) const;

  [[nodiscard]] Vectors zeros(const Layout& layout) const { return {backend, layout, wishes.threads}; }

  /// One update over all the samples, for vectors laid out so. With delays they are one sequence, unless cut.
  [[nodiscard]] Job job(const Samples& samples, const Layout& layout, std::size_t longest_sequence = SIZE_MAX) const;
  /// As in Backend.
  [[nodiscard]] bool descends_in_one_turn(const Pass& pass, const Job& job) const;
  /// Places a job on the device.
  [[nodiscard]] Sweep sweep(Pass pass, Job job, const Operands& operands, std::vector<Map> update = {}) const;
  [[nodiscard]] Map map(int rule, const Layout& layout, int scalars) const;

  /// Gives the instances [first, end) their rows of flat parameters, or all the same row. What is stuck stays so.
  void set_weights(int first, int end, std::span<const float> rows);

  /// Between vectors like the weights and flat rows on the device, of which there may be one for all.
  void arrange(Layout layout, Address vectors, Address rows, bool one_row, bool into_vectors);

  /// These values of each part of the job, one after another.
  [[nodiscard]] std::vector<float> joined(std::span<const float> own) const;
  /// Whether it is so in any part.
  [[nodiscard]] bool anywhere(bool here) const;

  std::size_t given_parameters;  ///< how many the network had before faults added links to it
  Network network;
  Plan plan;
  Wishes wishes;
  std::uint64_t seed;
  bool reference;  ///< the CPU only keeps the weights, and the Reference computes
  Part part;       ///< `whole` is never 0
  Vectors weights;
  Damage damage;
  Path path;
  std::size_t best = 0;
  bool untouched = false;  ///< the weights are still those that the batch began with, and none were given
  /// Rises whenever the weights may have changed, so that a trainer or a search can tell that someone else set them.
  std::size_t weights_version = 0;

 private:
  /// The job's instances, and those that the other parts have in their place.
  [[nodiscard]] int instances_in_job(const Job& job) const;

  int count_;
  Buffer positions_;  // of each flat parameter
};

}  // namespace fascicle::engine
