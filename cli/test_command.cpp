#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>

#include "analysis/score.hpp"
#include "cli/destinations.hpp"
#include "cli/model_file.hpp"
#include "cli/network_kinds.hpp"
#include "cli/output.hpp"
#include "cli/pick.hpp"
#include "cli/setup.hpp"
#include "formats/prepare/class_rows.hpp"

namespace fascicle::cli {
namespace {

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
                         : float(analysis::sum_of_squared_differences(outputs, targets) / double(width)));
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

using Figures = nlohmann::ordered_map<std::string, std::vector<double>>;

// The figures that apply, with a value for each answer.
Figures figures_of(const std::vector<Metrics>& answers) {
  Figures figures;
  for (const Metrics& one : answers) {
    const std::initializer_list<std::pair<const char*, std::optional<double>>> all{
        {"mse", one.mse},
        {"quantisation_error", one.quantisation_error},
        {"recalled", one.recalled},
        {"accuracy", one.accuracy},
        {"sensitivity", one.sensitivity},
        {"precision", one.precision},
        {"auc", one.auc},
        {"rmse", one.rmse},
        {"log_loss", one.log_loss}};
    for (const auto& [name, value] : all) {
      if (value) figures[name].push_back(*value);
    }
  }
  return figures;
}

Json figures_as_json(const std::vector<Metrics>& answers, bool as_lists) {
  Json object{{"rows", answers[0].rows}};
  for (const auto& [name, values] : figures_of(answers)) object[name] = as_lists ? Json(values) : Json(values[0]);
  object["trivial_mse"] = answers[0].trivial_mse;
  if (answers[0].trivial_accuracy) object["trivial_accuracy"] = *answers[0].trivial_accuracy;
  return object;
}

void print_figures(const std::vector<Metrics>& answers, bool numbered, const std::string& trivial) {
  const auto figure = [](double value) { return std::isnan(value) ? "-" : fmt::format("{:.6g}", value); };
  std::vector<std::vector<std::string>> table{{counted(answers[0].rows, "row")}};
  for (std::size_t i = 0; i < answers.size(); ++i)
    table.push_back({numbered ? fmt::format("instance {}", i) : "model"});
  for (const auto& [name, values] : figures_of(answers)) {
    if (name == "rmse" || name == "log_loss") continue;  // they would take the table past a terminal's width
    table[0].push_back(name);
    for (std::size_t i = 0; i < values.size(); ++i) table[i + 1].push_back(figure(values[i]));
  }
  table.push_back({"trivial: " + trivial, figure(answers[0].trivial_mse)});
  if (answers[0].trivial_accuracy) table.back().push_back(figure(*answers[0].trivial_accuracy));
  print_table(table);
}

void test(const Arguments& given) {
  const Arguments arguments = with_model_defaults(given);
  Setup setup = open_setup(arguments);
  const Pick pick(arguments, setup.model);
  const bool numbered = pick.kind == Pick::Kind::all;
  const Network& network = setup.model.network;
  const analysis::Score fresh(network);
  if (has_extension(arguments.text("-o"), ".png")) arguments.reject("-o", "a table; \"fascicle run\" writes a picture");
  prepare_destinations(arguments);
  warn_of_extension(arguments, "-o");
  std::optional<RowFile> rows;
  if (arguments.has("-o")) rows.emplace(arguments.text("-o"), network, numbered);

  analysis::TrivialPredictor trivial(network, setup.data.info());
  analysis::Score score = fresh;
  std::vector<Metrics> answers;
  const auto on_outputs = [&](const Outputs& some) {
    if (some.answer != answers.size()) answers.push_back(std::exchange(score, fresh).metrics(trivial));
    score.add(some.values, some.targets);
    if (rows) rows->write(some);
  };
  std::optional<States> states = states_of(network);
  const Path path = predict(arguments, std::move(setup), pick, on_outputs, [&](const Data& data) {
    if (states && warn_of_other_states(*states, data)) states.reset();
    trivial.add(data.inputs, data.targets);
  });
  answers.push_back(score.metrics(trivial));
  if (rows) rows->commit();

  if (arguments.flag("--json")) return print(figures_as_json(answers, numbered), path, "product_precision");
  print_figures(answers, numbered, trivial.latest_is_better() ? "no change" : "the mean");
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
