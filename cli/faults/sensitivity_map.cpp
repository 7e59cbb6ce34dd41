#include "cli/faults/sensitivity_map.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <optional>

#include "analysis/fault_numbering.hpp"
#include "cli/pictures/svg.hpp"
#include "formats/io/text.hpp"
#include "formats/prepare/encoder.hpp"

namespace fascicle::cli {
namespace {

// An input's column, an output's class or target, and for any other neuron its number.
class NeuronNames {
 public:
  explicit NeuronNames(const Network& network) {
    const analysis::FaultNumbering numbering(network);
    const auto name_each = [&](const std::vector<std::string>& groups, const std::vector<std::string>& names) {
      auto name = names.begin();
      for (const std::string& group : groups) {
        const std::size_t first = numbering.first(analysis::number_of(network, group));
        for (std::size_t i = 0; i < network.group(group).size; ++i) names_.emplace(first + i, *name++);
      }
    };
    const Columns& columns = network.columns;
    const std::vector<std::string> inputs = formats::input_names(columns);
    const std::vector<std::string>& outputs =
        columns.classes.size() == network.output_count() ? columns.classes : columns.targets;
    if (inputs.size() == network.input_count()) name_each(network.inputs, inputs);
    if (outputs.size() == network.output_count()) name_each(network.outputs, outputs);
  }

  [[nodiscard]] std::string operator()(std::size_t neuron) const {
    const auto named = names_.find(neuron);
    return named == names_.end() ? fmt::format("n{}", neuron) : shortened(formats::as_utf8(named->second));
  }

 private:
  static std::string shortened(const std::string& name) {
    constexpr std::size_t most_letters = 18;
    for (std::size_t i = 0, letters = 0; i < name.size(); ++i) {
      const bool continues_a_letter = (static_cast<unsigned char>(name[i]) & 0xC0U) == 0x80U;
      if (!continues_a_letter && ++letters > most_letters) return name.substr(0, i) + "\u2026";
    }
    return name;
  }

  std::map<std::size_t, std::string> names_;
};

// The harm to the measure, for the links between two groups or the neurons of one. Where they outnumber the cells, a
// cell shows the worst of its own.
class HeatPanel {
 public:
  /// Names a row or a column of the sites by its index.
  using Label = std::function<std::string(std::size_t)>;

  static constexpr double left = 140;
  static constexpr double width = 840;

  HeatPanel(std::string title, Extent sites, Label row_label, Label column_label)
      : title_(std::move(title)),
        row_label_(std::move(row_label)),
        column_label_(std::move(column_label)),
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
    svg += "</g>\n";
    const double bottom = top + 34 + down * double(cells_[0]);
    each_label(0, down, [&](double y, std::size_t row) {
      svg += text_at(left - 6, top + 38 + y, "font-size='11' text-anchor='end'", row_label_(row));
    });
    std::size_t longest = 0;
    each_label(1, across, [&](double x, std::size_t column) {
      const std::string label = column_label_(column);
      longest = std::max(longest, label.size());
      const std::string upright =
          fmt::format("transform='translate({:.1f} {:.1f}) rotate(-90)'", left + x + 4, bottom + 6);
      svg += text_at(0, 0, "font-size='11' text-anchor='end' " + upright, label);
    });
    top = bottom + 16 + 7 * double(std::min<std::size_t>(longest, 20));
    return svg;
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

  /// Calls `draw` with the middle and the first site of as many cells along an axis as have room for a label.
  void each_label(std::size_t axis, double cell_size, const std::function<void(double, std::size_t)>& draw) const {
    constexpr double line_height = 13;
    for (std::size_t cell = 0; cell < cells_[axis]; cell += std::size_t(std::ceil(line_height / cell_size))) {
      draw((double(cell) + 0.5) * cell_size, (cell * sites_[axis] + cells_[axis] - 1) / cells_[axis]);
    }
  }

  std::string title_;
  Label row_label_;
  Label column_label_;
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

}  // namespace

std::string sensitivity_map(const Network& network, const analysis::Trials& singles, const Findings& found) {
  constexpr std::size_t neurons_in_a_row = 40;
  const analysis::FaultNumbering numbering(network);
  const auto named = [&](std::size_t g) {
    return fmt::format("{} (n{} to n{})", network.neurons[g].name, numbering.first(g),
                       numbering.first(g) + network.neurons[g].size - 1);
  };
  const NeuronNames name_of(network);
  const auto every = [&](std::size_t step, std::size_t g) -> HeatPanel::Label {
    return [&name_of, step, first = numbering.first(g)](std::size_t i) { return name_of(first + i * step); };
  };
  const auto panel_for = [&](const Fault& fault, std::size_t to, std::size_t from) {
    const Neurons& group = network.neurons[to];
    if (fault.source != 0) {
      return HeatPanel(fmt::format("links from {}, across, to {}, down", named(from), named(to)),
                       {group.size, network.neurons[from].size}, every(1, to), every(1, from));
    }
    const std::size_t columns = group.grid[0] > 1 ? group.size / group.grid[0] : std::min(group.size, neurons_in_a_row);
    if (columns == group.size) return HeatPanel(named(to), {1, columns}, [](std::size_t) { return ""; }, every(1, to));
    const auto offset = [](std::size_t column) { return fmt::format("+{}", column); };
    return HeatPanel(named(to) + ", row by row", {(group.size + columns - 1) / columns, columns}, every(columns, to),
                     offset);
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
    const float change =
        found.higher_is_better ? found.baseline - singles.values[i] : singles.values[i] - found.baseline;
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
      text_at(HeatPanel::left, 28, "font-size='16'",
              fmt::format("What one fault {} the {} of {:.4g}", found.higher_is_better ? "takes from" : "adds to",
                          found.measure, found.baseline));
  body += heat_legend(largest);
  for (const auto& [groups, panel] : panels) body += panel.svg(top, largest);
  return svg_page(HeatPanel::left + HeatPanel::width + 40, top + 10, body);
}

}  // namespace fascicle::cli
