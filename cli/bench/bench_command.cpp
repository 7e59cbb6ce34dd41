#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <random>

#include "cli/bench/bench_timing.hpp"
#include "cli/destinations.hpp"
#include "cli/network_kinds.hpp"
#include "cli/output.hpp"
#include "cli/pictures/chart.hpp"
#include "cli/setup.hpp"
#include "cli/train/train_options.hpp"

namespace fascicle::cli {
namespace {

struct Row {
  std::string model;
  std::size_t instances;
  std::size_t samples;
  PlanSummary plan;
  double links_a_call;
  Times times;

  [[nodiscard]] double links_per_second(double ms) const { return links_a_call / ms * 1e3; }
};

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

Row measure(const Stopwatch& stopwatch, const std::string& model, const Network& network, const Data& data,
            std::size_t instances) {
  const PlanSummary summary = plan(network);
  return {model,
          instances,
          data.rows(),
          summary,
          stopwatch.links(network, data) * double(instances),
          stopwatch.time(network, data, instances)};
}

std::vector<Row> built_in_rows(const Arguments& arguments, const Stopwatch& stopwatch) {
  using Size = std::array<std::size_t, 3>;
  std::vector<Row> rows;
  for (auto [width, layers, instances] :
       {Size{192, 8, 1}, {1024, 8, 1}, {512, 8, 16}, {256, 2, 256}, {64, 8, 4096}, {16, 4, 65536}}) {
    if (arguments.has("--instances")) instances = arguments.count("--instances");
    std::vector<std::size_t> sizes(layers + 2, width);
    sizes.front() = sizes.back() = 1;
    const Network network = mlp(sizes);
    rows.push_back(measure(stopwatch, fmt::format("table/{}x{}x{}", width, layers, instances), network,
                           samples_for(arguments, network, {}), instances));
  }
  return rows;
}

std::vector<Row> model_rows(const Arguments& arguments, const Stopwatch& stopwatch) {
  Network network;
  Data data;
  if (arguments.has("DATA")) {
    Setup setup = open_setup(arguments);
    network = std::move(setup.model.network);
    data = setup.data.read(arguments.has("--samples") ? arguments.count("--samples") : all_samples);
    if (data.patches) data = some_rows(data, 0, data.rows());
  } else {
    network = open_model(arguments).network;
  }
  data = samples_for(arguments, network, data);
  const auto row_for = [&](std::size_t count) {
    return measure(stopwatch, arguments.text("MODEL"), network, data, count);
  };
  if (arguments.has("--instances")) return {row_for(arguments.count("--instances"))};

  // The sweep ends before a call would take seconds, or the weights and outputs a gigabyte.
  const double floats = double(network.parameter_count() + data.targets.size());
  std::vector<Row> rows{row_for(1)};
  for (std::size_t count = 16; count <= 65536 && rows.back().times.cpu_batch < 200 && floats * double(count) < 2.5e8;
       count *= 16)
    rows.push_back(row_for(count));
  return rows;
}

/// The first row from which the GPU stays ahead of the CPU's batch.
const Row* first_win(const std::vector<Row>& rows) {
  const Row* first = nullptr;
  for (std::size_t i = rows.size(); i-- > 0 && rows[i].times.gpu_batch < rows[i].times.cpu_batch;) first = &rows[i];
  return first;
}

Json as_json(const Row& row) {
  const Times& times = row.times;
  return {{"model", row.model},
          {"instances", row.instances},
          {"samples", row.samples},
          {"neurons", row.plan.neurons},
          {"links", row.plan.links},
          {"cpu_single_ms", times.cpu_single},
          {"cpu_batch_ms", times.cpu_batch},
          {"gpu_batch_ms", times.gpu_batch},
          {"gpu_total_ms", times.gpu_total},
          {"singles_timed", times.singles_timed}};
}

void print_rows(const std::vector<Row>& rows, bool gpu) {
  std::vector<std::vector<std::string>> table{
      {"model", "instances", "links", "single ms", "CPU ms", "links/s", "speed-up"}};
  if (gpu) table[0].insert(table[0].end(), {"GPU ms", "links/s", "speed-up", "over CPU", "with start ms"});
  const auto time = [](double ms) { return ms < 1000 ? fmt::format("{:.3g}", ms) : fmt::format("{:.0f}", ms); };
  const auto ratio = [](double slow, double fast) { return fmt::format("{:.{}f}x", slow / fast, slow < fast ? 3 : 1); };
  for (const Row& row : rows) {
    const Times& t = row.times;
    const auto speed = [&](double ms) { return fmt::format("{:.2e}", row.links_per_second(ms)); };
    auto& cells = table.emplace_back(std::vector{row.model, std::to_string(row.instances),
                                                 std::to_string(row.plan.links), time(t.cpu_single), time(t.cpu_batch),
                                                 speed(t.cpu_batch), ratio(t.cpu_single, t.cpu_batch)});
    if (!gpu) continue;
    cells.insert(cells.end(), {time(t.gpu_batch), speed(t.gpu_batch), ratio(t.cpu_single, t.gpu_batch),
                               ratio(t.cpu_batch, t.gpu_batch), time(t.gpu_total)});
  }
  print_table(table);
}

void print_verdict(const std::vector<Row>& rows) {
  const Row* win = first_win(rows);
  if (win == nullptr) return fmt::print("\nThe GPU does not stay ahead of the CPU at these sizes.\n");
  const Times& times = win->times;
  const double calls = std::ceil((times.gpu_total - times.gpu_batch) / (times.cpu_batch - times.gpu_batch));
  fmt::print("\nThe GPU wins from {}, where it repays its start and the copies in {}.\n",
             counted(win->instances, "instance"), counted(std::size_t(std::max(calls, 1.0)), "call"));
}

void write_report(const Report& report, const std::vector<Row>& rows, const Arguments& arguments) {
  const bool sweep = arguments.has("MODEL");
  Chart chart{.title = sweep ? rows[0].model : "The built-in networks",
              .x_name = sweep ? "instances, as a power of 2" : "row of bench.csv",
              .y_name = "links per second",
              .logarithmic = true};
  std::vector<TableWriter::Column> columns{{"model"}, {"instances"}, {"samples"}, {"links"}};
  for (const Row& row : rows) {
    columns[0].labels.push_back(row.model);
    chart.x.push_back(sweep ? std::log2(float(row.instances)) : float(chart.x.size() + 1));
  }
  std::vector<std::pair<std::string, double Times::*>> ways{{"cpu_single", &Times::cpu_single},
                                                            {"cpu_batch", &Times::cpu_batch}};
  if (!std::isnan(rows[0].times.gpu_batch))
    ways.insert(ways.end(), {{"gpu_batch", &Times::gpu_batch}, {"gpu_total", &Times::gpu_total}});
  for (const auto& [name, time] : ways) {
    columns.push_back({name + "_ms"});
    chart.curves.push_back({name, chart.curves.size(), {}});
    for (const Row& row : rows) chart.curves.back().y.push_back(float(row.links_per_second(row.times.*time)));
  }

  TableWriter table(report / "bench.csv", columns);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    std::vector<float> cells{float(i), float(rows[i].instances), float(rows[i].samples), float(rows[i].plan.links)};
    for (const auto& [name, time] : ways) cells.push_back(float(rows[i].times.*time));
    table.write(cells);
  }
  table.commit();
  write_text(report / "bench.svg", chart.svg());
}

void bench(const Arguments& arguments) {
  const BatchOptions options = batch_options(arguments, HUGE_VAL);
  if (options.device == "reference") arguments.reject("--device", "auto, cpu, cuda[:N] or opencl[:N] here");
  const Report report = prepare_destinations(arguments);
  const Stopwatch stopwatch(options, arguments.text("--trainer"));
  const std::vector<Row> rows = (arguments.has("MODEL") ? model_rows : built_in_rows)(arguments, stopwatch);
  if (report) write_report(report, rows, arguments);

  const Path& path = rows.back().times.path;
  if (arguments.flag("--json")) {
    Json object{{"rows", Json::array()}};
    for (const Row& row : rows) object["rows"].push_back(as_json(row));
    if (arguments.has("MODEL"))
      object["gpu_wins_from"] = first_win(rows) != nullptr ? Json(first_win(rows)->instances) : Json();
    return print(object, path);
  }
  print_rows(rows, stopwatch.has_gpu());
  if (arguments.has("MODEL") && stopwatch.has_gpu()) print_verdict(rows);
  note(arguments,
       fmt::format("a call is {} over {}; single takes one instance at a time on one thread{}",
                   arguments.has("--trainer") ? "an epoch" : "a run", counted(rows[0].samples, "sample"),
                   rows.back().times.singles_timed < rows.back().instances ? ", scaled up from the first few" : ""));
  note(arguments, (stopwatch.has_gpu() ? "" : "no GPU was timed; ") + describe(path));
}

}  // namespace

Command bench_command() {
  return {"bench", "Time MODEL, or six built-in networks, on the CPU and on a GPU, to see whether that is worth it",
          "bench mlp:9,15,6,1 --samples 100",
          joined({model_options(false),
                  data_options(),
                  {{"--samples", "N", "rows in a call [those of DATA, or 1; 256 for a trainer]"},
                   {"--trainer", trainer_choices(), "time an epoch of training by this rule [time a run]"},
                   {"--report", "FOLDER", "write the times as bench.csv and bench.svg"}}}),
          bench};
}

}  // namespace fascicle::cli
