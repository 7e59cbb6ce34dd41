#include "engine/reference.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/draws.hpp"
#include "engine/reference_wiring.hpp"

namespace fascicle {
namespace {

double to_network_units(const std::vector<Scale>& scaling, std::size_t column, double value) {
  if (scaling.empty()) return value;
  const Scale& scale = scaling[column];
  if (scale.log) value = std::copysign(std::log1p(std::abs(value)), value);
  value = (value - scale.centre) * scale.factor + scale.shift;
  return scale.clamps ? std::clamp(value, -1.0, 1.0) : value;
}

double to_user_units(const std::vector<Scale>& scaling, std::size_t column, double value) {
  if (scaling.empty()) return value;
  const Scale& scale = scaling[column];
  return (value - scale.shift) / scale.factor + scale.centre;
}

/// One instance on its way through some samples.
class ReferenceWalk {
 public:
  ReferenceWalk(const reference::Wiring& wiring, std::uint64_t seed, std::span<const double> parameters,
                std::span<double> state)
      : wiring_(wiring),
        seed_(seed),
        parameters_(parameters.begin(), parameters.end()),
        state_(state),
        signals_(wiring.group_of.size()) {
    for (const auto& [weight, value] : wiring.stuck_weights) parameters_[weight] = value;
  }

  /// Gives rows of outputs in the network's units.
  std::vector<double> through(std::span<const float> rows, const std::vector<Scale>& scaling) {
    std::vector<double> results;
    for (; !rows.empty(); rows = rows.subspan(wiring_.inputs.size())) {
      for (std::size_t i = 0; i < wiring_.inputs.size(); ++i)
        emit(wiring_.inputs[i], to_network_units(scaling, i, rows[i]));
      for (const std::size_t node : wiring_.order) {
        if (node < signals_.size()) {
          fire(node);
        } else {
          complete(wiring_.groups[node - signals_.size()]);
        }
      }
      for (const std::size_t neuron : wiring_.outputs) results.push_back(signals_[neuron]);
      std::shift_right(state_.begin(), state_.end(), std::ssize(wiring_.remembered));
      std::ranges::transform(wiring_.remembered, state_.begin(), [&](std::size_t neuron) { return signals_[neuron]; });
    }
    return results;
  }

 private:
  using Fan = reference::Fan;
  using Group = reference::Group;

  void emit(std::size_t neuron, double output) { signals_[neuron] = wiring_.stuck_output[neuron].value_or(output); }

  [[nodiscard]] double weight(const Fan& fan, std::size_t k) const {
    return parameters_[fan.first_weight + k * fan.weight_step];
  }

  [[nodiscard]] double signal(const Fan& fan, std::size_t k) const {
    if (!fan.first) return 0;
    const Group& from = wiring_.groups[fan.group];
    if (fan.delay == 0) return signals_[from.first + *fan.first + k];
    return state_[(fan.delay - 1) * wiring_.remembered.size() + from.remembered + *fan.first + k];
  }

  [[nodiscard]] double bias(const Group& group, std::size_t i) const {
    return group.biases == 0 ? 0 : parameters_[group.first_bias + i % group.biases];
  }

  void fire(std::size_t neuron) {
    const Group& group = wiring_.groups[wiring_.group_of[neuron]];
    if (group.input) return;
    const std::size_t i = neuron - group.first;
    terms_.clear();
    pooled_.clear();
    for (const Fan& fan : wiring_.fans[neuron]) {
      for (std::size_t k = 0; k < fan.count; ++k) {
        if (fan.pools) {
          pooled_.push_back(signal(fan, k));
        } else {
          terms_.push_back(reference::term_of(*group.neurons, weight(fan, k), signal(fan, k)));
        }
      }
    }
    if (!pooled_.empty()) terms_.push_back(reference::pooled(group.pool, pooled_)[group.pool == Pool::winner ? i : 0]);
    const double potential = reference::gathered(group.neurons->gather, terms_) + bias(group, i);
    if (group.softmax) {
      signals_[neuron] = potential;
    } else {
      emit(neuron, group.curves[i % group.curves.size()](potential));
    }
  }

  void complete(const Group& group) {
    if (group.softmax) {
      reference::softmax(std::span(signals_).subspan(group.first, group.neurons->size));
      for (std::size_t i = 0; i < group.neurons->size; ++i) emit(group.first + i, signals_[group.first + i]);
    }
    for (std::size_t round = 0; round < group.neurons->settles; ++round)
      if (!changes_in(group, static_cast<int>(round))) break;
  }

