// Every size and setting that `fit` chooses. They follow from the table's sizes alone.
#pragma once

#include <cstddef>

#include "fascicle/train.hpp"

namespace fascicle::fitting {

struct Family {
  double rate;
  double dropout;
  double decay;
  /// The size of the first weights from the smooth inputs, against the usual one before a ReLU. Large ones suit sharp
  /// bends in a few inputs, and small ones many inputs or much noise.
  double first_weights;
};

/// Instance i holds out fold i mod `folds`. The instances with the same i / `folds` are a *family*, and have the same
/// settings.
struct Recipe {
  [[nodiscard]] std::size_t families() const { return (instances + folds - 1) / folds; }
  [[nodiscard]] const Family& family_of(std::size_t instance) const;

  std::size_t instances;
  std::size_t folds;
  std::size_t bins;   ///< for each numeric input
  float bin_height;   ///< the larger, the sooner a member learns from the bins and not from the smooth inputs
  std::size_t width;  ///< of both hidden layers
  std::size_t batch;
  std::size_t updates;  ///< in all
  std::size_t checks;   ///< at which the families are scored
};

struct TableSizes {
  std::size_t rows;
  std::size_t inputs;
  std::size_t numeric_inputs;
};

/// `instances` may be 0, to choose it too.
Recipe recipe_for(const TableSizes& table, std::size_t instances);

/// An epoch of these options is the training between two checks. They have no rows yet.
TrainOptions train_options(const Recipe& recipe, bool classes);

}  // namespace fascicle::fitting
