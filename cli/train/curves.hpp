#pragma once

#include <array>
#include <span>
#include <vector>

#include "analysis/quartiles.hpp"
#include "cli/report.hpp"
#include "fascicle/train.hpp"

namespace fascicle::cli {

using analysis::Quartiles;
using analysis::quartiles;

/// How the population's errors fell, check by check.
struct Curves {
  static constexpr std::size_t row_width = 1 + 2 * std::tuple_size_v<Quartiles>;

  /// Unless `always`, a check is passed over if it comes very soon after the last, so a long run needs few rows.
  void add(const TrainResult& check, bool always = false);
  /// curves.svg and curves.csv, and instances.csv with each instance's spread settings and final errors. For each
  /// spread setting, sweep_NAME.svg and .csv have the final errors against it.
  void write(const Report& report, const TrainOptions& options, const TrainResult& result,
             std::span<const float> test_mse) const;

  std::vector<float> rows;  ///< the epoch, then Quartiles of the training error and of the validation error
  /// With validation data `rows` is of the kept weights, and this has the same rows for the weights being trained.
  /// It is a separate array because 0.1.0's checkpoints lack it; the checks that it lacks count as NaN.
  std::vector<float> current_rows;
};

}  // namespace fascicle::cli
