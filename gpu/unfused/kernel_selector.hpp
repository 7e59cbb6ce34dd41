#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "gpu/unfused/weight_grad_plan.hpp"

namespace fascicle::gpu {

/// What differs between two launches of the same step.
struct LaunchArgs {
  engine::PassArgs args;
  LaunchInfo launch_info;
  Arrays arrays;
  engine::Address scratch;
};

/// Each has its kernel, its grid and its step, and needs only the moment.
using Launches = std::vector<std::function<void(const LaunchArgs&)>>;

/// A pass's steps, as in Pass.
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

/// How a sweep under the groups schedule shares out its scratch and its gradient.
struct UnfusedPlan {
  UnfusedPlan(Backend& backend, const engine::PassOp& pass_op, const LaunchInfo& given);

  Backend& backend;
  const engine::PassOp& pass_op;
  LaunchInfo launch_info;
  std::int64_t units;
  std::int64_t units_at_once;  ///< that the scratch holds
  std::vector<WeightGradPlan> weight_grad_rounds;
  ProductShapes product_shapes;
  std::int64_t split_floats = 0;             ///< as in WeightGradPlan
  std::map<const Contraction*, int> learns;  ///< as in GemvConfig
  engine::Buffer tables;
  engine::Buffer workspace;  ///< the library's; the sweep's own, as others may be on other streams
};

/// Picks the kernel and the grid of each step, for when the scratch holds so many units.
Phases launches_for(const UnfusedPlan& unfused_plan, std::int64_t units);

}  // namespace fascicle::gpu
