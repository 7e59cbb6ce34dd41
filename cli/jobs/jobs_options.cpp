#include "cli/jobs/jobs_options.hpp"

#include <fmt/format.h>

#include <tuple>

#include "cli/option_values.hpp"
#include "cli/output.hpp"
#include "fascicle/error.hpp"

namespace fascicle::cli {
namespace {

using studies::FeatureSet;

Options job_training_options() {
  return {
      {"-o", "FILE", "save the model: .safetensors, or its best start as .json"},
      {"--features", "extended|paper|last", "all 15, the published 10, or only how the last similar job ended",
       "extended"},
      {"--rebalance", "SHARE", "drop successes until failures have this share; 0 keeps all", "0.5"},
      {"--scale", "auto|log|linear", "of sizes and times; auto is log for the extended features", "auto"},
      {"--hidden", "N,...", "the hidden layers' sizes [10,5; none for --features last]"},
      {"--trainer", "adam|pso",
       "the rule; --instances counts its starts, which are 16 for adam and 3 swarms unless it is given", "adam"},
      {"--epochs", "N", "how many to train [100 for adam, 2000 for pso]"},
      {"--time", "SECONDS", "stop training after so long [no limit]"},
      {"--rate", "X", "adam's learning rate [0.01]"},
      {"--particles", "N", "in each of pso's swarms", "64"},
  };
}

studies::JobTrainingOptions read_job_training(const Arguments& arguments) {
  const std::string features = arguments.text("--features");
  studies::JobTrainingOptions study = studies::default_job_training(features == "extended" ? FeatureSet::extended
                                                                    : features == "paper"  ? FeatureSet::paper
                                                                                           : FeatureSet::last);
  study.seed = arguments.count("--seed", 0);
  study.rebalance = read_rebalance(arguments);
  if (arguments.text("--scale") != "auto") study.log_scaling = arguments.text("--scale") == "log";
  if (arguments.has("--hidden")) study.hidden = read_hidden(arguments);
  return study;
}

Model read_job_model(const Arguments& arguments) {
  for (const Option& option : joined({job_training_options(), {{"--instances"}}})) {
    if (arguments.has(option.name))
      throw UsageError(fmt::format("{} is for training, and --model applies a model as it is", option.name));
  }
  const std::string file = arguments.text("--model");
  Model model = read_model(file);
  try {
    const Network& network = model.network;
    if (network.columns.inputs.empty() || network.output_count() != 1)
      throw Error("a model of jobs has one output and named inputs, as \"fascicle jobs LOG -o FILE\" writes it");
    for (const std::string& name : network.columns.inputs) std::ignore = studies::feature_index(name);
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", file, error.what()));
  }
  return model;
}

}  // namespace

Options jobs_options() {
  return joined({
      {{"LOG", "", "a cluster's log in the Standard Workload Format, plain or gzipped; - is standard input", "", true},
       {"--history", "causal|paper", "a job sees those that have ended, or as published all earlier ones", "causal"},
       {"--threshold", "X", "predict a failure where the network's output is above this", "0.5"},
       {"--skip-unknown", "", "leave out the jobs that lack a user or a count of processors"},
       {"--model", "FILE", "train nothing, and test this saved model on every job"},
       {"--write-features", "FILE", "every job's features, as CSV"},
       {"--predictions", "FILE", "each tested job's score, as CSV"},
       {"--report", "FOLDER", "draw the lift and ROC curves"}},
      under("Training", job_training_options()),
  });
}

JobsRequest::JobsRequest(const Arguments& arguments)
    : study(read_job_training(arguments)),
      trainer(arguments.text("--trainer")),
      starts(arguments.has("--instances") ? arguments.count("--instances")
             : trainer == "pso"           ? 3
                                          : 16),
      particles(arguments.count("--particles")) {
  if (arguments.has("--epochs")) epochs = arguments.count("--epochs", 0);
  if (arguments.has("--rate")) rate = arguments.number("--rate");
  if (arguments.has("--time")) time = arguments.number("--time");
  if (const char* foreign = trainer == "pso" ? "--rate" : "--particles"; arguments.has(foreign))
    throw UsageError(fmt::format("{} is not a setting of {}; choose the other with --trainer", foreign, trainer));
  threshold = read_threshold(arguments);
  history = arguments.text("--history");
  if (!arguments.has("--model")) return;

  saved = read_job_model(arguments);
  Arguments noted = arguments;
  noted.given.insert(saved->notes.begin(), saved->notes.end());
  try {
    threshold = read_threshold(noted);
    history = noted.text("--history");
    if (history != "causal" && history != "paper") noted.reject("--history", "causal or paper");
  } catch (const UsageError& error) {
    throw Error(fmt::format("{}: its history or its threshold is damaged ({}); give --history and --threshold",
                            arguments.text("--model"), error.what()));
  }
}

TrainOptions JobsRequest::train_options(const studies::JobTraining& prepared) const {
  TrainOptions options = prepared.train_options(trainer);
  options.epochs = epochs.value_or(options.epochs);
  options.time = time;
  options.particles = particles;
  if (rate) options.settings["rate"] = *rate;
  return options;
}

void JobsRequest::remember_in(Model& trained) const {
  trained.notes = {{"--history", history}, {"--threshold", fmt::to_string(threshold)}};
}

}  // namespace fascicle::cli
