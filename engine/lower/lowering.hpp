#pragma once

// The pieces from which passes are put together.

#include <span>

#include "engine/lower/pass.hpp"

namespace fascicle::engine {

/// Where a part of the history lies: `depth` steps of `width` columns from `first` on.
struct Ring {
  int first;
  int depth;
  int width;
};

inline Index from(int first) { return {first, none}; }

inline Move move(int kind, int count, Index slots, Index others, int scaling = none) {
  return {
      .kind = kind, .count = count, .slots = slots, .others = others, .scaling = scaling, .patches = none, .depth = 1};
}

inline Move with_value(int kind, int first, int count, float value) {
  Move step = move(kind, count, from(first), from(0));
  step.value = value;
  return step;
}

inline Move fill(int first, int count, float value) { return with_value(MOVE_FILL, first, count, value); }

/// Gives a slot the scalar in `row`, times the share of the training that is left to the power `exponent`.
inline Move falling(int slot, int row, int exponent) {
  Move step = move(MOVE_FALLING, 1, from(slot), from(row));
  step.exponent = exponent;
  return step;
}

inline Move on_ring(Move step, Ring ring, int delay) {
  step.ring = ring.first;
  step.depth = ring.depth;
  step.width = ring.width;
  step.delay = delay;
  return step;
}

inline Move recall(Ring ring, int delay, int count, Index slots, Index columns) {
  return on_ring(move(MOVE_RECALL, count, slots, columns), ring, delay);
}

inline Move remember(Ring ring, Index slots) {
  return on_ring(move(MOVE_REMEMBER, ring.width, slots, from(0)), ring, 0);
}

/// The outer block of weights that act as links from the slot `one`, such as biases.
inline Block from_constant(int slot, int count, int one, int weight) {
  return dense_block(slot, count, one, 1, weight, 1, count);
}

/// Gives stuck neurons their values, if there are any.
void pin(const Pins& pins, Steps& steps);

/// The steps that bring in a sample, and the slots where they leave its targets, if they do.
struct Intake {
  Steps steps;
  int given = none;
};

Intake intake(const Plan& plan, const Samples& samples, Pass& pass);

void recall_taps(const Plan& plan, Ring ring, Steps& steps);

/// Takes in a sample and completes every stage. With `to_slopes`, each neuron leaves its slope that many slots on.
void propagate(const Plan& plan, const Intake& intake, Steps& steps, int to_slopes = none);

/// Gives the pass its tallies, if it is to have any.
void add_tallies(const Plan& plan, int tally, Pass& pass);

/// Steps that hold these output columns against the targets, one for each kind of loss among them. They tally only.
std::vector<Compare> compare(const Plan& plan, const Intake& intake, std::span<const int> columns, Loss loss,
                             Pass& pass);

}  // namespace fascicle::engine
