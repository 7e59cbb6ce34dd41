// Backpropagation through time adds one term to the gradient at each time step. In float32 the error of such a sum
// grows with its length, to 1% at two million steps. So a long sum is compensated: after each chunk of steps the
// gradient is added to a second vector, the totals, and keeps only what that addition rounded off. At the end the two
// are added.
#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/ir/program.hpp"

namespace fascicle::engine {

constexpr int steps_per_chunk = 1024;
constexpr int max_plain_steps = 8 * steps_per_chunk;  ///< the longest sum that needs no totals

/// Whether a unit of this operation adds so many time steps to its gradient that it needs the totals.
inline bool has_long_sums(const PassOp& pass_op) {
  const PassArgs& args = pass_op.args;
  if (pass_op.pass->weight_grads.empty() || args.sgd_in_place != 0 || args.sequence_length == 1) return false;
  const int sequences = std::min(args.slice_size, args.end - args.first);
  return divide_up<std::int64_t>(sequences, pass_op.placement.microbatch()) * args.sequence_length > max_plain_steps;
}

}  // namespace fascicle::engine
