#include "cli/jobs_options.hpp"

#include <fmt/format.h>

#include <cmath>
#include <tuple>

#include "cli/job.hpp"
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
      {"--trainer", "adam|pso", "the rule; --instances counts its starts [16 for adam, 3 swarms]", "adam"},
      {"--epochs", "N", "[100 for adam, 2000 for pso]"},
      {"--time", "SECONDS", "stop training after so long"},
      {"--rate", "X", "adam's [0.01]"},
      {"--particles", "N", "in each swarm", "64"},
  };
}

studies::JobCourseOptions read_job_course(const Arguments& arguments) {
  const std::string features = arguments.text("--features");
  studies::JobCourseOptions course = studies::usual_course(features == "extended" ? FeatureSet::extended
                                                           : features == "paper"  ? FeatureSet::paper
                                                                                  : FeatureSet::last);
  course.seed = arguments.count("--seed", 0);
  course.rebalance = to_number(arguments.text("--rebalance"));
  if (!(course.rebalance >= 0 && course.rebalance < 1)) arguments.reject("--rebalance", "a share from 0 and under 1");
  if (arguments.text("--scale") != "auto") course.log_scaling = arguments.text("--scale") == "log";
  if (!arguments.has("--hidden")) return course;
  course.hidden.clear();
  for (const std::string& size : arguments.list("--hidden"))
    course.hidden.push_back(Arguments{{{"--hidden", size}}}.count("--hidden"));
  return course;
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

std::string given_or_saved(const Arguments& arguments, const std::optional<Model>& saved, const std::string& option) {
  const bool noted = saved && !arguments.has(option) && saved->notes.contains(option);
  return noted ? saved->notes.at(option) : arguments.text(option);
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
      job_training_options(),
  });
}

JobsRequest::JobsRequest(const Arguments& arguments)
    : course(read_job_course(arguments)),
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
  if (arguments.number("--threshold") > 1) arguments.reject("--threshold", "a number from 0 to 1");
  check_not_overwriting(arguments, "-o", {"LOG"});
  check_not_overwriting(arguments, "--write-features", {"LOG", "--model", "-o"});
  check_not_overwriting(arguments, "--predictions", {"LOG", "--model", "-o", "--write-features"});

  if (arguments.has("--model")) saved = read_job_model(arguments);
  history = given_or_saved(arguments, saved, "--history");
  threshold = float(to_number(given_or_saved(arguments, saved, "--threshold")));
  if (std::isnan(threshold) || (history != "causal" && history != "paper")) {
    throw Error(fmt::format("{}: its history or its threshold is damaged; give --history and --threshold",
                            arguments.text("--model")));
  }
}

TrainOptions JobsRequest::train_options(const studies::JobCourse& prepared) const {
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
