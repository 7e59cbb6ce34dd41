#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "fascicle/array.hpp"
#include "fascicle/batch.hpp"
#include "fascicle/data.hpp"

namespace fascicle {

/// How near outputs come to their targets: what `fascicle test` reports. A figure that does not apply is left out, and
/// one that cannot be had, as when an output is not finite, is NaN.
struct Metrics {
  std::size_t rows = 0;
  double mse = 0;  ///< over all rows and outputs
  double rmse = 0;
  double trivial_mse = 0;  ///< of the targets' mean or, in a forecast, of no change if that is better

  // If every row of targets is a class, written with 0 and 1 or with -1 and 1.
  std::optional<double> accuracy{};
  std::optional<double> trivial_accuracy{};  ///< of always naming the commonest class
  /// The mean of -ln(the true class's probability), which counts as at least 1e-15. Several outputs are divided by
  /// their sum, or are taken as logits if any lies outside the targets' range. A single one is clipped to that range.
  std::optional<double> log_loss{};

  // For two classes, of which the second is the positive one.
  std::optional<double> sensitivity{};
  std::optional<double> precision{};
  std::optional<double> auc{};

  std::optional<double> recalled{};            ///< the share of the rows that a Hopfield net leaves as they are
  std::optional<double> quantisation_error{};  ///< a map's mean distance from a row to its winner
};

/// Of [rows, outputs] on the host. If one of the two is flat it takes the other's shape, and if both are, one column.
[[nodiscard]] Metrics metrics(View outputs, View targets);

/// Of the batch's `predict`, which this runs from zero state. A network with no targets is held against its inputs.
/// For a forecast, `latest` is that of the data's DataInfo.
[[nodiscard]] Metrics metrics(Batch& batch, const Data& data, const std::vector<std::size_t>& latest = {});

}  // namespace fascicle
