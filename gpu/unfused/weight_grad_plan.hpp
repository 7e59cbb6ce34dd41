#pragma once

#include <cstdint>
#include <vector>

#include "gpu/backend.hpp"
#include "gpu/unfused/block_tiles.hpp"
#include "gpu/unfused/product_shapes.hpp"

namespace fascicle::gpu {

/// Which kernel computes the weight gradient of each link block in a round. The blocks of a round share no weight.
struct WeightGradPlan {
  /// Appends what the kernels read to `tables`.
  WeightGradPlan(Backend& backend, const engine::PassOp& pass_op, const std::vector<engine::LinkBlock>& link_blocks,
                 std::int64_t units, engine::Tables& tables, ProductShapes& product_shapes);

  std::vector<engine::LinkBlock> blas_blocks;  ///< for the device's BLAS

  struct Tiled {
    GradientProduct product;
    TileChoice choice{};
  };
  std::vector<Tiled> tiled;
  std::int64_t split_floats = 0;  ///< of scratch for each unit's parts under split-K

  TableList small{};
  std::int64_t max_small_links = 0;
};

/// Whether a dense block's products go to the device's BLAS.
bool uses_blas(Backend& backend, const engine::PassOp& pass_op, const engine::LinkBlock& links);

/// Whether a block's weight gradient is a tiled product. A bias's is part of its layer's.
bool is_gradient_product(const engine::PassOp& pass_op, const engine::LinkBlock& links, const Tuning& tuning);

/// Whether the operation's last rule runs in the epilogue of its weight gradients, which are then never stored. Each
/// weight's whole gradient must come from one tiled product.
bool updates_in_epilogue(Backend& backend, const engine::PassOp& pass_op);

/// In online SGD, a backward GEMV can update the weights that it reads, which saves reading them again. If this
/// contraction can, its block is removed from `weight_grads`, and that block's first source slot is returned.
int fuse_sgd_into_backward(const engine::PassOp& pass_op, const engine::Contraction& contraction,
                           std::vector<engine::LinkBlock>& weight_grads);

}  // namespace fascicle::gpu
