#include "cli/faults/faults_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "cli/output.hpp"
#include "cli/pictures/chart.hpp"
#include "cli/pictures/svg.hpp"
#include "studies/fault_numbering.hpp"

namespace fascicle::cli {
namespace {

// The change of the error, for the links between two groups or the neurons of one. Where they outnumber the cells, a
// cell shows the worst of its own.
class HeatPanel {
 public:
  static constexpr double left = 40;
  static constexpr double width = 840;

  HeatPanel(std::string title, Extent sites)
      : title_(std::move(title)),
        sites_(sites),
        cells_{std::min<std::size_t>(sites[0], 128), std::min(sites[1], std::size_t(width))},
        changes_(cells_[0] * cells_[1]) {}

  void add(std::size_t row, std::size_t column, float change) {
    std::optional<float>& cell = changes_[row * cells_[0] / sites_[0] * cells_[1] + column * cells_[1] / sites_[1]];
    if (!cell || std::isnan(change) || change > *cell) cell = change;
  }

  [[nodiscard]] std::size_t columns() const { return sites_[1]; }

  /// Moves `top` past the panel.
  [[nodiscard]] std::string svg(double& top, float largest) const {
    const double across = std::min(largest_cell, width / double(cells_[1]));
    const double down = std::clamp(across, 4.0, std::max(4.0, std::min(largest_cell, 600 / double(cells_[0]))));
    std::string svg = text_at(left, top + 24, "", title_);
    svg += fmt::format("<g transform='translate({} {}) scale({:.4f} {:.4f})' shape-rendering='crispEdges'>\n", left,
                       top + 34, across, down);
    svg += fmt::format("<rect width='{}' height='{}' fill='{}'/>\n", cells_[1], cells_[0], not_tried);
    std::map<std::string, std::string> paths;
    for (std::size_t i = 0; i < changes_.size(); ++i) {
      if (!changes_[i]) continue;
      paths[colour(*changes_[i] / largest)] += fmt::format("M{} {}h1v1h-1z", i % cells_[1], i / cells_[1]);
    }
    for (const auto& [fill, path] : paths) svg += fmt::format("<path fill='{}' d='{}'/>\n", fill, path);
    top += 44 + down * double(cells_[0]);
    return svg + "</g>\n";
  }

  /// From blue at -1 through near white to red at 1. The square root lets small changes show.
  [[nodiscard]] static std::string colour(float share) {
    if (!std::isfinite(share)) return "#000000";
    const std::array<float, 3> full = share < 0 ? std::array{0.0F, 114.0F, 178.0F} : std::array{190.0F, 40.0F, 0.0F};
    const float strength = std::round(32 * std::sqrt(std::abs(share))) / 32;
    const auto channel = [&](std::size_t i) { return int(std::lerp(246.0F, full.at(i), strength)); };
    return fmt::format("#{:02x}{:02x}{:02x}", channel(0), channel(1), channel(2));
  }

  static constexpr std::string_view not_tried = "#c8c8c8";

 private:
  static constexpr double largest_cell = 20;

