// Dense products that are large enough for the vendor's BLAS.
#pragma once

#include <cstdint>
#include <vector>

#include "gpu/unfused/kernel_selector.hpp"
#include "gpu/unfused/slot_ranges.hpp"

namespace fascicle::gpu {

/// Selects the launches for the BLAS's products in one phase of a pass. The BLAS takes no float32 operands for products
/// in bfloat16, so these read the *rounded slots*, a copy that is brought up to date only where a product needs it.
class BlasProducts {
 public:
  BlasProducts(const UnfusedPlan& unfused_plan, std::int64_t units) : unfused_plan_(unfused_plan), units_(units) {}

  /// The sums of a contraction, without its bias and its epilogue.
  void contract(const Contraction& contraction, Launches& selected);
  void weight_grad(const LinkBlock& links, Launches& selected);

  /// Call it for each step of the phase, so that no product reads a stale copy.
  void forget_written(const engine::Step& step);
  /// Whether an epilogue should store these slots in bfloat16 too. If so, they count as rounded.
  bool wants_rounded(SlotRange range);

 private:
  void round(SlotRange range, Launches& selected);

  const UnfusedPlan& unfused_plan_;
  std::int64_t units_;
  std::vector<SlotRange> rounded_;
};

/// The slots that a link block's weights take in bfloat16.
int rounded_weight_slots(const LinkBlock& links, int columns);

}  // namespace fascicle::gpu
