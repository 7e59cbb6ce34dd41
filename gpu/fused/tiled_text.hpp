#pragma once

// What the generator writes only for a kernel that stands on the tile product.

#include <fmt/format.h>

#include <string>

#include "gpu/fused/literals.hpp"
#include "gpu/fused/tiled_kernel.hpp"

namespace fascicle::gpu {

inline std::string literal(WarpTile tile, bool bf16) {
  return fmt::format("{{{}, {}, {}}}", tile.rows, tile.columns, bf16);
}

/// The padding of the weights in shared memory, and the calls for their gradient.
inline std::string tiled_functions(const TiledKernel& kernel, const engine::Placement& placement) {
  std::string text;
  if (placement.weight_space == engine::MemorySpace::shared) {
    text += "DEVICE int padded_position(int p) {\n  return p";
    for (const auto& [position, rows, length, pitch, lead] : kernel.matrices)
      text += fmt::format(" + padding_before(p, {}, {}, {}, {}, {})", position, rows, length, pitch, lead);
    text += ";\n}\n";
  }
  std::string adding;
  std::string storing;
  for (const auto& [links, tile, first_warp, rounds, first_sum] : kernel.gradients) {
    const std::string declared = fmt::format("const LinkBlock s = {}; const GradientTiles tiles = {{{}, {}, {}}};",
                                             literal(links), literal(tile, placement.bf16), first_warp, rounds);
    adding += fmt::format("  {{ {} add_tiled_gradient(ctx, s, tiles, sums + {}); }}\n", declared, first_sum);
    storing +=
        fmt::format("  {{ {} store_tiled_gradient(ctx, s, tiles, sums + {}, scale, to); }}\n", declared, first_sum);
  }
  return text + fmt::format(
                    "DEVICE void add_tiled_gradients(const ThreadContext* ctx, float* sums) {{\n{}}}\n"
                    "DEVICE void store_tiled_gradients(const ThreadContext* ctx, const float* sums, float scale, "
                    "SHARED float* to) {{\n{}}}\n",
                    adding, storing);
}

}  // namespace fascicle::gpu
