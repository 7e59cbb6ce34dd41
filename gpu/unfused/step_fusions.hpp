#pragma once

// Work that the groups schedule saves by looking at more than one step of a pass.

#include "gpu/backend.hpp"

namespace fascicle::gpu {

/// The end of the input slots, if all instances have the same inputs and only tiled products read them, or else 0. Such
/// inputs are loaded once, and not for each instance.
int shared_input_slots(Backend& backend, const engine::PassOp& pass_op);

/// Whether `next` is a 2 x 2 max pool of all of a convolution's targets, which can then run in its epilogue.
bool can_pool_in_epilogue(const engine::Contraction& convolution, const engine::Contraction& next,
                          const engine::Tables& tables);

/// Whether `next` takes a product's deltas back through a 2 x 2 max pool, and can run in its epilogue.
bool can_unpool_in_epilogue(const engine::Contraction& product, const engine::Contraction& next,
                            const engine::Pass& pass);

/// Whether anything but `reader` may need the targets of `writer`.
bool has_other_readers(const engine::Contraction& writer, const engine::Contraction& reader, const engine::Pass& pass);

}  // namespace fascicle::gpu
