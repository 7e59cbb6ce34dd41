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
constexpr std::array<std::string_view, 2> part_names{"training", "validation"};
constexpr float least_growth = 1.002F;

std::vector<float> column_of(const std::vector<float>& rows, std::size_t column) {
  std::vector<float> values;
  for (std::size_t i = column; i < rows.size(); i += Curves::row_width) values.push_back(rows[i]);
  return values;
}

Chart chart_of(const std::vector<float>& rows, std::size_t parts, const std::string& trainer, std::size_t instances) {
  Chart chart{fmt::format("{} trained by {}", counted(instances, "instance"), trainer), "epoch", "mean squared error",
              true, column_of(rows, 0)};
  for (std::size_t part = 0; part < parts; ++part) {
    const auto quartile = [&](std::size_t i) { return column_of(rows, 1 + part * quartile_names.size() + i); };
    const auto name = [&](std::string_view what) { return fmt::format("{}{}", part_names.at(part), what); };
    chart.curves.push_back({name(instances == 1 ? "" : ", median"), part, quartile(2)});
    if (instances == 1) continue;
    chart.curves.push_back({name(", middle half"), part, quartile(1), quartile(3)});
    chart.curves.push_back({.name = name(", lowest"), .colour = part, .y = quartile(0), .dashed = true});
  }
  return chart;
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

}  // namespace

Quartiles quartiles(std::vector<float> errors) {
  std::erase_if(errors, [](float error) { return !std::isfinite(error); });
  if (errors.empty()) return {NAN, NAN, NAN, NAN, NAN};
  std::ranges::sort(errors);
  Quartiles found{};
  for (std::size_t i = 0; i < found.size(); ++i) {
    const std::size_t quarters = i * (errors.size() - 1);
    found.at(i) = std::lerp(errors[quarters / 4], errors[(quarters + 3) / 4], float(quarters % 4) / 4);
  }
  return found;
}

void Curves::add(const TrainResult& check, bool always) {
  const auto epoch = float(check.epochs);
  if (!rows.empty() && epoch <= rows[rows.size() - row_width] * (always ? 1 : least_growth)) return;
  rows.push_back(epoch);
  for (const auto* errors : {&check.mse, &check.validation_mse})
    std::ranges::copy(quartiles(*errors), std::back_inserter(rows));
}

void Curves::write(const Report& report, const TrainOptions& options, const TrainResult& result,
                   std::span<const float> test_mse) const {
  const std::size_t parts = result.validation_mse.empty() ? 1 : 2;
  std::vector<TableWriter::Column> columns{{"epoch"}};
  for (const std::string_view part : std::span(part_names).first(parts)) {
    for (const std::string_view quartile : quartile_names) columns.push_back({fmt::format("{}_{}", part, quartile)});
  }
  TableWriter table(report / "curves.csv", columns);
  for (std::size_t i = 0; i + row_width <= rows.size(); i += row_width)
    table.write(std::span(rows).subspan(i, columns.size()));
  table.commit();
  write_text(report / "curves.svg", chart_of(rows, parts, options.trainer, result.mse.size()).svg());
  write_instances(report / "instances.csv", options, result, test_mse);
}

}  // namespace fascicle::cli
