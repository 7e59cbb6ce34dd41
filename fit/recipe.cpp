#include "fit/recipe.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace fascicle::fitting {
namespace {

// A table gets the first few. Those are a lightly, a moderately and a heavily regularised one.
constexpr std::array<Family, 4> all_families{
    {{0.008, 0.03, 0.15, 2}, {0.015, 0.1, 0.5, 0.5}, {0.015, 0.25, 1.2, 0.4}, {0.006, 0.15, 0.1, 1}}};

// With fewer, a member would train on too small a share of the rows.
constexpr std::size_t min_folds = 4;
constexpr double small_table = 2'000;  // rows, as in the next
constexpr double large_table = 10'000;

/// The bins of all inputs together are limited by the rows that they must be learnt from, by their cost in time, and by
/// the memory that the features take.
double bins_for(const TableSizes& table) {
  constexpr double max_feature_floats = 96e6;
  const auto rows = static_cast<double>(table.rows);
  const double in_all = std::min({rows / 20, 512.0, max_feature_floats / rows - static_cast<double>(table.inputs)});
  const double each = in_all / std::max(static_cast<double>(table.numeric_inputs), 1.0);
  return std::clamp(std::min(each, std::sqrt(rows) / 4), 0.0, 48.0);
}

}  // namespace

const Family& Recipe::family_of(std::size_t instance) const {
  return all_families.at(instance / folds % all_families.size());
}

Recipe recipe_for(const TableSizes& table, std::size_t instances) {
  const auto rows = static_cast<double>(table.rows);
  const std::size_t usual_folds = rows < large_table ? 8 : 5;
  const std::size_t folds =
      std::min(instances > 0 ? std::clamp(instances, min_folds, usual_folds) : usual_folds, table.rows);
  const double batch = std::clamp(16 * std::floor(std::sqrt(rows) * 2.5 / 16), 16.0, 512.0);
  const double passes = std::min(8 + 4e5 / rows, 150.0);
  const double trained_rows = rows - rows / static_cast<double>(folds);
  return {.instances = instances > 0 ? instances : folds * (rows < small_table ? 3 : 2),
          .folds = folds,
          .bins = static_cast<std::size_t>(bins_for(table)),
          .bin_height = static_cast<float>(std::clamp(std::sqrt(rows) / 450, 0.15, 0.5)),
          .width = 64,
          .batch = static_cast<std::size_t>(batch),
          .updates = static_cast<std::size_t>(passes * std::ceil(trained_rows / batch)),
          .checks = 40};
}

TrainOptions train_options(const Recipe& recipe, bool classes) {
  const auto by_instance = [&](double Family::* setting) {
    std::vector<double> values(recipe.instances);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = recipe.family_of(i).*setting;
    return Setting(values);
  };
  return {.trainer = "adam",
          .settings = {{"rate", by_instance(&Family::rate)},
                       {"dropout", by_instance(&Family::dropout)},
                       {"decay", by_instance(&Family::decay)},
                       {"beta2", 0.99}},
          .epochs = recipe.checks,
          .batch = recipe.batch,
          .loss = classes ? Loss::cross_entropy : Loss::mse,
          .own_order = true,
          .updates_per_epoch = (recipe.updates + recipe.checks - 1) / recipe.checks,
          .rate_schedule = RateSchedule::linear,
          .warm_up = 0.08};
}

}  // namespace fascicle::fitting
