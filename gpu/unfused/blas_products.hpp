// Dense products that are large enough for the vendor's BLAS.
#pragma once

#include <cstdint>

#include "gpu/unfused/kernel_selector.hpp"

namespace fascicle::gpu {

/// The slots that a link block's products need for their operands in bfloat16.
int staging_slots(const LinkBlock& links, int columns);

/// The sums of a contraction, without its bias and its epilogue.
Launch contract_by_blas(const UnfusedPlan& unfused_plan, const Contraction& contraction, std::int64_t units);

Launch weight_grad_by_blas(const UnfusedPlan& unfused_plan, const LinkBlock& links, std::int64_t units);

}  // namespace fascicle::gpu
