// The options of `fascicle jobs`.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "cli/command.hpp"
#include "fascicle/files.hpp"
#include "studies/job_training.hpp"

namespace fascicle::cli {

[[nodiscard]] Options jobs_options();

/// All that was asked for, checked before a log is read.
struct JobsRequest {
  explicit JobsRequest(const Arguments& arguments);

  [[nodiscard]] TrainOptions train_options(const studies::JobTraining& prepared) const;
  /// Notes the history and the threshold, which become the defaults where the model is applied.
  void remember_in(Model& trained) const;

  std::optional<Model> saved;  ///< if so, nothing is trained
  std::string history;
  float threshold = 0;

  studies::JobTrainingOptions study;
  std::string trainer;
  std::size_t starts = 0;
  std::optional<std::size_t> epochs;
  std::optional<double> rate;
  double time = 0;
  std::size_t particles = 0;
};

}  // namespace fascicle::cli
