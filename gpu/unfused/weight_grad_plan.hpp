#pragma once

#include <cstdint>
#include <vector>

#include "gpu/backend.hpp"

namespace fascicle::gpu {

/// How the groups schedule adds up outer blocks that share no weight: which go to which kernel.
struct WeightGradPlan {
  /// Appends what the kernels read to `tables`.
  WeightGradPlan(Backend& backend, const engine::PassOp& pass_op, const std::vector<engine::LinkBlock>& link_blocks,
                 std::int64_t units, engine::Tables& tables);

  std::vector<engine::LinkBlock> blas_blocks;  ///< for the device's own library

  LinkBlockList tiling{};
  int tile_blocks = 0;  ///< in each unit, as are the next two
  int reduce_blocks = 0;
  int parts = 0;

  LinkBlockList small{};
  std::int64_t max_small_links = 0;
};

/// Whether a dense block over all of a turn's samples goes to the device's own library.
bool uses_blas(Backend& backend, const engine::PassOp& pass_op, const engine::LinkBlock& links, std::int64_t units);

/// Where the weights move after each sample, a fold on the way back can move those that it reads, and so save reading
/// them again. This takes from `weight_grads` the block that such a fold stands in for, and gives its first source, or
/// none.
int fuse_sgd_into_backward(const engine::PassOp& pass_op, const engine::Contraction& contraction,
                           std::vector<engine::LinkBlock>& weight_grads);

}  // namespace fascicle::gpu
