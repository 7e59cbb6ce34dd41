#pragma once

#include <cstdint>
#include <vector>

#include "gpu/backend.hpp"

namespace fascicle::gpu {

/// How the groups schedule adds up outer blocks that share no weight: which go to which kernel.
struct OuterPlan {
  /// Appends what the kernels read to `tables`.
  OuterPlan(Backend& backend, const engine::Sweep& sweep, const std::vector<engine::Block>& blocks, std::int64_t units,
            engine::Tables& tables);

  std::vector<engine::Block> products;  ///< for the device's own library

  Blocks sheets{};
  int sheet_groups = 0;  ///< in each unit, as are the next two
  int total_groups = 0;
  int parts = 0;

  Blocks small{};
  std::int64_t most_small_links = 0;
};

/// Whether a dense block over all of a turn's samples goes to the device's own library.
bool is_product(Backend& backend, const engine::Sweep& sweep, const engine::Block& block, std::int64_t units);

/// Where the weights move after each sample, a fold on the way back can move those that it reads, and so save reading
/// them again. This takes from `outer` the block that such a fold stands in for, and gives its first source, or none.
int take_over_outer(const engine::Sweep& sweep, const engine::Fold& fold, std::vector<engine::Block>& outer);

}  // namespace fascicle::gpu
