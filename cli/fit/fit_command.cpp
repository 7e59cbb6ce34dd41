#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <nlohmann/json.hpp>
#include <set>

#include "cli/destinations.hpp"
#include "cli/fit/fit_report.hpp"
#include "cli/output.hpp"
#include "cli/progress.hpp"
#include "cli/setup.hpp"
#include "formats/models/models.hpp"

namespace fascicle::cli {
namespace {

// About so many links are trained for each row, over all members and epochs.
constexpr double links_for_a_row = 2e7;

std::pair<Data, Columns> read_table(const Arguments& arguments) {
  DataFile file(arguments,
                DataReader(arguments.text("DATA"), {.format = arguments.text("--format"),
                                                    .header = arguments.flag("--header"),
                                                    .targets = arguments.list("--target"),
                                                    .ignore = arguments.list("--ignore"),
                                                    .classes = arguments.flag("--classes"),
                                                    .target_file = arguments.text("--target-file"),
                                                    .categories = arguments.list("--categories"),
                                                    .learn_encoding = true,
                                                    .weight = arguments.text("--weight")}),
                {});
  Data data = file.read();
  return {std::move(data), file.info().columns};
}

void print_summary(const Arguments& arguments, const FitResult& result, std::size_t rows, double seconds) {
  Json json{{"instances", result.model.instances},
            {"folds", result.folds},
            {"rows", rows},
            {"seconds", seconds},
            {"stopped", result.stopped}};
  std::vector<std::vector<std::string>> table;
  for (const auto& [name, score] : {std::pair("log_loss", result.log_loss), std::pair("accuracy", result.accuracy),
                                    std::pair("rmse", result.rmse)}) {
    if (!score) continue;
    json[name] = *score;
    table.push_back({fmt::format("out-of-fold {}", name), fmt::format("{:.6g}", *score)});
  }
  if (arguments.flag("--json")) return print(json, result.path);
  fmt::print("fitted {} over {} folds of {} in {:.3g} s (stopped: {})\n", counted(result.model.instances, "instance"),
             result.folds, counted(rows, "row"), seconds, result.stopped);
  print_table(table);
  note(arguments, describe(result.path));
}

void fit_table(const Arguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  const auto seconds = [&] { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(); };
  const auto has = [&](const char* extension) { return has_extension(arguments.text("-o"), extension); };
  if (std::ranges::none_of(std::array{".safetensors", ".json", ".onnx", ".c"}, has))
    arguments.reject("-o", "a .safetensors, .json, .onnx or .c file");
  FitOptions options{.instances = arguments.has("--instances") ? arguments.count("--instances") : 0,
                     .time = arguments.has("--time") ? arguments.number("--time") : 0,
                     .importance = arguments.has("--report")};
  const Report report = prepare_destinations(arguments);
  const auto [data, columns] = read_table(arguments);
  Network of_these_columns = mlp({data.widths.inputs, data.widths.outputs});
  of_these_columns.columns = columns;
  formats::check_writable(arguments.text("-o"), {of_these_columns});
  options.batch = batch_options(arguments, links_for_a_row * double(data.rows()));
  if (options.time > 0) {
    if (seconds() >= options.time) warn("reading the table took all of --time, so the model is hardly trained");
    options.time = std::max(options.time - seconds(), 1e-9);
  }

  catch_stop_requests();
  const FitResult result = [&, &data = data, &columns = columns] {
    ProgressBar bar(arguments);
    return fit(data, columns, options, [&](double done) {
      bar.show(done, "fitting");
      return !stop_requested();
    });
  }();
  for (const std::string& remark : result.remarks) note(arguments, remark);
  save_or_rescue(arguments.text("-o"), [&](const auto& file) { save(file, result.model); });
  if (report) write_fit_report(report, data, result);
  print_summary(arguments, result, data.rows(), seconds());
}

}  // namespace

Command fit_command() {
  Options data = data_options();
  const std::set<std::string> for_other_data{"--lags", "--horizon", "--patch"};
  std::erase_if(data, [&](const Option& option) { return for_other_data.contains(option.name); });
  data.front().required = true;
  return {"fit", "Make a cross-validated ensemble for a table, with no model and no settings",
          "fit flowers.csv -o flowers.safetensors --target kind",
          joined({data,
                  under("The data", {{"--weight", "COLUMN", "the column that has each row's weight [all rows alike]"}}),
                  {{"-o", "FILE",
                    "the ensemble, with all its preprocessing: .safetensors, or without intervals .json, .onnx or .c",
                    "", true},
                   {"--time", "SECONDS", "shorten the training so as to end within so long [no limit]"},
                   {"--report", "FOLDER", "draw the calibration or the residuals, and which columns matter"}}}),
          fit_table};
}

}  // namespace fascicle::cli
