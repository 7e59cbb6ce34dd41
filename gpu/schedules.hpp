#pragma once

#include <string>
#include <vector>

#include "gpu/backend.hpp"

namespace fascicle::gpu {

// Each leaves a sweep's sums in the slices' parts of the scratch. `place.signals` is where the free scratch begins.
engine::Task groups_task(Backend& backend, const engine::Sweep& sweep, const Place& place);
engine::Task fused_task(Backend& backend, const engine::Sweep& sweep, const Place& place);

/// The lane mapping as the kernels name it.
inline int kernel_lanes(engine::Lanes lanes) {
  if (lanes == engine::Lanes::instances) return ACROSS_INSTANCES;
  return lanes == engine::Lanes::samples ? ACROSS_SAMPLES : ACROSS_NEURONS;
}

/// Whether a move goes to `run_change` and not to `run_move`.
inline bool changes(const engine::Move& move) {
  switch (move.kind) {
    case engine::MOVE_WEIGH:
    case engine::MOVE_PIN:
    case engine::MOVE_MUTE:
    case engine::MOVE_FALLING:
    case engine::MOVE_DRAW:
    case engine::MOVE_FETCH:
    case engine::MOVE_KEEP: return true;
    default: return false;
  }
}

/// Whether threads can share a fold's targets when the lanes go across neurons.
inline bool streams(const engine::Fold& fold) {
  return is_dense(fold.block) && (fold.fold == engine::FOLD_SUM || fold.fold == engine::FOLD_DISTANCE);
}

/// 4 if a dense block's weights and signals can both be read 16 bytes at a time, or else 1.
inline int load_width(const engine::Block& block, const engine::Layout& weights) {
  const bool aligned = (block.weight | block.target_stride | block.source | block.sources | weights.length) % 4 == 0;
  return block.source_stride == 1 && aligned ? 4 : 1;
}

/// The text of a sweep's fused kernel: sizes and calls, between the kernel files.
std::string generate(const engine::Sweep& sweep, const Tuning& tuning);

}  // namespace fascicle::gpu
