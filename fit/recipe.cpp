#include "fit/recipe.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace fascicle::fitting {
namespace {

struct Family {
  double rate;
  double dropout;
  double decay;
};

}  // namespace

Recipe recipe_for(const TableSizes& table, std::size_t instances) {
  const auto rows = static_cast<double>(table.rows);
  Recipe recipe{};
  recipe.folds = std::min<std::size_t>(knob("FOLDS", 5), table.rows);
  recipe.instances = instances > 0 ? instances : recipe.folds * knob("FAMILIES", rows < 10000 ? 4 : 2);
  const double room = std::min(512.0, std::max(96e6 / rows - static_cast<double>(table.inputs), 0.0));
  recipe.bins = static_cast<std::size_t>(std::min({std::sqrt(rows) * knob("BINS", 0.25), knob("MAXBINS", 48),
                                                   room / std::max(static_cast<double>(table.numeric_inputs), 1.0)}));
  recipe.width = knob("WIDTH", 64);
  recipe.batch =
      std::clamp<std::size_t>(static_cast<std::size_t>(std::sqrt(rows) * knob("BATCH", 1.5) / 16) * 16, 16, 512);
  const double passes = std::clamp(knob("PASSES", 100) * std::cbrt(1000 / rows), 4.0, 150.0);
  recipe.updates = static_cast<std::size_t>(passes * std::ceil(0.8 * rows / static_cast<double>(recipe.batch)));
  recipe.checks = knob("CHECKS", 40);
  return recipe;
}

TrainOptions train_options(const Recipe& recipe, bool classes) {
  std::array<Family, 4> families{{{0.006, 0.0, 0.02}, {0.006, 0.15, 0.1}, {0.012, 0.05, 0.3}, {0.003, 0.3, 1.0}}};
  if (const char* text = std::getenv("FAM")) {
    for (Family& f : families) {
      char* end = nullptr;
      for (double* v : {&f.rate, &f.dropout, &f.decay}) *v = std::strtod(text, &end), text = end;
    }
  }
  const auto by_instance = [&](double Family::* setting) {
    std::vector<double> values(recipe.instances);
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = families.at(i / recipe.folds % families.size()).*setting;
    return Setting(values);
  };
  return {.trainer = "adam",
          .settings = {{"rate", by_instance(&Family::rate)},
                       {"dropout", by_instance(&Family::dropout)},
                       {"decay", by_instance(&Family::decay)},
                       {"beta2", knob("BETA2", 0.95)}},
          .epochs = recipe.checks,
          .batch = recipe.batch,
          .loss = classes ? Loss::cross_entropy : Loss::mse,
          .own_order = true,
          .updates_per_epoch = (recipe.updates + recipe.checks - 1) / recipe.checks,
          .rate_schedule = RateSchedule::linear,
          .warm_up = knob("WARM", 0.08)};
}

}  // namespace fascicle::fitting
