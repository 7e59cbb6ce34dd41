#include "fit/cross_validation.hpp"

#include <algorithm>
#include <cmath>

#include "train/row_choice.hpp"

namespace fascicle::fitting {
namespace {

// Training ends once all families have been this much worse than their best at so many checks in a row.
constexpr double overfitting = 1.03;
constexpr std::size_t patience = 5;

// For a time limit.
constexpr std::size_t timed_updates = 16;
constexpr double planned_share = 0.9;
constexpr double share_for_checks = 0.2;
constexpr double min_checks = 4;

bool all_finite(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

}  // namespace

CrossValidation::CrossValidation(Batch& heads, View features, const std::vector<RowList>& folds,
                                 const HeldOut& held_out, const Recipe& recipe)
    : heads_(heads),
      features_(features),
      folds_(folds),
      held_out_(held_out),
      recipe_(recipe),
      lowest_(recipe.families(), std::numeric_limits<double>::infinity()) {
  best_.parameters.resize(recipe.families());
  best_.predictions.resize(recipe.families());
}

Trainer CrossValidation::trainer_for(const Recipe& recipe) const {
  const Data& data = held_out_.data;
  TrainOptions options = train_options(recipe, held_out_.classes);
  options.rows = training::complements(folds_, data.rows());
  for (RowList& list : options.rows)
    std::erase_if(list, [&](std::size_t row) { return !data.weights.empty() && data.weights[row] == 0; });
  options.rows.resize(recipe.instances);
  for (std::size_t i = recipe.folds; i < recipe.instances; ++i) options.rows[i] = options.rows[i % recipe.folds];
  options.sample_weights = data.weights;
  return {heads_, features_, data.target_view(), std::move(options)};
}

std::vector<Predictions> CrossValidation::predict() const {
  return held_out_.predict(heads_, [&](std::size_t index, std::span<float> inputs) {
    std::copy_n(features_.data + held_out_.rows()[index] * inputs.size(), inputs.size(), inputs.begin());
  });
}

/// Times a few updates and a check. It then undoes them, so that a limit that is far enough off changes nothing.
void CrossValidation::shorten(double seconds) {
  const Clock::time_point start = Clock::now();
  const auto timed = [&](const auto& work) {
    const Clock::time_point before = Clock::now();
    work();
    heads_.wait();
    return seconds_since(before);
  };
  const std::vector<float> untrained = heads_.parameters();
  Recipe trial = recipe_;
  trial.updates = timed_updates * trial.checks;
  Trainer trainer = trainer_for(trial);
  trainer.epoch();  // the first also compiles kernels and shuffles
  heads_.wait();
  const double to_start = seconds_since(start);
  const double for_update = timed([&] { trainer.epoch(); }) / timed_updates;
  const double for_check = timed([&] { std::ignore = predict(); });
  heads_.set_parameters(untrained);

  const double left = std::max(planned_share * (seconds - seconds_since(start) - to_start), 0.0);
  const auto all_checks = static_cast<double>(recipe_.checks);
  const auto all_updates = static_cast<double>(recipe_.updates);
  if (all_updates * for_update + all_checks * for_check <= left) return;
  const double checks = std::floor(std::clamp(share_for_checks * left / for_check, min_checks, all_checks));
  recipe_.checks = static_cast<std::size_t>(checks);
  recipe_.updates = static_cast<std::size_t>(std::clamp((left - checks * for_check) / for_update, checks, all_updates));
  best_.stopped = "time";
}

bool CrossValidation::check() {
  std::vector<Predictions> now = predict();
  bool promising = false;
  for (std::size_t family = 0; family < now.size(); ++family) {
    const double loss = held_out_.loss(now[family]);
    promising = promising || loss < overfitting * lowest_[family];
    if (!(loss < lowest_[family]) && !best_.parameters[family].empty()) continue;
    std::vector<float> parameters;
    for (std::size_t i = family * recipe_.folds; i < std::min((family + 1) * recipe_.folds, recipe_.instances); ++i)
      std::ranges::copy(heads_.parameters(i), std::back_inserter(parameters));
    if (!all_finite(parameters)) continue;
    lowest_[family] = loss;
    best_.parameters[family] = std::move(parameters);
    best_.predictions[family] = std::move(now[family]);
  }
  return promising;
}

Families CrossValidation::run(double seconds, const std::function<bool(double)>& on_progress) {
  const Clock::time_point start = Clock::now();
  best_.stopped = "epochs";
  check();  // the untrained heads are the trivial predictor, which is the best for a target of pure noise
  if (std::isfinite(seconds)) shorten(seconds);
  Trainer trainer = trainer_for(recipe_);
  const double to_start = seconds_since(start);
  std::string stopped;
  std::size_t done = 1;
  for (std::size_t waited = 0; done <= recipe_.checks && stopped.empty(); ++done) {
    trainer.epoch();
    waited = check() ? 0 : waited + 1;
    const double spent = seconds_since(start);
    if (waited >= patience) stopped = "patience";
    if (done < recipe_.checks && spent + (spent - to_start) / static_cast<double>(done) > seconds) stopped = "time";
    if (on_progress && !on_progress(static_cast<double>(done) / static_cast<double>(recipe_.checks)))
      stopped = "interrupted";
  }
  if (!stopped.empty()) best_.stopped = stopped;
  return std::move(best_);
}

}  // namespace fascicle::fitting
