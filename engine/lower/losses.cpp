// The losses, as expressions of an output and its target in the network's units.
#include "engine/lower/losses.hpp"

#include <map>

#include "engine/lower/step_builder.hpp"
#include "engine/runtime/samples.hpp"

namespace fascicle::engine {
namespace {

using expr::Value;

struct OutputLoss {
  Value loss;
  Value derivative;
  bool by_potential = false;  // the derivative is by the pre-activation, and not by the output
};

Value cross_entropy_term(Value probability, Value y) { return -(probability * log(max(y, 1e-37F))); }

OutputLoss loss_of(const Objective& objective, const Output& output, Value y, Value target) {
  const Value residual = y - target;
  if (objective.loss == Loss::huber) {
    const Value clipped = min(max(residual, -1), 1);
    return {clipped * (residual - 0.5 * clipped), clipped};
  }
  if (objective.loss == Loss::quantile) {
    const double q = objective.quantile;
    const Value slope = select(less(residual, 0), -q, select(less(0, residual), 1 - q, residual));
    return {slope * residual, slope};
  }
  if (objective.loss == Loss::mse) return {0.5 * residual * residual, residual};
  // The activation's derivative cancels the cross-entropy's 1 / y, which is infinite for a saturated output.
  if (output.softmax) return {cross_entropy_term(target, y), -target, true};
  return {cross_entropy_term(target, y) + cross_entropy_term(1 - target, 1 - y), residual * output.function.p[0], true};
}

}  // namespace

void check_objective(const Objective& objective) {
  if (!(objective.quantile > 0 && objective.quantile < 1))
    refuse("the quantile is {}; it must lie between 0 and 1", objective.quantile);
}

LossSteps::LossSteps(const Plan& plan, const Samples& samples, Pass& pass, Metric metric, const Objective& objective,
                     std::optional<float> gain)
    : plan_(plan), weighted_(samples.listed), pass_(pass), metric_(metric), objective_(objective), gain_(gain) {
  if (metric == Metric::none) return;
  if (metric == Metric::mse) pass.loss_terms = static_cast<int>(plan.outputs.size());
  // The sums over a series are compensated, which takes a second slot for each.
  const int count = static_cast<int>(plan.outputs.size()) * (plan.max_delay > 0 ? 2 : 1);
  pass.loss_sums = pass.take(count);
  add_fill(from(pass.loss_sums), count, 0, pass, pass.prepare);
}

void LossSteps::add(std::span<const int> columns, int given, std::optional<LossDeltas> deltas, Steps& steps) {
  std::map<std::pair<bool, float>, std::vector<int>> alike;  // only the cross-entropy depends on the activation
  for (const int column : columns) {
    const Output& output = plan_.outputs[column];
    if (objective_.loss != Loss::cross_entropy) {
      alike[{}].push_back(column);
    } else if (output.softmax || (output.function.kind == sigmoid_kind && output.function.limit < 0)) {
      alike[{output.softmax, output.function.p[0]}].push_back(column);
    } else {
      fail("the cross-entropy needs outputs that are softmax, or sigmoid with no limit, and output {} is neither",
           column);
    }
  }
  for (const auto& [kind, some] : alike) add_alike(some, given, deltas, steps);
}

void LossSteps::add_alike(const std::vector<int>& columns, int given, std::optional<LossDeltas> deltas, Steps& steps) {
  StepBuilder each(pass_, static_cast<int>(columns.size()));
  std::vector<int> output_slots;
  for (const int column : columns) output_slots.push_back(plan_.outputs[column].slot);
  const Index slots = pass_.tables.index(output_slots);
  const Index own = pass_.tables.index(columns);
  const auto scaling = [&](int word, Value otherwise) {
    if (plan_.output_scaling == none) return otherwise;
    std::vector<float> values;
    for (const int column : columns)
      values.push_back(plan_.tables.read<float>(plan_.output_scaling + column * SCALE_WORDS + word));
    return each.constants(values);
  };

  const Value y = each.slots(slots);
  const Value raw_target = given == none ? each.targets(own) : each.slots(shifted(own, given));
  const Value factor = scaling(SCALE_FACTOR, 1);
  const Value target = (raw_target - scaling(SCALE_CENTRE, 0)) * factor + scaling(SCALE_SHIFT, 0);
  const OutputLoss found = gain_ ? OutputLoss{0, raw_target * (*gain_ / factor)}
                                 : loss_of(objective_, plan_.outputs[columns.front()], y, target);
  // Padding counts for nothing, even if its value is not finite.
  const auto counted = [&](Value value) {
    return weighted_ ? compute(chain_code, each.row_weight(), value) : each.if_valid(value);
  };
  const auto counted_square = [&](Value value) {
    return weighted_ ? counted(value * value) : counted(value) * counted(value);
  };
  if (metric_ != Metric::none) {
    Value term = metric_ == Metric::mse ? counted_square((y - target) / factor) : counted(found.loss);
    const Index sums = shifted(own, pass_.loss_sums);
    const Value before = each.slots(sums);
    if (plan_.max_delay > 0) {
      const Index compensations = shifted(sums, static_cast<int>(plan_.outputs.size()));
      term = term + each.slots(compensations);
      each.store(compensations, term - (before + term - before));
    }
    each.store(sums, before + term);
  }
  if (deltas) {
    const bool multiplies = !found.by_potential && deltas->to_derivatives != none;
    const Value delta =
        counted(found.derivative) * (multiplies ? each.slots(shifted(slots, deltas->to_derivatives)) : 1);
    const Index to = shifted(slots, deltas->to_deltas);
    each.store(to, deltas->accumulate ? each.slots(to) + delta : delta);
  }
  each.emit(steps);
}

}  // namespace fascicle::engine
