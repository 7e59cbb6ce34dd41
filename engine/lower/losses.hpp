#pragma once

#include <optional>
#include <span>

#include "engine/lower/pass.hpp"

namespace fascicle::engine {

/// Where a loss puts its derivatives by the outputs, as distances from each output's slot.
struct LossDeltas {
  int to_deltas;
  int to_derivatives;  ///< of the factors that make them derivatives by the pre-activations, or `none`
  bool accumulate;
};

/// Appends the steps that compare outputs with their targets.
class LossSteps {
 public:
  /// Allocates and clears the pass's loss sums, if there is a metric. With a `gain` there is no loss: the targets times
  /// that are the derivatives by the outputs.
  LossSteps(const Plan& plan, const Samples& samples, Pass& pass, Metric metric, const Objective& objective,
            std::optional<float> gain = {});

  /// Adds these outputs' part of the metric to the loss sums, and with `deltas` starts those. `given` is the first slot
  /// of the targets, or `none` if they are read from the data.
  void add(std::span<const int> columns, int given, std::optional<LossDeltas> deltas, Steps& steps);

 private:
  void add_alike(const std::vector<int>& columns, int given, std::optional<LossDeltas> deltas, Steps& steps);

  const Plan& plan_;
  bool weighted_;
  Pass& pass_;
  Metric metric_;
  Objective objective_;
  std::optional<float> gain_;
};

}  // namespace fascicle::engine
