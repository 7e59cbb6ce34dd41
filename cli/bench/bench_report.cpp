#include "cli/bench/bench_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "cli/output.hpp"
#include "cli/pictures/chart.hpp"

namespace fascicle::cli {
namespace {

/// In a rollout it is the instances' mean, rounded.
std::size_t samples_of(const BenchRow& row) { return (row.times.samples + row.instances / 2) / row.instances; }

double links_per_second(const BenchRow& row, double ms) { return row.times.links / ms * 1e3; }

/// The figures that every round measures, by their names in JSON and CSV.
std::vector<std::pair<std::string, Spread>> spreads_of(const Times& times) {
  return {{"cpu_single_ms", times.cpu_single},
          {"cpu_batch_ms", times.cpu_batch},
          {"gpu_batch_ms", times.gpu_batch},
          {"gpu_over_cpu", times.gpu_over_cpu}};
}

/// The first row from which the GPU stays ahead of the CPU's batch.
const BenchRow* first_win(const std::vector<BenchRow>& rows) {
  const BenchRow* first = nullptr;
  for (std::size_t i = rows.size(); i-- > 0 && rows[i].times.gpu_batch.median < rows[i].times.cpu_batch.median;)
    first = &rows[i];
  return first;
}

const Path& last_path(const std::vector<BenchRow>& rows) {
  const Times& times = rows.back().times;
  return times.gpu_path ? *times.gpu_path : times.cpu_path;
}

Json row_as_json(const BenchRow& row) {
  const Times& times = row.times;
  Json json{{"model", row.model},
            {"instances", row.instances},
            {"samples", samples_of(row)},
            {"neurons", row.plan.neurons},
            {"links", row.plan.links}};
  for (const auto& [name, spread] : spreads_of(times))
    json.update({{name, spread.median}, {name + "_lowest", spread.lowest}, {name + "_highest", spread.highest}});
  json.update({{"gpu_total_ms", times.gpu_total},
               {"singles_timed", times.singles_timed},
               {"cpu_precision", times.cpu_path.precision},
               {"gpu_precision", times.gpu_path ? Json(times.gpu_path->precision) : Json()}});
  return json;
}

void print_bench_json(const Arguments& arguments, const std::vector<BenchRow>& rows, const Call& call) {
  Json json{{"rows", Json::array()}, {"rounds", arguments.count("--rounds")}};
  for (const BenchRow& row : rows) json["rows"].push_back(row_as_json(row));
  if (arguments.has("MODEL"))
    json["gpu_wins_from"] = first_win(rows) != nullptr ? Json(first_win(rows)->instances) : Json();
  if (call.environment) {
    json.update({{"environment", arguments.text("--environment")},
                 {"episodes", call.rollout.episodes},
                 {"steps", call.rollout.steps}});
  }
  print(json, last_path(rows));
}

std::string time_text(double ms) { return ms < 999.5 ? fmt::format("{:.3g}", ms) : fmt::format("{:.0f}", ms); }
std::string ratio_text(double ratio) { return fmt::format("{:.{}f}x", ratio, ratio < 1 ? 3 : 1); }

/// The names of a row's columns, and its cells.
std::vector<std::pair<std::string, std::string>> cells_of(const Arguments& arguments, const BenchRow& row) {
  const Times& times = row.times;
  const auto with_range = [&](const Spread& spread, std::string (*text)(double)) {
    if (arguments.count("--rounds") == 1) return text(spread.median);
    return fmt::format("{} ({}-{})", text(spread.median), text(spread.lowest), text(spread.highest));
  };
  std::vector<std::pair<std::string, std::string>> cells{{"model", row.model},
                                                         {"instances", std::to_string(row.instances)},
                                                         {"links", std::to_string(row.plan.links)},
                                                         {"single ms", with_range(times.cpu_single, time_text)}};
  const auto add_batch = [&](const char* name, const Spread& time, const Path& path) {
    cells.emplace_back(name, with_range(time, time_text));
    if (arguments.text("--precision") != "float32") cells.emplace_back("precision", path.precision);
    cells.emplace_back("links/s", fmt::format("{:.2e}", links_per_second(row, time.median)));
    cells.emplace_back("speed-up", ratio_text(times.cpu_single.median / time.median));
  };
  add_batch("CPU ms", times.cpu_batch, times.cpu_path);
  if (!times.gpu_path) return cells;
  add_batch("GPU ms", times.gpu_batch, *times.gpu_path);
  cells.emplace_back("over CPU", with_range(times.gpu_over_cpu, ratio_text));
  cells.emplace_back("with start ms", time_text(times.gpu_total));
  return cells;
}

void print_bench_table(const Arguments& arguments, const std::vector<BenchRow>& rows) {
  std::vector<std::vector<std::string>> table(1);
  for (const auto& [name, cell] : cells_of(arguments, rows[0])) table[0].push_back(name);
  for (const BenchRow& row : rows) {
    table.emplace_back();
    for (const auto& [name, cell] : cells_of(arguments, row)) table.back().push_back(cell);
  }
  print_table(table);
}

void print_verdict(const std::vector<BenchRow>& rows) {
  const BenchRow* win = first_win(rows);
  if (win == nullptr) return fmt::print("\nThe GPU does not stay ahead of the CPU at these sizes.\n");
  const Times& times = win->times;
  const double calls =
      std::ceil((times.gpu_total - times.gpu_batch.median) / (times.cpu_batch.median - times.gpu_batch.median));
  fmt::print("\nThe GPU wins from {}, where it repays its start and the copies in {}.\n",
             counted(win->instances, "instance"), counted(std::size_t(std::max(calls, 1.0)), "call"));
  if (times.gpu_over_cpu.lowest < 1) fmt::print("At that size the CPU was ahead in at least one round.\n");
}

std::string describe_call(const Call& call, const BenchRow& row) {
  if (call.environment) {
    return fmt::format("a rollout of {} of at most {}", counted(call.rollout.episodes, "episode"),
                       counted(call.rollout.steps, "step"));
  }
  return fmt::format("{} over {}", call.trainer.empty() ? "a run" : "an epoch", counted(samples_of(row), "sample"));
}

/// The times that the chart draws.
std::vector<std::pair<std::string, double>> ways_of(const Times& times) {
  std::vector<std::pair<std::string, double>> ways{{"cpu_single", times.cpu_single.median},
                                                   {"cpu_batch", times.cpu_batch.median}};
  if (times.gpu_path) ways.insert(ways.end(), {{"gpu_batch", times.gpu_batch.median}, {"gpu_total", times.gpu_total}});
  return ways;
}

/// The numbers of a row of bench.csv. Those of release 0.1.0 come first, so that they keep their places.
std::vector<std::pair<std::string, double>> figures_of(const BenchRow& row) {
  std::vector<std::pair<std::string, double>> figures{
      {"instances", double(row.instances)}, {"samples", double(samples_of(row))}, {"links", double(row.plan.links)}};
  for (const auto& [name, time] : ways_of(row.times)) figures.emplace_back(name + "_ms", time);
  if (row.times.gpu_path) figures.emplace_back("gpu_over_cpu", row.times.gpu_over_cpu.median);
  for (const auto& [name, spread] : spreads_of(row.times)) {
    if (std::isnan(spread.median)) continue;
    figures.insert(figures.end(), {{name + "_lowest", spread.lowest}, {name + "_highest", spread.highest}});
  }
  return figures;
}

void write_bench_table(const Report& report, const std::vector<BenchRow>& rows) {
  std::vector<TableWriter::Column> columns{{"model"}};
  for (const BenchRow& row : rows) columns[0].labels.push_back(row.model);
  for (const auto& [name, figure] : figures_of(rows[0])) columns.push_back({name});
  TableWriter table(report / "bench.csv", columns);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    std::vector<float> cells{float(i)};
    for (const auto& [name, figure] : figures_of(rows[i])) cells.push_back(float(figure));
    table.write(cells);
  }
  table.commit();
}

Chart bench_chart(const std::vector<BenchRow>& rows, bool sweep) {
  Chart chart{.title = sweep ? rows[0].model : "The built-in networks",
              .x_name = sweep ? "instances, as a power of 2" : "row of bench.csv",
              .y_name = "links per second",
              .logarithmic = true};
  for (const auto& [name, time] : ways_of(rows[0].times)) chart.curves.push_back({name, chart.curves.size(), {}});
  for (const BenchRow& row : rows) {
    chart.x.push_back(sweep ? std::log2(float(row.instances)) : float(chart.x.size() + 1));
    std::size_t curve = 0;
    for (const auto& [name, time] : ways_of(row.times))
      chart.curves[curve++].y.push_back(float(links_per_second(row, time)));
  }
  return chart;
}

}  // namespace

void print_bench(const Arguments& arguments, const std::vector<BenchRow>& rows, const Call& call) {
  if (arguments.flag("--json")) return print_bench_json(arguments, rows, call);
  const BenchRow& last = rows.back();
  print_bench_table(arguments, rows);
  if (arguments.has("MODEL") && last.times.gpu_path) print_verdict(rows);
  note(arguments,
       fmt::format("a call is {}; single takes one instance at a time on one thread{}", describe_call(call, rows[0]),
                   last.times.singles_timed < last.instances ? ", scaled up from the first few" : ""));
  if (const std::size_t rounds = arguments.count("--rounds"); rounds > 1)
    note(arguments,
         fmt::format("a figure is the median of {} rounds, with the lowest and highest in brackets", rounds));
  note(arguments, (last.times.gpu_path ? "" : "no GPU was timed; ") + describe(last_path(rows)));
}

void write_bench_report(const Report& report, const Arguments& arguments, const std::vector<BenchRow>& rows) {
  write_bench_table(report, rows);
  write_text(report / "bench.svg", bench_chart(rows, arguments.has("MODEL")).svg());
}

}  // namespace fascicle::cli
