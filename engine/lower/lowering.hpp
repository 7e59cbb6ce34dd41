#pragma once

// The pieces from which passes are put together.

#include <span>

#include "engine/lower/pass.hpp"

namespace fascicle::engine {

/// Where a part of the history lies: `ring_length` steps of `width` columns from `first` on.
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

/// Gives a slot the scalar in `row`, times the share of the training that is left to the power `exponent`.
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

/// The outer block of weights that act as links from the slot `one`, such as biases.
inline LinkBlock from_constant(int slot, int count, int one, int weight) {
  return dense_block(slot, count, one, 1, weight, 1, count);
}

/// Gives stuck neurons their values, if there are any.
void add_stuck_outputs(const StuckNeurons& stuck, Steps& steps);

/// The steps that bring in a sample, and the slots where they leave its targets, if they do.
struct InputSteps {
  Steps steps;
  int given = none;
};

InputSteps make_input_steps(const Plan& plan, const Samples& samples, Pass& pass);

void load_taps(const Plan& plan, Ring ring, Steps& steps);

/// Takes in a sample and completes every stage. With `to_derivatives`, each neuron leaves its slope that many slots on.
void propagate(const Plan& plan, const InputSteps& input_steps, Steps& steps, int to_derivatives = none,
               int first_derivative = 0);

/// Gives the pass its tallies, if it is to have any.
void add_loss_sums(const Plan& plan, int metric, Pass& pass);

/// Steps that hold these output columns against the targets, one for each kind of loss among them. They tally only.
std::vector<LossStep> loss_steps(const Plan& plan, const InputSteps& input_steps, std::span<const int> columns,
                                 Loss loss, Pass& pass);

}  // namespace fascicle::engine
