#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

#include "cli/destinations.hpp"
#include "cli/model_file.hpp"
#include "cli/network_kinds.hpp"
#include "cli/output.hpp"
#include "cli/pick.hpp"
#include "cli/pictures/chart.hpp"
#include "cli/pictures/weight_plots.hpp"
#include "cli/run/fuzzy_run.hpp"
#include "cli/setup.hpp"

namespace fascicle::cli {
namespace {

// The first few outputs, row by row. Of a long file it keeps every second row, or every fourth, and so on.
class Trace {
 public:
  explicit Trace(const OutputColumns& layout) : width_(layout.outputs()) {
    constexpr std::size_t most_curves = 7;
    const auto names = std::span(layout.columns()).last(width_);
    for (std::size_t i = 0; i < std::min(width_, most_curves); ++i) chart_.curves.push_back({names[i].name, i, {}});
  }

  void add(std::span<const float> outputs) {
    constexpr std::size_t most_points = 2000;
    for (; !outputs.empty(); outputs = outputs.subspan(width_)) {
      if (rows_++ % stride_ != 0) continue;
      chart_.x.push_back(float(rows_));
      for (std::size_t i = 0; i < chart_.curves.size(); ++i) chart_.curves[i].y.push_back(outputs[i]);
      if (chart_.x.size() < most_points) continue;
      stride_ *= 2;
      halve(chart_.x);
      for (Chart::Curve& curve : chart_.curves) halve(curve.y);
    }
  }

  void write(const Report& report) const { report.write("outputs", chart_); }

 private:
  static void halve(std::vector<float>& values) {
    for (std::size_t i = 0; 2 * i < values.size(); ++i) values[i] = values[2 * i];
    values.resize(values.size() / 2);
  }

  std::size_t width_;
  std::size_t rows_ = 0;
  std::size_t stride_ = 1;
  Chart chart_{"Outputs", "row", "output"};
};

// The first rows that a network reconstructs, above what it makes of them.
class Gallery {
 public:
  explicit Gallery(const Setup& setup)
      : shape_(input_shape(setup.model.network, setup.data.info())),
        name_(settles(setup.model.network) ? "recall" : "reconstructions") {}

  void add(const Outputs& some) {
    constexpr std::size_t most_rows = 16;
    const std::size_t count =
        std::min(some.values.size(), most_rows * shape_[0] * shape_[1] * shape_[2] - inputs_.size());
    std::copy_n(some.targets.begin(), count, std::back_inserter(inputs_));
    std::copy_n(some.values.begin(), count, std::back_inserter(outputs_));
  }

  void write(const Report& report) const { compared(shape_, {inputs_, outputs_}).write(report, name_); }

 private:
  PictureShape shape_;
  std::string name_;
  std::vector<float> inputs_;
  std::vector<float> outputs_;
};

// The picture that the outputs make for each image or row that is read.
PictureShape output_shape(const Arguments& arguments, const Setup& setup) {
  const Network& network = setup.model.network;
  const DataInfo& info = setup.data.info();
  const std::size_t outputs = network.output_count();
  const Neurons& group = network.group(network.outputs[0]);
  PictureShape shape{};
  if (info.columns.patch[0] > 0 && info.image) {
    shape = {(*info.image)[0], (*info.image)[1], outputs};
  } else if (group.size == outputs && group.grid != Extent{1, 1}) {
    shape = {group.grid[0], group.grid[1], group.channels()};
  } else if (outputs == network.input_count()) {
    shape = input_shape(network, info);
  }
  if (shape[2] == 1 || shape[2] == 3) return shape;
  throw Error(
      fmt::format("{}: the network's {} make no picture; that takes one or three with --patch, a map of one or "
                  "three channels, or as many as it has inputs",
                  arguments.text("-o"), counted(outputs, "output")));
}

// Several pictures go one below another.
void run_to_picture(const Arguments& arguments, Setup setup, const Pick& pick) {
  const auto [height, width, channels] = output_shape(arguments, setup);
  std::vector<float> pixels;
  pixels.reserve(height * width * channels);
  const std::size_t outputs = setup.model.network.output_count();
  const Path path = predict(arguments, std::move(setup), pick, [&](const Outputs& some) {
    pixels.insert(pixels.end(), some.values.begin(), some.values.end());
  });
  const Shape shape{pixels.size() / (width * channels), width, channels};
  write_image(arguments.text("-o"), {pixels.data(), shape});
  if (!arguments.flag("--json")) return note(arguments, describe(path));
  print({{"rows", pixels.size() / outputs}, {"picture", {shape[0], shape[1], shape[2]}}}, path);
}

void read_group_instead(const Arguments& arguments, Network& network) {
  const std::string group = arguments.text("--output");
  if (network.outputs == std::vector{group}) return;
  std::vector<std::string> names;
  for (const Neurons& one : network.neurons) names.push_back(one.name);
  if (std::ranges::count(names, group) == 0) {
    throw UsageError(fmt::format("--output takes a neuron group, and {} is none of {}; a file to write follows -o",
                                 formats::quote(group), formats::quote_all(names)));
  }
  // An output group keeps its own stretch of the scaling.
  std::vector<Scale> scaling;
  auto next = network.output_scaling.begin();
  for (const std::string& name : network.output_scaling.empty() ? std::vector<std::string>() : network.outputs) {
    const auto first = std::exchange(next, next + std::ptrdiff_t(network.group(name).size));
    if (name == group) scaling.assign(first, next);
  }
  network.outputs = {group};
  network.output_scaling = scaling;
  network.columns = {};
  network.unsupervised = false;
}

// The columns that --interval adds: the ends of each output's interval.
class Intervals {
 public:
  Intervals(const Arguments& arguments, const Model& model, const Pick& pick) {
    if (!arguments.has("--interval")) return;
    radii_ = interval_radii(model, arguments.number("--interval"));
    if ((pick.kind != Pick::Kind::mean && model.instances > 1) || arguments.has("--output") ||
        arguments.has("--faults"))
      throw UsageError(
          "--interval is for the mean of the whole ensemble, so it takes no other --pick, --output or --faults");
  }

