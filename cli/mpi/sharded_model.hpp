// A model whose instances lie on several ranks. It counts them all, but has the rows of this rank's share only. All
// ranks that hold some make each call together.
#pragma once

#include <filesystem>

#include "fascicle/fascicle.hpp"

namespace fascicle::cli {

/// A batch of this rank's instances, as a part of the job.
[[nodiscard]] Batch load_own_shard(Model model, BatchOptions options);

/// On rank 0, the best instance alone.
[[nodiscard]] Model best_of_ranks(const Model& model);

/// Rank 0 writes the file that one process would, and holds a piece of the others' rows at a time. If it
/// cannot, all throw, and may try another file.
void save_from_ranks(const std::filesystem::path& path, const Model& model);

}  // namespace fascicle::cli
