// Lowers a plan to the passes that only go forward: inference and the loss. conjugate_plan.cpp has the gradient.
#include "engine/lower/pass.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>

#include "engine/lower/lowering.hpp"
#include "engine/runtime/fail.hpp"
#include "engine/runtime/samples.hpp"

namespace fascicle::engine {
namespace {

/// Fills in a pass that goes forward through time and ends each time step with `last_steps`.
void go_forward(const Plan& plan, const InputSteps& input_steps, const Steps& last_steps, Pass& pass) {
  const Ring ring{0, plan.max_delay, plan.history_width};
  pass.history = plan.max_delay * plan.history_width;
  // If no delay is longer than 1, the taps are the whole state, so it can stay in the column between time steps.
  const bool taps_suffice = plan.max_delay == 1;
  load_taps(plan, ring, taps_suffice ? pass.start : pass.forward);
  propagate(plan, input_steps, pass.forward);
  pass.forward.insert(pass.forward.end(), last_steps.begin(), last_steps.end());
  for (const Delay& delay : plan.delays) {
    if (taps_suffice) pass.forward.emplace_back(move(MOVE_COPY, delay.count, from(delay.first), delay.sources));
  }
  if (plan.max_delay > 0)
    (taps_suffice ? pass.finish : pass.forward).emplace_back(store_history(ring, plan.remembered));
}

}  // namespace

int Pass::take(std::int64_t count) {
  if (count > std::numeric_limits<int>::max() - 16 - slots) fail("the network is too large to differentiate");
  return std::exchange(slots, slots + static_cast<int>(count));
}

std::int64_t Pass::work() const {
  std::int64_t sum = 0;
  for (const Steps* steps : {&forward, &backward}) {
    for (const Step& step : *steps) {
      if (const auto* contraction = std::get_if<Contraction>(&step))
        sum += tables.link_count(contraction->links) + contraction->links.targets;
      if (const auto* non_sum = std::get_if<NonSumBackward>(&step))
        sum += std::int64_t{4} * tables.link_count(non_sum->links);
      if (const auto* moved = std::get_if<Move>(&step)) sum += moved->count;
      if (const auto* hopfield = std::get_if<HopfieldStep>(&step))
        sum += std::int64_t{4} * hopfield->count * hopfield->count;
    }
  }
  for (const LinkBlock& links : weight_grads) sum += tables.link_count(links);
  return sum;
}

std::size_t Pass::step_count() const {
  return prepare.size() + start.size() + forward.size() + finish.size() + backward.size();
}

bool Pass::has_windows() const {
  const auto windowed = [](const Step& step) {
    return std::holds_alternative<Contraction>(step) && is_windowed(std::get<Contraction>(step).links);
  };
  return std::ranges::any_of(forward, windowed) || std::ranges::any_of(backward, windowed);
}

std::vector<std::vector<LinkBlock>> weight_grad_rounds(const std::vector<LinkBlock>& weight_grads) {
  std::vector<std::vector<LinkBlock>> rounds;
  std::map<int, std::size_t> uses;
  for (const LinkBlock& links : weight_grads) {
    const std::size_t round = uses[links.weight]++;
    if (round == rounds.size()) rounds.emplace_back();
    rounds[round].push_back(links);
  }
  return rounds;
}

void add_stuck_outputs(const StuckNeurons& stuck, Steps& steps) {
  if (stuck.count > 0) steps.emplace_back(move(MOVE_STUCK_OUTPUT, stuck.count, stuck.slots, from(stuck.position)));
}

InputSteps make_input_steps(const Plan& plan, const Samples& samples, Pass& pass) {
  InputSteps made;
  const auto load = [&](Move step, const Rows& rows) {
    if (rows.patches) step.patches = pass.tables.add_struct(patch_geometry_of(rows));
    made.steps.emplace_back(step);
  };
  load(move(MOVE_LOAD, plan.inputs, from(plan.first_input), from(0), plan.input_scaling), samples.inputs);
  add_stuck_outputs(plan.stuck_inputs, made.steps);
  made.steps.insert(made.steps.end(), plan.hopfield_steps.begin(), plan.hopfield_steps.end());
  if (samples.mirrored && made.steps.size() == 1 && plan.input_scaling == none) {
    made.given = plan.first_input;
  } else if (samples.targets.patches) {
    const auto outputs = static_cast<int>(plan.outputs.size());
    made.given = pass.take(outputs);
    load(move(MOVE_LOAD_TARGETS, outputs, from(made.given), from(0)), samples.targets);
  }
  return made;
}

void load_taps(const Plan& plan, Ring ring, Steps& steps) {
  for (const Delay& delay : plan.delays) {
    steps.emplace_back(load_history(ring, delay.steps, delay.count, from(delay.first), delay.columns));
  }
}

void propagate(const Plan& plan, const InputSteps& input_steps, Steps& steps, int to_derivatives,
               int first_derivative) {
  steps.insert(steps.end(), input_steps.steps.begin(), input_steps.steps.end());
  for (const Stage& stage : plan.stages) {
    for (Contraction contraction : stage.contractions) {
      if (to_derivatives != none && stage.first >= first_derivative && contraction.epilogue == EPILOGUE_ACTIVATE)
        contraction.derivatives = contraction.links.target + to_derivatives;
      steps.emplace_back(contraction);
    }
    for (Softmax softmax : stage.softmaxes) {
      if (to_derivatives != none) softmax.derivatives = softmax.first + to_derivatives;
      steps.emplace_back(softmax);
    }
    add_stuck_outputs(stage.stuck, steps);
  }
}

void add_loss_sums(const Plan& plan, int metric, Pass& pass) {
  pass.metric = metric;
  if (metric == METRIC_NONE) return;
  if (metric == METRIC_MSE) pass.loss_terms = static_cast<int>(plan.outputs.size());
  // The sums over a series are compensated, which takes a second slot for each.
  const int count = static_cast<int>(plan.outputs.size()) * (plan.max_delay > 0 ? 2 : 1);
  pass.loss_sums = pass.take(count);
  pass.prepare.emplace_back(fill(pass.loss_sums, count, 0));
}

std::vector<LossStep> loss_steps(const Plan& plan, const InputSteps& input_steps, std::span<const int> columns,
                                 Loss loss, Pass& pass) {
  std::map<std::pair<int, float>, std::vector<int>> by_loss;
  for (const int column : columns) {
    const Output& output = plan.outputs[column];
    if (loss == Loss::mse) {
      by_loss[{LOSS_SQUARED, 1}].push_back(column);
    } else if (output.softmax) {
      by_loss[{LOSS_CATEGORICAL, 1}].push_back(column);
    } else if (output.function.kind == sigmoid_kind && output.function.limit < 0) {
      by_loss[{LOSS_BINARY, output.function.p[0]}].push_back(column);
    } else {
      fail("the cross-entropy needs outputs that are softmax, or sigmoid with no limit, and output {} is neither",
           column);
    }
  }
  const int compensations = plan.max_delay > 0 ? pass.loss_sums + static_cast<int>(plan.outputs.size()) : none;
  std::vector<LossStep> steps;
  for (const auto& [kind, alike] : by_loss) {
    std::vector<int> slots;
    for (const int column : alike) slots.push_back(plan.outputs[column].slot);
    steps.push_back({.count = static_cast<int>(alike.size()),
                     .slots = pass.tables.index(slots),
                     .columns = pass.tables.index(alike),
                     .given = input_steps.given,
                     .scaling = plan.output_scaling,
                     .loss = kind.first,
                     .gain = kind.second,
                     .metric = pass.metric,
                     .loss_sums = pass.loss_sums,
                     .compensations = compensations});
  }
  return steps;
}

Pass inference_pass(const Plan& plan, const Samples& samples) {
  Pass pass{.slots = plan.slots, .tables = plan.tables};
  std::vector<int> slots;
  for (const Output& output : plan.outputs) slots.push_back(output.slot);
  const auto count = static_cast<int>(slots.size());
  go_forward(plan, make_input_steps(plan, samples, pass),
             {move(MOVE_STORE, count, pass.tables.index(slots), from(0), plan.output_scaling)}, pass);
  return pass;
}

Pass loss_pass(const Plan& plan, const Samples& samples, int metric, Loss loss) {
  Pass pass{.slots = plan.slots, .tables = plan.tables};
  add_loss_sums(plan, metric, pass);
  std::vector<int> columns(plan.outputs.size());
  std::iota(columns.begin(), columns.end(), 0);
  InputSteps taken = make_input_steps(plan, samples, pass);
  if (samples.targets.count == 0) {  // without targets, a winner's distance is compared with 0
    taken.given = pass.take(std::ssize(columns));
    pass.prepare.emplace_back(fill(taken.given, static_cast<int>(columns.size()), 0));
    std::erase_if(columns, [&](int column) { return !plan.outputs[column].distance; });
    if (metric == METRIC_MSE) pass.loss_terms = static_cast<int>(columns.size());
  }
  const std::vector<LossStep> last_steps = loss_steps(plan, taken, columns, loss, pass);
  go_forward(plan, taken, {last_steps.begin(), last_steps.end()}, pass);
  return pass;
}

}  // namespace fascicle::engine
