#pragma once

#include <string>
#include <vector>

#include "gpu/backend.hpp"
#include "gpu/cost_model.hpp"

namespace fascicle::gpu {

// The two schedules of a pass. With several slices, both leave each slice's loss and gradient in the scratch buffer,
// for the caller to add up. They may use the scratch buffer from `launch_info.slots` on.
engine::Task unfused_task(Backend& backend, const engine::PassOp& pass_op, const LaunchInfo& launch_info);
engine::Task fused_task(Backend& backend, const engine::PassOp& pass_op, const LaunchInfo& launch_info);

/// The lane mapping as the kernels name it.
inline int kernel_lanes(engine::Lanes lanes) {
  if (lanes == engine::Lanes::instances) return ACROSS_INSTANCES;
  return lanes == engine::Lanes::samples ? ACROSS_SAMPLES : ACROSS_NEURONS;
}

/// Whether gpu/kernels/gemv.h can compute this contraction when lanes go across neurons.
inline bool is_gemv(const engine::Contraction& contraction) {
  return is_dense(contraction.links) &&
         (contraction.op == engine::CONTRACT_SUM || contraction.op == engine::CONTRACT_DISTANCE);
}

/// How many of a dense link block's weights one load can take, if their source activations are read as float4s too:
/// 1 or 4, or 8 if they are `rounded` to bfloat16.
inline int load_width(const engine::LinkBlock& links, const engine::Layout& weights, bool rounded = false) {
  const int starts = links.weight | links.target_stride | links.sources | weights.length;
  if (links.source_stride != 1 || (starts | links.source) % 4 != 0) return 1;
  return rounded && starts % 8 == 0 ? 8 : 4;
}

class FusedLayers;

struct FusedText {
  std::string text;
  std::size_t shared_floats;
};

/// The source of a pass's fused kernel: the kernel files, and the generated sizes and calls.
FusedText generate(const engine::PassOp& pass_op, const CostModel& model);
/// Likewise for one phase of a pass whose layers are fused.
FusedText generate(engine::PassOp pass_op, const FusedLayers& layers);

}  // namespace fascicle::gpu
