// Lowers a plan to the passes that only go forward: inference and the loss. conjugate_plan.cpp has the gradient.
#include "engine/lower/pass.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>

#include "engine/ir/instructions.hpp"
#include "engine/lower/forward_steps.hpp"
#include "engine/lower/losses.hpp"
#include "engine/runtime/fail.hpp"
#include "engine/runtime/samples.hpp"

namespace fascicle::engine {
namespace {

/// Fills in a pass that goes forward through time and ends each time step with `last_steps`.
void go_forward(const Plan& plan, const InputSteps& input_steps, const Steps& last_steps, Pass& pass,
                std::optional<DropoutRows> dropout = {}) {
  const Ring ring{0, plan.max_delay, plan.history_width};
  pass.history = plan.max_delay * plan.history_width;
  // If no delay is longer than 1, the taps are the whole state, so it can stay in the column between time steps.
  const bool taps_suffice = plan.max_delay == 1;
  load_taps(plan, ring, taps_suffice ? pass.start : pass.forward);
  ForwardSteps forward(plan, pass, pass.forward, dropout);
  forward.add_all(input_steps);
  pass.forward.insert(pass.forward.end(), last_steps.begin(), last_steps.end());
  for (const Delay& delay : plan.delays) {
    if (taps_suffice)
      add_copy(from(delay.first), forward.before_dropout(delay.sources, delay.count), delay.count, pass, pass.forward);
  }
  if (plan.max_delay > 0) {
    (taps_suffice ? pass.finish : pass.forward)
        .emplace_back(store_history(ring, forward.before_dropout(plan.remembered, plan.history_width)));
  }
}

Move store_outputs(const Plan& plan, Pass& pass) {
  std::vector<int> slots;
  for (const Output& output : plan.outputs) slots.push_back(output.slot);
  return move(MOVE_STORE, static_cast<int>(slots.size()), pass.tables.index(slots), plan.output_scaling);
}

}  // namespace

std::optional<Reduce> as_elementwise(const Step& step) {
  if (const auto* const pointwise = std::get_if<Pointwise>(&step)) return without_reduction(*pointwise);
  if (const auto* const reduce = std::get_if<Reduce>(&step)) return *reduce;
  return std::nullopt;
}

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
      if (const auto* moved = std::get_if<Move>(&step)) {
        constexpr std::int64_t interpolation = 30;  // of one pixel of a distorted image
        const bool distorts =
            moved->patches != none && tables.read<PatchGeometry>(moved->patches).distortion_clock != none;
        sum += moved->count * (distorts ? interpolation : 1);
      }
      if (const auto each = as_elementwise(step))
        sum += std::int64_t{each->terms.count} * std::max(each->terms.length, 1);
      if (const auto* settle = std::get_if<Settle>(&step)) sum += std::int64_t{4} * settle->count * settle->count;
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

Pass inference_pass(const Plan& plan, const Samples& samples) {
  Pass pass = empty_pass(plan);
  const Move store = store_outputs(plan, pass);
  go_forward(plan, make_input_steps(plan, samples, pass), {store}, pass);
  return pass;
}

Pass stepping_pass(const Plan& plan, const Samples& samples) {
  Pass pass = empty_pass(plan);
  const int width = plan.history_width;
  pass.persistent = plan.max_delay * width;
  // The new row lies just before the old ones, so storing from there drops the oldest.
  const int newest = pass.take(width + pass.persistent);
  pass.forward.emplace_back(move(MOVE_LOAD_PERSISTENT, pass.persistent, from(newest + width)));
  for (const Delay& delay : plan.delays)
    add_copy(from(delay.first), shifted(delay.columns, newest + delay.steps * width), delay.count, pass, pass.forward);
  ForwardSteps(plan, pass, pass.forward).add_all(make_input_steps(plan, samples, pass));
  pass.forward.emplace_back(store_outputs(plan, pass));
  add_copy(from(newest), plan.remembered, width, pass, pass.forward);
  pass.forward.emplace_back(move(MOVE_STORE_PERSISTENT, pass.persistent, from(newest)));
  return pass;
}

Pass loss_pass(const Plan& plan, const Samples& samples, Metric metric, const Objective& objective) {
  Pass pass = empty_pass(plan);
  LossSteps losses(plan, samples, pass, metric, objective);
  std::vector<int> columns(plan.outputs.size());
  std::iota(columns.begin(), columns.end(), 0);
  InputSteps taken = make_input_steps(plan, samples, pass, objective.noise);
  if (samples.targets.count == 0) {  // without targets, a winner's distance is compared with 0
    taken.given = pass.take(std::ssize(columns));
    add_fill(from(taken.given), static_cast<int>(columns.size()), 0, pass, pass.prepare);
    std::erase_if(columns, [&](int column) { return !plan.outputs[column].distance; });
    if (metric == Metric::mse) pass.loss_terms = static_cast<int>(columns.size());
  }
  Steps last_steps;
  losses.add(columns, taken.given, {}, last_steps);
  go_forward(plan, taken, last_steps, pass, objective.dropout);
  return pass;
}

}  // namespace fascicle::engine
