#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>

#include "cli/destinations.hpp"
#include "cli/model_file.hpp"
#include "cli/network_kinds.hpp"
#include "cli/output.hpp"
#include "cli/pick.hpp"
#include "cli/score.hpp"
#include "cli/setup.hpp"
#include "formats/prepare/class_rows.hpp"

namespace fascicle::cli {
namespace {

// The predictors to beat: each target's mean and, in a forecast or a filter, its latest value. For a map it is one
// neuron at the mean of the inputs.
class Trivial {
 public:
  Trivial(const Network& network, const DataInfo& info)
      : means_(network.unsupervised ? info.widths.inputs : info.widths.outputs),
        latest_(info.latest),
        unsupervised_(network.unsupervised) {
    if (finds_winner(network)) map_ = network;
    // Each channel of a patch's middle pixel.
    const std::size_t pixels = info.columns.patch[0] * info.columns.patch[1];
    if (!unsupervised_ && latest_.empty() && pixels * means_.size() == info.widths.inputs) {
      for (std::size_t k = 0; k < means_.size(); ++k) latest_.push_back(pixels / 2 * means_.size() + k);
    }
  }

  void add(const Data& data) {
    const std::vector<float> scaled = map_ ? in_network_units(*map_, data.inputs) : std::vector<float>();
    const std::vector<float>& targets = map_ ? scaled : unsupervised_ ? data.inputs : data.targets;
    for (std::size_t row = 0; row < data.rows(); ++row) {
      ++rows_;
      for (std::size_t k = 0; k < means_.size(); ++k) {
        const double target = targets[row * means_.size() + k];
        const double step = target - means_[k];
        means_[k] += step / double(rows_);
        around_mean_ += step * (target - means_[k]);
        if (!latest_.empty())
          around_latest_ += std::pow(target - data.inputs[row * data.widths.inputs + latest_[k]], 2);
      }
    }
  }

  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] bool latest_is_better() const { return !latest_.empty() && around_latest_ < around_mean_; }
  [[nodiscard]] double mse() const {
    return (latest_is_better() ? around_latest_ : around_mean_) / double(rows_ * (map_ ? 1 : means_.size()));
  }

 private:
  std::vector<double> means_;
  std::vector<std::size_t> latest_;
  bool unsupervised_;
  std::optional<Network> map_;
  std::size_t rows_ = 0;
  double around_mean_ = 0;
  double around_latest_ = 0;
};

// Each row's targets, outputs and error.
class RowFile {
 public:
  RowFile(const std::string& path, const Network& network, bool numbered)
      : layout_(network), numbered_(numbered), map_(finds_winner(network)), table_(path, columns()) {}

  void write(const Outputs& some) {
    const std::size_t width = layout_.outputs();
    std::vector<float> row;
    for (std::size_t i = 0; i < some.values.size(); i += width) {
      const std::span<const float> outputs = some.values.subspan(i, width);
      const std::span<const float> targets = map_ ? some.targets : some.targets.subspan(i, width);
      row.assign(numbered_ ? 1 : 0, float(some.answer));
      if (layout_.has_classes()) {
        row.push_back(float(formats::class_of(targets)));
      } else {
        row.insert(row.end(), targets.begin(), targets.end());
      }
      layout_.append(outputs, row);
      row.push_back(map_ ? outputs[1] * outputs[1]
                         : float(sum_of_squared_differences(outputs, targets) / double(width)));
      table_.write(row);
    }
  }

  void commit() { table_.commit(); }

 private:
  [[nodiscard]] std::vector<TableWriter::Column> columns() const {
    std::vector<TableWriter::Column> all(numbered_ ? 1 : 0, {"instance"});
    if (layout_.has_classes()) {
      all.push_back({"target", layout_.columns()[0].labels});
    } else if (!map_) {
      for (const TableWriter::Column& column : layout_.columns()) all.push_back({"target_" + column.name});
    }
    all.insert(all.end(), layout_.columns().begin(), layout_.columns().end());
    all.push_back({"error"});
    return all;
  }

  OutputColumns layout_;
  bool numbered_;
  bool map_;  ///< which has no targets
  TableWriter table_;
};

// Named figures, with a value for each answer.
class Figures {
 public:
  explicit Figures(const Network& network)
      : outputs_(network.output_count()),
        map_(finds_winner(network)),
        recalls_(settles(network) && reconstructs(network)),
        sums_{Score(outputs_)} {}

