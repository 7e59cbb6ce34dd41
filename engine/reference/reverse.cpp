// The reference's reverse pass through one time step. It visits the neurons in the opposite order, and each adds to the
// derivatives of its own sources and weights. A neuron's delta is the loss's derivative by its pre-activation.

#include <algorithm>
#include <numeric>
#include <ranges>

#include "engine/reference/walk.hpp"

namespace fascicle::reference {

void Walk::reverse(const Frame& frame, Frame& by, std::span<double> by_parameters) {
  const std::size_t neurons = wiring_.group_of.size();
  for (const std::size_t node : std::views::reverse(wiring_.order)) {
    if (node < neurons) {
      reverse_fire(frame, node, by, by_parameters);
    } else if (const Group& group = wiring_.groups[node - neurons]; group.softmax) {
      reverse_softmax(frame, group, by);
    } else if (!group.formula.empty()) {
      reverse_formula(frame, group, by);
    }
  }
}

void Walk::retreat(Frame& by) const {
  std::ranges::fill(by.potentials, 0);
  std::fill_n(by.signals.begin(), by.potentials.size(), 0);
  const std::span<double> state = by.state();
  for (std::size_t i = 0; i < wiring_.remembered.size(); ++i) by.signals[wiring_.remembered[i]] = state[i];
  std::fill(std::shift_left(state.begin(), state.end(), std::ssize(wiring_.remembered)), state.end(), 0);
}

// The Jacobian is dy_i / du_j = y_i ([i = j] - y_j). A stuck neuron passes nothing back, but still takes its part of
// the normalising sum.
void Walk::reverse_softmax(const Frame& frame, const Group& group, Frame& by) const {
  const std::vector<double> y = softmax(group.part_of(frame.potentials));
  for (std::size_t neuron = group.first; neuron < group.first + y.size(); ++neuron)
    if (wiring_.stuck_output[neuron]) by.signals[neuron] = 0;
  const std::span<const double> by_y = group.part_of(by.signals);
  const double mean = std::inner_product(y.begin(), y.end(), by_y.begin(), 0.0);
  for (std::size_t i = 0; i < y.size(); ++i) by.potentials[group.first + i] += y[i] * (by_y[i] - mean);
}

void Walk::reverse_formula(const Frame& frame, const Group& group, Frame& by) const {
  const FormulaRun run = run_formula(frame, group);
  std::vector<double> by_entry(run.tape.size());
  for (std::size_t i = 0; i < run.results.size(); ++i)
    if (!wiring_.stuck_output[group.first + i]) by_entry[run.results[i].entry] += by.signals[group.first + i];
  run.tape.reverse(by_entry);
  for (std::size_t i = 0; i < run.results.size(); ++i)
    by.potentials[group.first + i] += by_entry[run.potentials[i].entry];
  for (const auto& [signal, number] : run.signals) by.signals[signal] += by_entry[number.entry];
}

void Walk::reverse_dot(const Frame& frame, const Group& group, const Fan& fan, double delta, Frame& by,
                       std::span<double> by_parameters) const {
  if (!fan.first) return;
  const bool rounded = rounds(group, fan);
  const double* const weights = (rounded ? rounded_ : parameters_).data();
  const double* const sources = &frame.signals[wiring_.source_of(fan)];
  double* const by_sources = &by.signals[wiring_.source_of(fan)];
  if (rounded) delta = to_bfloat16(delta);
  for (std::size_t k = 0; k < fan.count; ++k) {
    by_sources[k] += delta * weights[fan.weight(k)];
    by_parameters[fan.weight(k)] += delta * (rounded ? to_bfloat16(sources[k]) : sources[k]);
  }
}

void Walk::reverse_fire(const Frame& frame, std::size_t neuron, Frame& by, std::span<double> by_parameters) {
  const Group& group = wiring_.groups[wiring_.group_of[neuron]];
  // A stuck output is a constant, and the outputs of a group that settles are piecewise constant.
  if (wiring_.stuck_output[neuron] || group.neurons->settles > 0) by.signals[neuron] = 0;
  if (group.input || (wiring_.stuck_output[neuron] && !group.completes_together())) return;
  const std::size_t i = neuron - group.first;
  if (!group.completes_together())
    by.potentials[neuron] += by.signals[neuron] * group.curve(i)(Dual::variable(frame.potentials[neuron])).derivative;
  const double delta = by.potentials[neuron];
  const std::vector<Fan>& fans = wiring_.fans[neuron];
  if (group.biases > 0)
    by_parameters[group.first_bias + i % group.biases] += rounds(group) ? to_bfloat16(delta) : delta;
  if (group.sums_products() && group.pool == Pool::none) {  // the usual case, which need not compute the terms again
    for (const Fan& fan : fans) reverse_dot(frame, group, fan, delta, by, by_parameters);
    return;
  }

  list_terms(frame, neuron);
  const std::vector<double> by_terms = gathered_derivatives(group.neurons->gather, terms_);
  const std::vector<double> by_pooled = pooled_.empty() ? pooled_ : pooled_derivatives(group.pool, pooled_);
  auto by_term = by_terms.begin();
  auto by_pool_source = by_pooled.begin();
  for (const Fan& fan : fans) {
    if (is_product(group, fan)) {
      reverse_dot(frame, group, fan, delta * *by_term++, by, by_parameters);
      continue;
    }
    for (std::size_t k = 0; k < fan.count; ++k) {
      double by_source = 0;
      if (fan.pools) {
        by_source = delta * by_terms.back() * *by_pool_source++;
      } else {
        const double weight = parameters_[fan.weight(k)];
        const double source = signal(frame, fan, k);
        const double by_this = delta * *by_term++;
        by_parameters[fan.weight(k)] += by_this * term_of(*group.neurons, Dual::variable(weight), source).derivative;
        by_source = by_this * term_of(*group.neurons, weight, Dual::variable(source)).derivative;
      }
      if (fan.first) by.signals[wiring_.source_of(fan) + k] += by_source;
    }
  }
}

}  // namespace fascicle::reference
