// The reference's forward pass through one time step.

#include <algorithm>
#include <numeric>

#include "engine/network/formula.hpp"
#include "engine/reference/interpreter.hpp"
#include "engine/reference/walk.hpp"
#include "engine/runtime/rng.hpp"

namespace fascicle::reference {

Frame::Frame(const Wiring& wiring)
    : signals(wiring.group_of.size() + wiring.longest_delay * wiring.remembered.size()),
      potentials(wiring.group_of.size()) {}

Walk::Walk(const Wiring& wiring, std::span<const double> parameters, engine::DrawKey key, Reference::Operands operands)
    : wiring_(wiring), key_(key), parameters_(parameters.begin(), parameters.end()) {
  for (const auto& [weight, value] : wiring.stuck_weights) parameters_[weight] = value;
  if (operands == Reference::Operands::bfloat16) {
    rounded_.resize(parameters_.size());
    std::ranges::transform(parameters_, rounded_.begin(), to_bfloat16);
  }
}

void Walk::forward(std::span<const double> inputs, Frame& frame) {
  for (std::size_t i = 0; i < inputs.size(); ++i) emit(frame, wiring_.inputs[i], inputs[i]);
  const std::size_t neurons = wiring_.group_of.size();
  for (const std::size_t node : wiring_.order) {
    if (node < neurons) {
      fire(frame, node);
    } else {
      complete(frame, wiring_.groups[node - neurons]);
    }
  }
}

void Walk::advance(Frame& frame) const {
  const std::span<double> state = frame.state();
  std::shift_right(state.begin(), state.end(), std::ssize(wiring_.remembered));
  std::ranges::transform(wiring_.remembered, state.begin(), [&](std::size_t neuron) { return frame.signals[neuron]; });
}

void Walk::emit(Frame& frame, std::size_t neuron, double output) const {
  frame.signals[neuron] = wiring_.stuck_output[neuron].value_or(output);
}

double Walk::dot(const Frame& frame, const Group& group, const Fan& fan) const {
  if (!fan.first) return 0;
  const bool rounded = rounds(group, fan);
  const double* const weights = (rounded ? rounded_ : parameters_).data();
  const double* const sources = &frame.signals[wiring_.source_of(fan)];
  double sum = 0;
  for (std::size_t k = 0; k < fan.count; ++k)
    sum += weights[fan.weight(k)] * (rounded ? to_bfloat16(sources[k]) : sources[k]);
  return sum;
}

void Walk::list_terms(const Frame& frame, std::size_t neuron) {
  const Group& group = wiring_.groups[wiring_.group_of[neuron]];
  terms_.clear();
  pooled_.clear();
  for (const Fan& fan : wiring_.fans[neuron]) {
    if (is_product(group, fan)) {
      terms_.push_back(dot(frame, group, fan));
      continue;
    }
    for (std::size_t k = 0; k < fan.count; ++k) {
      if (fan.pools) {
        pooled_.push_back(signal(frame, fan, k));
      } else {
        terms_.push_back(term_of(*group.neurons, parameters_[fan.weight(k)], signal(frame, fan, k)).value);
      }
    }
  }
  if (!pooled_.empty())
    terms_.push_back(pooled(group.pool, pooled_)[group.pool == Pool::winner ? neuron - group.first : 0]);
}

void Walk::fire(Frame& frame, std::size_t neuron) {
  const Group& group = wiring_.groups[wiring_.group_of[neuron]];
  if (group.input) return;
  const std::size_t i = neuron - group.first;
  list_terms(frame, neuron);
  frame.potentials[neuron] = gathered(group.neurons->gather, terms_) + bias(group, i);
  if (!group.completes_together()) emit(frame, neuron, group.curve(i)(frame.potentials[neuron]).value);
}

Walk::FormulaRun Walk::run_formula(const Frame& frame, const Group& group) const {
  FormulaRun run;
  for (const double potential : group.part_of(frame.potentials)) run.potentials.push_back(run.tape.variable(potential));
  const auto read = [&](const std::string& name, std::size_t delay, std::size_t i) -> std::optional<Tape::Number> {
    if (name == "potential") return run.potentials[i];
    if (!wiring_.index.contains(name)) return std::nullopt;
    const std::size_t from = wiring_.index.at(name);
    const std::size_t signal =
        wiring_.source_of({.group = from, .first = i % wiring_.groups[from].neurons->size, .delay = delay});
    return run.signals.try_emplace(signal, run.tape.variable(frame.signals[signal])).first->second;
  };
  const auto draw = [&](std::uint32_t site, std::size_t i) -> double {
    return engine::draw_element({.salt = static_cast<int>(site)}, static_cast<unsigned>(key_.seed),
                                static_cast<unsigned>(key_.seed >> 32U), key_.instance, key_.epoch, frame.row,
                                static_cast<int>(i));
  };
  const std::uint32_t site = engine::first_site_of(static_cast<int>(wiring_.group_of[group.first]));
  run.results = interpret(group.formula, {group.neurons->size, group.neurons->channels(), read, draw, site}, run.tape);
  return run;
}

void Walk::complete(Frame& frame, const Group& group) const {
  if (!group.formula.empty()) {
    const FormulaRun run = run_formula(frame, group);
    for (std::size_t i = 0; i < run.results.size(); ++i) emit(frame, group.first + i, run.results[i].value);
  }
  if (group.softmax) {
    const std::vector<double> outputs = softmax(group.part_of(frame.potentials));
    for (std::size_t i = 0; i < outputs.size(); ++i) emit(frame, group.first + i, outputs[i]);
  }
  for (std::size_t round = 0; round < group.neurons->settles; ++round)
    if (!changes_in(frame, group, static_cast<int>(round))) break;
}

bool Walk::changes_in(Frame& frame, const Group& group, int round) const {
  const Activation& step = group.neurons->activation[0];
  const double middle = std::midpoint<double>(step["low"], step["high"]);
  bool changed = false;
  for (const std::size_t i : engine::settling_order(key_.seed, round, static_cast<int>(group.neurons->size))) {
    const std::size_t neuron = group.first + i;
    const Fan& all = wiring_.fans[neuron][0];
    double potential = 0;
    for (std::size_t k = 0; k < all.count; ++k)
      if (k != i) potential += parameters_[all.weight(k)] * (signal(frame, all, k) - middle);
    potential += bias(group, i);
    const double before = frame.signals[neuron];
    if (potential != 0) emit(frame, neuron, group.curves[0](potential).value);
    changed |= frame.signals[neuron] != before;
  }
  return changed;
}

}  // namespace fascicle::reference
