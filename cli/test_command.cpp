#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>

#include "cli/job.hpp"
#include "cli/model_file.hpp"
#include "cli/output.hpp"
#include "cli/pick.hpp"
#include "cli/score.hpp"

namespace fascicle::cli {
namespace {

// The predictors to beat: each target's mean and, in a forecast, its latest value.
class Trivial {
 public:
  explicit Trivial(const DataInfo& info) : means_(info.widths.outputs), latest_(info.latest) {}

  void add(const Data& data) {
    for (std::size_t row = 0; row < data.rows(); ++row) {
      ++rows_;
      for (std::size_t k = 0; k < means_.size(); ++k) {
        const double target = data.targets[row * means_.size() + k];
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
    return (latest_is_better() ? around_latest_ : around_mean_) / double(rows_ * means_.size());
  }

 private:
  std::vector<double> means_;
  std::vector<std::size_t> latest_;
  std::size_t rows_ = 0;
  double around_mean_ = 0;
  double around_latest_ = 0;
};

// Each row's targets, outputs and error.
class RowFile {
 public:
  RowFile(const std::string& path, const Network& network, bool numbered)
      : layout_(network), numbered_(numbered), table_(path, columns()) {}

  void write(const Outputs& some) {
    const std::size_t width = layout_.outputs();
    std::vector<float> row;
    for (std::size_t i = 0; i < some.values.size(); i += width) {
      const std::span<const float> outputs = some.values.subspan(i, width);
      const std::span<const float> targets = some.targets.subspan(i, width);
      row.assign(numbered_ ? 1 : 0, float(some.answer));
      if (layout_.has_classes()) {
        row.push_back(float(class_of(targets)));
      } else {
        row.insert(row.end(), targets.begin(), targets.end());
      }
      layout_.append(outputs, row);
      row.push_back(float(sum_of_squared_differences(outputs, targets) / double(width)));
      table_.write(row);
    }
  }

  void commit() { table_.commit(); }

 private:
  [[nodiscard]] std::vector<TableWriter::Column> columns() const {
    std::vector<TableWriter::Column> all(numbered_ ? 1 : 0, {"instance"});
    if (layout_.has_classes()) {
      all.push_back({"target", layout_.columns()[0].labels});
    } else {
      for (const TableWriter::Column& column : layout_.columns()) all.push_back({"target_" + column.name});
    }
    all.insert(all.end(), layout_.columns().begin(), layout_.columns().end());
    all.push_back({"error"});
    return all;
  }

  OutputColumns layout_;
  bool numbered_;
  TableWriter table_;
};

// Named figures, with a value for each answer.
class Figures {
 public:
  void add(const Score& score, std::size_t outputs) {
    values_["mse"].push_back(score.mse());
    const std::optional<ClassMetrics> metrics = score.metrics();
    if (!metrics) return;
    majority_ = metrics->majority;
    values_["accuracy"].push_back(metrics->accuracy);
    if (outputs > 2) return;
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
  nlohmann::ordered_map<std::string, std::vector<double>> values_;
  std::optional<double> majority_;
};

void test(const Arguments& given) {
  const Arguments arguments = with_model_defaults(given);
  check_not_overwriting(arguments, "-o", {"MODEL", "DATA"});
  Job job = open_job(arguments);
  const Pick pick(arguments, job.model);
  const bool numbered = pick.kind == Pick::Kind::all;
  const std::size_t outputs = job.model.network.output_count();
  std::optional<RowFile> rows;
  if (arguments.has("-o")) rows.emplace(arguments.text("-o"), job.model.network, numbered);

  Trivial trivial(job.data.info());
  Figures figures;
  Score score(outputs);
  std::size_t answer = 0;
  const auto on_outputs = [&](const Outputs& some) {
    if (std::exchange(answer, some.answer) != some.answer) figures.add(std::exchange(score, Score(outputs)), outputs);
    score.add(some.values, some.targets);
    if (rows) rows->write(some);
  };
  const Path path = predict(arguments, std::move(job), pick, on_outputs, [&](const Data& data) { trivial.add(data); });
  figures.add(score, outputs);
  if (rows) rows->commit();

  if (arguments.flag("--json")) return print(figures.json(trivial, numbered), path);
  figures.print(trivial, numbered);
  note(arguments, describe(path));
}

}  // namespace

Command test_command() {
  return {"test", "Measure a network's error on data, beside a trivial predictor's",
          "test model.safetensors held-out.csv -o rows.csv",
          joined({model_options(),
                  data_options("DATA", false),
                  {{"-o", "FILE", "write each row's targets, outputs and error"}, pick_option()}}),
          test};
}

}  // namespace fascicle::cli
