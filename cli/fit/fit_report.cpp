#include "cli/fit/fit_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "cli/output.hpp"
#include "cli/pictures/svg.hpp"

namespace fascicle::cli {
namespace {

// A reliability diagram, over the probabilities of all classes together. Of two classes it takes the second alone,
// since the first would mirror it.
Chart calibration_chart(const Data& data, const FitResult& result) {
  struct Bin {
    double weight = 0;
    double predicted = 0;
    double observed = 0;
  };
  std::array<Bin, 10> bins{};
  const std::size_t classes = data.widths.outputs;
  for (std::size_t i = 0; i < result.predictions.size(); ++i) {
    const double probability = result.predictions[i];
    if (std::isnan(probability) || (classes == 2 && i % 2 == 0)) continue;
    const double weight = data.weights.empty() ? 1 : data.weights[i / classes];
    Bin& bin = bins.at(std::min(std::size_t(probability * bins.size()), bins.size() - 1));
    bin = {bin.weight + weight, bin.predicted + weight * probability, bin.observed + weight * data.targets[i]};
  }
  Chart chart{.title = "Calibration, out of fold",
              .x_name = "predicted probability",
              .y_name = "share of the rows that have the class",
              .curves = {{.name = "observed", .markers = true}, {.name = "ideal", .colour = 6, .dashed = true}}};
  for (const Bin& bin : bins) {
    if (bin.weight == 0) continue;
    chart.x.push_back(float(bin.predicted / bin.weight));
    chart.curves[0].y.push_back(float(bin.observed / bin.weight));
  }
  chart.curves[1].y = chart.x;
  return chart;
}

// Of the first target, at up to 1,000 rows.
Chart residual_chart(const Data& data, const FitResult& result) {
  constexpr std::size_t max_points = 1000;
  std::vector<std::size_t> predicted;
  for (std::size_t i = 0; i < result.predictions.size(); i += data.widths.outputs) {
    if (!std::isnan(result.predictions[i])) predicted.push_back(i);
  }
  const std::vector<std::string>& names = result.model.network.columns.targets;
  Chart chart{
      .title = fmt::format("Residuals{}{}, out of fold", names.empty() ? "" : " of ", names.empty() ? "" : names[0]),
      .x_name = "prediction",
      .y_name = "target less prediction",
      .curves = {{.name = "residual", .line = false, .markers = true}}};
  const std::size_t points = std::min(predicted.size(), max_points);
  for (std::size_t point = 0; point < points; ++point) {
    const std::size_t i = predicted[point * predicted.size() / points];
    chart.x.push_back(result.predictions[i]);
    chart.curves[0].y.push_back(data.targets[i] - result.predictions[i]);
  }
  return chart;
}

// The picture has bars for the columns that matter most, and the table has all columns.
void write_importance(const Report& report, const FitResult& result) {
  constexpr std::size_t max_bars = 30;
  constexpr double left = 300;
  constexpr double length = 500;
  const std::vector<float>& rises = result.importance;
  const std::vector<std::string>& names = result.model.network.columns.inputs;
  const std::string loss = result.rmse ? "rmse" : "log_loss";
  std::vector<std::size_t> order(rises.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t column) { return rises[column]; });

  TableWriter table(report / "importance.csv", {{"column", names}, {loss + "_rise"}});
  for (const std::size_t column : order) table.write(std::array{float(column), rises[column]});
  table.commit();

  std::string svg =
      text_at(20, 30, "font-size='16'", fmt::format("The rise of the out-of-fold {} when a column is shuffled", loss));
  double y = 50;
  for (const std::size_t column : std::span(order).first(std::min(order.size(), max_bars))) {
    const double bar = rises[column] > 0 ? length * rises[column] / rises[order[0]] : 0;
    svg += text_at(left - 8, y + 13, "text-anchor='end'", names[column]);
    svg += fmt::format("<rect x='{}' y='{}' width='{:.1f}' height='16' fill='#0072b2'/>", left, y, bar);
    svg += text_at(left + bar + 8, y + 13, "", fmt::format("{:.3g}", rises[column]));
    y += 22;
  }
  write_text(report / "importance.svg", svg_page(920, y + 20, svg));
}

}  // namespace

void write_fit_report(const Report& report, const Data& data, const FitResult& result) {
  if (result.rmse) {
    report.write("residuals", residual_chart(data, result));
  } else {
    report.write("calibration", calibration_chart(data, result));
  }
  write_importance(report, result);
}

}  // namespace fascicle::cli
