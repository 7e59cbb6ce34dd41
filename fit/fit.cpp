// From a table to an ensemble: features, cross-validated heads, calibration, and the model that holds them all.
#include "fascicle/fit.hpp"

#include <algorithm>
#include <cmath>

#include "engine/runtime/fail.hpp"
#include "fit/calibration.hpp"
#include "fit/cross_validation.hpp"
#include "fit/features.hpp"
#include "fit/importance.hpp"
#include "fit/members.hpp"
#include "formats/io/text.hpp"
#include "formats/prepare/class_rows.hpp"
#include "formats/prepare/encoder.hpp"
#include "train/row_choice.hpp"

namespace fascicle {
namespace {

using namespace fitting;
using engine::fail;
using engine::refuse;

constexpr std::size_t max_scored_rows = 50'000;
constexpr std::size_t max_shuffled_rows = 2'000;
constexpr std::size_t max_members = 4096;

void require_finite(const std::vector<float>& values, std::size_t width, std::string_view name) {
  const auto bad = std::ranges::find_if_not(values, [](float value) { return std::isfinite(value); });
  if (bad == values.end()) return;
  const std::size_t index = bad - values.begin();
  fail(
      "the {} have {} at row {}, column {} (counted from 0); fit needs finite numbers, which a DataReader makes of "
      "gaps",
      name, std::isnan(*bad) ? "NaN" : "an infinity", index / width, index % width);
}

/// The rows whose weight is not 0.
RowList rows_that_count(const Data& data) {
  RowList rows;
  for (std::size_t row = 0, count = data.rows(); row < count; ++row) {
    if (data.weights.empty() || data.weights[row] > 0) rows.push_back(row);
  }
  return rows;
}

void check_table(const Data& data, const Columns& columns) {
  if (data.patches || columns.lags > 0 || columns.horizon > 0)
    refuse("fit takes a table whose rows are independent, and no series or patches; use train for those");
  const auto [inputs, outputs] = data.widths;
  if (inputs == 0 || outputs == 0 || data.inputs.size() % inputs != 0 || data.targets.size() != data.rows() * outputs)
    fail("fit needs a table with inputs and a target in every row");
  formats::check_encodings(columns, inputs);
  if (columns.encodings.empty() && !columns.inputs.empty() && columns.inputs.size() != inputs)
    fail("the columns name {}, but the data has {}", formats::counted(columns.inputs.size(), "input"), inputs);
  require_finite(data.inputs, inputs, "inputs");
  require_finite(data.targets, outputs, "targets");
  require_finite(data.weights, 1, "weights");
  if (!data.weights.empty() && (data.weights.size() != data.rows() || std::ranges::min(data.weights) < 0))
    fail("fit needs a weight of 0 or more for each of the {} rows, or none", data.rows());
  if (!columns.classes.empty() && (columns.classes.size() != outputs || !formats::are_classes(data.target_view())))
    fail("the columns name {} classes, so each row of targets must be so many, with one 1", columns.classes.size());
}

std::vector<RowList> folds_of(const Data& data, const RowList& rows, std::size_t count, std::uint64_t seed) {
  std::vector<float> targets;
  for (const std::size_t row : rows)
    std::copy_n(&data.targets[row * data.widths.outputs], data.widths.outputs, std::back_inserter(targets));
  std::vector<RowList> folds = training::deal_folds(rows.size(), targets, count, seed);
  for (RowList& fold : folds) {
    for (std::uint32_t& row : fold) row = rows[row];
  }
  return folds;
}

std::vector<std::string> remarks_on_classes(const Data& data, const RowList& rows, const Columns& columns,
                                            std::size_t folds) {
  const std::size_t classes = columns.classes.size();
  if (classes == 0) return {};
  std::vector<std::size_t> sizes(classes);
  for (const std::size_t row : rows)
    ++sizes[formats::class_of(std::span(data.targets).subspan(row * classes, classes))];
  if (std::ranges::max(sizes) == rows.size()) {
    fail("the target has only one class, {}, but it takes two",
         formats::quote(columns.classes[std::ranges::max_element(sizes) - sizes.begin()]));
  }
  std::vector<std::string> rare;
  for (std::size_t i = 0; i < classes; ++i) {
    if (sizes[i] < folds) rare.push_back(columns.classes[i]);
  }
  if (rare.empty()) return {};
  return {fmt::format("the {} {} fewer rows than the {} folds; so rare a class is hard to learn, and to score",
                      rare.size() == 1 ? "class" : "classes",
                      formats::quote_all(rare) + (rare.size() == 1 ? " has" : " have"), folds)};
}

BatchOptions placed(const FitOptions& options, std::size_t instances) {
  const BatchOptions& given = options.batch;
  return {.instances = instances,
          .seed = given.seed,
          .device = given.device,
          .schedule = given.schedule,
          .variant = given.variant,
          .threads = given.threads,
          .precision = given.precision};
}

void keep_only(Families& families, const std::vector<std::size_t>& kept) {
  Families left{.stopped = families.stopped};
  for (const std::size_t family : kept) {
    left.parameters.push_back(std::move(families.parameters[family]));
    left.predictions.push_back(std::move(families.predictions[family]));
  }
  families = std::move(left);
}

void score(const HeldOut& held_out, const Predictions& mean, FitResult& result) {
  if (held_out.classes) {
    result.log_loss = held_out.loss(mean);
    result.accuracy = held_out.accuracy(mean);
  } else {
    result.rmse = held_out.loss(mean);
    result.model.residuals = sorted_residuals(held_out, mean);
  }
  const std::size_t outputs = held_out.data.widths.outputs;
  result.predictions.assign(held_out.data.targets.size(), NAN);
  for (std::size_t i = 0; i < held_out.rows().size(); ++i)
    std::copy_n(&mean[i * outputs], outputs, &result.predictions[held_out.rows()[i] * outputs]);
}

}  // namespace

FitResult fit(const Data& data, const Columns& columns, const FitOptions& options,
              const std::function<bool(double)>& on_progress) {
  const Clock::time_point start = Clock::now();
  if (!(options.time >= 0)) refuse("the time must not be negative");
  if (options.instances > max_members) refuse("fit takes at most {} instances, not {}", max_members, options.instances);
  check_table(data, columns);
  const RowList rows = rows_that_count(data);
  if (rows.size() < 2)
    fail("fit needs at least 2 rows, but has {}{}", formats::counted(rows.size(), "sample"),
         data.weights.empty() ? "" : " whose weight is not zero");
  const bool classes = !columns.classes.empty();
  const Recipe recipe = recipe_for({rows.size(), data.widths.inputs, count_numeric_inputs(data)}, options.instances);
  FitResult result{.folds = recipe.folds, .remarks = remarks_on_classes(data, rows, columns, recipe.folds)};
  Columns remembered = with_medians(columns, data);

  // The features are the same for all members and epochs, so they are computed once.
  const Network features = feature_network(data, recipe.bins, recipe.bin_height);
  const std::vector<float> table =
      Batch(features, {.device = "cpu", .threads = options.batch.threads}).run(data.input_view());
  const Network head = head_network(features, data, classes, recipe.width);
  Batch heads(head, placed(options, recipe.instances));
  start_heads(heads, data, classes, recipe);
  const std::vector<RowList> folds = folds_of(data, rows, recipe.folds, options.batch.seed);
  const HeldOut held_out(data, classes, folds, recipe.instances, max_scored_rows);
  const double seconds = options.time > 0 ? options.time - seconds_since(start) : INFINITY;
  Families families =
      CrossValidation(heads, View(table.data(), {data.rows(), head.input_count()}), folds, held_out, recipe)
          .run(seconds, on_progress);
  result.stopped = families.stopped;
  result.path = heads.path();

  if (options.instances == 0) keep_only(families, helpful_families(held_out, families.predictions));
  std::vector<float> parameters;
  for (const std::vector<float>& family : families.parameters)
    std::ranges::copy(family, std::back_inserter(parameters));
  if (classes) {
    const double temperature = best_temperature(held_out, families.predictions);
    apply_temperature(head, parameters, temperature);
    families.predictions = at_temperature(std::move(families.predictions), data.widths.outputs, temperature);
  }
  result.model = whole_members(features, head, parameters);
  result.model.network.columns = std::move(remembered);
  result.model.ensemble = true;
  score(held_out, mean_of(families.predictions), result);
  if (options.importance) {
    Batch members = load(result.model, placed(options, result.model.instances));
    result.importance = column_importance(members, HeldOut(data, classes, folds, recipe.instances, max_shuffled_rows));
  }
  result.seconds = seconds_since(start);
  return result;
}

}  // namespace fascicle
