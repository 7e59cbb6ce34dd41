#include "cli/digits/digits_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cli/output.hpp"
#include "cli/pictures/chart.hpp"
#include "cli/pictures/svg.hpp"
#include "cli/pictures/weight_plots.hpp"

namespace fascicle::cli {
namespace {

using studies::DigitSet;
using studies::DigitsResult;

void write_error_curves(const Report& report, const DigitsResult& result) {
  Chart chart{"Wrong answers among the first images of each part", "epoch: the head's, then all together", "percent"};
  chart.curves = {{.name = "training", .markers = true}, {.name = "test", .colour = 1, .markers = true}};
  TableWriter table(report / "errors.csv", {{"epoch"}, {"training_error"}, {"test_error"}});
  for (const auto& [epoch, training, test] : result.curve) {
    table.write(std::array{float(epoch), float(training), float(test)});
    chart.x.push_back(float(epoch));
    chart.curves[0].y.push_back(float(100 * training));
    chart.curves[1].y.push_back(float(100 * test));
  }
  table.commit();
  write_text(report / "errors.svg", chart.svg());
}

std::string confusion_svg(const std::vector<std::string>& classes, const std::vector<std::size_t>& counts) {
  constexpr std::size_t cell = 46;
  constexpr std::size_t margin = 70;
  const std::size_t side = margin + cell * classes.size() + 20;
  const std::size_t middle = margin + cell * classes.size() / 2;
  const auto text = [](std::size_t x, std::size_t y, const auto& words) {
    return text_at(double(x), double(y + 4), "text-anchor='middle'", fmt::to_string(words));
  };
  std::string svg = text(middle, 20, "predicted class") +
                    text_at(-double(middle), 24, "text-anchor='middle' transform='rotate(-90)'", "true class");
  for (std::size_t i = 0; i < classes.size(); ++i) {
    const std::size_t centre = margin + i * cell + cell / 2;
    svg += text(centre, margin - 18, classes[i]) + text(margin - 18, centre, classes[i]);
  }
  // On a logarithmic scale, or the right answers would leave the errors invisible.
  const double most = std::log1p(double(std::ranges::max(counts)));
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const std::size_t x = margin + i % classes.size() * cell;
    const std::size_t y = margin + i / classes.size() * cell;
    svg += fmt::format(
        "<rect x='{0}' y='{1}' width='{2}' height='{2}' fill='{3}' fill-opacity='{4:.2f}' stroke='#e4e4e4'/>", x, y,
        cell, x == y ? "#56b4e9" : "#d55e00", std::log1p(double(counts[i])) / most);
    if (counts[i] > 0) svg += text(x + cell / 2, y + cell / 2, counts[i]);
  }
  return svg_page(double(side), double(side), svg);
}

void write_confusion(const Report& report, const DigitSet& set, const DigitsResult& result) {
  const std::vector<std::string>& classes = set.classes;
  std::vector<std::size_t> confusion(classes.size() * classes.size());
  for (std::size_t i = 0; const std::size_t truth : studies::classes_in(set, set.test.targets))
    ++confusion[truth * classes.size() + result.answers[i++]];
  std::vector<TableWriter::Column> columns{{"class", classes}};
  for (const std::string& name : classes) columns.push_back({"predicted_" + name});
  TableWriter table(report / "confusion.csv", columns);
  for (std::size_t i = 0; i < classes.size(); ++i) {
    std::vector<float> row{float(i)};
    for (std::size_t k = 0; k < classes.size(); ++k) row.push_back(float(confusion[i * classes.size() + k]));
    table.write(row);
  }
  table.commit();
  write_text(report / "confusion.svg", confusion_svg(classes, confusion));
}

void write_wrong_answers(const Report& report, const DigitSet& set, const DigitsResult& result) {
  constexpr std::size_t most_drawn = 200;
  constexpr std::size_t in_a_line = 20;
  const std::size_t pixels = set.test.widths.inputs;
  const std::vector<std::size_t> truths = studies::classes_in(set, set.test.targets);
  ImageGrid sheet{set.image, {}, range_of(set.test.inputs), in_a_line};
  TableWriter table(report / "wrong_answers.csv", {{"image"}, {"class", set.classes}, {"predicted", set.classes}});
  for (std::size_t i = 0; i < truths.size(); ++i) {
    if (truths[i] == result.answers[i]) continue;
    table.write(std::array{float(i), float(truths[i]), float(result.answers[i])});
    if (sheet.values.size() < most_drawn * pixels)
      std::copy_n(&set.test.inputs[i * pixels], pixels, std::back_inserter(sheet.values));
  }
  table.commit();
  if (!sheet.values.empty()) sheet.write(report, "wrong");
}

void write_accuracy_by_labels(const Report& report, const DigitsResult& result) {
  if (result.by_labels.empty()) return;
  Chart chart{
      .title = "Test accuracy with frozen kernels", .x_name = "labels", .y_name = "percent", .logarithmic_x = true};
  chart.curves = {{.name = "random", .colour = 1, .markers = true}, {.name = "pretrained", .markers = true}};
  for (const auto& [labels, pretrained, random] : result.by_labels) {
    chart.x.push_back(float(labels));
    chart.curves[0].y.push_back(float(100 * random));
    chart.curves[1].y.push_back(float(100 * pretrained));
  }
  if (std::isnan(result.by_labels[0].pretrained)) chart.curves.pop_back();
  report.write("labels", chart);
}

}  // namespace

void write_digits_report(const Report& report, const DigitSet& set, const DigitsResult& result) {
  const Model& model = result.model;
  const std::span<const float> first = std::span(model.parameters).first(model.network.parameter_count());
  draw_kernels(report, model.network.with_parameters({first.begin(), first.end()}));
  for (std::size_t number = 0; const auto& [shape, maps, rebuilt] : result.reconstructions) {
    compared(shape, {maps, rebuilt}).write(report, fmt::format("reconstructions{}", ++number));
  }
  write_error_curves(report, result);
  write_accuracy_by_labels(report, result);
  write_confusion(report, set, result);
  write_wrong_answers(report, set, result);
}

}  // namespace fascicle::cli
