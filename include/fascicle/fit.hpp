#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "fascicle/batch.hpp"
#include "fascicle/data.hpp"
#include "fascicle/files.hpp"

namespace fascicle {

struct FitOptions {
  /// So many members are trained, and all are kept. With 0 their number goes by the table's size, and those that harm
  /// the mean are dropped.
  std::size_t instances = 0;
  double time = 0;          ///< seconds, to which the training is shortened if need be; 0 for no limit
  bool importance = false;  ///< measure which columns matter
  BatchOptions batch{};     ///< the seed, and where to train. Its `instances` is not read
};

/// The scores are out of fold: each row is predicted by the members that did not train on it.
struct FitResult {
  Model model;  ///< an ensemble that takes the same inputs as the data has, with all its preprocessing
  std::size_t folds = 0;
  double seconds = 0;
  std::string stopped;  ///< epochs, patience, time or interrupted
  Path path;
  std::optional<double> log_loss{};  ///< this and the accuracy are for classes
  std::optional<double> accuracy{};
  std::optional<double> rmse{};  ///< for values
  /// [rows, outputs]. Of a large table only a sample of the rows is predicted, and the others are NaN.
  std::vector<float> predictions{};
  /// For each input column, how much the log-loss or the RMSE rises when its cells are shuffled.
  std::vector<float> importance{};
  std::vector<std::string> remarks{};  ///< what the user should know
};

/// Trains a cross-validated ensemble for a table, with no model and no settings. `columns` is what the data's reader
/// found; the targets are classes if it names any. `on_progress` gets the share that is done, and false stops early.
[[nodiscard]] FitResult fit(const Data& data, const Columns& columns = {}, const FitOptions& options = {},
                            const std::function<bool(double)>& on_progress = {});

/// For each output of an ensemble of values, the distance from its mean within which this share of new targets lies.
[[nodiscard]] std::vector<float> interval_radii(const Model& model, double coverage);

}  // namespace fascicle