  void add_columns(const OutputColumns& layout, std::vector<TableWriter::Column>& columns) const {
    for (std::size_t i = 0; i < radii_.size(); ++i) {
      const std::string prefix = radii_.size() == 1 ? "" : layout.columns()[i].name + "_";
      columns.insert(columns.end(), {{prefix + "low"}, {prefix + "high"}});
    }
  }

  void append(std::span<const float> outputs, std::vector<float>& row) const {
    for (std::size_t i = 0; i < radii_.size(); ++i)
      row.insert(row.end(), {outputs[i] - radii_[i], outputs[i] + radii_[i]});
  }

 private:
  std::vector<float> radii_;
};

Json json_row(const std::vector<TableWriter::Column>& columns, const std::vector<float>& row, bool numbered) {
  Json cells = row;
  if (numbered) cells[0] = std::size_t(row[0]);
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (!columns[i].labels.empty() && !std::isnan(row[i])) cells[i] = columns[i].labels[std::size_t(row[i])];
  }
  return cells;
}

void run(const Arguments& given) {
  const Arguments arguments = with_model_defaults(given);
  const bool to_picture = has_extension(arguments.text("-o"), ".png");
  if (to_picture && arguments.has("--report"))
    throw UsageError("--report draws a table of outputs; leave it out when -o is a picture");
  Setup setup = open_setup(arguments);
  const Pick pick(arguments, setup.model);
  const bool numbered = pick.kind == Pick::Kind::all;
  const Intervals intervals(arguments, setup.model, pick);
  if (const std::size_t lags = setup.model.network.columns.lags; lags > 1) {
    note(arguments, fmt::format("each output needs {0} rows, so the first is that of row {0}", lags));
  }
  if (arguments.has("--output")) read_group_instead(arguments, setup.model.network);
  const Report report = prepare_destinations(arguments);
  if (to_picture) return run_to_picture(arguments, std::move(setup), pick);
  warn_of_extension(arguments, "-o");

  const OutputColumns layout(setup.model.network);
  std::vector<TableWriter::Column> columns = layout.columns();
  intervals.add_columns(layout, columns);
  if (numbered) columns.insert(columns.begin(), {"instance"});
  LeadingInputs inputs(arguments, setup);
  columns.insert(columns.begin(), inputs.columns().begin(), inputs.columns().end());
  std::optional<TableWriter> table;
  if (arguments.text("-o") != "-" || !arguments.flag("--json")) table.emplace(arguments.text("-o"), columns);
  Trace trace(layout);
  std::optional<Gallery> gallery;
  if (report && reconstructs(setup.model.network)) gallery.emplace(setup);
  Json outputs = Json::array();
  std::size_t rows = 0;
  std::vector<float> row;

  const auto on_outputs = [&](const Outputs& some) {
    for (auto rest = some.values; !rest.empty(); rest = rest.subspan(layout.outputs())) {
      row.assign(numbered ? 1 : 0, float(some.answer));
      inputs.append_next(row);
      layout.append(rest.first(layout.outputs()), row);
      intervals.append(rest.first(layout.outputs()), row);
      table ? table->write(row) : outputs.push_back(json_row(columns, row, numbered));
      ++rows;
    }
    if (some.answer == 0 && report) trace.add(some.values);
    if (some.answer == 0 && gallery) gallery->add(some);
  };
  const Path path =
      predict(arguments, std::move(setup), pick, on_outputs, [&](const Data& data) { inputs.hold(data); });
  if (table) table->commit();
  if (report && has_extension(arguments.text("MODEL"), ".fis")) write_fuzzy_report(arguments, report);
  if (report) trace.write(report);
  if (gallery) gallery->write(report);

  if (!arguments.flag("--json")) return note(arguments, describe(path));
  Json result{{"rows", rows}, {"columns", Json::array()}};
  for (const TableWriter::Column& column : columns) result["columns"].push_back(column.name);
  if (!table) result["outputs"] = std::move(outputs);
  print(std::move(result), path);
}

}  // namespace

Command run_command() {
  return {"run", "Compute a network's outputs for each row of inputs",
          "run flowers.safetensors new.csv --pick mean -o outputs.csv",
          joined({model_options(),
                  data_options("INPUTS"),
                  {{"-o", "FILE",
                    "where the outputs go: CSV, .tsv, .fld, .npy, or .png for a picture; - is standard output", "-"},
                   pick_option(),
                   {"--interval", "SHARE",
                    "for a model from fit, add the columns low and high, which hold this share of the targets [none]"},
                   {"--output", "GROUP", "read this neuron group, such as hidden [the outputs]"},
                   {"--report", "FOLDER", "draw the outputs over the rows, and reconstructions beside their inputs"}}}),
          run};
}

}  // namespace fascicle::cli
