#pragma once

#include <map>

#include "gpu/backend.hpp"
#include "gpu/unfused/block_tiles.hpp"

namespace fascicle::gpu {

Divisor divisor_of(std::int64_t value);

/// Whether each target channel's weights are neighbours in memory, in the order of its links.
inline bool has_rows_along_k(const engine::LinkBlock& links, const engine::Tables& tables,
                             const engine::Layout& weights) {
  const engine::ConvGeometry s = tables.geometry(links);
  return links.source_stride == 1 && weights.interleave == 1 &&
         (is_dense(links) || s.offset_stride == s.source_channels);
}

/// Tells the tiled products how to find their operands. A convolution needs a table with a WindowLink
/// (gpu/kernels/gemm.h) for each link of one pixel, which its layer and its weight gradient share.
class ProductShapes {
 public:
  /// Appends a convolution's table to `tables`, unless it has one.
  void add(const engine::LinkBlock& links, engine::Tables& tables);

  [[nodiscard]] ProductShape of(const engine::LinkBlock& links, const engine::Tables& tables, int samples,
                                const ProductSize& size, const BlockTile& tile) const;

 private:
  std::map<int, int> link_tables_;  // by window
};

}  // namespace fascicle::gpu
