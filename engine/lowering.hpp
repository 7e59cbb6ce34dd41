#pragma once

// The pieces from which passes are put together.

#include <span>

#include "engine/pass.hpp"

namespace fascicle::engine {

/// Where a part of the history lies: `depth` steps of `width` columns from `first` on.
struct Ring {
  int first;
  int depth;
  int width;
};

inline Index from(int first) { return {first, none}; }

inline Move move(int kind, int count, Index slots, Index others, int scaling = none) {
  return {kind, count, slots, others, scaling, 0, 0, 1, 0, 0};
}

inline Move fill(int first, int count, float value) {
  return {MOVE_FILL, count, from(first), from(0), none, value, 0, 1, 0, 0};
}

inline Move recall(Ring ring, int delay, int count, Index slots, Index columns) {
  return {MOVE_RECALL, count, slots, columns, none, 0, ring.first, ring.depth, ring.width, delay};
}

inline Move remember(Ring ring, Index slots) {
  return {MOVE_REMEMBER, ring.width, slots, from(0), none, 0, ring.first, ring.depth, ring.width, 0};
}

void recall_taps(const Plan& plan, Ring ring, Steps& steps);

/// Loads the inputs and completes every stage. With `to_slopes`, each neuron leaves its slope that many slots on.
void propagate(const Plan& plan, Steps& steps, int to_slopes = none);

/// Gives the pass its tallies, if it is to have any.
void add_tallies(const Plan& plan, int tally, Pass& pass);

/// Steps that hold these output columns against the targets, one for each kind of loss among them. They tally only.
std::vector<Compare> compare(const Plan& plan, std::span<const int> columns, Loss loss, Pass& pass);

}  // namespace fascicle::engine
