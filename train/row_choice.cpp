#include "train/row_choice.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "engine/runtime/fail.hpp"
#include "engine/runtime/rng.hpp"
#include "engine/runtime/scope.hpp"

namespace fascicle::training {
namespace {

using namespace engine;

void check_lists(const std::vector<RowList>& lists, std::string_view name, std::size_t instances, std::size_t rows) {
  if (lists.size() > 1 && lists.size() != instances)
    fail("{} has {} lists; give one, or one for each of the {} instances", name, lists.size(), instances);
  for (std::size_t i = 0; i < lists.size(); ++i) {
    if (lists[i].empty()) fail("list {} of {} is empty", i, name);
    if (const std::size_t last = std::ranges::max(lists[i]); last >= rows)
      fail("list {} of {} has the row {}, but the data's rows are 0 to {}", i, name, last, rows - 1);
  }
}

void check_weights(const RowChoice& choice, std::string_view name, std::size_t rows) {
  const std::vector<float>& weights = choice.weights;
  if (weights.empty()) return;
  if (weights.size() != rows) fail("there are {} {} for {} rows", weights.size(), name, rows);
  for (std::size_t row = 0; row < rows; ++row) {
    if (!std::isfinite(weights[row]) || weights[row] < 0)
      fail("the {} have {} at row {} (counted from 0); each must be finite, and 0 or more", name, weights[row], row);
  }
  if (std::ranges::max(weights) == 0) fail("the {} are all zero", name);
  for (std::size_t i = 0; i < choice.lists.size(); ++i) {
    if (std::ranges::all_of(choice.lists[i], [&](std::size_t row) { return weights[row] == 0; }))
      fail("the {} are zero for all the rows that instance {} trains or validates on", name, i);
  }
}

/// Neighbouring rows of a series are alike, so random folds would validate on what was trained on.
std::vector<RowList> consecutive_folds(std::size_t rows, std::size_t folds) {
  std::vector<RowList> lists(folds);
  for (std::size_t row = 0; row < rows; ++row) lists[row * folds / rows].push_back(row);
  return lists;
}

std::vector<RowList> folds_of(const DeviceBatch& batch, const Data& data, std::size_t folds) {
  const std::size_t rows = data.samples.inputs.count;
  if (folds < 2 || folds > rows) fail("{} rows cannot make {} folds; give from 2 to as many as the rows", rows, folds);
  if (folds > batch.part.whole)
    warn(
        fmt::format("of the {} folds only {} are validated on, since each takes an instance", folds, batch.part.whole));
  const Columns& columns = batch.network.columns;
  if (batch.plan.max_delay > 0 || columns.lags > 0 || columns.horizon > 0 || data.samples.inputs.patches)
    return consecutive_folds(rows, folds);
  const Rows& given = data.samples.targets;
  std::vector<float> targets(given.own || given.patches ? 0 : given.count * batch.plan.outputs.size());
  if (!targets.empty()) batch.backend.download(data.call.targets, 0, targets);
  return deal_folds(rows, targets, folds, batch.seed);
}

}  // namespace

std::vector<RowList> deal_folds(std::size_t rows, std::span<const float> targets, std::size_t folds,
                                std::uint64_t seed) {
  const std::size_t outputs = targets.size() / rows;
  std::vector<float> strata(rows);
  for (std::size_t row = 0; outputs > 0 && row < rows; ++row) {
    const std::span<const float> own = targets.subspan(row * outputs, outputs);
    strata[row] = outputs == 1 ? own[0] : static_cast<float>(std::ranges::max_element(own) - own.begin());
    if (std::isnan(strata[row])) strata[row] = 0;
  }
  std::vector<int> order = Rng(seed, STREAM_ORDER, none, 0).order(static_cast<int>(rows));
  std::ranges::stable_sort(order, {}, [&](int row) { return strata[row]; });
  // Each run of as many rows as folds is dealt in a new order, or fold 0 would always get the lowest targets.
  std::vector<RowList> lists(folds);
  for (std::size_t first = 0; first < rows; first += folds) {
    const std::vector<int> turns =
        Rng(seed, STREAM_ORDER, none, static_cast<int>(1 + first / folds)).order(static_cast<int>(folds));
    for (std::size_t i = first; i < std::min(rows, first + folds); ++i) lists[turns[i - first]].push_back(order[i]);
  }
  for (RowList& list : lists) std::ranges::sort(list);
  return lists;
}

std::vector<RowList> complements(const std::vector<RowList>& folds, std::size_t rows) {
  std::vector<RowList> others;
  for (const RowList& fold : folds) {
    RowList& rest = others.emplace_back();
    rest.reserve(rows - fold.size());
    for (std::size_t row = 0, next = 0; row < rows; ++row) {
      if (next < fold.size() && fold[next] == row) {
        ++next;
      } else {
        rest.push_back(row);
      }
    }
  }
  return others;
}

RowChoices choose_rows(const DeviceBatch& batch, const Data& training, const Data* validation, TrainOptions& options) {
  const std::size_t rows = training.samples.inputs.count;
  const std::size_t validation_rows = validation != nullptr ? validation->samples.inputs.count : rows;
  check_lists(options.rows, "rows", batch.part.whole, rows);
  check_lists(options.validation_rows, "validation_rows", batch.part.whole, validation_rows);
  if (options.folds > 0) {
    if (validation != nullptr || !options.rows.empty() || !options.validation_rows.empty())
      refuse("folds choose the rows for training and validation, so they go with no other validation data or rows");
    options.validation_rows = folds_of(batch, training, options.folds);
    options.rows = complements(options.validation_rows, rows);
  }
  if (validation == nullptr && !options.validation_weights.empty())
    refuse("validation_weights are for validation_inputs; validation_rows and folds take the sample_weights");

  RowChoices chosen{{std::move(options.rows), std::move(options.sample_weights)}};
  check_weights(chosen.training, "sample weights", rows);
  if (validation != nullptr || !options.validation_rows.empty()) {
    chosen.validation = {std::move(options.validation_rows),
                         validation != nullptr ? options.validation_weights : chosen.training.weights};
    check_weights(*chosen.validation, "validation weights", validation_rows);
  }
  if (options.patience > 0 && !chosen.validation) refuse("patience needs validation data or folds");
  return chosen;
}

}  // namespace fascicle::training
