#include "train/options.hpp"

#include <algorithm>
#include <cmath>

#include "engine/runtime/fail.hpp"

namespace fascicle {
namespace training {
namespace {

using engine::fail;
using engine::refuse;

template <typename Named>
std::string names_of(const std::vector<Named>& all) {
  std::vector<std::string> names;
  names.reserve(all.size());
  for (const Named& one : all) names.push_back(one.name);
  return fmt::to_string(fmt::join(names, ", "));
}

void check_setting(const TrainerSpec& spec, const std::string& name, const Setting& setting, std::size_t instances) {
  const auto hyperparameter = std::ranges::find(spec.hyperparameters, name, &Hyperparameter::name);
  if (hyperparameter == spec.hyperparameters.end())
    refuse("{} has no setting \"{}\"; it has {}", spec.name, name, names_of(spec.hyperparameters));
  const std::vector<double>& values = setting.values;
  if (setting.spread ? values.size() != 2 : values.size() != 1 && values.size() != instances) {
    refuse("{} has {} values; give one, a spread, or one for each of the {} instances", name, values.size(), instances);
  }
  for (const double value : values) {
    if (value >= hyperparameter->least && value <= hyperparameter->most) continue;
    refuse("{} is {}; it must be {} or more, and {}", name, value, hyperparameter->least,
           hyperparameter->most > 1e30 ? "finite" : fmt::format("at most {}", hyperparameter->most));
  }
  if (setting.spread && values[0] * values[1] <= 0) {
    refuse("{} is spread from {} to {}, but a geometric spread cannot reach or cross 0", name, values[0], values[1]);
  }
}

void check_differentiable(const TrainerSpec& spec, const Network& network) {
  for (const Neurons& group : network.neurons) {
    if (std::ranges::count(group.activation, "step", &Activation::kind) == 0) continue;
    fail("{} needs a gradient, but the step neurons of \"{}\" have none; train with pso or es, or use ramp or sigmoid",
         spec.name, group.name);
  }
}

void check_schedule(const TrainerSpec& spec, const TrainOptions& options) {
  if (!(options.warm_up >= 0 && options.warm_up <= 1))
    refuse("the warm-up is {}; it is a share of the epochs, from 0 to 1", options.warm_up);
  if (options.rate_schedule == RateSchedule::constant && options.warm_up == 0) return;
  if (!spec.differentiates || std::ranges::count(spec.hyperparameters, "rate", &Hyperparameter::name) == 0)
    refuse("{} takes no rate schedule or warm-up; backprop, quickprop and adam do", spec.name);
}

}  // namespace

TrainOptions with_trainer(TrainOptions options, const Network& network) {
  if (options.trainer.empty()) options.trainer = network.trainer.empty() ? "rprop" : network.trainer;
  return options;
}

const TrainerSpec& checked_spec(const TrainOptions& options, const engine::DeviceBatch& batch) {
  const auto spec = std::ranges::find(trainer_specs(), options.trainer, &TrainerSpec::name);
  if (spec == trainer_specs().end())
    refuse("unknown trainer \"{}\"; the trainers are {}", options.trainer, names_of(trainer_specs()));
  check_options(*spec, options, batch);
  return *spec;
}

void check_options(const TrainerSpec& spec, const TrainOptions& options, const engine::DeviceBatch& batch) {
  for (const auto& [name, setting] : options.settings) check_setting(spec, name, setting, batch.part.whole);

  if (batch.reference) fail("the reference does not train; use cpu or a GPU");
  if (batch.weights.layout().broadcast != 0)
    fail("instances that share their weights cannot be trained apart; train a batch of one");
  if (batch.plan.summary.parameters == 0) fail("the network has no weights and no biases to train");
  if (batch.fixed_parameters.freezes_all()) fail("all the weights and biases are frozen, so there is nothing to train");
  if (spec.differentiates) check_differentiable(spec, batch.network);
  if (options.check_every == 0 || options.batch == 0 || options.sequence_length == 0 || options.particles == 0) {
    refuse("check_every, batch, sequence_length and particles must each be at least 1");
  }
  if (options.particles < spec.min_particles) {
    refuse("{} needs at least {} particles", spec.name, spec.min_particles);
  }
  if (!spec.takes_batches && options.batch.value_or(all_samples) != all_samples) {
    refuse("{} looks at all the samples at once, so its batch must be all", spec.name);
  }
  if (options.own_order && !options.shuffle.value_or(true)) refuse("an own order needs the samples to be shuffled");
  check_schedule(spec, options);
  if (!(options.corruption >= 0 && options.corruption < 1))
    refuse("the corruption is {}; it is a chance, from 0 to under 1", options.corruption);
  if ((options.augment || options.corruption > 0) && !spec.differentiates)
    refuse("{} takes no augmentation or corruption; the trainers that follow a gradient do", spec.name);
  if (!(options.time >= 0 && options.goal >= 0)) refuse("the time and the goal must not be negative");
  if (const auto& range = options.init;
      range && !((*range)[0] <= (*range)[1] && std::isfinite((*range)[1] - (*range)[0]))) {
    refuse("weights cannot start between {} and {}; give a finite range, its low end first", (*range)[0], (*range)[1]);
  }
}

TrainerInfo info_of(const TrainerSpec& spec) {
  TrainerInfo info{spec.name, {}};
  for (const Hyperparameter& each : spec.hyperparameters) info.settings[each.name] = each.default_value;
  return info;
}

}  // namespace training

double Setting::at(std::size_t instance, std::size_t instances) const {
  if (!spread) return values.at(values.size() == 1 ? 0 : instance);
  const double share = static_cast<double>(instance) / std::max(static_cast<double>(instances) - 1, 1.0);
  return values.at(0) * std::pow(values.at(1) / values[0], share);
}

std::vector<TrainerInfo> trainers() {
  std::vector<TrainerInfo> all;
  std::ranges::transform(training::trainer_specs(), std::back_inserter(all), training::info_of);
  return all;
}

}  // namespace fascicle
