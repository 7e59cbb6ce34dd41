#include "engine/lower/forward_steps.hpp"

#include "engine/runtime/samples.hpp"

namespace fascicle::engine {

void load_taps(const Plan& plan, Ring ring, Steps& steps) {
  for (const Delay& delay : plan.delays)
    steps.emplace_back(load_history(ring, delay.steps, delay.count, delay.first, delay.columns));
}

void add_stuck_outputs(const StuckNeurons& stuck, Pass& pass, Steps& steps) {
  if (stuck.count == 0) return;
  StepBuilder each(pass, stuck.count);
  const expr::Value is_stuck = each.weights(stuck.position);
  each.store(stuck.slots, select(is_stuck, each.weights(stuck.position + stuck.count), each.slots(stuck.slots)));
  each.emit(steps);
}

InputSteps make_input_steps(const Plan& plan, const Samples& samples, Pass& pass, const InputNoise& noise) {
  InputSteps made;
  const auto load = [&](Move step, const Rows& rows) {
    if (noise.distorted) {
      PatchGeometry image = patch_geometry_of({.patches = noise.distorted});
      image.distortion_clock = noise.epoch;
      step.patches = pass.tables.add_struct(image);
    } else if (rows.patches) {
      step.patches = pass.tables.add_struct(patch_geometry_of(rows));
    }
    made.steps.emplace_back(step);
  };
  load(move(MOVE_LOAD, plan.inputs, from(plan.first_input), plan.input_scaling), samples.inputs);
  if (noise.corruption > 0) {
    StepBuilder each(pass, plan.inputs);
    const auto salt = static_cast<int>(expr::extend_site(0, plan.first_input, plan.inputs));
    const expr::Value drawn = each.expression.draw({.first_counter = 0, .salt = salt, .clock = noise.epoch});
    const expr::Value kept = each.slots(from(plan.first_input)) * (1 / (1 - noise.corruption));
    each.store(from(plan.first_input), select(less(drawn, noise.corruption), 0, kept));
    each.emit(made.steps);
  }
  add_stuck_outputs(plan.stuck_inputs, pass, made.steps);
  made.steps.insert(made.steps.end(), plan.settle_steps.begin(), plan.settle_steps.end());
  if (samples.mirrored && made.steps.size() == 1 && plan.input_scaling == none) {
    made.given = plan.first_input;
  } else if (samples.targets.patches || (samples.mirrored && noise.distorted)) {
    const auto outputs = static_cast<int>(plan.outputs.size());
    made.given = pass.take(outputs);
    load(move(MOVE_LOAD_TARGETS, outputs, from(made.given)), samples.targets);
  }
  return made;
}

void ForwardSteps::add_all(const InputSteps& input_steps) {
  steps_.insert(steps_.end(), input_steps.steps.begin(), input_steps.steps.end());
  for (const Stage& stage : plan_.stages) add_stage(stage);
}

void ForwardSteps::add_stage(const Stage& stage) {
  stages.emplace_back();
  // A formula overwrites its potentials, unless its derivative needs them. They then take the derivatives' slots, if
  // dropout leaves those free.
  int to_potentials = 0;
  if (stage.formula && derivatives_)
    to_potentials = drops(stage) ? pass_.take(stage.count) - stage.first : derivatives_->distance;
  for (Contraction contraction : stage.contractions) {
    contraction.links.target += to_potentials;
    if (derivatives_ && !stage.formula && stage.first >= derivatives_->first &&
        contraction.epilogue == EPILOGUE_ACTIVATE)
      contraction.derivatives = contraction.links.target + derivatives_->distance;
    steps_.emplace_back(contraction);
  }
  if (stage.formula) add_formula(stage, *stage.formula, to_potentials);
  for (const Span group : stage.softmaxes) add_softmax(group);
  add_stuck_outputs(stage.stuck, pass_, steps_);
  if (dropout_ && drops(stage)) add_dropout(stage, *dropout_);
}

void ForwardSteps::add_formula(const Stage& stage, const PlacedFormula& placed, int to_potentials) {
  const Formula& formula = *placed.formula;
  StepBuilder& each = *(stages.back().formula = std::make_unique<StepBuilder>(pass_, stage.count, formula.expression));
  if (formula.potential) each.locate(*formula.potential, {shifted(placed.slots, to_potentials)});
  for (std::size_t r = 0; r < formula.reads.size(); ++r)
    each.locate(formula.reads[r].value, {placed.reads[r], formula.reads[r].shared});
  each.store(placed.slots, {each.expression, formula.result});
  each.emit(steps_);
  if (stage.stuck.count == 0 && !drops(stage)) each.locate(formula.result, {placed.slots});
}

/// A gradient pass gets the outputs as the derivatives too, and the conjugate plan completes the Jacobian.
void ForwardSteps::add_softmax(Span group) {
  StepBuilder each(pass_, group.count);
  const expr::Value potential = each.slots(from(group.first));
  const expr::Value raised = exp(potential - each.expression.amax(potential));
  const expr::Value output = raised / each.expression.sum(raised);
  each.store(from(group.first), output);
  if (derivatives_) each.store(from(group.first + derivatives_->distance), output);
  each.emit(steps_);
}

/// The mask multiplies the stored derivatives too, so that going backward takes no further step.
void ForwardSteps::add_dropout(const Stage& stage, DropoutRows rows) {
  const auto [count, slots, remembered] = stage.dropped;
  StepBuilder each(pass_, count);
  const auto salt = static_cast<int>(expr::extend_site(0, stage.first, count));
  const expr::Value drawn = each.expression.draw({.first_counter = 0, .salt = salt, .clock = rows.epoch});
  const expr::Value mask = select(less(drawn, each.scalar(rows.rate)), 0, each.scalar(rows.scale));
  expr::Value overwritten = each.slots(slots);
  each.store(slots, overwritten * mask);
  if (derivatives_) {
    overwritten = stage.formula ? 1 : each.slots(shifted(slots, derivatives_->distance));
    each.store(shifted(slots, derivatives_->distance), overwritten * mask);
  }
  if (remembered) {
    const int first = stages.back().undropped = pass_.take(count);
    each.store(from(first), overwritten);
    for (int i = 0; i < count; ++i) undropped_[pass_.tables.at(slots, i)] = first + i;
  }
  each.emit(steps_);
}

Index ForwardSteps::before_dropout(Index slots, int count) {
  if (undropped_.empty()) return slots;
  std::vector<int> found(count);
  for (int i = 0; i < count; ++i) {
    const int slot = pass_.tables.at(slots, i);
    found[i] = undropped_.contains(slot) ? undropped_[slot] : slot;
  }
  return pass_.tables.index(found);
}

}  // namespace fascicle::engine
