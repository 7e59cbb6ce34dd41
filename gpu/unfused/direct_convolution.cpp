#include "gpu/unfused/direct_convolution.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "gpu/fused/literals.hpp"

namespace fascicle::gpu {

using namespace engine;

namespace {

constexpr int max_warps = 16;
constexpr int max_extent = 128;  // of a window or its stride, so that the sizes of a tile fit in an int

/// With a stride of 1, a reversed window is an ordinary one whose weights are flipped.
Convolution unreversed(Convolution step) {
  ConvGeometry& s = step.geometry;
  if (s.reversed == 0) return step;
  step.contraction.links.weight += (s.height * s.width - 1) * s.offset_stride;
  s.offset_stride = -s.offset_stride;
  s.padding_down = s.height - 1 - s.padding_down;
  s.padding_across = s.width - 1 - s.padding_across;
  s.reversed = 0;
  return step;
}

/// The sizes up to `most` that divide `count` into parts with the least left over.
std::vector<int> even_sizes(int count, int most) {
  std::vector<int> sizes;
  for (int size = 1; size <= std::min(count, most); ++size)
    if (divide_up(count, divide_up(count, size)) == size) sizes.push_back(size);
  return sizes;
}

/// The least number from `least` on that has this remainder by 8, which is the float4s in a row of banks.
int padded_to(int least, int remainder) { return least + ((remainder - least) & 7); }

int source_words(const Convolution& step) { return divide_up(step.geometry.source_channels, step.bf16 ? 2 : 1); }

/// The ways to divide a convolution's source channels and its rows. The quads and warps are left to choose.
std::vector<ConvolutionTiling> product_tilings(const Convolution& step, std::int64_t units, const Tuning& tuning) {
  const ConvGeometry& s = step.geometry;
  const std::int64_t all_rows = step.shares_sources ? units * s.channels : s.channels;
  std::vector<ConvolutionTiling> tilings;
  for (const int words : {1, 2, 3, 4, 8, 16}) {
    const int needed = source_words(step);
    if (words >= 2 * needed || (words < 4 && needed > 2 * words)) continue;
    for (const int rows : {2, 4}) {
      for (const int row_tiles : {1, 2, 4, 8}) {
        const int block_rows = 8 * rows * row_tiles;
        if (block_rows > 16 && block_rows >= 2 * all_rows) continue;
        const int runs = s.height * words % STEP_TERMS == 0 ? s.width : 1;
        const ConvolutionTiling tiling{.rows = rows,
                                       .row_tiles = row_tiles,
                                       .unit_rows = step.shares_sources ? s.channels : round_up(s.channels, block_rows),
                                       .words = words,
                                       .runs = runs,
                                       .run_steps = divide_up<int>(s.width / runs * s.height * words, STEP_TERMS),
                                       .bf16 = step.bf16 ? 1 : 0};
        if (tiling.run_steps <= tuning.max_convolution_steps) tilings.push_back(tiling);
      }
    }
  }
  return tilings;
}

/// The busy time of one step of a warp's tile.
double step_clocks(const ConvolutionTiling& tiling, const Tuning& tuning) {
  const double loads = 12 + 2 * tiling.rows;  // float4s keep shared memory busy for four clocks
  if (tiling.bf16 != 0) return std::hypot(4 * tiling.rows * tuning.mma_clocks, loads);
  if (tuning.splits_tf32) return 12 * tiling.rows * tuning.split_mma_clocks + loads * tuning.split_load_clocks;
  return std::hypot(32 * tiling.rows, 4 * loads);
}

}  // namespace

DirectConvolution::DirectConvolution(const Convolution& step, const ConvolutionTiling& wanted, std::int64_t units,
                                     const CostModel& model)
    : tiling(wanted), step_(step) {
  const ConvGeometry& s = step.geometry;
  const Tuning& tuning = model.tuning;
  tiling.source_rows = (2 * tiling.quads_down - 1) * s.stride_down + s.height;
  tiling.source_columns = (2 * tiling.quads_across - 1) * s.stride_across + s.width;
  // These remainders keep a quarter of a warp in different banks, as it reads terms and as it copies samples.
  tiling.row_pitch =
      tiling.words < 4 ? padded_to(tiling.source_columns * tiling.words, 2 * tiling.words) : 4 * tiling.source_columns;
  tiling.vec4_pitch = padded_to(divide_up(tiling.words, 4) * tiling.source_rows * tiling.row_pitch, 2);
  const int steps = tiling.runs * tiling.run_steps;
  const int fragments = steps * tiling.row_tiles * tiling.rows / 2;
  shared_floats = std::int64_t{16} * tiling.vec4_pitch + std::int64_t{128} * fragments;

  const int chunks = divide_up(source_words(step), tiling.words);
  const int tiles = tiling.quads_down * tiling.quads_across * tiling.row_tiles;
  const double each = chunks * steps * step_clocks(tiling, tuning) + 16 * tiling.rows * tuning.quad_epilogue_clocks;
  const double source_copies = tiling.source_rows * tiling.source_columns * tiling.words / 8.0;  // by a whole warp
  const double copies = chunks * (step.bf16 ? 2 : 1) *
                        (source_copies * tuning.source_copy_clocks + fragments * tuning.fragment_copy_clocks);
  // A warp can use only a part of the SM, so one with more tiles than the others keeps them waiting.
  const double longest =
      divide_up(tiles, tiling.warps) * each * std::max<double>(round_up(tiling.warps, 4), tuning.saturating_warps);
  const double rounds = (source_copies + fragments) / tiling.warps;
  // Going back through a pool, the epilogue reads two floats for each target and writes four.
  const double targets = step.pool.op == POOL_MAX_BACKWARD ? 6 : step.stores_unpooled ? 1 : 0.25;
  const double floats = targets * step.contraction.links.targets +
                        (step.shares_sources ? 0.0 : 1.0 * s.source_rows * s.source_columns * s.source_channels);
  const KernelLoad load{.blocks = grid(units).blocks[0],
                        .threads = 32 * tiling.warps,
                        .registers = 16 * tiling.rows + tuning.registers_beside_quads,
                        .shared_floats = shared_floats,
                        .block = {.busy = tiles * each + copies + tiling.warps * tuning.tile_setup_clocks,
                                  .latency = longest - tiles * each + tuning.global_latency * (2 + chunks) +
                                             chunks * rounds * (step.bf16 ? tuning.copy_round_latency : 0)},
                        .memory_bytes = sizeof(float) * floats * static_cast<double>(units) * step.samples};
  // Few blocks leave each the registers of those that are missing.
  blocks_per_sm_ =
      static_cast<int>(std::min<std::int64_t>(model.resident_blocks(load.threads, load.registers, shared_floats),
                                              divide_up<std::int64_t>(load.blocks, model.device.multiprocessors)));
  clocks = tuning.launch_clocks + model.kernel_clocks(load);
}

std::vector<DirectConvolution> DirectConvolution::candidates(const Convolution& step, std::int64_t units,
                                                             const CostModel& model) {
  const ConvGeometry& s = step.geometry;
  if (s.reversed != 0 && s.stride_down * s.stride_across != 1) return {};
  if (std::max({s.height, s.width, s.stride_down, s.stride_across}) > max_extent) return {};
  std::vector<DirectConvolution> all;
  for (ConvolutionTiling tiling : product_tilings(step, units, model.tuning)) {
    const bool has_rounds = tiling.words >= source_words(step);  // with several chunks, each warp keeps one tile
    for (const int down : even_sizes(divide_up(s.rows, 2), max_warps)) {
      for (const int across : even_sizes(divide_up(s.columns, 2), max_warps)) {
        const int tiles = down * across * tiling.row_tiles;
        tiling.quads_down = down;
        tiling.quads_across = across;
        for (tiling.warps = 2; tiling.warps <= std::min(tiles, max_warps); ++tiling.warps) {
          if (tiling.warps != tiles && !(has_rounds && tiling.warps % 4 == 0)) continue;
          const DirectConvolution one(unreversed(step), tiling, units, model);
          if (std::isfinite(one.clocks)) all.push_back(one);
        }
      }
    }
  }
  std::ranges::stable_sort(all, {}, &DirectConvolution::clocks);
  return all;
}

Grid DirectConvolution::grid(std::int64_t units) const {
  const ConvGeometry& s = step_.geometry;
  const std::int64_t blocks = divide_up<std::int64_t>(units * tiling.unit_rows, 8 * tiling.rows * tiling.row_tiles) *
                              divide_up(s.rows, 2 * tiling.quads_down) * divide_up(s.columns, 2 * tiling.quads_across) *
                              (step_.samples / CONVOLUTION_SAMPLES);
  return {{blocks, 1, 1}, 32 * tiling.warps};
}

std::string DirectConvolution::text() const {
  return fmt::format(
      "{}{}\n#line 1 \"generated\"\n"
      "FIXED_KERNEL({}, {}) fused_kernel(PassArgs given, LaunchInfo launch_info, int units, ARRAY_PARAMS) {{\n"
      "  DYNAMIC_SHARED_ARRAY(shared, {});\n"
      "  PassArgs args = given;\n"
      "  args.weights.length = {}, args.weights.interleave = {}, args.weights.broadcast = {};\n"
      "  {}\n  {}\n"
      "  const ConvGeometry s = {};\n"
      "  const ConvolutionTiling tiling = {};\n"
      "  const Convolution conv = {{product, s, tiling, pool, {}}};\n"
      "  run_convolution(&conv, (SHARED float4*)shared, args, launch_info, units, ARRAY_ARGS);\n}}\n",
      common_text, convolution_text, 32 * tiling.warps, blocks_per_sm_, shared_floats, step_.weights.length,
      step_.weights.interleave, step_.weights.broadcast, declaration("product", step_.contraction),
      declaration("pool", step_.pool), literal(step_.geometry), literal(tiling), step_.stores_unpooled ? 1 : 0);
}

}  // namespace fascicle::gpu
