#include <fmt/format.h>

#include <array>
#include <cmath>
#include <random>

#include "cli/bench/bench_report.hpp"
#include "cli/destinations.hpp"
#include "cli/episodes/episode_setup.hpp"
#include "cli/network_kinds.hpp"
#include "cli/setup.hpp"
#include "cli/train/train_options.hpp"

namespace fascicle::cli {
namespace {

/// The rows that were read, repeated if more samples are asked for; with none, random ones.
Data samples_for(const Arguments& arguments, const Network& network, const Data& read) {
  const std::size_t usual = read.rows() > 0 ? read.rows() : arguments.has("--trainer") ? 256 : 1;
  const std::size_t samples = arguments.has("--samples") ? arguments.count("--samples") : usual;
  std::mt19937_64 random(arguments.count("--seed", 0));
  const auto filled = [&](const std::vector<float>& given, std::size_t columns) {
    std::vector<float> values(Shape{samples, columns}.count());
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = given.empty() ? std::uniform_real_distribution<float>()(random) : given[i % given.size()];
    return values;
  };
  const Widths widths{network.input_count(), network.output_count()};
  return {widths, filled(read.inputs, widths.inputs), filled(read.targets, widths.outputs)};
}

struct Workload {
  Network network;
  Call call;
};

Workload on_samples(const Arguments& arguments, Network network, const Data& read = {}) {
  Call call{.trainer = arguments.text("--trainer"), .data = samples_for(arguments, network, read)};
  return {std::move(network), std::move(call)};
}

Workload in_environment(Arguments arguments) {
  arguments.given["ENVIRONMENT"] = arguments.text("--environment");
  EpisodeSetup setup = open_episodes(arguments, formats::all_instances);
  return {std::move(setup.model.network),
          {.environment = std::move(setup.environment),
           .rollout = {
               .episodes = arguments.count("--episodes"), .seed = arguments.count("--seed", 0), .steps = setup.steps}}};
}

Workload open_workload(const Arguments& arguments) {
  if (arguments.has("--environment")) return in_environment(arguments);
  if (!arguments.has("DATA")) return on_samples(arguments, open_model(arguments).network);
  Setup setup = open_setup(arguments);
  Data data = setup.data.read(arguments.has("--samples") ? arguments.count("--samples") : all_samples);
  if (data.patches) data = some_rows(data, 0, data.rows());
  return on_samples(arguments, std::move(setup.model.network), data);
}

BenchRow measure(const Stopwatch& stopwatch, const std::string& model, const Workload& work, std::size_t instances) {
  return {model, instances, plan(work.network), stopwatch.time(work.network, work.call, instances)};
}

std::vector<BenchRow> built_in_rows(const Arguments& arguments, const Stopwatch& stopwatch) {
  using Size = std::array<std::size_t, 3>;
  std::vector<BenchRow> rows;
  for (auto [width, layers, instances] :
       {Size{192, 8, 1}, {1024, 8, 1}, {512, 8, 16}, {256, 2, 256}, {64, 8, 4096}, {16, 4, 65536}}) {
    if (arguments.has("--instances")) instances = arguments.count("--instances");
    std::vector<std::size_t> sizes(layers + 2, width);
    sizes.front() = sizes.back() = 1;
    rows.push_back(measure(stopwatch, fmt::format("table/{}x{}x{}", width, layers, instances),
                           on_samples(arguments, mlp(sizes)), instances));
  }
  return rows;
}

std::vector<BenchRow> model_rows(const Arguments& arguments, const Stopwatch& stopwatch, const Workload& work) {
  const auto row_for = [&](std::size_t count) { return measure(stopwatch, arguments.text("MODEL"), work, count); };
  if (arguments.has("--instances")) return {row_for(arguments.count("--instances"))};

  // The sweep ends before a call would take a second, or the weights and outputs a gigabyte.
  const double floats =
      double(work.network.parameter_count() + work.call.data.targets.size() + work.call.rollout.episodes);
  std::vector<BenchRow> rows{row_for(1)};
  for (std::size_t count = 16;
       count <= 65536 && rows.back().times.cpu_batch.median < 60 && floats * double(count) < 2.5e8; count *= 16)
    rows.push_back(row_for(count));
  return rows;
}

void check_kind_of_call(const Arguments& arguments) {
  const bool rollout = arguments.has("--environment");
  if (rollout && !arguments.has("MODEL")) throw UsageError("--environment needs a MODEL, such as mlp:_,16,_");
  for (const char* option : {"DATA", "--samples", "--trainer"}) {
    if (rollout && arguments.has(option))
      throw UsageError(fmt::format("--environment times a rollout, which takes no {}", option));
  }
  for (const char* option : {"--episodes", "--steps", "--set"}) {
    if (!rollout && arguments.has(option)) throw UsageError(fmt::format("{} needs --environment", option));
  }
}

void bench(const Arguments& arguments) {
  check_kind_of_call(arguments);
  const BatchOptions options = batch_options(arguments, HUGE_VAL);
  if (options.device == "reference") arguments.reject("--device", "auto, cpu, cuda[:N] or opencl[:N] here");
  const Report report = prepare_destinations(arguments);
  const Stopwatch stopwatch(options, arguments.count("--rounds"));
  const Workload work =
      arguments.has("MODEL") ? open_workload(arguments) : Workload{{}, {.trainer = arguments.text("--trainer")}};
  const std::vector<BenchRow> rows =
      arguments.has("MODEL") ? model_rows(arguments, stopwatch, work) : built_in_rows(arguments, stopwatch);
  if (report) write_bench_report(report, arguments, rows);
  print_bench(arguments, rows, work.call);
}

}  // namespace

Command bench_command() {
  const Options episodes{{"--environment", "NAME|FILE",
                          fmt::format("time a rollout in a file's environment, or in one of {} [time a run]",
                                      fmt::join(environments(), ", "))},
                         {"--episodes", "N", "of each instance in a call", "1"}};
  return {"bench", "Time MODEL, or six built-in networks, on the CPU and on a GPU, to see whether that is worth it",
          "bench mlp:9,15,6,1 --samples 100",
          joined({model_options(false),
                  data_options(),
                  under("The environment", episodes),
                  environment_options(),
                  {{"--samples", "N", "rows in a call [those of DATA, or 1; 256 for a trainer]"},
                   {"--trainer", trainer_choices(), "time an epoch of training by this rule [time a run]"},
                   {"--rounds", "N", "how often to time it all anew, for the median, the lowest and the highest", "5"},
                   {"--report", "FOLDER", "write the times as bench.csv and bench.svg"}}}),
          bench};
}

}  // namespace fascicle::cli
