#include "bench/timing.hpp"

#include <algorithm>
#include <chrono>
#include <exception>
#include <vector>

namespace fascicle::bench {
namespace {

class Measurement {
 public:
  explicit Measurement(std::unique_ptr<Subject> subject) : subject_(std::move(subject)) {
    constexpr double burst_seconds = 5e-3;
    time_burst();  // compiles kernels and warms caches
    burst_ = static_cast<int>(std::clamp(burst_seconds / time_burst(), 1.0, 50.0));
    while (seconds_.size() < 4) seconds_.push_back(time_burst());
  }

  void report_to(benchmark::State& state) {
    while (state.KeepRunningBatch(burst_)) seconds_.push_back(time_burst());
    std::ranges::sort(seconds_);
    const double median = seconds_[seconds_.size() / 2];
    state.counters = subject_->counters();
    state.counters["median_us"] = median * 1e6;
    state.counters["links/s"] = subject_->links() / median;
    state.SetLabel(subject_->label());
  }

 private:
  /// The seconds a call took.
  double time_burst() {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < burst_; ++i) subject_->call();
    subject_->wait();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / burst_;
  }

  std::unique_ptr<Subject> subject_;
  int burst_ = 1;
  std::vector<double> seconds_;
};

// The library enters a benchmark several times while it settles on a count, so the latest one's set-up is kept.
std::string latest_name;
std::unique_ptr<Measurement> latest;
bool all_passed = true;
bool only_checking = false;

}  // namespace

void add_guarded(const std::string& name, const std::function<void(benchmark::State&)>& measure) {
  const auto guarded = [measure](benchmark::State& state) {
    try {
      measure(state);
    } catch (const std::exception& error) {
      all_passed = false;
      state.SkipWithError(error.what());
    }
  };
  benchmark::RegisterBenchmark(name.c_str(), guarded)->Unit(benchmark::kMicrosecond);
}

void add_benchmark(const std::string& name, const std::function<std::unique_ptr<Subject>()>& make) {
  add_guarded(name, [name, make](benchmark::State& state) {
    if (only_checking) {
      while (state.KeepRunningBatch(1'000'000'000)) make();  // the most iterations, so that it is entered once
      return;
    }
    if (name != latest_name || !latest) {
      latest.reset();  // frees its memory first
      latest = std::make_unique<Measurement>(make());
      latest_name = name;
    }
    latest->report_to(state);
  });
}

bool run_benchmarks(bool timed) {
  only_checking = !timed;
  benchmark::RunSpecifiedBenchmarks();
  latest.reset();  // while the GPU drivers are still loaded
  return all_passed;
}

}  // namespace fascicle::bench
