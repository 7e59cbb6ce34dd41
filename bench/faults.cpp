#include "bench/faults.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>

#include "analysis/fault_runner.hpp"
#include "bench/fann.hpp"
#include "bench/timing.hpp"
#include "bench/workloads.hpp"

namespace fascicle::bench {
namespace {

// A network that has learnt 1,000 of MNIST's digits or, where those are not to be had, random rows of their size.
struct DigitReader {
  DigitReader() {
    constexpr std::size_t rows = 1000;
    if (const char* folder = std::getenv("FASCICLE_TEST_DATA")) {
      const std::filesystem::path mnist = std::filesystem::path(folder) / "data" / "mnist";
      const DataOptions options{.widths = {784, 10}, .target_file = mnist / "t10k-labels-idx1-ubyte.gz"};
      data = DataReader(mnist / "t10k-images-idx3-ubyte.gz", options).read(rows);
      source = "digits";
    } else {
      data = {{784, 10}, random_values(rows * 784, 0), random_values(rows * 10, 0)};
    }
    Batch batch(mlp({784, 32, 10}), {.device = "cpu", .threads = 1});
    train(batch, data.input_view(), data.target_view(),
          {.trainer = "adam", .settings = {{"rate", 0.01}}, .epochs = 10});
    network = batch.network().with_parameters(batch.parameters());
  }

  /// So many of the faults, evenly spread.
  [[nodiscard]] std::vector<Fault> some_faults(std::size_t count) const {
    const std::vector<Fault> all = analysis::every_link(network);
    std::vector<Fault> some;
    for (std::size_t i = 1; i <= count; ++i) some.push_back(all[i * all.size() / count - 1]);
    return some;
  }

  void require_error(const Fault& fault, float error) const {
    Network damaged = network;
    damaged.faults = {fault};
    const float expected = Batch(damaged, {.device = "reference"}).loss(data.input_view(), data.target_view())[0];
    if (std::abs(error - expected) <= 2e-5F * expected) return;
    throw Error(fmt::format("wrong result: {} gives {:.9g} for {:.9g}", to_string(fault), error, expected));
  }

  Data data;
  std::string source = "random rows";
  Network network;
};

const DigitReader& digit_reader() {
  static const DigitReader reader;
  return reader;
}

/// `call` tries so many of the faults, and `campaign_ms` is the median time that all of them would take.
void time_campaign(benchmark::State& state, std::size_t tried, const std::function<void()>& call) {
  std::vector<double> times;
  while (state.KeepRunning()) {
    const auto start = std::chrono::steady_clock::now();
    call();
    times.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(times);
  const DigitReader& reader = digit_reader();
  const std::size_t all = plan(reader.network).links;
  state.counters["campaign_ms"] = times[times.size() / 2] * double(all) / double(tried);
  state.SetLabel(fmt::format("{} of {} faults x {} {}", tried, all, reader.data.rows(), reader.source));
}

// All is timed, from listing the links to their ranking, and the copy of the data to the device too.
void campaign_on(benchmark::State& state, const BatchOptions& options) {
  const DigitReader& reader = digit_reader();
  std::vector<Fault> faults;
  std::vector<float> errors;
  std::vector<std::size_t> ranking;
  const auto call = [&] {
    faults = analysis::every_link(reader.network);
    errors = analysis::FaultRunner({reader.network}, reader.data, {.batch = options}).errors(faults);
    ranking = analysis::most_critical_first(errors, options.device);
  };
  call();  // compiles the kernels
  for (const std::size_t i : {ranking.front(), ranking.back(), faults.size() / 2}) {
    reader.require_error(faults[i], errors[i]);
  }
  time_campaign(state, faults.size(), call);
}

}  // namespace

void add_fault_campaigns(const std::vector<std::string>& devices) {
  add_guarded("faults/threads", [](benchmark::State& state) { campaign_on(state, {.device = "cpu"}); });
  for (const std::string& device : devices) {
    add_guarded("faults/" + device.substr(0, device.find(':')), [=](benchmark::State& state) {
      campaign_on(state, {.device = device, .threads = device == "cpu" ? 1U : 0U});
    });
  }
#ifdef FASCICLE_BENCH_FANN
  add_guarded("faults/fann", [](benchmark::State& state) {
    const DigitReader& reader = digit_reader();
    const std::vector<Fault> faults = reader.some_faults(100);
    std::vector<float> errors;
    time_campaign(state, faults.size(),
                  [&] { errors = errors_without_links_on_fann(reader.network, reader.data, faults); });
    reader.require_error(faults.back(), errors.back());
  });
#endif
}

}  // namespace fascicle::bench
