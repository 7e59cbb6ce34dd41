#include "cli/faults/faults_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/quartiles.hpp"
#include "cli/faults/sensitivity_map.hpp"
#include "cli/output.hpp"
#include "cli/pictures/chart.hpp"

namespace fascicle::cli {

std::string Findings::words(std::size_t rank, std::string_view separator, std::size_t most) const {
  const std::size_t each = faults[rank].size();
  std::string text;
  for (const Fault& fault : std::span(faults[rank]).first(std::min(each, most))) {
    text.append(text.empty() ? "" : separator).append(to_string(fault));
  }
  return each > most ? fmt::format("{} and {} more", text, each - most) : text;
}

void write_ranking(const std::filesystem::path& file, std::span<const Findings> findings, bool numbered) {
  std::vector<TableWriter::Column> columns{{"instance"}, {"rank"}, {"fault"}, {findings[0].measure}, {"change"}};
  for (const Findings& found : findings) {
    for (std::size_t rank = 0; rank < found.values.size(); ++rank) columns[2].labels.push_back(found.words(rank, "; "));
  }
  if (!numbered) columns.erase(columns.begin());
  TableWriter table(file, std::move(columns));
  std::size_t label = 0;
  for (const Findings& found : findings) {
    std::size_t rank = 0;
    for (const float error : found.values) {
      const std::array row{float(found.instance), float(++rank), float(label++), error, error - found.baseline};
      table.write(std::span(row).subspan(numbered ? 0 : 1));
    }
  }
  table.commit();
}

void write_fault_curve(const Report& report, const Findings& found) {
  TableWriter table(
      report / "curve.csv",
      {{"faults"}, {"lowest"}, {"lower_quartile"}, {"median"}, {"upper_quartile"}, {"highest"}, {"not_finite"}});
  Chart chart{fmt::format("The {} against the number of random faults", found.measure), "faults", found.measure};
  std::array<std::vector<float>, std::tuple_size_v<analysis::Quartiles>> lines;
  for (const CurvePoint& point : found.curve) {
    const analysis::Quartiles& errors = point.quartiles;
    table.write(std::array{float(point.faults), errors[0], errors[1], errors[2], errors[3], errors[4],
                           float(point.not_finite)});
    chart.x.push_back(float(point.faults));
    for (std::size_t i = 0; i < lines.size(); ++i) lines.at(i).push_back(errors.at(i));
  }
  table.commit();
  chart.logarithmic = lines[0][0] > 0 && std::ranges::max(lines[4]) > 100 * lines[0][0];
  chart.curves = {{.name = "all trials", .y = lines[0], .band_top = lines[4]},
                  {.name = "the middle half", .y = lines[1], .band_top = lines[3]},
                  {.name = "median", .y = lines[2], .markers = true}};
  write_text(report / "curve.svg", chart.svg());
}

void write_sensitivity(const Report& report, const Network& network, const analysis::Trials& singles,
                       const Findings& found) {
  const bool links = singles.faults.at(0).source != 0;
  std::vector<TableWriter::Column> columns{{"source"}, {links ? "target" : "neuron"}, {found.measure}, {"change"}};
  if (!links) columns.erase(columns.begin());
  TableWriter table(report / "sensitivity.csv", columns);
  for (std::size_t i = 0; i < singles.faults.size(); ++i) {
    const float error = singles.values[i];
    const std::array row{float(singles.faults[i].source), float(singles.faults[i].neuron), error,
                         error - found.baseline};
    table.write(std::span(row).last(columns.size()));
  }
  table.commit();
  write_text(report / "sensitivity.svg", sensitivity_map(network, singles, found));
}

}  // namespace fascicle::cli
