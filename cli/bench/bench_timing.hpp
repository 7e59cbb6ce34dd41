#pragma once

#include <cmath>
#include <cstddef>
#include <optional>
#include <string>

#include "fascicle/fascicle.hpp"

namespace fascicle::cli {

/// One figure over all rounds; NaN if it was not measured.
struct Spread {
  double median = NAN;
  double lowest = NAN;
  double highest = NAN;
};

/// What one call does: a rollout if there is an environment, or else an epoch if there is a trainer, or else a run.
struct Call {
  std::string trainer{};
  Data data{};
  std::optional<Environment> environment{};
  RolloutOptions rollout{};
};

/// Milliseconds for one call over all instances; NaN where there is no GPU.
struct Times {
  Spread cpu_single{};  ///< one instance after another, on one thread
  Spread cpu_batch{};
  Spread gpu_batch{};     ///< with the data already there
  Spread gpu_over_cpu{};  ///< each round's `cpu_batch` divided by its `gpu_batch`
  /// The driver's start, copying the weights and the data, loading kernels, and one call. It is the first round's,
  /// since later rounds find the kernels loaded.
  double gpu_total = NAN;
  std::size_t singles_timed = 0;  ///< `cpu_single` is scaled up from this many instances
  std::size_t samples = 0;        ///< that a call sends through all instances together; in a rollout, the steps taken
  double links = 0;               ///< that a call goes through, forward
  Path cpu_path{};                ///< of the CPU's batch
  std::optional<Path> gpu_path{};
};

/// Times a call in rounds. Each round makes new batches and times each way in turn, so that the spread shows the
/// effects of memory placement and of other load on the machine.
class Stopwatch {
 public:
  /// A device that is named stands in for the GPU, whatever it is; "auto" takes only a real one.
  Stopwatch(const BatchOptions& options, std::size_t rounds);

  [[nodiscard]] Times time(const Network& network, const Call& call, std::size_t instances) const;

 private:
  BatchOptions cpu_;
  std::optional<BatchOptions> gpu_;
  std::size_t rounds_;
  double gpu_start_ = 0;
};

}  // namespace fascicle::cli
