#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <memory>
#include <string>

namespace fascicle::bench {

/// Something to time, set up and checked.
class Subject {
 public:
  virtual ~Subject() = default;

  virtual void call() = 0;
  virtual void wait() {}
  /// Links times samples times instances, in one call.
  [[nodiscard]] virtual double links() const = 0;
  [[nodiscard]] virtual std::string label() const = 0;
  /// Further figures to report.
  [[nodiscard]] virtual benchmark::UserCounters counters() const { return {}; }
};

/// Registers a benchmark that fails if it throws.
void add_guarded(const std::string& name, const std::function<void(benchmark::State&)>& measure);

/// Registers a benchmark that times bursts of calls with one wait at the end of each. Its `Time` is the mean call;
/// `median_us` and `links/s` are those of the median burst. The subject is made only if the benchmark runs.
void add_benchmark(const std::string& name, const std::function<std::unique_ptr<Subject>()>& make);

/// Runs those that the command line picks. Unless `timed`, subjects are only set up and checked.
/// False if one of them failed.
[[nodiscard]] bool run_benchmarks(bool timed);

}  // namespace fascicle::bench