  std::string title_;
  Extent sites_;
  Extent cells_;
  std::vector<std::optional<float>> changes_;
};

std::string heat_legend(float largest) {
  std::string svg;
  double x = HeatPanel::left;
  const auto add = [&](std::string_view fill, const std::string& text) {
    svg +=
        fmt::format("<rect x='{}' y='44' width='14' height='14' fill='{}'/>", x, fill) + text_at(x + 20, 56, "", text);
    x += HeatPanel::width / 7;
  };
  for (const float share : {-0.25F, 0.0F, 0.05F, 0.25F, 1.0F}) {
    add(HeatPanel::colour(share), fmt::format("{:+.3g}", share * largest));
  }
  add(HeatPanel::colour(NAN), "not finite");
  add(HeatPanel::not_tried, "not tried");
  return svg;
}

std::string sensitivity_map(const Network& network, const Trials& singles, float baseline) {
  constexpr std::size_t neurons_in_a_row = 40;
  const studies::FaultNumbering numbering(network);
  const auto named = [&](std::size_t g) {
    return fmt::format("{} (n{} to n{})", network.neurons[g].name, numbering.first(g),
                       numbering.first(g) + network.neurons[g].size - 1);
  };
  const auto panel_for = [&](const Fault& fault, std::size_t to, std::size_t from) {
    const Neurons& group = network.neurons[to];
    if (fault.source != 0) {
      return HeatPanel(fmt::format("links from {}, across, to {}, down", named(from), named(to)),
                       {group.size, network.neurons[from].size});
    }
    const std::size_t columns = group.grid[0] > 1 ? group.size / group.grid[0] : std::min(group.size, neurons_in_a_row);
    return HeatPanel(named(to) + ", row by row", {(group.size + columns - 1) / columns, columns});
  };

  std::map<std::pair<std::size_t, std::size_t>, HeatPanel> panels;
  float largest = 0;
  for (std::size_t i = 0; i < singles.faults.size(); ++i) {
    const Fault& fault = singles.faults[i];
    const std::size_t to = numbering.group_of(fault.neuron);
    const std::size_t from = fault.source == 0 ? to : numbering.group_of(fault.source);
    if (!panels.contains({to, from})) panels.emplace(std::pair(to, from), panel_for(fault, to, from));
    HeatPanel& panel = panels.at({to, from});
    const std::size_t place = fault.neuron - numbering.first(to);
    const float change = singles.errors[i] - baseline;
    if (std::isfinite(change)) largest = std::max(largest, std::abs(change));
    if (fault.source == 0) {
      panel.add(place / panel.columns(), place % panel.columns(), change);
    } else {
      panel.add(place, fault.source - numbering.first(from), change);
    }
  }
  if (largest == 0) largest = 1;

  double top = 66;
  std::string body =
      text_at(HeatPanel::left, 28, "font-size='16'", fmt::format("What one fault adds to the mse of {:.4g}", baseline));
  body += heat_legend(largest);
  for (const auto& [groups, panel] : panels) body += panel.svg(top, largest);
  return svg_page(920, top + 10, body);
}

}  // namespace

std::string Trials::words(std::size_t trial, std::string_view separator, std::size_t most) const {
  std::string text;
  for (const Fault& fault : std::span(faults).subspan(trial * each, std::min(each, most))) {
    text.append(text.empty() ? "" : separator).append(to_string(fault));
  }
  return each > most ? fmt::format("{} and {} more", text, each - most) : text;
}

void write_ranking(const std::filesystem::path& file, std::span<const Findings> findings, bool numbered) {
  std::vector<TableWriter::Column> columns{{"instance"}, {"rank"}, {"fault"}, {"mse"}, {"change"}};
  for (const Findings& found : findings) {
    for (const std::size_t trial : found.trials.ranking) columns[2].labels.push_back(found.trials.words(trial, "; "));
  }
  if (!numbered) columns.erase(columns.begin());
  TableWriter table(file, std::move(columns));
  std::size_t label = 0;
  for (const Findings& found : findings) {
    std::size_t rank = 0;
    for (const std::size_t trial : found.trials.ranking) {
      const float error = found.trials.errors[trial];
      const std::array row{float(found.instance), float(++rank), float(label++), error, error - found.baseline};
      table.write(std::span(row).subspan(numbered ? 0 : 1));
    }
  }
  table.commit();
}

void write_fault_curve(const Report& report, const std::vector<FaultCount>& curve) {
  TableWriter table(
      report / "curve.csv",
      {{"faults"}, {"lowest"}, {"lower_quartile"}, {"median"}, {"upper_quartile"}, {"highest"}, {"not_finite"}});
  Chart chart{"Error against the number of random faults", "faults", "mse"};
  std::array<std::vector<float>, std::tuple_size_v<Quartiles>> lines;
  for (const FaultCount& point : curve) {
    const Quartiles& errors = point.errors;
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

void write_sensitivity(const Report& report, const Network& network, const Trials& singles, float baseline) {
  const bool links = singles.faults.at(0).source != 0;
  std::vector<TableWriter::Column> columns{{"source"}, {links ? "target" : "neuron"}, {"mse"}, {"change"}};
  if (!links) columns.erase(columns.begin());
  TableWriter table(report / "sensitivity.csv", columns);
  for (std::size_t i = 0; i < singles.faults.size(); ++i) {
    const float error = singles.errors[i];
    const std::array row{float(singles.faults[i].source), float(singles.faults[i].neuron), error, error - baseline};
    table.write(std::span(row).last(columns.size()));
  }
  table.commit();
  write_text(report / "sensitivity.svg", sensitivity_map(network, singles, baseline));
}

}  // namespace fascicle::cli
