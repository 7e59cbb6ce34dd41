#pragma once

// Chooses the block tile of each product of the groups schedule (gpu/kernels/gemm.h), by the cost model.

#include <cstdint>
#include <optional>
#include <string>

#include "gpu/cost_model.hpp"

namespace fascicle::gpu {

/// One of FASCICLE_BLOCK_TILES.
struct BlockTile {
  const char* name;
  int rows;
  int columns;
  int terms;  ///< in a chunk
  WarpTile warp;
  int blocks_per_sm;

  /// `kind` is layer or gradient.
  [[nodiscard]] std::string kernel(const char* kind, bool bf16) const;
  [[nodiscard]] std::size_t shared_floats(const Tuning& tuning) const;
};

/// The line that defines a kernel of gpu/kernels/gemm_kernels.h, if the name is that of one.
std::optional<std::string> tiled_kernel_definition(const std::string& name);

/// A product for each of `units` instances.
struct ProductSize {
  std::int64_t units;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t terms;
  bool windowed;
  bool bf16;
  int stacked_rows = 0;  ///< of each instance, if the rows are those of several
  bool pooled = false;   ///< as in LayerProduct
  int line_share = 0;    ///< if a gradient's rows do not all start on cache lines, they start on multiples of this
};

struct TileChoice {
  BlockTile tile;
  int parts;  ///< of split-K
  double clocks;
  int overlap = 0;  ///< as in GradientProduct
};

/// The tiles that cover so many columns.
inline std::int64_t tiles_across(std::int64_t columns, const BlockTile& tile, int overlap) {
  return std::max<std::int64_t>(engine::divide_up<std::int64_t>(columns - overlap, tile.columns - overlap), 1);
}

ProductSize layer_size(const engine::Tables& tables, const engine::LinkBlock& links, const engine::Placement& placement,
                       std::int64_t units);
/// The same layer for instances that share their inputs, as one product.
ProductSize stacked(ProductSize size);
ProductSize gradient_size(const engine::Tables& tables, const engine::LinkBlock& links, const engine::Layout& weights,
                          const engine::Placement& placement, std::int64_t units);

/// Its time is infinite if no tile can take the product.
TileChoice choose_layer_tile(const ProductSize& size, const CostModel& model);
/// If `only` is given, the choice is among the ways to use that tile.
TileChoice choose_gradient_tile(const ProductSize& size, const CostModel& model, const BlockTile* only = nullptr);

/// Whether a step with lanes across samples is a tiled product. With bfloat16 all dense sums are, so that all round.
bool is_layer_product(const engine::Contraction& step, const engine::Tables& tables, const engine::Placement& placement,
                      const Tuning& tuning);

/// Whether a link block's products go to the BLAS, if the device has one.
bool suits_blas(const engine::LinkBlock& links, const engine::PassArgs& args, const engine::Placement& placement,
                const Tuning& tuning);

/// The time for all of a pass's sequences under the groups schedule, with lanes across samples.
double unfused_clocks(const engine::Pass& pass, const engine::PassArgs& args, const engine::Placement& placement,
                      const CostModel& model);

}  // namespace fascicle::gpu
