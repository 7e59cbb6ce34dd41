#include "cli/train/curves.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cli/output.hpp"
#include "cli/pictures/chart.hpp"

namespace fascicle::cli {
namespace {

constexpr std::array<std::string_view, 5> quartile_names{"lowest", "lower_quartile", "median", "upper_quartile",
                                                         "highest"};
constexpr std::array<std::string_view, 4> series_names{"training", "validation", "current_training",
                                                       "current_validation"};
constexpr std::array<std::string_view, 4> series_labels{"kept training", "kept validation", "current training",
                                                        "current validation"};
constexpr float least_growth = 1.002F;

using CurveRows = std::vector<std::vector<float>>;

/// A row for each check: the epoch, then the Quartiles of the first `series` of series_names.
CurveRows curve_rows(const Curves& curves, std::size_t series) {
  CurveRows table;
  for (std::size_t first = 0; first + Curves::row_width <= curves.rows.size(); first += Curves::row_width) {
    std::vector<float>& row = table.emplace_back();
    std::copy_n(&curves.rows[first], Curves::row_width, std::back_inserter(row));
    if (first + Curves::row_width <= curves.current_rows.size())
      std::copy_n(&curves.current_rows[first + 1], Curves::row_width - 1, std::back_inserter(row));
    row.resize(1 + series * quartile_names.size(), NAN);
  }
  return table;
}

std::vector<float> column_of(const CurveRows& rows, std::size_t column) {
  std::vector<float> values;
  values.reserve(rows.size());
  for (const std::vector<float>& row : rows) values.push_back(row[column]);
  return values;
}

Chart chart_of(const CurveRows& rows, std::size_t series, const std::string& trainer, std::size_t instances) {
  Chart chart{fmt::format("{} trained by {}", counted(instances, "instance"), trainer), "epoch", "mean squared error",
              true, column_of(rows, 0)};
  for (std::size_t s = 0; s < series; ++s) {
    const auto quartile = [&](std::size_t i) { return column_of(rows, 1 + s * quartile_names.size() + i); };
    const auto name = [&](std::string_view what) {
      return fmt::format("{}{}", (series == 1 ? series_names : series_labels).at(s), what);
    };
    chart.curves.push_back({name(instances == 1 ? "" : ", median"), s, quartile(2)});
    // Four bands would hide each other, so the current errors get only their medians.
    if (instances == 1 || series_names.at(s).starts_with("current")) continue;
    chart.curves.push_back({name(", middle half"), s, quartile(1), quartile(3)});
    chart.curves.push_back({.name = name(", lowest"), .colour = s, .y = quartile(0), .dashed = true});
  }
  return chart;
}

void append_check(std::vector<float>& rows, float epoch, const std::vector<float>& training,
                  const std::vector<float>& validation) {
  rows.push_back(epoch);
  for (const auto* errors : {&training, &validation}) std::ranges::copy(quartiles(*errors), std::back_inserter(rows));
}

void write_instances(const std::filesystem::path& file, const TrainOptions& options, const TrainResult& result,
                     std::span<const float> test_mse) {
  std::vector<TableWriter::Column> columns{{"instance"}};
  for (const auto& [name, setting] : options.settings) {
    if (setting.spread) columns.push_back({name});
  }
  columns.push_back({"mse"});
  if (!result.validation_mse.empty()) columns.push_back({"validation_mse"});
  if (!test_mse.empty()) columns.push_back({"test_mse"});
  TableWriter table(file, columns);
  for (std::size_t i = 0; i < result.mse.size(); ++i) {
    std::vector<float> row{float(i)};
    for (const auto& [name, setting] : options.settings) {
      if (setting.spread) row.push_back(float(setting.at(i, result.mse.size())));
    }
    row.push_back(result.mse[i]);
    if (!result.validation_mse.empty()) row.push_back(result.validation_mse[i]);
    if (!test_mse.empty()) row.push_back(test_mse[i]);
    table.write(row);
  }
  table.commit();
}

// A spread is geometric, so its axis is logarithmic.
Chart sweep_chart(const std::string& name, const Setting& setting, const TrainOptions& options,
                  const TrainResult& result, std::span<const float> test_mse) {
  const bool by_mse = options.loss == Loss::mse;
  Chart chart{.title = fmt::format("The final error by {}", name),
              .x_name = name,
              .y_name = by_mse ? "mean squared error" : "loss",
              .logarithmic = true,
              .logarithmic_x = setting.values.front() > 0};
  for (std::size_t i = 0; i < result.mse.size(); ++i) chart.x.push_back(float(setting.at(i, result.mse.size())));
  const auto add = [&](const char* part, std::size_t colour, std::span<const float> errors) {
    if (errors.empty()) return;
    chart.curves.push_back(
        {.name = part, .colour = colour, .y = {errors.begin(), errors.end()}, .line = false, .markers = true});
  };
  add("training", 0, by_mse ? result.mse : result.loss);
  add("validation", 1, result.validation_loss);
  if (by_mse) add("test", 2, test_mse);
  return chart;
}

}  // namespace

void Curves::add(const TrainResult& check, bool always) {
  const auto epoch = float(check.epochs);
  if (!rows.empty() && epoch <= rows[rows.size() - row_width] * (always ? 1 : least_growth)) return;
  if (!check.validation_mse.empty()) {
    current_rows.resize(rows.size(), NAN);
    append_check(current_rows, epoch, check.current_mse, check.current_validation_mse);
  }
  append_check(rows, epoch, check.mse, check.validation_mse);
}

void Curves::write(const Report& report, const TrainOptions& options, const TrainResult& result,
                   std::span<const float> test_mse) const {
  const std::size_t series = result.validation_mse.empty() ? 1 : series_names.size();
  std::vector<TableWriter::Column> columns{{"epoch"}};
  for (const std::string_view name : std::span(series_names).first(series)) {
    for (const std::string_view quartile : quartile_names) columns.push_back({fmt::format("{}_{}", name, quartile)});
  }
  const CurveRows checks = curve_rows(*this, series);
  TableWriter table(report / "curves.csv", columns);
  for (const std::vector<float>& row : checks) table.write(row);
  table.commit();
  write_text(report / "curves.svg", chart_of(checks, series, options.trainer, result.mse.size()).svg());
  write_instances(report / "instances.csv", options, result, test_mse);
  for (const auto& [name, setting] : options.settings) {
    if (setting.spread) report.write("sweep_" + name, sweep_chart(name, setting, options, result, test_mse));
  }
}

}  // namespace fascicle::cli
