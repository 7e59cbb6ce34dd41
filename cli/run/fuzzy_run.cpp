#include "cli/run/fuzzy_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>

#include "cli/output.hpp"
#include "cli/pictures/chart.hpp"
#include "cli/pictures/surface.hpp"
#include "formats/prepare/encoder.hpp"

namespace fascicle::cli {
namespace {

constexpr std::size_t points_of_a_curve = 401;
constexpr std::size_t points_of_a_side = 41;

std::vector<float> across_range(const FuzzyVariable& variable, std::size_t count) {
  std::vector<float> points;
  for (std::size_t i = 0; i < count; ++i) {
    points.push_back(float(std::lerp(variable.low, variable.high, double(i) / double(count - 1))));
  }
  return points;
}

void draw_memberships(const FuzzyVariable& variable, const std::string& name, const Report& report,
                      const std::string& file) {
  Chart chart{"Membership functions", name, "degree"};
  chart.x = across_range(variable, points_of_a_curve);
  for (const FuzzySet& set : variable.sets) {
    const std::size_t number = chart.curves.size();
    Chart::Curve curve{set.name.empty() ? fmt::format("MF{}", number + 1) : set.name, number, {}};
    for (const float x : chart.x) curve.y.push_back(float(set.degree(x)));
    chart.curves.push_back(std::move(curve));
  }
  if (!chart.curves.empty()) report.write(file, chart);
}

// The middle of the range or, since no rule would fire there, the nearest point that belongs to a set.
float resting_value(const FuzzyVariable& input) {
  const auto middle = float(std::midpoint(input.low, input.high));
  std::vector<float> points = across_range(input, points_of_a_curve);
  std::erase_if(points, [&](float x) {
    return std::ranges::none_of(input.sets, [&](const FuzzySet& set) { return set.degree(x) > 1e-3; });
  });
  return points.empty() ? middle : std::ranges::min(points, {}, [&](float x) { return std::abs(x - middle); });
}

/// Each output over the first two inputs, with the others at rest.
class ControlSurfaces {
 public:
  ControlSurfaces(const FuzzySystem& system, Network network)
      : names_(network.columns),
        x_(across_range(system.inputs[0], system.inputs.size() > 1 ? points_of_a_side : points_of_a_curve)),
        y_(system.inputs.size() > 1 ? across_range(system.inputs[1], points_of_a_side) : std::vector<float>()) {
    std::vector<float> row;
    for (const FuzzyVariable& input : system.inputs) row.push_back(resting_value(input));
    for (std::size_t i = 2; i < row.size(); ++i) {
      title_ += fmt::format("{} {} = {:.4g}", i == 2 ? " at" : ",", names_.inputs[i], row[i]);
    }
    for (std::size_t point = 0; point < points(); ++point) {
      row[0] = x_[point % x_.size()];
      if (!y_.empty()) row[1] = y_[point / x_.size()];
      inputs_.insert(inputs_.end(), row.begin(), row.end());
    }
    outputs_ = Batch(std::move(network), {.device = "cpu"}).run(inputs_);
  }

  void write(const Report& report) const {
    write_table(report / "surface.csv");
    for (std::size_t output = 0; output < names_.targets.size(); ++output) {
      const std::string& name = names_.targets[output];
      std::vector<float> z;
      for (std::size_t i = output; i < outputs_.size(); i += names_.targets.size()) z.push_back(outputs_[i]);
      write_text(report / fmt::format("surface{}.svg", output + 1),
                 y_.empty() ? Chart{title_, names_.inputs[0], name, false, x_, {{name, 0, z}}}.svg()
                            : Surface{title_, names_.inputs[0], names_.inputs[1], name, x_, y_, z}.svg());
    }
  }

 private:
  [[nodiscard]] std::size_t points() const { return x_.size() * std::max<std::size_t>(y_.size(), 1); }

  void write_table(const std::filesystem::path& file) const {
    std::vector<TableWriter::Column> columns;
    for (const std::string& name : names_.inputs) columns.push_back({name});
    for (const std::string& name : names_.targets) columns.push_back({name});
    TableWriter table(file, columns);
    for (std::size_t point = 0; point < points(); ++point) {
      std::vector<float> row;
      for (const std::vector<float>* all : {&inputs_, &outputs_}) {
        const std::size_t width = all->size() / points();
        std::copy_n(all->data() + point * width, width, std::back_inserter(row));
      }
      table.write(row);
    }
    table.commit();
  }

  Columns names_;
  std::string title_ = "Control surface";
  std::vector<float> x_;
  std::vector<float> y_;  // empty if there is one input
  std::vector<float> inputs_;
  std::vector<float> outputs_;
};

}  // namespace

void write_fuzzy_report(const Arguments& arguments, const Report& report) {
  const FuzzySystem system = read_fis(arguments.text("MODEL"));
  const Network network = fuzzy(system, fuzzy_options(arguments));
  for (std::size_t i = 0; i < system.inputs.size(); ++i) {
    draw_memberships(system.inputs[i], network.columns.inputs[i], report, fmt::format("input{}", i + 1));
  }
  for (std::size_t i = 0; i < system.outputs.size() && !system.sugeno(); ++i) {
    draw_memberships(system.outputs[i], network.columns.targets[i], report, fmt::format("output{}", i + 1));
  }
  ControlSurfaces(system, network).write(report);
}

FuzzyOptions fuzzy_options(const Arguments& arguments) {
  return {arguments.has("--resolution") ? arguments.count("--resolution") : 0, arguments.flag("--matlab")};
}

LeadingInputs::LeadingInputs(const Arguments& arguments, const Setup& setup) {
  if (!has_extension(arguments.text("-o"), ".fld")) return;
  const DataInfo& info = setup.data.info();
  if (arguments.text("--pick") == "all" || info.columns.patch[0] > 0) {
    throw UsageError("a .fld file has no place for --pick all or for patches; write CSV or .npy");
  }
  const std::vector<std::string> names = formats::input_names(info.columns);
  const bool named = names.size() == info.widths.inputs;
  for (std::size_t i = 0; i < info.widths.inputs; ++i) {
    columns_.push_back({named ? names[i] : fmt::format("input{}", i + 1)});
  }
}

void LeadingInputs::append_next(std::vector<float>& row) {
  std::copy_n(rest_.begin(), columns_.size(), std::back_inserter(row));
  rest_ = rest_.subspan(columns_.size());
}

}  // namespace fascicle::cli
