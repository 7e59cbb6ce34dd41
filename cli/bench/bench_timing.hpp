#pragma once

#include <cmath>
#include <cstddef>
#include <optional>
#include <string>

#include "fascicle/fascicle.hpp"

namespace fascicle::cli {

/// Milliseconds for one call over all instances; NaN where there is no GPU.
struct Times {
  double cpu_single = 0;  ///< one instance after another, on one thread
  double cpu_batch = 0;
  double gpu_batch = NAN;  ///< with the data already there
  double gpu_total = NAN;  ///< the driver's start, copying the weights and the data, loading kernels, and one call
  std::size_t singles_timed = 0;  ///< `cpu_single` is scaled up from this many instances
  Path path{};                    ///< of the GPU, or else of the CPU's batch
};

/// Times a run, or with a trainer's name an epoch.
class Stopwatch {
 public:
  /// A device that is named stands in for the GPU, whatever it is; "auto" takes only a real one.
  Stopwatch(const BatchOptions& options, std::string trainer);

  [[nodiscard]] bool has_gpu() const { return gpu_.has_value(); }
  /// How many links one instance's call goes through, forward.
  [[nodiscard]] double links(const Network& network, const Data& data) const;
  [[nodiscard]] Times time(const Network& network, const Data& data, std::size_t instances) const;

 private:
  BatchOptions cpu_;
  std::optional<BatchOptions> gpu_;
  std::string trainer_;
  double gpu_start_ = 0;
};

}  // namespace fascicle::cli
