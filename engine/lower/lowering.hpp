#pragma once

// The pieces from which passes are put together.

#include <span>

#include "engine/lower/pass.hpp"

namespace fascicle::engine {

/// A ring buffer in the history: `ring_length` time steps of `width` values, from the offset `first` on.
struct Ring {
  int first;
  int ring_length;
  int width;
};

inline Index from(int first) { return {first, none}; }

inline Move move(int kind, int count, Index slots, Index others, int scaling = none) {
  return {.kind = kind,
          .count = count,
          .slots = slots,
          .others = others,
          .scaling = scaling,
          .patches = none,
          .ring_length = 1};
}

inline Move with_value(int kind, int first, int count, float value) {
  Move step = move(kind, count, from(first), from(0));
  step.value = value;
  return step;
}

inline Move fill(int first, int count, float value) { return with_value(MOVE_FILL, first, count, value); }

/// Loads the scalar in `row` into a slot, times the fraction of the training that is left to the power `exponent`.
inline Move decayed_scalar(int slot, int row, int exponent) {
  Move step = move(MOVE_DECAYED_SCALAR, 1, from(slot), from(row));
  step.exponent = exponent;
  return step;
}

inline Move on_ring(Move step, Ring ring, int delay) {
  step.ring = ring.first;
  step.ring_length = ring.ring_length;
  step.width = ring.width;
  step.delay = delay;
  return step;
}

inline Move load_history(Ring ring, int delay, int count, Index slots, Index columns) {
  return on_ring(move(MOVE_LOAD_HISTORY, count, slots, columns), ring, delay);
}

inline Move store_history(Ring ring, Index slots) {
  return on_ring(move(MOVE_STORE_HISTORY, ring.width, slots, from(0)), ring, 0);
}

/// Returns a block for Pass::weight_grads whose weights act as links from the slot that holds 1, as biases do.
inline LinkBlock from_constant(int slot, int count, int one, int weight) {
  return dense_block(slot, count, one, 1, weight, 1, count);
}

/// Appends a step that overwrites the activations of stuck neurons, if there are any.
void add_stuck_outputs(const StuckNeurons& stuck, Steps& steps);

/// The steps that load a sample. If they put its targets in slots, `given` is the first of those.
struct InputSteps {
  Steps steps;
  int given = none;
};

InputSteps make_input_steps(const Plan& plan, const Samples& samples, Pass& pass);

void load_taps(const Plan& plan, Ring ring, Steps& steps);

/// Appends the input steps and every stage's steps. With `to_derivatives`, each neuron from the slot `first_derivative`
/// on stores its derivative that many slots after its activation.
void propagate(const Plan& plan, const InputSteps& input_steps, Steps& steps, int to_derivatives = none,
               int first_derivative = 0);

/// Allocates and clears the pass's loss sums, unless the metric is METRIC_NONE.
void add_loss_sums(const Plan& plan, int metric, Pass& pass);

/// Returns steps that compare these outputs with their targets, one for each kind of loss among them. The steps only
/// add to the loss sums; the caller sets the fields for deltas.
std::vector<LossStep> loss_steps(const Plan& plan, const InputSteps& input_steps, std::span<const int> columns,
                                 Loss loss, Pass& pass);

}  // namespace fascicle::engine
