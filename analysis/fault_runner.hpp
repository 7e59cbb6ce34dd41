// Measures a network under each of many faults, as the instances of a few batches.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "analysis/communicator.hpp"
#include "analysis/data_measure.hpp"
#include "analysis/fault_sites.hpp"
#include "fascicle/fascicle.hpp"

namespace fascicle::analysis {

/// The places of the errors: first those that are not finite, then from the highest down.
[[nodiscard]] std::vector<std::size_t> most_critical_first(std::vector<float> errors, const std::string& device);

struct RunnerOptions {
  BatchOptions batch{};                        ///< but for the instances and their parameters
  bool whole_network = false;                  ///< runs all of it for each fault, even where a part would do
  std::size_t floats = std::size_t{1} << 24U;  ///< what a chunk of instances may take
  std::function<void(double)> on_progress{};   ///< gets the share of a call's trials that is done
  Communicator communicator{};                 ///< on the CPU it changes no error
};

/// About how many links a campaign of single faults computes for each row of the data.
[[nodiscard]] double links_in_campaign(const Network& specimen, std::span<const Fault> faults);

class FaultRunner {
 public:
  /// Several specimens are an ensemble, and each of them has every fault.
  FaultRunner(std::vector<Network> specimens, std::unique_ptr<Measure> measure, RunnerOptions options);
  /// By the mse. The data must outlive the runner.
  FaultRunner(const std::vector<Network>& specimens, const Data& data, const RunnerOptions& options);

  [[nodiscard]] const Measure& measure() const { return *measure_; }
  /// The measure with no more faults than the specimens have.
  [[nodiscard]] float baseline() const { return baseline_; }
  /// The measure in each trial, which is a run of `each` of the faults.
  [[nodiscard]] std::vector<float> errors(std::span<const Fault> faults, std::size_t each = 1);

  /// What ran last.
  [[nodiscard]] const Path& path() const { return path_; }
  /// How many trials so far needed only a part of the network.
  [[nodiscard]] std::size_t partial_trials() const { return partial_trials_; }

 private:
  [[nodiscard]] std::size_t trials_in_chunk(std::size_t each) const;
  /// Runs `own` of a chunk of so many instances, each of which the `faults` name by its place in the chunk.
  [[nodiscard]] std::vector<float> run_chunk(const std::vector<Fault>& faults, TrialRange own, std::size_t chunk);
  [[nodiscard]] Batch damaged(Network specimen, const std::vector<Fault>& faults, TrialRange own,
                              std::size_t chunk) const;
  void run_tails(DataMeasure& measure, std::span<const Fault> faults, std::vector<std::optional<float>>& errors);
  void advance(double trials, std::size_t of);

  std::vector<Network> specimens_;
  std::unique_ptr<Measure> measure_;
  RunnerOptions options_;
  Path path_;
  float baseline_ = 0;
  std::size_t partial_trials_ = 0;
  double done_ = 0;  ///< by all processes, if the others keep pace
};

}  // namespace fascicle::analysis
