#include "gpu/unfused/product_shapes.hpp"

#include <bit>
#include <vector>

namespace fascicle::gpu {

using namespace engine;

namespace {

/// More than any target's row can be from a source's, once both are divided by the stride.
int phase_step(int targets, int sources, int size, int stride) {
  return (targets + 2 * size) / std::max(stride, 1) + sources + 2;
}

}  // namespace

Divisor divisor_of(std::int64_t value) {
  const auto wide = static_cast<std::uint64_t>(value);
  const int shift = static_cast<int>(std::bit_width(wide - 1));
  return {.value = static_cast<int>(value),
          .multiplier = static_cast<unsigned>((((std::uint64_t{1} << shift) - wide) << 32U) / wide + 1),
          .shift = shift};
}

void ProductShapes::add(const LinkBlock& links, Tables& tables) {
  if (!is_windowed(links) || link_tables_.contains(links.window)) return;
  const ConvGeometry s = tables.geometry(links);
  std::vector<int> words;
  for (int k = 0; k < links.sources; ++k) {
    const int offset = k / s.source_channels;
    const int channel = k % s.source_channels;
    int down = offset / s.width;
    int across = offset % s.width;
    int phase_down = 0;
    int phase_across = 0;
    if (s.reversed != 0) {
      phase_down = down % s.stride_down * phase_step(s.rows, s.source_rows, s.height, s.stride_down);
      phase_across = across % s.stride_across * phase_step(s.columns, s.source_columns, s.width, s.stride_across);
      down = -(down / s.stride_down);
      across = -(across / s.stride_across);
    }
    words.insert(words.end(), {down + phase_down, across + phase_across,
                               (down * s.source_columns + across) * s.source_channels + channel,
                               offset * s.offset_stride + channel * links.source_stride});
  }
  for (int k = links.sources; k % MAX_CHUNK_TERMS != 0; ++k) words.insert(words.end(), {NO_SOURCE, 0, 0, 0});
  tables.add(std::vector<int>(-tables.words().size() % 4));  // each link is read as one int4
  link_tables_[links.window] = tables.add(words);
}

ProductShape ProductShapes::of(const LinkBlock& links, const Tables& tables, int samples, const ProductSize& size,
                               const BlockTile& tile) const {
  const ConvGeometry s = tables.geometry(links);
  return {.geometry = s,
          .window_links = is_windowed(links) ? link_tables_.at(links.window) : none,
          .vec4s = divisor_of(samples / 4),
          .pixels = divisor_of(s.columns / (size.pooled ? 2 : 1)),
          .phase_down = phase_step(s.rows, s.source_rows, s.height, s.stride_down),
          .phase_across = phase_step(s.columns, s.source_columns, s.width, s.stride_across),
          .tiles_down = divisor_of(divide_up<std::int64_t>(size.rows, tile.rows)),
          .tiles_across = divisor_of(divide_up<std::int64_t>(size.columns, tile.columns))};
}

}  // namespace fascicle::gpu
