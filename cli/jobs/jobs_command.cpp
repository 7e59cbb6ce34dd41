#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "cli/destinations.hpp"
#include "cli/jobs/jobs_options.hpp"
#include "cli/jobs/jobs_report.hpp"
#include "cli/output.hpp"
#include "cli/pick.hpp"
#include "cli/progress.hpp"
#include "cli/setup.hpp"
#include "formats/models/models.hpp"
#include "studies/job_log.hpp"

namespace fascicle::cli {
namespace {

using studies::JobLog;
using studies::JobTraining;

// What has been done, as lines for people and as JSON.
struct JobsAccount {
  std::string text;
  Json json = Json::object();
  std::optional<Path> path;
};

void account_for_log(const JobLog& log, JobsAccount& account) {
  const auto failed = std::ranges::count_if(log.jobs, studies::has_failed);
  std::vector<std::string> reasons;
  for (const auto& [count, lacking] :
       {std::pair(log.no_outcome, "outcome"), std::pair(log.no_submit_time, "submit time"),
        std::pair(log.incomplete, "user or processor count")}) {
    if (count > 0) reasons.push_back(fmt::format("{} with no {}", count, lacking));
  }
  account.text += fmt::format("{}, of which {} failed ({:.1f}%); {} skipped{}{}\n", counted(log.jobs.size(), "job"),
                              failed, 100 * double(failed) / double(log.jobs.size()), counted(log.skipped(), "record"),
                              reasons.empty() ? "" : ": ", fmt::join(reasons, ", "));
  account.json.update({{"jobs", log.jobs.size()}, {"failed", failed}, {"skipped", log.skipped()}});
}

void warn_of_leaks(const JobLog& log, const JobsRequest& request, JobsAccount& account) {
  Json& listed = account.json["giveaways"] = Json::array();
  for (const auto& [field, unknown, failed] : studies::find_giveaways(log.jobs)) {
    warn(
        fmt::format("an unknown {} gives the label away: {} of the {} jobs without one failed, so the scores may be "
                    "too good{}",
                    field, failed, unknown,
                    field == "user" || field == "processor count" ? "; --skip-unknown leaves them out" : ""));
    listed.push_back({{"field", field}, {"unknown", unknown}, {"failed", failed}});
  }
  if (request.history == "paper") {
    warn("--history paper looks into the future: a job sees the outcome of earlier ones that are still running");
  } else if (std::ranges::all_of(log.jobs, [](const JobRecord& job) { return job.wait < 0; })) {
    warn("the log has no wait times, so jobs may be taken to end too early, and the scores are a best case");
  }
}

TrainResult run_job_trainer(const Arguments& arguments, Batch& batch, const Data& data, const TrainOptions& options) {
  Trainer trainer(batch, data.input_view(), data.target_view(), options);
  catch_stop_requests();
  ProgressBar bar(arguments);
  return trainer.run([&](const TrainResult& check) {
    bar.show(check, options);
    return !stop_requested();
  });
}

Model train_on_jobs(const Arguments& arguments, const JobsRequest& request, const Data& features,
                    JobsAccount& account) {
  const JobTraining study(features, request.study);
  if (arguments.has("-o")) formats::check_writable(arguments.text("-o"), {study.network});
  const TrainOptions options = request.train_options(study);
  Model model{.network = study.network, .instances = request.starts};
  // Adam's small updates follow one another, so only a swarm or very many starts can fill a GPU.
  const double passes = double(options.epochs) * (options.trainer == "pso" ? double(options.particles) : 1);
  Batch batch = load(model, batch_options(arguments, links_for(model, passes * double(study.training.rows()))));
  const TrainResult result = run_job_trainer(arguments, batch, study.training, options);
  if (!std::isfinite(result.mse[result.best])) throw Error("training diverged; try a lower --rate");
  model.parameters = batch.parameters();
  model.best = result.best;

  std::vector<std::size_t> sizes;
  for (const Neurons& group : model.network.neurons) sizes.push_back(group.size);
  account.text += fmt::format("trained {} of a {} network by {} for {} in {:.3g} s{}, on {} and {} for validation\n",
                              counted(request.starts, "start"), fmt::join(sizes, "-"), options.trainer,
                              counted(result.epochs, "epoch"), result.seconds,
                              result.stopped == "epochs" ? "" : fmt::format(" (stopped: {})", result.stopped),
                              counted(study.training.rows(), "job"), study.validation.rows());
  account.json.update({{"training_jobs", study.training.rows()},
                       {"validation_jobs", study.validation.rows()},
                       {"instances", request.starts},
                       {"trainer", options.trainer},
                       {"epochs", result.epochs},
                       {"seconds", result.seconds},
                       {"stopped", result.stopped},
                       {"best", result.best},
                       {"validation_mse", result.validation_mse}});
  account.path = batch.path();
  return model;
}

void save_job_model(const std::filesystem::path& file, const JobsRequest& request, Model model) {
  request.remember_in(model);
  if (!is_safetensors(file) && (request.history != "causal" || request.threshold != 0.5)) {
    warn(fmt::format("{} has no place for --history and --threshold, so give them again with --model", file.string()));
  }
  save_or_rescue(file, [&](const auto& to) { save(to, model); });
}

studies::JobForecast forecast_jobs(const Arguments& arguments, const Model& model, const Data& tested, float threshold,
                                   JobsAccount& account) {
  const Model best = model.parameters.empty() ? model : only_instance(model, model.best);
  Batch batch = load(best, batch_options(arguments, links_for(best, double(tested.rows()))));
  const std::vector<float> scores = batch.run(tested.input_view());
  if (!account.path) account.path = batch.path();
  return {std::span(scores).first(tested.rows()), tested.targets, threshold};
}

void predict_failing_jobs(const Arguments& arguments) {
  const JobsRequest request(arguments);
  const JobLog log = studies::read_job_log(arguments.text("LOG"), arguments.flag("--skip-unknown"));
  const Report report = prepare_destinations(arguments);
  for (const char* table : {"--write-features", "--predictions"}) warn_of_extension(arguments, table);
  JobsAccount account;
  account_for_log(log, account);
  warn_of_leaks(log, request, account);

  const Data features =
      studies::job_features(log.jobs, request.history == "paper" ? studies::History::paper : studies::History::causal);
  const std::vector<std::string> names =
      request.saved ? request.saved->network.columns.inputs : studies::feature_names(request.study.features);
  if (arguments.has("--write-features"))
    write_job_features(arguments.text("--write-features"), log.jobs, features, names);

  const Model model = request.saved ? *request.saved : train_on_jobs(arguments, request, features, account);
  if (arguments.has("-o")) save_job_model(arguments.text("-o"), request, model);

  const std::size_t first = request.saved ? 0 : studies::first_test_job(log.jobs.size());
  const Data tested = studies::select_features(features, names, first, log.jobs.size());
  const JobForecasts forecasts{forecast_jobs(arguments, model, tested, request.threshold, account),
                               studies::like_the_last_similar_job(features, first),
                               studies::never_failing(features, first)};
  if (arguments.has("--predictions"))
    forecasts.write_predictions(arguments.text("--predictions"), std::span(log.jobs).subspan(first));
  if (report) forecasts.write_report(report);

  if (arguments.flag("--json")) {
    account.json.update({{"history", request.history},
                         {"features", names},
                         {"threshold", request.threshold},
                         {"test_jobs", tested.rows()}});
    account.json.update(forecasts.json());
    return print(account.json, *account.path, "product_precision");
  }
  fmt::print("{}tested on {} {}, with the {} history and the threshold {}\n\n", account.text,
             request.saved ? "all" : "the last", counted(tested.rows(), "job"), request.history, request.threshold);
  forecasts.print();
  note(arguments, describe(*account.path));
}

}  // namespace

Command jobs_command() {
  return {"jobs", "Predict which of a cluster's jobs will fail, from its workload log",
          "jobs cluster.swf.gz -o failures.safetensors --report report", jobs_options(), predict_failing_jobs};
}

}  // namespace fascicle::cli
