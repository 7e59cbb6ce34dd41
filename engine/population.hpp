#pragma once

#include <cstdint>
#include <memory>

#include "engine/backend.hpp"
#include "engine/damage.hpp"
#include "engine/samples.hpp"
#include "engine/vectors.hpp"

namespace fascicle::engine {

/// A compiled network's weights on a device, and the means to build and launch programs over them.
struct Population {
  Population(Network given, const BatchOptions& options);

  [[nodiscard]] int instances() const { return weights.layout().instances; }
  /// For `count` vectors like the weights.
  [[nodiscard]] Layout layout_for(std::size_t count) const;

  [[nodiscard]] Vectors zeros(const Layout& layout) const { return {backend, layout, wishes.threads}; }

  /// One update over all the samples, for vectors laid out so. With delays they are one sequence, unless cut.
  [[nodiscard]] Job job(const Samples& samples, const Layout& layout, std::size_t longest_sequence = SIZE_MAX) const;
  /// Places a job on the device.
  [[nodiscard]] Sweep sweep(Pass pass, Job job, const Operands& operands, std::vector<Map> update = {}) const;
  [[nodiscard]] Map map(int rule, const Layout& layout, int scalars) const;

  /// Gives the instances [first, end) their rows of flat parameters, or all the same row. What is stuck stays so.
  void set_weights(int first, int end, std::span<const float> rows);

  void launch(const Task& task, Call call);

  std::size_t given_parameters;  ///< how many the network had before faults added links to it
  Network network;
  Plan plan;
  Backend& backend;
  Wishes wishes;
  std::uint64_t seed;
  bool reference;  ///< the CPU only keeps the weights, and the Reference computes
  Vectors weights;
  Damage damage;
  Path path;
  std::size_t best = 0;
  bool untouched = false;  ///< the weights are still those that the batch began with, and none were given

 private:
  Buffer scratch_;
  std::size_t scratch_floats_ = 0;
};

}  // namespace fascicle::engine
