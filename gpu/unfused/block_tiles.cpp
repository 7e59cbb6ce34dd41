#include "gpu/unfused/block_tiles.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <utility>

#include "gpu/backend.hpp"
#include "gpu/unfused/fused_layers.hpp"

namespace fascicle::gpu {

using namespace engine;

namespace {

#define FASCICLE_AS_BLOCK_TILE(name, rows, columns, terms, warp_rows, warp_columns, blocks) \
  BlockTile{#name, rows, columns, terms, {warp_rows, warp_columns}, blocks},
constexpr std::array block_tiles{FASCICLE_BLOCK_TILES(FASCICLE_AS_BLOCK_TILE)};

double tiled_product_clocks(const BlockTile& tile, const ProductSize& size, int parts, double epilogue_clocks,
                            double memory_bytes, const CostModel& model) {
  const Tuning& tuning = model.tuning;
  const auto tiles =
      divide_up<std::int64_t>(size.rows, tile.rows) * divide_up<std::int64_t>(size.columns, tile.columns);
  const auto mean = [&](std::int64_t total) { return static_cast<double>(total) / static_cast<double>(tiles); };
  // Warps whose tiles lie outside the product only copy.
  const double warp_tiles = mean(divide_up<std::int64_t>(size.rows, 8 * tile.warp.rows) *
                                 divide_up<std::int64_t>(size.columns, 4 * tile.warp.columns));
  const double copied = 1.0 * (tile.rows + tile.columns) * tile.terms;
  const double read = mean(size.rows * divide_up<std::int64_t>(size.columns, tile.columns) +
                           size.columns * divide_up<std::int64_t>(size.rows, tile.rows)) *
                      tile.terms;
  const double chunk = std::max(warp_tiles * tile.terms * model.term_clocks(tile.warp, size.bf16) +
                                    copied * (size.windowed ? tuning.window_copy_clocks : tuning.copy_clocks),
                                read * sizeof(float) / tuning.operand_bytes_per_clock);
  const auto chunks =
      static_cast<double>(divide_up<std::int64_t>(divide_up<std::int64_t>(size.terms, tile.terms), parts));
  const BlockCost block{.busy = chunks * chunk + tuning.block_setup_clocks +
                                tile.rows * tile.columns * tile.terms / 16.0 * tuning.spill_clocks +
                                mean(size.rows * size.columns) * epilogue_clocks,
                        .latency = tuning.global_latency * (3 + chunks / tuning.gemm_stages)};
  return tuning.launch_clocks +
         model.kernel_clocks({.blocks = size.units * tiles * parts,
                              .threads = GEMM_THREADS,
                              .registers = tuning.registers_per_sm / GEMM_THREADS / tile.blocks_per_sm,
                              .shared_floats = static_cast<std::int64_t>(tile.shared_floats(tuning)),
                              .block = block,
                              .memory_bytes = memory_bytes});
}

bool is_offered(const BlockTile& tile, const Tuning& tuning) {
  return tuning.forced_block_tile < 0 || &tile == &block_tiles.at(tuning.forced_block_tile);
}

double bytes_of(std::int64_t units, std::int64_t rows, std::int64_t columns) {
  return sizeof(float) * static_cast<double>(units) * static_cast<double>(rows) * static_cast<double>(columns);
}

}  // namespace

std::string BlockTile::kernel(const char* kind, bool bf16) const {
  return fmt::format("{}_{}{}_kernel", kind, name, bf16 ? "_bf16" : "");
}

std::size_t BlockTile::shared_floats(const Tuning& tuning) const {
  return GEMM_SHARED_FLOATS(rows, columns, terms, tuning.gemm_stages);
}

std::optional<std::string> tiled_kernel_definition(const std::string& name) {
  for (const BlockTile& tile : block_tiles) {
    for (const auto& [kind, step] : {std::pair("layer", "LayerProduct"), std::pair("gradient", "GradientProduct")}) {
      for (const bool bf16 : {false, true}) {
        if (tile.kernel(kind, bf16) != name) continue;
        return fmt::format("GEMM_KERNEL({}, {}, run_{}_product, {}, {}, {}, {}, {}, {}, {})\n", name, step, kind, bf16,
                           tile.rows, tile.columns, tile.terms, tile.warp.rows, tile.warp.columns, tile.blocks_per_sm);
      }
    }
  }
  return std::nullopt;
}

ProductSize layer_size(const Tables& tables, const LinkBlock& links, const Placement& placement, std::int64_t units) {
  const ConvGeometry s = tables.geometry(links);
  return {.units = units,
          .rows = s.channels,
          .columns = std::int64_t{s.rows} * s.columns * placement.columns,
          .terms = links.sources,
          .windowed = is_windowed(links),
          .bf16 = placement.bf16};
}

ProductSize stacked(ProductSize size) {
  size.stacked_rows = static_cast<int>(std::bit_ceil(static_cast<unsigned>(size.rows)));
  size.rows = size.stacked_rows * std::exchange(size.units, 1);
  return size;
}

ProductSize gradient_size(const Tables& tables, const LinkBlock& links, const Layout& weights,
                          const Placement& placement, std::int64_t units) {
  ProductSize size = layer_size(tables, links, placement, units);
  std::swap(size.columns, size.terms);
  if (has_paired_slots(placement)) size.terms /= 2;
  const auto starts = static_cast<unsigned>(links.weight | links.target_stride | weights.length | LINE_FLOATS);
  const int share = 1 << std::countr_zero(starts);
  if (is_dense(links) && links.source_stride == 1 && weights.interleave == 1 && links.sources % 4 == 0 && share >= 4)
    size.line_share = share % LINE_FLOATS;
  return size;
}

TileChoice choose_layer_tile(const ProductSize& size, const CostModel& model) {
  const double bytes = bytes_of(size.units, size.rows, size.columns / (size.pooled ? 4 : 1) + size.terms) +
                       (size.windowed ? 0 : bytes_of(size.units, size.terms, size.columns));
  TileChoice best{block_tiles.front(), 1, std::numeric_limits<double>::infinity()};
  for (const BlockTile& tile : block_tiles) {
    if (size.stacked_rows > std::min(tile.rows, 4 * GEMM_THREADS / tile.terms) ||
        (size.pooled && tile.columns % POOLED_COLUMNS != 0))
      continue;
    const double clocks = tiled_product_clocks(tile, size, 1, model.tuning.epilogue_clocks / 32, bytes, model);
    if (is_offered(tile, model.tuning) && clocks < best.clocks) best = {tile, 1, clocks};
  }
  return best;
}

TileChoice choose_gradient_tile(const ProductSize& size, const CostModel& model, const BlockTile* only) {
  const Tuning& tuning = model.tuning;
  const double operands = bytes_of(size.units, size.rows + (size.windowed ? 0 : size.columns), size.terms);
  const double sums = bytes_of(size.units, size.rows, size.columns);
  TileChoice best{block_tiles.front(), 1, std::numeric_limits<double>::infinity()};
  for (const BlockTile& listed : block_tiles) {
    if (!is_offered(listed, tuning) || (only != nullptr && listed.name != only->name)) continue;
    BlockTile tile = listed;
    if (!size.bf16) tile.blocks_per_sm = FLOAT32_GRADIENT_BLOCKS;
    const auto offer = [&](const TileChoice& choice) { best = choice.clocks < best.clocks ? choice : best; };
    // Adam reads and writes three vectors. That is slower if two thread blocks share a cache line.
    const bool splits_lines = size.line_share > 0 && size.columns > tile.columns;
    const double state = 6 * sums * (1 + (splits_lines ? tuning.split_line_floats / tile.columns : 0));
    offer({tile, 1, tiled_product_clocks(tile, size, 1, tuning.update_clocks, operands + state, model)});
    if (splits_lines && (tile.columns == 64 || tile.columns == 128)) {
      const int overlap = LINE_FLOATS - size.line_share;
      ProductSize computed = size;
      computed.columns += (tiles_across(size.columns, tile, overlap) - 1) * overlap;
      offer({tile, 1, tiled_product_clocks(tile, computed, 1, tuning.update_clocks, operands + 6 * sums, model),
             overlap});
    }
    const auto most_parts = std::min<std::int64_t>(divide_up<std::int64_t>(size.terms, tile.terms), tuning.max_slices);
    for (int parts = 2; parts <= most_parts && sums * parts <= tuning.max_split_floats * sizeof(float);
         parts += 1 + parts / 4) {
      offer({tile, parts,
             tiled_product_clocks(tile, size, parts, tuning.element_clocks, operands + parts * sums, model) +
                 tuning.launch_clocks + tuning.global_latency * (2 + parts / 64.0) +
                 model.memory_clocks((parts + 6) * sums)});
    }
  }
  return best;
}

bool is_layer_product(const Contraction& step, const Tables& tables, const Placement& placement, const Tuning& tuning) {
  const LinkBlock& links = step.links;
  if (placement.lanes != Lanes::samples || step.op != CONTRACT_SUM || is_sparse(links) || links.sources == 0)
    return false;
  if (placement.bf16 || is_windowed(links)) return true;
  // With few sources the epilogue takes most of the time, and a tile's is slow if the targets' activations differ.
  return tables.link_count(links) >= tuning.min_tiled_links &&
         (links.sources >= tuning.min_tiled_side || step.functions == none);
}

bool suits_blas(const LinkBlock& links, const PassArgs& args, const Placement& placement, const Tuning& tuning) {
  // In bfloat16 its fast kernels need rows of whole 16 bytes.
  const bool is_aligned = std::max(links.target_stride, links.source_stride) % 8 == 0;
  return placement.lanes == Lanes::samples && args.weights.interleave == 1 && is_dense(links) &&
         (!placement.bf16 || (is_aligned && !has_paired_slots(placement))) &&
         std::min({links.targets, links.sources, placement.columns}) >= tuning.min_blas_side &&
         1.0 * links.targets * links.sources * placement.columns >= tuning.min_blas_work;
}

double unfused_clocks(const Pass& pass, const PassArgs& args, const Placement& placement, const CostModel& model) {
  const Tuning& tuning = model.tuning;
  const std::int64_t units = args.weights.instances;
  // In float32 the BLAS is about as fast as our tiles. In bfloat16 the rounding of its operands and a separate epilogue
  // take longer than the product.
  const auto or_by_blas = [&](const LinkBlock& links, double tiled) {
    if (!placement.bf16 || !suits_blas(links, args, placement, tuning)) return tiled;
    const double work = static_cast<double>(units) * links.targets * links.sources * placement.columns;
    return work / (tuning.blas_bf16_work_per_clock * model.device.multiprocessors) +
           model.memory_clocks(2 * bytes_of(units, links.targets + links.sources, placement.columns) +
                               2 * bytes_of(units, links.targets, links.sources));
  };
  double time_step = 0;
  for (const Steps* steps : {&pass.forward, &pass.backward}) {
    if (placement.fused_samples > 0 && !steps->empty()) {
      const auto* const load = std::get_if<Move>(&steps->front());
      const bool shares = load != nullptr && load->kind == MOVE_LOAD && shares_input_rows(args) && pass.history == 0;
      time_step += (shares ? tuning.launch_clocks : 0) +
                   FusedLayers(pass, *steps, args, placement, shares ? load->count : 0, model).clocks(units);
      continue;
    }
    for (const Step& step : *steps) {
      const auto* const contraction = std::get_if<Contraction>(&step);
      if (contraction != nullptr && is_layer_product(*contraction, pass.tables, placement, tuning)) {
        const LinkBlock& links = contraction->links;
        time_step +=
            or_by_blas(links, choose_layer_tile(layer_size(pass.tables, links, placement, units), model).clocks);
        continue;
      }
      const auto* const move = std::get_if<Move>(&step);
      const bool once = move != nullptr && move->kind == MOVE_LOAD && shares_input_rows(args);
      time_step += tuning.launch_clocks + tuning.global_latency +
                   model.memory_clocks(2 * bytes_of(once ? 1 : units, slots_written_by(step, args), placement.columns));
    }
  }
  for (const LinkBlock& links : pass.weight_grads) {
    if (links.source == pass.one) continue;
    const ProductSize size = gradient_size(pass.tables, links, args.weights, placement, units);
    time_step += or_by_blas(links, choose_gradient_tile(size, model).clocks);
  }
  const int sequences = std::min(args.minibatch, args.end - args.first);
  return (placement.fused_samples > 0 ? 1 : tuning.unfused_overhead) *
         divide_up(args.end - args.first, args.minibatch) *
         (time_step * divide_up(sequences, placement.columns) * args.sequence_length + tuning.launch_clocks);
}

}  // namespace fascicle::gpu
