#pragma once

#include <cstddef>
#include <vector>

#include "cpu/microbatch.hpp"
#include "cpu/product.hpp"
#include "cpu/threads.hpp"
#include "engine/ir/long_sums.hpp"
#include "engine/ir/program.hpp"

namespace fascicle::cpu {

/// One task of a pass: a slice of the samples for one packet or instance, and the memory that it may write.
struct Unit {
  int packet;  ///< of interleaved instances, or with no interleaving the instance
  int slice;
  float* workspace;
  float* gradients;  ///< laid out like the weights
  float* losses;     ///< one for each instance
  Cancellation& cancellation;
  int poll_interval;  ///< microbatches or time steps between checks for cancellation
  Team team{};
};

/// The entry points of one SIMD target.
struct Kernels {
  const char* name;
  int lanes;
  void (*run_pass)(const engine::PassOp& pass_op, const engine::Call& call, const Unit& unit);
  /// Applies an update rule to the positions [first, end) of one packet's vectors.
  void (*apply_rule)(const engine::RuleArgs& rule_args, const engine::Operands& operands, int packet, int first,
                     int end);
};

/// The targets that this processor can run, the fastest first.
std::vector<const Kernels*> supported_kernels();

/// The floats of one column: its slots, and then its history if that does not outlast the call.
inline std::size_t column_floats(const engine::PassOp& pass_op) {
  const std::size_t slots =
      static_cast<std::size_t>(pass_op.pass->slots) + (pass_op.args.zero_history != 0 ? pass_op.args.history : 0);
  // An odd number of cache lines, so that the same slot of consecutive samples falls in different cache sets.
  return pass_op.placement.lanes == engine::Lanes::neurons ? (engine::divide_up<std::size_t>(slots, 16) | 1U) * 16
                                                           : slots;
}

/// Where a workspace has the interpreter's registers: after all its columns, and a vector that may be read past them.
inline std::size_t registers_offset(const engine::PassOp& pass_op) {
  const std::size_t columns = std::size_t{1} * pass_op.placement.columns * pass_op.placement.samples_per_lane;
  return engine::round_up<std::size_t>(column_floats(pass_op) * columns, 16) + 16;
}

/// Where a workspace has the totals of long sums: after the registers.
inline std::size_t totals_offset(const engine::PassOp& pass_op) {
  const engine::Pass& pass = *pass_op.pass;
  return registers_offset(pass_op) + std::size_t{1} * (scratch_registers + pass.registers) * register_pitch(pass.draws);
}

/// Where a workspace has its room for packing matrices: after the totals.
inline std::size_t packed_offset(const engine::PassOp& pass_op) {
  const engine::Layout& weights = pass_op.args.weights;
  const std::size_t totals = engine::has_long_sums(pass_op) ? std::size_t{1} * weights.length * weights.interleave : 0;
  return engine::round_up<std::size_t>(totals_offset(pass_op) + totals, 1024);
}

/// Whether a pass takes its microbatches through dense layers as matrix products.
inline bool uses_gemm(const engine::Placement& placement) {
  return placement.lanes == engine::Lanes::neurons && placement.samples_per_lane > 1;
}

/// The size of a unit's workspace, in whole pages.
inline std::size_t workspace_floats(const engine::PassOp& pass_op, Team team = {}) {
  return packed_offset(pass_op) + (uses_gemm(pass_op.placement) ? std::size_t{packed_floats} * team.size : 0);
}

/// Whether threads may apply a rule to separate ranges of an instance's vector.
inline bool is_divisible(const engine::RuleArgs& rule_args) {
  return rule_args.sums == engine::none && !engine::is_instance_rule(rule_args.rule);
}

}  // namespace fascicle::cpu
