#include "bench/jobs.hpp"

#include <fmt/core.h>

#include "bench/timing.hpp"
#include "studies/job_forecast.hpp"
#include "studies/job_log.hpp"
#include "studies/job_training.hpp"

namespace fascicle::bench {
namespace {

using namespace studies;

void time_reading_jobs(benchmark::State& state, const std::filesystem::path& file) {
  std::size_t jobs = 0;
  while (state.KeepRunning()) jobs = job_features(read_job_log(file).jobs, History::causal).rows();
  state.SetLabel(fmt::format("{} jobs and their features", jobs));
}

// The time is that of the iterations and their checks, from the particles' start.
void time_job_swarm(benchmark::State& state, const std::filesystem::path& file, const std::string& device) {
  const Data features = job_features(read_job_log(file).jobs, History::paper);
  const JobTraining study(features, default_job_training(FeatureSet::paper));
  const Data tested =
      select_features(features, study.network.columns.inputs, first_test_job(features.rows()), features.rows());
  TrainOptions options = study.train_options("pso");
  if (device == "cpu") options.epochs /= 20;  // to keep a run short
  Batch batch(study.network, {.device = device});

  TrainOptions first = options;
  first.epochs = 1;
  train(batch, study.training.input_view(), study.training.target_view(), first);  // compiles the kernels
  while (state.KeepRunning()) {
    state.PauseTiming();
    Trainer trainer(batch, study.training.input_view(), study.training.target_view(), options);
    batch.wait();
    state.ResumeTiming();
    state.counters["seconds"] = trainer.run().seconds;
  }
  state.counters["auc"] = JobForecast(batch.run(tested.input_view()), tested.targets, 0.5).metrics.auc;
  state.SetLabel(fmt::format("{} iterations of {} particles on {} jobs", options.epochs, options.particles,
                             study.training.rows()));
}

}  // namespace

void add_job_logs(const std::filesystem::path& folder, const std::vector<std::string>& devices) {
  add_guarded("jobs/read",
              [=](benchmark::State& state) { time_reading_jobs(state, folder / "LPC-EGEE-2004-1.2-cln.swf.gz"); });
  for (const std::string& device : devices) {
    add_guarded("jobs/swarm/" + device.substr(0, device.find(':')), [=](benchmark::State& state) {
      time_job_swarm(state, folder / "CTC-SP2-1996-3.1-cln.swf.gz", device);
    });
  }
}

}  // namespace fascicle::bench