  bool changes_in(const Group& group, int round) {
    const Activation& step = group.neurons->activation[0];
    const double middle = std::midpoint<double>(step["low"], step["high"]);
    bool changed = false;
    for (const std::size_t i : engine::settling_order(seed_, round, static_cast<int>(group.neurons->size))) {
      const std::size_t neuron = group.first + i;
      const Fan& all = wiring_.fans[neuron][0];
      double potential = 0;
      for (std::size_t k = 0; k < all.count; ++k)
        if (k != i) potential += weight(all, k) * (signal(all, k) - middle);
      potential += bias(group, i);
      const double before = signals_[neuron];
      if (potential != 0) emit(neuron, group.curves[0](potential));
      changed |= signals_[neuron] != before;
    }
    return changed;
  }

  const reference::Wiring& wiring_;
  std::uint64_t seed_;
  std::vector<double> parameters_;
  std::span<double> state_;
  std::vector<double> signals_;
  std::vector<double> terms_;
  std::vector<double> pooled_;
};

}  // namespace

Reference::Reference(const Network& network, std::uint64_t seed, std::size_t instance)
    : network_(&network), seed_(seed), wiring_(std::make_unique<reference::Wiring>(network, instance)) {}
Reference::~Reference() = default;

std::size_t Reference::state_size() const { return wiring_->longest_delay * wiring_->remembered.size(); }

std::vector<double> Reference::run(std::span<const double> parameters, std::span<const float> inputs,
                                   std::span<double> state) const {
  std::vector<double> outputs =
      ReferenceWalk(*wiring_, seed_, parameters, state).through(inputs, network_->input_scaling);
  for (std::size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = to_user_units(network_->output_scaling, i % wiring_->outputs.size(), outputs[i]);
  return outputs;
}

std::vector<Reference::Miss> Reference::misses(std::span<const double> parameters, std::span<const float> inputs,
                                               std::span<const float> targets) const {
  std::vector<double> state(state_size());
  const std::vector<double> outputs =
      ReferenceWalk(*wiring_, seed_, parameters, state).through(inputs, network_->input_scaling);
  std::vector<Miss> all;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::size_t column = i % wiring_->outputs.size();
    const std::size_t neuron = wiring_->outputs[column];
    const reference::Group& group = wiring_->groups[wiring_->group_of[neuron]];
    if (!targets.empty()) {
      all.push_back({column, outputs[i], targets[i]});
    } else if (group.pool != Pool::winner) {
      all.push_back({column, outputs[i], inputs[i]});
    } else if (neuron != group.first) {
      all.push_back({column, outputs[i], 0});
    }
  }
  return all;
}

double Reference::mse(std::span<const double> parameters, std::span<const float> inputs,
                      std::span<const float> targets) const {
  const std::vector<Miss> all = misses(parameters, inputs, targets);
  double total = 0;
  for (const auto& [column, output, target] : all)
    total += std::pow(to_user_units(network_->output_scaling, column, output) - target, 2);
  return total / static_cast<double>(all.size());
}

double Reference::objective(std::span<const double> parameters, std::span<const float> inputs,
                            std::span<const float> targets, Loss loss) const {
  const auto weighted_log = [](double weight, double y) { return weight == 0 ? 0 : weight * std::log(y); };
  double total = 0;
  for (const auto& [column, y, target] : misses(parameters, inputs, targets)) {
    const double t = to_network_units(network_->output_scaling, column, target);
    const std::size_t neuron = wiring_->outputs[column];
    if (loss == Loss::mse) {
      total += (y - t) * (y - t) / 2;
    } else if (wiring_->stuck_output[neuron]) {
      continue;  // a constant, and perhaps an infinite one
    } else if (wiring_->groups[wiring_->group_of[neuron]].softmax) {
      total -= weighted_log(t, y);
    } else {
      total -= weighted_log(t, y) + weighted_log(1 - t, 1 - y);
    }
  }
  return total * static_cast<double>(wiring_->inputs.size()) / static_cast<double>(inputs.size());
}

double Reference::slope(std::span<const double> parameters, std::size_t parameter, std::span<const float> inputs,
                        std::span<const float> targets, Loss loss) const {
  if (wiring_->frozen[parameter] || wiring_->stuck_weights.contains(parameter)) return 0;
  constexpr double nudge = 1e-7;  // seldom straddles a kink, and leaves nine digits of a double
  std::vector<double> moved(parameters.begin(), parameters.end());
  moved[parameter] = parameters[parameter] + nudge;
  const double above = objective(moved, inputs, targets, loss);
  moved[parameter] = parameters[parameter] - nudge;
  return (above - objective(moved, inputs, targets, loss)) / (2 * nudge);
}

std::vector<double> Reference::gradient(std::span<const double> parameters, std::span<const float> inputs,
                                        std::span<const float> targets, Loss loss) const {
  std::vector<double> slopes(parameters.size());
  for (std::size_t i = 0; i < slopes.size(); ++i) slopes[i] = slope(parameters, i, inputs, targets, loss);
  return slopes;
}

}  // namespace fascicle
