#include "studies/job_training.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "fascicle/error.hpp"
#include "fascicle/topologies.hpp"

namespace fascicle::studies {
namespace {

Data jobs_to_learn_from(const Data& features, const JobTrainingOptions& options) {
  const std::size_t jobs = first_test_job(features.rows());
  Data data = select_features(features, feature_names(options.features), 0, jobs);
  const auto failed = std::size_t(std::ranges::count(data.targets, 1));
  if (failed == 0 || failed == jobs) {
    throw Error(
        fmt::format("there is nothing to learn from: {} of the {} jobs before the test part failed", failed, jobs));
  }
  // Only successes are ever dropped.
  return 2 * failed < jobs ? rebalanced(data, options.rebalance, options.seed) : std::move(data);
}

// Each input goes to [-1, 1], which a later job cannot leave however much it asks for.
void fit_job_scaling(Network& network, Data training, bool log_scaling) {
  std::vector<bool> logs;
  for (const std::string& name : network.columns.inputs)
    logs.push_back(log_scaling && all_job_features.at(feature_index(name)).amount);
  for (std::size_t i = 0; i < training.inputs.size(); ++i) {
    if (logs[i % logs.size()]) training.inputs[i] = std::log1p(training.inputs[i]);
  }
  fit_scaling(network, training, Scaling::range);
  for (std::size_t i = 0; i < logs.size(); ++i) {
    network.input_scaling[i].log = logs[i];
    network.input_scaling[i].clamps = true;
  }
}

}  // namespace

JobTrainingOptions default_job_training(FeatureSet features) {
  JobTrainingOptions options{.features = features, .log_scaling = features == FeatureSet::extended};
  if (features == FeatureSet::last) options.hidden.clear();
  return options;
}

JobTraining::JobTraining(const Data& features, const JobTrainingOptions& options) {
  const Data jobs = jobs_to_learn_from(features, options);
  const std::size_t training_jobs = 4 * jobs.rows() / 7;
  auto parts = split(jobs, {double(training_jobs), double(jobs.rows() - training_jobs), 0}, std::nullopt);
  training = std::move(parts[0]);
  // One input of 0 or 1 leaves nothing to overfit, and stopping early would only follow the drift of the failure rate.
  if (options.features != FeatureSet::last) validation = std::move(parts[1]);

  std::vector<std::size_t> sizes = options.hidden;
  sizes.insert(sizes.begin(), jobs.widths.inputs);
  sizes.push_back(1);
  network = mlp(sizes);
  network.columns = {.inputs = feature_names(options.features), .targets = {"failed"}};
  fit_job_scaling(network, training, options.log_scaling);
}

TrainOptions JobTraining::train_options(const std::string& trainer) const {
  TrainOptions options = trainer == "pso" ? TrainOptions{.epochs = 2000, .check_every = 50}
                                          : TrainOptions{.settings = {{"rate", 0.01}}, .epochs = 100, .check_every = 4};
  options.trainer = trainer;
  options.init = {-1, 1};
  if (validation.rows() == 0) return options;
  options.validation_inputs = validation.input_view();
  options.validation_targets = validation.target_view();
  return options;
}

}  // namespace fascicle::studies
