#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "gpu/unfused/slot_ranges.hpp"
#include "gpu/unfused/weight_grad_plan.hpp"

namespace fascicle::gpu {

/// What differs between two launches of the same step.
struct LaunchArgs {
  engine::PassArgs args;
  LaunchInfo launch_info;
  Arrays arrays;
  engine::Address scratch;
};

/// A kernel launch whose kernel, grid and step are already bound.
using Launch = std::function<void(const LaunchArgs&)>;
using Launches = std::vector<Launch>;

/// The launches for each phase of an engine::Pass.
struct Phases {
  Launches prepare;
  Launches start;
  Launches forward;
  Launches finish;
  Launches backward;
  std::vector<Launches> weight_grad_rounds;
  Launches reduce_loss;
  Launches end_chunk;  ///< of a long sum; this and the next are empty if the sums are short
  Launches end_sum;
};

/// What the unfused schedule decides once for a pass: the scratch buffer's layout, and how each weight gradient is
/// computed.
struct UnfusedPlan {
  UnfusedPlan(Backend& backend, const engine::PassOp& pass_op, const LaunchInfo& given);

  Backend& backend;
  const engine::PassOp& pass_op;
  LaunchInfo launch_info;
  std::int64_t units;
  std::int64_t units_at_once;  ///< that fit in the scratch buffer
  std::vector<WeightGradPlan> weight_grad_rounds;
  ProductShapes product_shapes;
  std::int64_t split_floats = 0;              ///< as in WeightGradPlan
  std::map<const Contraction*, int> learns;   ///< GemvConfig::sgd_slot, for each GEMV with fused SGD
  std::map<const engine::Step*, int> listed;  ///< where the tables have each element-wise step, as a Reduce
  engine::Buffer tables;
  engine::Buffer workspace;  ///< for the BLAS; each pass has its own, since passes may run on different streams
  // If the BLAS multiplies in bfloat16, where a unit has its copies of each operand and of one block's weights. They
  // follow the slots, and are counted in half slots from the unit's start.
  std::map<SlotRange, int> rounded_slots;
  int rounded_weights = 0;
};

/// Picks each step's kernel and grid, for `units` units in the scratch buffer.
Phases launches_for(const UnfusedPlan& unfused_plan, std::int64_t units);

}  // namespace fascicle::gpu
