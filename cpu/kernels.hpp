#pragma once

#include <cstddef>
#include <vector>

#include "cpu/threads.hpp"
#include "engine/ir/long_sums.hpp"
#include "engine/ir/program.hpp"

namespace fascicle::cpu {

/// One task of a sweep, and where it may write.
struct Unit {
  int packet;  ///< of interleaved instances, or with no interleaving the instance
  int slice;
  float* workspace;
  float* gradients;  ///< laid out like the weights
  float* losses;     ///< one for each instance
  Cancellation& cancellation;
  int poll_interval;  ///< turns or time steps between looks at it
};

/// The loops of one SIMD target.
struct Kernels {
  const char* name;
  int lanes;
  void (*run_pass)(const engine::PassOp& run_pass, const engine::Call& call, const Unit& unit);
  /// For the positions [first, end) of a tile.
  void (*apply_rule)(const engine::RuleArgs& apply_rule, const engine::Operands& operands, int packet, int first,
                     int end);
};

/// Those that this processor can run, the fastest first.
std::vector<const Kernels*> supported_kernels();

/// A unit's slots, and after them its history if that is scratch.
inline std::size_t column_floats(const engine::PassOp& pass_op) {
  const std::size_t slots =
      static_cast<std::size_t>(pass_op.pass->slots) + (pass_op.args.zero_history != 0 ? pass_op.args.history : 0);
  // An odd number of cache lines, so that columns that lie one after another fall in different sets.
  return pass_op.placement.lanes == engine::Lanes::neurons ? (engine::divide_up<std::size_t>(slots, 16) | 1U) * 16
                                                           : slots;
}

/// Where a workspace has the totals of long sums: after all its columns.
inline std::size_t totals_offset(const engine::PassOp& pass_op) {
  return column_floats(pass_op) * pass_op.placement.columns * pass_op.placement.samples_per_lane + 16;
}

inline std::size_t workspace_floats(const engine::PassOp& pass_op) {
  const engine::Layout& weights = pass_op.args.weights;
  const std::size_t totals = engine::has_long_sums(pass_op) ? std::size_t{1} * weights.length * weights.interleave : 0;
  return engine::round_up<std::size_t>(totals_offset(pass_op) + totals, 1024);
}

}  // namespace fascicle::cpu