  void add(const Outputs& some) {
    if (!map_) sums_.score.add(some.values, some.targets);
    for (std::size_t i = 0; i < some.values.size(); i += outputs_, ++sums_.rows) {
      const std::span<const float> row = some.values.subspan(i, outputs_);
      if (recalls_ && std::ranges::equal(row, some.targets.subspan(i, outputs_))) ++sums_.recalled;
      if (!map_) continue;
      sums_.distances += row[1];
      sums_.squared_distances += double(row[1]) * row[1];
    }
  }

  void end_answer() {
    const Sums sums = std::exchange(sums_, {Score(outputs_)});
    values_["mse"].push_back(map_ ? sums.squared_distances / sums.rows : sums.score.mse());
    if (map_) return values_["quantisation_error"].push_back(sums.distances / sums.rows);
    if (recalls_) return values_["recalled"].push_back(sums.recalled / sums.rows);
    const std::optional<ClassMetrics> metrics = sums.score.metrics();
    if (!metrics) return;
    majority_ = metrics->majority;
    values_["accuracy"].push_back(metrics->accuracy);
    if (outputs_ > 2) return;
    values_["sensitivity"].push_back(metrics->sensitivity);
    values_["precision"].push_back(metrics->precision);
    values_["auc"].push_back(metrics->auc);
  }

  [[nodiscard]] Json json(const Trivial& trivial, bool as_lists) const {
    Json object{{"rows", trivial.rows()}};
    for (const auto& [name, values] : values_) object[name] = as_lists ? Json(values) : Json(values[0]);
    object["trivial_mse"] = trivial.mse();
    if (majority_) object["trivial_accuracy"] = *majority_;
    return object;
  }

  void print(const Trivial& trivial, bool numbered) const {
    const auto figure = [](double value) { return std::isnan(value) ? "-" : fmt::format("{:.6g}", value); };
    std::vector<std::vector<std::string>> table{{counted(trivial.rows(), "row")}};
    for (std::size_t i = 0; i < values_.at("mse").size(); ++i)
      table.push_back({numbered ? fmt::format("instance {}", i) : "model"});
    for (const auto& [name, values] : values_) {
      table[0].push_back(name);
      for (std::size_t i = 0; i < values.size(); ++i) table[i + 1].push_back(figure(values[i]));
    }
    table.push_back({trivial.latest_is_better() ? "trivial: no change" : "trivial: the mean", figure(trivial.mse())});
    if (majority_) table.back().push_back(figure(*majority_));
    print_table(table);
  }

 private:
  struct Sums {
    Score score;
    double rows = 0;
    double recalled = 0;
    double distances = 0;
    double squared_distances = 0;
  };

  std::size_t outputs_;
  bool map_;
  bool recalls_;
  Sums sums_;  ///< of the answer that is arriving
  nlohmann::ordered_map<std::string, std::vector<double>> values_;
  std::optional<double> majority_;
};

void test(const Arguments& given) {
  const Arguments arguments = with_model_defaults(given);
  Setup setup = open_setup(arguments);
  const Pick pick(arguments, setup.model);
  const bool numbered = pick.kind == Pick::Kind::all;
  const Network& network = setup.model.network;
  if (network.unsupervised && !reconstructs(network) && !finds_winner(network)) {
    throw Error(
        fmt::format("{}: has no targets, so it needs an output for each input, or a winner", arguments.text("MODEL")));
  }
  if (has_extension(arguments.text("-o"), ".png")) arguments.reject("-o", "a table; \"fascicle run\" writes a picture");
  prepare_destinations(arguments);
  warn_of_extension(arguments, "-o");
  std::optional<RowFile> rows;
  if (arguments.has("-o")) rows.emplace(arguments.text("-o"), network, numbered);

  Trivial trivial(network, setup.data.info());
  Figures figures(network);
  std::size_t answer = 0;
  const auto on_outputs = [&](const Outputs& some) {
    if (std::exchange(answer, some.answer) != some.answer) figures.end_answer();
    figures.add(some);
    if (rows) rows->write(some);
  };
  std::optional<States> states = states_of(network);
  const Path path = predict(arguments, std::move(setup), pick, on_outputs, [&](const Data& data) {
    if (states && warn_of_other_states(*states, data)) states.reset();
    trivial.add(data);
  });
  figures.end_answer();
  if (rows) rows->commit();

  if (arguments.flag("--json")) return print(figures.json(trivial, numbered), path, "product_precision");
  figures.print(trivial, numbered);
  note(arguments, describe(path));
}

}  // namespace

Command test_command() {
  return {
      "test", "Measure a network's error on data, beside a trivial predictor's",
      "test flowers.safetensors held-out.csv -o rows.csv",
      joined({model_options(),
              data_options(),
              {{"-o", "FILE", "write each row's targets, outputs and error, as CSV, .tsv or .npy"}, pick_option()}}),
      test};
}

}  // namespace fascicle::cli
