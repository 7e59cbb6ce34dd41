#include "cli/bench/bench_timing.hpp"

#include <algorithm>
#include <chrono>
#include <deque>
#include <functional>
#include <numeric>
#include <utility>

#include "cli/train/train_options.hpp"

namespace fascicle::cli {
namespace {

double milliseconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

/// A batch with its data and its outputs on its device.
class Runner {
 public:
  Runner(const Network& network, const BatchOptions& options, const Data& data, const std::string& trainer)
      : batch_(network, options),
        inputs_(data.input_view(), options.device),
        targets_(data.target_view(), options.device),
        outputs_(trainer.empty() ? Shape{options.instances, data.rows(), data.widths.outputs} : Shape{1},
                 options.device) {
    if (!trainer.empty())
      trainer_.emplace(batch_, inputs_, network.unsupervised ? View() : View(targets_),
                       TrainOptions{.trainer = trainer});
  }

  void call() { trainer_ ? trainer_->epoch() : batch_.run(inputs_, outputs_); }
  [[nodiscard]] std::vector<float> fetch() const { return trainer_ ? batch_.parameters() : outputs_.to_vector(); }
  [[nodiscard]] Batch& batch() { return batch_; }

 private:
  Batch batch_;
  Array inputs_;
  Array targets_;
  Array outputs_;
  std::optional<Trainer> trainer_;
};

/// The median time for each runner to be called once, over bursts with one wait each.
double median_call(std::deque<Runner>& runners) {
  const auto burst_of = [&](int calls) {
    return milliseconds([&] {
             for (int i = 0; i < calls; ++i)
               for (Runner& runner : runners) runner.call();
             runners.back().batch().wait();
           }) /
           calls;
  };
  burst_of(1);  // warms up
  std::vector<double> times{burst_of(1)};
  const int calls = int(std::clamp(3 / times[0], 1.0, 50.0));
  while (times.size() < 9 && std::reduce(times.begin(), times.end()) < 500) times.push_back(burst_of(calls));
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

Stopwatch::Stopwatch(const BatchOptions& options, std::string trainer) : cpu_(options), trainer_(std::move(trainer)) {
  if (options.device.starts_with("cpu")) return;
  gpu_start_ = milliseconds([&] {
    if (options.device == "auto" && !devices().front().gpu) return;
    (void)Array({1}, options.device).to_vector();
    gpu_ = options;
  });
  cpu_.device = "cpu";
  if (gpu_) cpu_.schedule = cpu_.variant = "auto";
}

double Stopwatch::links(const Network& network, const Data& data) const {
  const TrainOptions training{.trainer = trainer_};
  return double(plan(network).links) * double(data.rows() * (has_particles(training) ? training.particles : 1));
}

Times Stopwatch::time(const Network& network, const Data& data, std::size_t instances) const {
  Times times;
  std::deque<Runner> runners;
  BatchOptions options = cpu_;
  options.instances = instances;
  Batch& batch = runners.emplace_back(network, options, data, trainer_).batch();
  const std::vector<float> weights = gpu_ ? batch.parameters() : std::vector<float>();
  times.cpu_batch = median_call(runners);
  times.path = batch.path();

  runners.clear();
  options.instances = options.threads = 1;
  times.singles_timed = std::min(instances, std::size_t(std::clamp(2e8 / links(network, data), 1.0, 4096.0)));
  for (; runners.size() < times.singles_timed; ++options.seed) runners.emplace_back(network, options, data, trainer_);
  times.cpu_single = median_call(runners) * double(instances) / double(times.singles_timed);
  if (!gpu_) return times;

  runners.clear();
  options = *gpu_;
  options.instances = instances;
  if (!weights.empty()) options.parameters = weights;
  times.gpu_total = gpu_start_ + milliseconds([&] {
                      runners.emplace_back(network, options, data, trainer_).call();
                      (void)runners[0].fetch();
                    });
  times.gpu_batch = median_call(runners);
  times.path = runners[0].batch().path();
  return times;
}

}  // namespace fascicle::cli
