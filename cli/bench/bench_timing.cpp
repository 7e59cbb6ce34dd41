#include "cli/bench/bench_timing.hpp"

#include <algorithm>
#include <chrono>
#include <deque>
#include <functional>
#include <numeric>
#include <vector>

#include "cli/train/train_options.hpp"

namespace fascicle::cli {
namespace {

double milliseconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

Spread spread_of(std::vector<double> values) {
  if (values.empty()) return {};
  std::ranges::sort(values);
  return {std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]), values.front(), values.back()};
}

/// A batch with its data and its outputs on its device.
class Runner {
 public:
  Runner(const Network& network, const BatchOptions& options, const Call& call)
      : call_(call), batch_(network, options), samples_(options.instances * call.data.rows()) {
    if (call.environment) return;
    inputs_ = Array(call.data.input_view(), options.device);
    if (call.trainer.empty()) {
      outputs_ = Array(Shape{options.instances, call.data.rows(), call.data.widths.outputs}, options.device);
      return;
    }
    targets_ = Array(call.data.target_view(), options.device);
    trainer_.emplace(batch_, inputs_, network.unsupervised ? View() : View(targets_),
                     TrainOptions{.trainer = call.trainer});
  }

  void call() {
    if (!call_.environment) return trainer_ ? trainer_->epoch() : batch_.run(inputs_, outputs_);
    const Rollout rollout = batch_.rollout(*call_.environment, call_.rollout);
    samples_ = std::accumulate(rollout.lengths.begin(), rollout.lengths.end(), std::size_t{0});
  }
  /// Copies the results to the host, where a rollout's are already.
  void fetch() const {
    if (!call_.environment) (void)(trainer_ ? batch_.parameters() : outputs_.to_vector());
  }
  [[nodiscard]] Batch& batch() { return batch_; }
  /// Of the last call, over all instances.
  [[nodiscard]] std::size_t samples() const { return samples_; }

 private:
  const Call& call_;
  Batch batch_;
  std::size_t samples_;
  Array inputs_{Shape{1}};
  Array targets_{Shape{1}};
  Array outputs_{Shape{1}};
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
  while (times.size() < 7 && std::reduce(times.begin(), times.end()) < 100) times.push_back(burst_of(calls));
  return spread_of(times).median;
}

/// Scales by the samples and not by the instances, because episodes differ in length.
double time_singles(const Network& network, BatchOptions options, const Call& call, const Times& times) {
  options.instances = options.threads = 1;
  std::deque<Runner> runners;
  for (; runners.size() < times.singles_timed; ++options.seed) runners.emplace_back(network, options, call);
  const double time = median_call(runners);
  std::size_t samples = 0;
  for (const Runner& runner : runners) samples += runner.samples();
  return time * double(times.samples) / double(samples);
}

double links_a_sample(const Network& network, const Call& call) {
  const TrainOptions training{.trainer = call.trainer};
  return double(plan(network).links) * double(has_particles(training) ? training.particles : 1);
}

}  // namespace

Stopwatch::Stopwatch(const BatchOptions& options, std::size_t rounds) : cpu_(options), rounds_(rounds) {
  if (options.device.starts_with("cpu")) return;
  gpu_start_ = milliseconds([&] {
    if (options.device == "auto" && !devices().front().gpu) return;
    (void)Array({1}, options.device).to_vector();
    gpu_ = options;
  });
  cpu_.device = "cpu";
  if (gpu_) cpu_.schedule = cpu_.variant = "auto";
}

Times Stopwatch::time(const Network& network, const Call& call, std::size_t instances) const {
  Times times;
  std::vector<double> cpu_single, cpu_batch, gpu_batch, gpu_over_cpu;
  const double links = links_a_sample(network, call);
  for (std::size_t round = 0; round < rounds_; ++round) {
    std::deque<Runner> runners;
    BatchOptions options = cpu_;
    options.instances = instances;
    Runner& on_cpu = runners.emplace_back(network, options, call);
    const std::vector<float> weights = gpu_ ? on_cpu.batch().parameters() : std::vector<float>();
    cpu_batch.push_back(median_call(runners));
    times.cpu_path = on_cpu.batch().path();
    times.samples = on_cpu.samples();
    times.links = links * double(times.samples);
    runners.clear();

    times.singles_timed =
        std::min(instances, std::size_t(std::clamp(1e8 * double(instances) / times.links, 1.0, 4096.0)));
    cpu_single.push_back(time_singles(network, cpu_, call, times));
    if (!gpu_) continue;

    options = *gpu_;
    options.instances = instances;
    if (!weights.empty()) options.parameters = weights;
    const double first_call = milliseconds([&] {
      runners.emplace_back(network, options, call).call();
      runners[0].fetch();
    });
    if (round == 0) times.gpu_total = gpu_start_ + first_call;
    gpu_batch.push_back(median_call(runners));
    gpu_over_cpu.push_back(cpu_batch.back() / gpu_batch.back());
    times.gpu_path = runners[0].batch().path();
  }
  times.cpu_single = spread_of(cpu_single);
  times.cpu_batch = spread_of(cpu_batch);
  times.gpu_batch = spread_of(gpu_batch);
  times.gpu_over_cpu = spread_of(gpu_over_cpu);
  return times;
}

}  // namespace fascicle::cli
