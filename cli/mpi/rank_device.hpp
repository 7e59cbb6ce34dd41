// Which GPU and how many cores a rank takes.
#pragma once

#include "cli/command.hpp"
#include "fascicle/batch.hpp"

namespace fascicle::cli {

/// The options of a whole job, with the device and the threads of this rank. All ranks that work call it together.
[[nodiscard]] BatchOptions with_rank_device(const Arguments& arguments, BatchOptions options);

/// Says what rank 0 took, if there are others.
void note_rank_device(const Arguments& arguments, const BatchOptions& options);

}  // namespace fascicle::cli
