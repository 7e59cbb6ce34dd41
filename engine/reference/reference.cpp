#include "engine/reference/reference.hpp"

#include <algorithm>
#include <cmath>

#include "engine/reference/walk.hpp"
#include "fascicle/error.hpp"

namespace fascicle {
namespace {

using reference::Dual;

Dual to_network_units(const std::vector<Scale>& scaling, std::size_t column, Dual value) {
  if (scaling.empty()) return value;
  const Scale& scale = scaling[column];
  if (scale.log) value = value < 0 ? -log1p(-value) : log1p(value);
  value = (value - scale.centre) * scale.factor + scale.shift;
  return scale.clamps ? std::clamp<Dual>(value, -1, 1) : value;
}

Dual to_user_units(const std::vector<Scale>& scaling, std::size_t column, Dual value) {
  if (scaling.empty()) return value;
  const Scale& scale = scaling[column];
  return (value - scale.shift) / scale.factor + scale.centre;
}

std::vector<double> scaled_inputs(const std::vector<Scale>& scaling, std::span<const float> row) {
  std::vector<double> scaled(row.size());
  for (std::size_t i = 0; i < row.size(); ++i) scaled[i] = to_network_units(scaling, i, row[i]).value;
  return scaled;
}

Dual regression_loss(Loss loss, double quantile, Dual residual) {
  if (loss == Loss::quantile) return abs(residual) * (residual < 0 ? quantile : 1 - quantile);
  return loss == Loss::huber && abs(residual) > 1 ? abs(residual) - 0.5 : residual * residual / 2;
}

/// Adds the derivative of one output's cross-entropy. It is taken by the pre-activations, because the derivative by a
/// saturated output is infinite.
void differentiate_cross_entropy(const reference::Wiring& wiring, std::size_t neuron, double target,
                                 const reference::Frame& frame, reference::Frame& by) {
  if (wiring.stuck_output[neuron]) return;
  const reference::Group& group = wiring.groups[wiring.group_of[neuron]];
  if (group.softmax) {  // -t ln y_i = t (ln sum exp u - u_i)
    const std::vector<double> y = reference::softmax(group.part_of(frame.potentials));
    for (std::size_t j = 0; j < y.size(); ++j) by.potentials[group.first + j] += target * y[j];
    by.potentials[neuron] -= target;
    return;
  }
  if (const double y = frame.signals[neuron]; !group.formula.empty()) {
    by.signals[neuron] += (y - target) / (y * (1 - y));
    return;
  }
  const std::vector<Activation>& all = group.neurons->activation;
  const Activation activation = all.empty() ? Activation() : all[(neuron - group.first) % all.size()];
  if (activation.kind != "sigmoid" || std::isfinite(activation["limit"]))
    throw Error("the cross-entropy needs outputs that are softmax, or sigmoid with no limit");
  by.potentials[neuron] += activation["slope"] * (frame.signals[neuron] - target);
}

}  // namespace

Reference::Reference(const Network& network, std::uint64_t seed, std::size_t instance, Operands operands)
    : network_(&network),
      key_{seed, static_cast<int>(instance)},
      operands_(operands),
      wiring_(std::make_unique<reference::Wiring>(network, instance)) {}
Reference::~Reference() = default;

std::size_t Reference::state_size() const { return wiring_->longest_delay * wiring_->remembered.size(); }

std::vector<double> Reference::unscaled_outputs(std::span<const double> parameters, std::span<const float> inputs,
                                                std::span<double> state) const {
  reference::Walk walk(*wiring_, parameters, key_, operands_);
  reference::Frame frame(*wiring_);
  std::copy_n(state.begin(), state_size(), frame.state().begin());
  std::vector<double> outputs;
  for (const std::size_t width = wiring_->inputs.size(); !inputs.empty(); inputs = inputs.subspan(width)) {
    walk.forward(scaled_inputs(network_->input_scaling, inputs.first(width)), frame);
    for (const std::size_t neuron : wiring_->outputs) outputs.push_back(frame.signals[neuron]);
    walk.advance(frame);
    ++frame.row;
  }
  std::ranges::copy(frame.state(), state.begin());
  return outputs;
}

std::vector<double> Reference::run(std::span<const double> parameters, std::span<const float> inputs,
                                   std::span<double> state) const {
  std::vector<double> outputs = unscaled_outputs(parameters, inputs, state);
  for (std::size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = to_user_units(network_->output_scaling, i % wiring_->outputs.size(), outputs[i]).value;
  return outputs;
}

std::vector<Reference::Miss> Reference::misses(std::span<const double> parameters, std::span<const float> inputs,
                                               std::span<const float> targets) const {
  std::vector<double> state(state_size());
  const std::vector<double> outputs = unscaled_outputs(parameters, inputs, state);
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
    total += std::pow(to_user_units(network_->output_scaling, column, output).value - target, 2);
  return total / static_cast<double>(all.size());
}

double Reference::objective(std::span<const double> parameters, std::span<const float> inputs,
                            std::span<const float> targets, Loss loss, double quantile) const {
  const auto weighted_log = [](double weight, double y) { return weight == 0 ? 0 : weight * std::log(y); };
  double total = 0;
  for (const auto& [column, y, target] : misses(parameters, inputs, targets)) {
    const double t = to_network_units(network_->output_scaling, column, target).value;
    const std::size_t neuron = wiring_->outputs[column];
    if (loss != Loss::cross_entropy) {
      total += regression_loss(loss, quantile, y - t).value;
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

Reference::Derivatives Reference::differentiate(std::span<const double> parameters, std::span<const float> inputs,
                                                const OutputDerivative& add_output) const {
  const std::size_t width = wiring_->inputs.size();
  const std::size_t rows = inputs.size() / width;
  const std::size_t length = state_size() > 0 ? rows : 1;  // with no delays, each sample is a sequence of its own
  reference::Walk walk(*wiring_, parameters, key_, operands_);
  Derivatives result{std::vector<double>(parameters.size()), std::vector<double>(inputs.size())};
  std::vector<reference::Frame> frames(length, reference::Frame(*wiring_));
  reference::Frame by(*wiring_);
  for (std::size_t first = 0; first < rows; first += length) {
    for (std::size_t time = 0; time < length; ++time) {
      if (time > 0) walk.advance(frames[time] = frames[time - 1]);
      frames[time].row = static_cast<int>(first + time);
      walk.forward(scaled_inputs(network_->input_scaling, inputs.subspan((first + time) * width, width)), frames[time]);
    }
    for (std::size_t time = length; time-- > 0;) {
      const std::size_t row = first + time;
      for (std::size_t column = 0; column < wiring_->outputs.size(); ++column)
        add_output(row * wiring_->outputs.size() + column, column, frames[time], by);
      walk.reverse(frames[time], by, result.by_parameters);
      for (std::size_t i = 0; i < width; ++i) {
        const Dual scaled = to_network_units(network_->input_scaling, i, Dual::variable(inputs[row * width + i]));
        result.by_inputs[row * width + i] = by.signals[wiring_->inputs[i]] * scaled.derivative;
      }
      walk.retreat(by);
    }
  }
  for (std::size_t k = 0; k < parameters.size(); ++k)
    if (wiring_->frozen[k] || wiring_->stuck_weights.contains(k)) result.by_parameters[k] = 0;
  return result;
}

std::vector<double> Reference::gradient(std::span<const double> parameters, std::span<const float> inputs,
                                        std::span<const float> targets, Loss loss, double quantile) const {
  if (targets.empty()) targets = inputs;
  if (targets.size() * wiring_->inputs.size() != inputs.size() * wiring_->outputs.size())
    throw Error("a gradient needs a target for each output");
  const auto add_output = [&](std::size_t i, std::size_t column, const reference::Frame& frame, reference::Frame& by) {
    const std::size_t neuron = wiring_->outputs[column];
    const double target = to_network_units(network_->output_scaling, column, targets[i]).value;
    if (loss != Loss::cross_entropy) {
      by.signals[neuron] += regression_loss(loss, quantile, Dual::variable(frame.signals[neuron] - target)).derivative;
    } else {
      differentiate_cross_entropy(*wiring_, neuron, target, frame, by);
    }
  };
  // The mean is taken last, so the deltas that are rounded to bfloat16 are those of one sample's loss.
  std::vector<double> sum = differentiate(parameters, inputs, add_output).by_parameters;
  const double rows = static_cast<double>(inputs.size()) / static_cast<double>(wiring_->inputs.size());
  for (double& value : sum) value /= rows;
  return sum;
}

Reference::Derivatives Reference::backward(std::span<const double> parameters, std::span<const float> inputs,
                                           std::span<const float> by_outputs) const {
  return differentiate(
      parameters, inputs, [&](std::size_t i, std::size_t column, const reference::Frame& frame, reference::Frame& by) {
        const std::size_t neuron = wiring_->outputs[column];
        const Dual output = to_user_units(network_->output_scaling, column, Dual::variable(frame.signals[neuron]));
        by.signals[neuron] += by_outputs[i] * output.derivative;
      });
}

}  // namespace fascicle
