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

/// A pass that goes forward through time and ends each step with `ending`.
void go_forward(const Plan& plan, const Intake& intake, const Steps& ending, Pass& pass) {
  const Ring ring{0, plan.depth, plan.width};
  pass.history = plan.depth * plan.width;
  // With no delay longer than 1 the taps are all the state, and need not leave the column between steps.
  const bool taps_suffice = plan.depth == 1;
  recall_taps(plan, ring, taps_suffice ? pass.start : pass.forward);
  propagate(plan, intake, pass.forward);
  pass.forward.insert(pass.forward.end(), ending.begin(), ending.end());
  for (const Delay& delay : plan.delays) {
    if (taps_suffice) pass.forward.emplace_back(move(MOVE_COPY, delay.count, from(delay.first), delay.sources));
  }
  if (plan.depth > 0) (taps_suffice ? pass.finish : pass.forward).emplace_back(remember(ring, plan.remembered));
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
      if (const auto* fold = std::get_if<Fold>(&step)) sum += tables.link_count(fold->block) + fold->block.targets;
      if (const auto* share = std::get_if<Share>(&step)) sum += std::int64_t{4} * tables.link_count(share->block);
      if (const auto* moved = std::get_if<Move>(&step)) sum += moved->count;
      if (const auto* relax = std::get_if<Relax>(&step)) sum += std::int64_t{4} * relax->count * relax->count;
    }
  }
  for (const Block& block : outer) sum += tables.link_count(block);
  return sum;
}

std::size_t Pass::step_count() const {
  return prepare.size() + start.size() + forward.size() + finish.size() + backward.size();
}

bool Pass::has_windows() const {
  const auto windowed = [](const Step& step) {
    return std::holds_alternative<Fold>(step) && is_windowed(std::get<Fold>(step).block);
  };
  return std::ranges::any_of(forward, windowed) || std::ranges::any_of(backward, windowed);
}

std::vector<std::vector<Block>> outer_rounds(const std::vector<Block>& outer) {
  std::vector<std::vector<Block>> rounds;
  std::map<int, std::size_t> uses;
  for (const Block& block : outer) {
    const std::size_t round = uses[block.weight]++;
    if (round == rounds.size()) rounds.emplace_back();
    rounds[round].push_back(block);
  }
  return rounds;
}

void pin(const Pins& pins, Steps& steps) {
  if (pins.count > 0) steps.emplace_back(move(MOVE_PIN, pins.count, pins.slots, from(pins.position)));
}

Intake intake(const Plan& plan, const Samples& samples, Pass& pass) {
  Intake made;
  const auto load = [&](Move step, const Rows& rows) {
    if (rows.patches) step.patches = pass.tables.add_struct(patching_of(rows));
    made.steps.emplace_back(step);
  };
  load(move(MOVE_LOAD, plan.inputs, from(plan.first_input), from(0), plan.input_scaling), samples.inputs);
  pin(plan.input_pins, made.steps);
  made.steps.insert(made.steps.end(), plan.relaxations.begin(), plan.relaxations.end());
  if (samples.mirrored && made.steps.size() == 1 && plan.input_scaling == none) {
    made.given = plan.first_input;
  } else if (samples.targets.patches) {
    const auto outputs = static_cast<int>(plan.outputs.size());
    made.given = pass.take(outputs);
    load(move(MOVE_LOAD_TARGETS, outputs, from(made.given), from(0)), samples.targets);
  }
  return made;
}

void recall_taps(const Plan& plan, Ring ring, Steps& steps) {
  for (const Delay& delay : plan.delays) {
    steps.emplace_back(recall(ring, delay.steps, delay.count, from(delay.first), delay.columns));
  }
}

void propagate(const Plan& plan, const Intake& intake, Steps& steps, int to_slopes) {
  steps.insert(steps.end(), intake.steps.begin(), intake.steps.end());
  for (const Stage& stage : plan.stages) {
    for (Fold fold : stage.folds) {
      if (to_slopes != none && fold.ending == END_ACTIVATE) fold.slopes = fold.block.target + to_slopes;
      steps.emplace_back(fold);
    }
    for (Softmax softmax : stage.softmaxes) {
      if (to_slopes != none) softmax.slopes = softmax.first + to_slopes;
      steps.emplace_back(softmax);
    }
    pin(stage.pins, steps);
  }
}

void add_tallies(const Plan& plan, int tally, Pass& pass) {
  pass.tally = tally;
  if (tally == TALLY_NOTHING) return;
  if (tally == TALLY_MSE) pass.terms = static_cast<int>(plan.outputs.size());
  const int count = static_cast<int>(plan.outputs.size()) * (plan.depth > 0 ? 2 : 1);  // a series has carries too
  pass.tallies = pass.take(count);
  pass.prepare.emplace_back(fill(pass.tallies, count, 0));
}

std::vector<Compare> compare(const Plan& plan, const Intake& intake, std::span<const int> columns, Loss loss,
                             Pass& pass) {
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
  const int carries = plan.depth > 0 ? pass.tallies + static_cast<int>(plan.outputs.size()) : none;
  std::vector<Compare> steps;
  for (const auto& [kind, alike] : by_loss) {
    std::vector<int> slots;
    for (const int column : alike) slots.push_back(plan.outputs[column].slot);
    steps.push_back({.count = static_cast<int>(alike.size()),
                     .slots = pass.tables.index(slots),
                     .columns = pass.tables.index(alike),
                     .given = intake.given,
                     .scaling = plan.output_scaling,
                     .loss = kind.first,
                     .gain = kind.second,
                     .tally = pass.tally,
                     .tallies = pass.tallies,
                     .carries = carries});
  }
  return steps;
}

Pass run_pass(const Plan& plan, const Samples& samples) {
  Pass pass{.slots = plan.slots, .tables = plan.tables};
  std::vector<int> slots;
  for (const Output& output : plan.outputs) slots.push_back(output.slot);
  const auto count = static_cast<int>(slots.size());
  go_forward(plan, intake(plan, samples, pass),
             {move(MOVE_STORE, count, pass.tables.index(slots), from(0), plan.output_scaling)}, pass);
  return pass;
}

Pass loss_pass(const Plan& plan, const Samples& samples, int tally, Loss loss) {
  Pass pass{.slots = plan.slots, .tables = plan.tables};
  add_tallies(plan, tally, pass);
  std::vector<int> columns(plan.outputs.size());
  std::iota(columns.begin(), columns.end(), 0);
  Intake taken = intake(plan, samples, pass);
  if (samples.targets.count == 0) {  // winners' values are held against 0
    taken.given = pass.take(std::ssize(columns));
    pass.prepare.emplace_back(fill(taken.given, static_cast<int>(columns.size()), 0));
    std::erase_if(columns, [&](int column) { return !plan.outputs[column].distance; });
    if (tally == TALLY_MSE) pass.terms = static_cast<int>(columns.size());
  }
  const std::vector<Compare> ending = compare(plan, taken, columns, loss, pass);
  go_forward(plan, taken, {ending.begin(), ending.end()}, pass);
  return pass;
}

}  // namespace fascicle::engine
