// Dense products that are large enough for the vendor's BLAS.
#pragma once

#include <cstdint>
#include <set>

#include "gpu/unfused/kernel_selector.hpp"
#include "gpu/unfused/slot_ranges.hpp"

namespace fascicle::gpu {

/// Selects the launches for the BLAS's products in one phase of a pass. The BLAS takes no float32 operands for products
/// in bfloat16, so these read rounded copies of the slots, each of which serves all products until its slots change.
class BlasProducts {
 public:
  BlasProducts(const UnfusedPlan& unfused_plan, std::int64_t units) : unfused_plan_(unfused_plan), units_(units) {}

  /// The sums of a contraction, without its bias and its epilogue.
  void contract(const Contraction& contraction, Launches& selected);
  void weight_grad(const LinkBlock& links, Launches& selected);

  /// Call it for each step of the phase, so that no product reads a stale copy.
  void forget_written(const engine::Step& step);
  /// Where an epilogue should store a rounded copy of these slots, as in UnfusedPlan, or 0 if no product reads one. The
  /// copy then counts as up to date.
  int claim_rounded(SlotRange range);

 private:
  /// The same place, for a product that reads it. Selects a launch that rounds the slots if the copy is stale.
  int rounded(SlotRange range, Launches& selected);

  const UnfusedPlan& unfused_plan_;
  std::int64_t units_;
  std::set<SlotRange> up_to_date_;
};

/// The slots that a link block's weights take in bfloat16.
int rounded_weight_slots(const LinkBlock& links, int columns);

}  // namespace fascicle::gpu
