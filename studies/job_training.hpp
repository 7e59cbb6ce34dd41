// From a log's features to a network that is ready to learn which jobs fail.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "fascicle/data.hpp"
#include "studies/job_features.hpp"

namespace fascicle::studies {

/// The last three tenths of a log are for the test.
[[nodiscard]] constexpr std::size_t first_test_job(std::size_t jobs) { return 7 * jobs / 10; }

struct JobTrainingOptions {
  FeatureSet features = FeatureSet::extended;
  std::vector<std::size_t> hidden{10, 5};
  bool log_scaling = true;  ///< of the sizes and times
  double rebalance = 0.5;   ///< the least share of failures in the training and validation parts
  std::uint64_t seed = 1;
};

/// The published study scales linearly, and its network of one input has no hidden layer.
[[nodiscard]] JobTrainingOptions default_job_training(FeatureSet features);

struct JobTraining {
  /// From the rows of `job_features` that come before the test part.
  JobTraining(const Data& features, const JobTrainingOptions& options);

  /// For "adam" or "pso". They point into this course's validation part.
  [[nodiscard]] TrainOptions train_options(const std::string& trainer) const;

  Network network;  ///< it scales its inputs, and knows their names
  Data training;
  Data validation;
};

}  // namespace fascicle::studies
