#pragma once

#include <cstdint>
#include <vector>

#include "gpu/backend.hpp"
#include "gpu/unfused/block_tiles.hpp"
#include "gpu/unfused/product_shapes.hpp"

namespace fascicle::gpu {

/// How the groups schedule adds up outer blocks that share no weight: which go to which kernel.
struct WeightGradPlan {
  /// Appends what the kernels read to `tables`.
  WeightGradPlan(Backend& backend, const engine::PassOp& pass_op, const std::vector<engine::LinkBlock>& link_blocks,
                 std::int64_t units, engine::Tables& tables, ProductShapes& product_shapes);

  std::vector<engine::LinkBlock> blas_blocks;  ///< for the device's own library

  struct Tiled {
    GradientProduct product;
    BlockTile tile;
    double clocks;  ///< by the cost model
  };
  std::vector<Tiled> tiled;
  std::int64_t split_floats = 0;  ///< of scratch for each unit's parts under split-K

  TableList small{};
  std::int64_t max_small_links = 0;
};

/// Whether a dense block over all of a turn's samples goes to the device's own library.
bool uses_blas(Backend& backend, const engine::PassOp& pass_op, const engine::LinkBlock& links);

/// Whether a block's weight gradient is a tiled product. A bias's is part of its layer's.
bool is_gradient_product(const engine::PassOp& pass_op, const engine::LinkBlock& links, const Tuning& tuning);

/// Whether the operation's last rule runs in the epilogue of its weight gradients, which are then never stored. Each
/// weight's whole gradient must come from one tiled product.
bool updates_in_epilogue(Backend& backend, const engine::PassOp& pass_op);

/// Where the weights move after each sample, a fold on the way back can move those that it reads, and so save reading
/// them again. This takes from `weight_grads` the block that such a fold stands in for, and gives its first source, or
/// none.
int fuse_sgd_into_backward(const engine::PassOp& pass_op, const engine::Contraction& contraction,
                           std::vector<engine::LinkBlock>& weight_grads);

}  // namespace fascicle::gpu
