#pragma once

#include "cli/command.hpp"
#include "cli/setup.hpp"

namespace fascicle::cli {

/// A part that was not asked for has no rows.
struct Parts {
  Data training;
  Data validation;
  Data test;
};

[[nodiscard]] Options training_data_options();
/// Reads and splits all of the job's data, and gives its model the scaling that suits the training part.
[[nodiscard]] Parts prepare_training_data(const Arguments& arguments, Setup& setup);
/// Gives the options their validation data, folds and weights. The parts must outlive the training.
void use_parts(const Arguments& arguments, const Parts& parts, TrainOptions& options);

}  // namespace fascicle::cli
