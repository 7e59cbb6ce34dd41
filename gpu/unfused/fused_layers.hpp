#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "gpu/backend.hpp"
#include "gpu/cost_model.hpp"
#include "gpu/unfused/slot_ranges.hpp"

namespace fascicle::gpu {

/// How one kernel of gpu/kernels/fused_layers.h runs a phase of a pass: each dense layer's tiles, where its results go,
/// and what all that costs.
class FusedLayers {
 public:
  /// `phase` is the pass's forward or backward steps. If `shared_slots` is not 0, its first step loads inputs that all
  /// instances share, and is left to a kernel of its own.
  FusedLayers(const engine::Pass& pass, const engine::Steps& phase, const engine::PassArgs& args,
              const engine::Placement& placement, int shared_slots, const CostModel& model);

  /// For one launch over so many instances. It is infinite if a layer does not fit in a thread block.
  [[nodiscard]] double clocks(std::int64_t units) const;

  std::span<const engine::Step> steps;
  int shared_slots;
  std::vector<FusedLayer> layers;   ///< one for each step that is a tile product
  std::vector<SlotRange> unpaired;  ///< the weight gradients read these in bfloat16, and no epilogue writes that copy
  int threads;
  bool warpgroups;  ///< the products are those of gpu/kernels/warpgroup.h
  int blocks_per_sm = 1;
  std::int64_t shared_floats = 0;

 private:
  struct Product {
    const engine::Contraction* step;
    std::size_t position;  ///< among the steps
  };

  void choose_tiles();
  void choose_operands();
  void choose_destinations(bool feeds_gradients);
  [[nodiscard]] bool is_touched(SlotRange range, std::span<const engine::Step> by) const;
  [[nodiscard]] int tiles_down(const engine::LinkBlock& links, int rows) const;
  [[nodiscard]] int tile_count(const engine::LinkBlock& links, int rows, int groups) const;
  [[nodiscard]] double step_clocks(const engine::LinkBlock& links, int rows, int groups) const;

  const engine::Pass& pass_;
  const engine::PassArgs& args_;
  engine::Placement placement_;
  const CostModel& model_;
  std::vector<Product> products_;
  bool fits_ = true;
};

/// Whether the weight gradients read paired slots.
inline bool has_paired_slots(const engine::Placement& placement) {
  return placement.fused_samples > 0 && placement.bf16;
}

/// The variants of a placement of the groups schedule that fuse its layers. Some of them may not fit.
std::vector<engine::Placement> with_fused_layers(const engine::Pass& pass, const engine::PassArgs& args,
                                                 const engine::Placement& separate,
                                                 const engine::ScheduleRequest& requested, const Tuning& tuning);

}  // namespace fascicle::gpu
