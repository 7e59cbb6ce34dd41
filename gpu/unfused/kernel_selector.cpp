#include "gpu/unfused/kernel_selector.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <span>
#include <utility>

#include "engine/ir/long_sums.hpp"
#include "gpu/schedules.hpp"
#include "gpu/unfused/blas_products.hpp"
#include "gpu/unfused/direct_convolution.hpp"
#include "gpu/unfused/fused_layers.hpp"
#include "gpu/unfused/step_fusions.hpp"

namespace fascicle::gpu {
namespace {

using namespace engine;
using Count = std::int64_t;

constexpr Count max_grid_dim = 65535;  // CUDA's limit along grid axes 1 and 2

int floor_power_of_two(Count value, int most) {
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(std::clamp<Count>(value, 1, most))));
}

class KernelSelector {
 public:
  KernelSelector(const UnfusedPlan& unfused_plan, Count units)
      : unfused_plan_(unfused_plan),
        backend_(unfused_plan.backend),
        tuning_(backend_.tuning()),
        pass_(*unfused_plan.pass_op.pass),
        lanes_(unfused_plan.pass_op.placement.lanes),
        columns_(unfused_plan.launch_info.columns),
        multiprocessors_(backend_.info().multiprocessors),
        units_(units) {}

  Launches steps(const Steps& steps) {
    // No rounded copy outlives its phase, but the weight gradients may use those of the backward steps. Fused layers
    // need no such care, since in bfloat16 their gradients never go to the BLAS.
    blas_.emplace(unfused_plan_, units_);
    for (std::size_t i = 0; i < steps.size(); ++i) {
      const auto* const first = std::get_if<Contraction>(&steps[i]);
      const auto* const next = i + 1 < steps.size() ? std::get_if<Contraction>(&steps[i + 1]) : nullptr;
      const std::size_t begun = i;
      blas_->forget_written(steps[i]);
      if (first != nullptr && next != nullptr && takes_pool(*first, *next) && layer_product(*first, next)) {
        ++i;
      } else if (as_elementwise(steps[i])) {
        i += elementwise(std::span(steps).subspan(i)) - 1;
      } else {
        std::visit(*this, steps[i]);
      }
      for (const Step& merged : std::span(steps).subspan(begun + 1, i - begun)) blas_->forget_written(merged);
    }
    return std::exchange(selected_, {});
  }

  /// The forward or the backward steps.
  Launches phase(const Steps& phase) {
    const PassOp& pass_op = unfused_plan_.pass_op;
    if (pass_op.placement.fused_samples == 0 || phase.empty()) return steps(phase);
    const CostModel model(backend_.info(), tuning_);
    const int shared_slots = unfused_plan_.launch_info.shared_slots;
    if (shared_slots > 0) std::visit(*this, phase.front());
    const FusedLayers layers(pass_, phase, pass_op.args, pass_op.placement, shared_slots, model);
    const auto [text, shared_floats] = generate(pass_op, layers);
    add(backend_.fused(text, shared_floats * sizeof(float)),
        {{units_ * (columns_ / pass_op.placement.fused_samples), 1, 1}, layers.threads});
    return std::exchange(selected_, {});
  }

  Launches weight_grads(const WeightGradPlan& round) {
    for (const LinkBlock& links : round.blas_blocks) blas_->weight_grad(links, selected_);
    bool follows_whole_gradient = false;
    for (const auto& [product, choice] : round.tiled) {
      gradient_product(product, choice.tile, choice.clocks, follows_whole_gradient);
      follows_whole_gradient = product.parts.value == 1;
    }
    small_weight_grads(round);
    return std::exchange(selected_, {});
  }

  Launches reduce_loss() {
    const int threads = backend_.threads_for(Count{unfused_plan_.pass_op.args.outputs} * columns_);
    if (pass_.has_loss()) add("reduce_loss_kernel", {{units_, 1, 1}, threads}, pass_.loss_sums);
    return std::exchange(selected_, {});
  }

  Launches carry(bool last) {
    if (has_long_sums(unfused_plan_.pass_op))
      add("carry_kernel", grid_for(unfused_plan_.pass_op.args.weights.length, 8), last ? 1 : 0);
    return std::exchange(selected_, {});
  }

  void operator()(const Move& move) {
    const bool by_fours =
        lanes_ == Lanes::samples && move.kind == MOVE_LOAD && move.patches == none && move.count % 4 == 0;
    const int count = by_fours ? move.count / 4 : move.count;  // as moved_as_vec4 takes them
    Grid grid = grid_for(count, tuning_.max_light_items);
    if (move.kind == MOVE_LOAD && unfused_plan_.launch_info.shared_slots > 0)
      grid = spread_out(columns_ / 32, divide_up<Count>(Count{count} * 32, grid.threads), tuning_.max_light_items,
                        grid.threads);
    add(move.patches != none ? "patches_kernel" : "move_kernel", grid, move);
  }
  void operator()(const Pointwise&) {}  // `elementwise` takes these two
  void operator()(const Reduce&) {}
  void operator()(const NonSumBackward& non_sum) {
    add("non_sum_backward_kernel", grid_for(non_sum.links.targets), non_sum);
  }
  void operator()(const Settle& step) { add("settle_kernel", grid_for(1), step); }

  void operator()(const Contraction& step) {
    if (lanes_ == Lanes::neurons && is_gemv(step)) return gemv(step);
    Contraction contraction = step;
    LinkBlock& links = contraction.links;
    if (contraction.op == CONTRACT_SUM && uses_blas(backend_, unfused_plan_.pass_op, links)) {
      blas_->contract(contraction, selected_);
      if (contraction.epilogue == EPILOGUE_NONE) return;
      links.sources = 0;  // only the bias and the epilogue are left
      contraction.accumulate = 1;
    }
    if (is_layer_product(contraction, pass_.tables, unfused_plan_.pass_op.placement, tuning_)) {
      layer_product(contraction);
      return;
    }
    if (lanes_ == Lanes::samples && is_windowed(links)) return pooling(contraction);
    const int channels = pass_.tables.geometry(links).channels;
    const bool across_samples = lanes_ == Lanes::samples && !is_pool(contraction);
    const bool large = is_dense(links) && links.sources >= tuning_.min_tiled_side &&
                       pass_.tables.link_count(links) >= tuning_.min_tiled_links;
    if (across_samples && large) return tiled_non_sum(contraction);
    if (is_windowed(links)) {
      const int tiles = divide_up(links.targets, std::min<int>(WINDOW_CHANNELS, channels));
      return add("window_kernel", grid_for(tiles, tuning_.max_heavy_items), contraction);
    }
    if (across_samples) return contract_vec4(contraction);
    if (contraction.op != CONTRACT_SUM)
      return add("generic_contraction_kernel", grid_for(links.targets, tuning_.max_light_items), contraction);
    if (is_sparse(links)) return add("sparse_sum_kernel", grid_for(links.targets), contraction);
    add("dense_columns_kernel", grid_for(divide_up(links.targets, 4), tuning_.max_heavy_items), contraction);
  }

 private:
  /// Whether the contraction is a tiled product whose epilogue can run the next step, a pool.
  [[nodiscard]] bool takes_pool(const Contraction& contraction, const Contraction& next) const {
    return is_layer_product(contraction, pass_.tables, unfused_plan_.pass_op.placement, tuning_) &&
           !uses_blas(backend_, unfused_plan_.pass_op, contraction.links) &&
           (can_pool_in_epilogue(contraction, next, pass_.tables) || can_unpool_in_epilogue(contraction, next, pass_));
  }

  template <typename... Values>
  void add(const char* name, const Grid& grid, const Values&... values) {
    add(backend_.builtin(name), grid, values...);
  }

  template <typename... Values>
  void add(const Kernel& kernel, const Grid& grid, const Values&... values) {
    selected_.emplace_back([=, &backend = backend_](const LaunchArgs& now) {
      backend.launch(kernel, grid, now.args, now.launch_info, values..., now.arrays);
    });
  }

  /// A grid for `count` items in each column. Once the device is full, a thread takes up to `max_each` of them.
  [[nodiscard]] Grid grid_for(Count count, Count max_each = 1) const {
    const int width = lanes_ == Lanes::neurons ? 1 : 32;
    const int threads = backend_.threads_for(count * width);
    return spread_out(units_ * (columns_ / width), divide_up<Count>(count * width, threads), max_each, threads);
  }

  [[nodiscard]] Grid spread_out(Count across, Count along, Count max_each, int threads) const {
    const Count each = std::clamp<Count>(across * along / (multiprocessors_ * tuning_.full_blocks_per_sm), 1, max_each);
    return {{across, std::clamp<Count>(divide_up(along, each), 1, max_grid_dim), 1}, threads};
  }

  /// Selects one launch for the first step, and for those after it that can share it. Returns their number.
  int elementwise(std::span<const Step> steps) {
    const Count width = lanes_ == Lanes::neurons ? 1 : 32;
    const Count max_merged = Count{tuning_.max_merged_items} * backend_.threads_for(tuning_.block_threads) / width;
    TableList list{unfused_plan_.listed.at(steps.data()), 0};
    Count widest = 1;
    bool reduces = false;
    for (const Step& step : steps) {
      const std::optional<Reduce> each = as_elementwise(step);
      const bool merges = each && (each->op != REDUCE_NONE ? !by_channel(*each) : each->terms.count <= max_merged);
      if (!each || (!merges && list.count > 0)) break;
      ++list.count;
      widest = std::max<Count>(widest, each->terms.count);
      reduces = reduces || each->op != REDUCE_NONE;
      if (!merges) break;
    }
    Grid grid = grid_for(widest, tuning_.max_heavy_items);
    if (reduces || list.count > 1) grid.blocks[1] = 1;
    if (const Reduce first = *as_elementwise(steps.front()); by_channel(first)) grid.blocks[1] = first.channels;
    add("elementwise_kernel", grid, list);
    return list.count;
  }

  /// Whether each channel of a reduction gets thread blocks of its own.
  static bool by_channel(const Reduce& step) {
    return step.op != REDUCE_NONE && step.channels > 1 && step.channels <= max_grid_dim &&
           step.terms.count > MAX_SERIAL_TERMS * step.channels;
  }

  void contract_vec4(const Contraction& contraction) {
    const int threads = backend_.threads_for(tuning_.block_threads);
    const int width = floor_power_of_two(columns_ / 4, std::min(threads, tuning_.max_vector_columns));
    const Count across = units_ * divide_up(columns_ / 4, width);
    add("contract_vec4_kernel",
        spread_out(across, divide_up(contraction.links.targets, threads / width), tuning_.max_light_items, threads),
        contraction, width, blas_->claim_rounded(targets_of(contraction.links)));
  }

  [[nodiscard]] Kernel tiled_kernel(const char* kind, const BlockTile& tile) const {
    return backend_.builtin(tile.kernel(kind, unfused_plan_.pass_op.placement.bf16),
                            tile.shared_floats(tuning_) * sizeof(float));
  }

  /// Returns false, and selects nothing, if no tile can have the pool in its epilogue.
  bool layer_product(const Contraction& contraction, const Contraction* pool = nullptr) {
    const LinkBlock& links = contraction.links;
    const PassOp& pass_op = unfused_plan_.pass_op;
    const Layout& weights = pass_op.args.weights;
    const ConvGeometry s = pass_.tables.geometry(links);
    const CostModel model(backend_.info(), tuning_);
    const bool along_k = has_rows_along_k(links, pass_.tables, weights);
    ProductSize size = layer_size(pass_.tables, links, pass_op.placement, unfused_plan_.units_at_once);
    size.pooled = pool != nullptr && pool->op == POOL_MAX;
    if (along_k && weights.broadcast == 0 && links.source < unfused_plan_.launch_info.shared_slots &&
        contraction.epilogue != EPILOGUE_TIMES_DERIVATIVE &&
        weights.length < std::numeric_limits<int>::max() / GEMM_THREADS &&
        choose_layer_tile(stacked(size), model).clocks < choose_layer_tile(size, model).clocks)
      size = stacked(size);
    const auto [tile, parts, clocks, overlap] = choose_layer_tile(size, model);
    const bool stores_unpooled = !size.pooled || has_other_readers(contraction, *pool, pass_);
    const Convolution convolution{.contraction = contraction,
                                  .geometry = s,
                                  .pool = pool != nullptr ? *pool : Contraction{},
                                  .stores_unpooled = stores_unpooled,
                                  .shares_sources = links.source < unfused_plan_.launch_info.shared_slots,
                                  .bf16 = size.bf16,
                                  .weights = weights,
                                  .samples = columns_};
    if (is_windowed(links) && direct_convolution(convolution, clocks)) return true;
    if (size.pooled && !std::isfinite(clocks)) return false;
    const bool is_stacked = size.stacked_rows > 0;
    if (is_stacked) size.rows = units_ * size.stacked_rows;

    const int strides =
        along_k ? links.target_stride | links.sources : links.source_stride | s.offset_stride | s.channels;
    const bool aligned = (along_k || links.target_stride == 1) && weights.interleave == 1 &&
                         (strides | links.weight | weights.length) % 4 == 0;
    const ConvGeometry pool_window = pool != nullptr ? pass_.tables.geometry(pool->links) : s;
    const bool gives_deltas = is_dense(links) && pool == nullptr && contraction.epilogue == EPILOGUE_TIMES_DERIVATIVE &&
                              contraction.accumulate == 0;
    const LayerProduct product{
        .contraction = contraction,
        .shape = unfused_plan_.product_shapes.of(links, pass_.tables, columns_, size, tile),
        .weights_along_k = along_k ? 1 : 0,
        .aligned = aligned ? 1 : 0,
        .stack_shift = is_stacked ? std::countr_zero(static_cast<unsigned>(size.stacked_rows)) : NOT_STACKED,
        .rows = static_cast<int>(size.rows),
        .pooled = size.pooled ? 1 : 0,
        .stores_unpooled = stores_unpooled ? 1 : 0,
        .pool = convolution.pool,
        .pool_channels = divisor_of(pool_window.channels),
        .pool_columns = divisor_of(pool_window.source_columns),
        .rounded = gives_deltas ? blas_->claim_rounded(targets_of(links)) : 0};
    const Count blocks = (is_stacked ? 1 : units_) * tile_count(product.shape);
    Kernel kernel = tiled_kernel("layer", tile);
    kernel.dependent_launch = kernel.dependent_launch && may_start_early(blocks, tile, clocks);
    add(kernel, {{blocks, 1, 1}, GEMM_THREADS}, product);
    return true;
  }

  /// Returns false, and selects nothing, if the implicit GEMM with this time is the better choice.
  bool direct_convolution(const Convolution& step, double gemm_clocks) {
    const bool forced = tuning_.forced_convolution >= 0;
    const LinkBlock& links = step.contraction.links;
    const double work = static_cast<double>(unfused_plan_.units_at_once) * columns_ * links.targets * links.sources;
    const double least = step.bf16 ? tuning_.min_bf16_convolution_work : tuning_.min_convolution_work;
    if (!unfused_plan_.pass_op.placement.compiles_convolutions || (!forced && work < least)) return false;
    const std::vector<DirectConvolution> all =
        DirectConvolution::candidates(step, unfused_plan_.units_at_once, CostModel(backend_.info(), tuning_));
    if (all.empty() || (!forced && all.front().clocks >= tuning_.unfused_overhead * gemm_clocks)) return false;
    const DirectConvolution& chosen = all[forced ? tuning_.forced_convolution % all.size() : 0];
    Kernel kernel = backend_.fused(chosen.text(), chosen.shared_floats * sizeof(float));
    kernel.name = LaunchLog::direct_convolution;
    add(kernel, chosen.grid(units_), static_cast<int>(units_));
    return true;
  }

  /// Thread blocks that start while the kernel before them still runs fall unevenly on the SMs. A long kernel that
  /// does not fill the device would pay for that throughout.
  [[nodiscard]] bool may_start_early(Count blocks, const BlockTile& tile, double clocks) const {
    return blocks > multiprocessors_ * (tile.blocks_per_sm - 1) ||
           clocks < tuning_.short_kernel_launches * tuning_.launch_clocks;
  }

  static Count tile_count(const ProductShape& shape) {
    return Count{shape.tiles_down.value} * shape.tiles_across.value;
  }

  void gradient_product(GradientProduct product, const BlockTile& tile, double clocks, bool independent) {
    const int parts = product.parts.value;
    product.independent = independent ? 1 : 0;
    const Count blocks = units_ * tile_count(product.shape) * parts;
    Kernel kernel = tiled_kernel("gradient", tile);
    kernel.dependent_launch = kernel.dependent_launch && (independent || may_start_early(blocks, tile, clocks));
    add(kernel, {{blocks, 1, 1}, GEMM_THREADS}, product);
    if (parts == 1) return;
    const int width = GEMM_THREADS / floor_power_of_two(parts / 8, GEMM_THREADS / 32);
    add("gradient_total_kernel", {{units_ * divide_up(product.sum_count, width), 1, 1}, GEMM_THREADS}, product, width);
  }

  void pooling(const Contraction& contraction) {
    const ConvGeometry s = pass_.tables.geometry(contraction.links);
    const int threads = backend_.threads_for(tuning_.block_threads);
    const Count items = Count{s.rows} * s.columns * divide_up<int>(s.channels, WINDOW_CHANNELS) * (columns_ / 4);
    const auto blocks = static_cast<int>(divide_up<Count>(items, threads));
    add("pooling_kernel", {{units_ * blocks, 1, 1}, threads}, contraction, s, blocks);
  }

  /// Wide tiles read the activations less often. While the device is not full, split-K grows; if the largest split
  /// would not fill half of it, the tiles are narrow.
  void tiled_non_sum(const Contraction& contraction) {
    const LinkBlock& links = contraction.links;
    const Count vec4s = columns_ / 4;
    const Count units = unfused_plan_.units_at_once;
    const auto blocks = [&](int tile, int split_k) {  // of one unit
      return divide_up<Count>(vec4s, GEMM_THREADS / split_k) * divide_up(links.targets, tile);
    };
    const int max_split_k = floor_power_of_two(links.sources / tuning_.sources_per_split_k, GEMM_THREADS / 32);
    const bool wide = contraction.op == CONTRACT_MAX + COMBINE_MIN && links.targets > 2 * NARROW_TILE &&
                      2 * units * blocks(WIDE_TILE, max_split_k) >= multiprocessors_;
    const int tile = wide ? WIDE_TILE : NARROW_TILE;
    int split_k = 1;
    while (split_k < max_split_k && (units * blocks(tile, split_k) < tuning_.split_k_blocks_per_sm * multiprocessors_ ||
                                     vec4s * split_k < GEMM_THREADS))
      split_k *= 2;
    add(wide ? "max_min_kernel" : "non_sum_kernel", {{units_ * blocks(tile, split_k), 1, 1}, GEMM_THREADS}, contraction,
        split_k);
  }

  /// A small GEMV is bound by latency. So each thread gets only a few loads, and fewer still while the device is not
  /// full.
  void gemv(const Contraction& contraction) {
    const LinkBlock& links = contraction.links;
    const bool along = links.source_stride == 1;
    const int width = load_width(links, unfused_plan_.pass_op.args.weights);
    const Count loads = links.sources / width;
    const int max_threads = backend_.threads_for(1024, 1024);
    const int max_split_k = along ? max_threads : max_threads / floor_power_of_two(2 * links.targets - 1, 32);
    const bool crowded = units_ * links.targets * loads >= multiprocessors_ * tuning_.crowded_loads_per_sm;
    int split_k = floor_power_of_two(loads / (!along                   ? tuning_.column_loads_per_thread
                                              : width == 4 && !crowded ? tuning_.vector_loads_per_thread
                                                                       : tuning_.row_loads_per_thread),
                                     max_split_k);
    while (split_k * 2 <= std::min<Count>({along ? loads : loads / tuning_.min_column_loads, max_split_k, 32}) &&
           units_ * links.targets * split_k < multiprocessors_ * tuning_.gemv_threads_per_sm) {
      split_k *= 2;
    }
    const int min_threads = along ? split_k : split_k * (max_threads / max_split_k);
    const int threads = std::max(backend_.threads_for(Count{links.targets} * split_k), min_threads);
    const int count = round_up(divide_up<int>(links.targets, max_grid_dim), threads / split_k);

    const auto learns = unfused_plan_.learns.find(&contraction);
    const GemvConfig config{.split_k = split_k,
                            .width = width,
                            .register_offset = none,
                            .sgd_slot = learns == unfused_plan_.learns.end() ? none : learns->second};
    const char* const kernel = contraction.op == CONTRACT_SUM ? "gemv_kernel" : "gemv_distance_kernel";
    add(config.sgd_slot != none ? "gemv_sgd_kernel" : kernel, {{units_, divide_up(links.targets, count), 1}, threads},
        contraction, config, count);
  }

  void small_weight_grads(const WeightGradPlan& round) {
    // Every link block gets as many thread blocks as the largest. So their number is capped, and they loop over the
    // links.
    const Count max_along = divide_up(multiprocessors_ * tuning_.small_gradient_blocks_per_sm, units_);
    for (Count done = 0; done < round.small.count; done += max_grid_dim) {
      const Count count = std::min(max_grid_dim, round.small.count - done);
      const TableList link_blocks{round.small.first + static_cast<int>(done * sizeof(LinkBlock) / sizeof(int)),
                                  static_cast<int>(count)};
      if (lanes_ == Lanes::samples) {
        const int threads = backend_.threads_for(tuning_.block_threads);
        const int parts = floor_power_of_two(
            std::max(columns_ / tuning_.samples_per_gradient_thread, tuning_.min_threads_per_weight), threads);
        const Count along = std::min(divide_up<Count>(round.max_small_links, threads / parts), max_along);
        add("weight_grad_samples_kernel", {{units_, along, count}, threads}, link_blocks, parts);
      } else {
        const Grid grid = grid_for(divide_up<Count>(round.max_small_links, tuning_.weights_per_gradient_thread));
        add(pass_.has_windows() ? "any_weight_grad_kernel" : "weight_grad_kernel",
            {{units_, std::min(grid.blocks[1], max_along), count}, grid.threads}, link_blocks);
      }
    }
  }

  const UnfusedPlan& unfused_plan_;
  Backend& backend_;
  const Tuning& tuning_;
  const Pass& pass_;
  Lanes lanes_;
  int columns_;
  Count multiprocessors_;
  Count units_;
  Launches selected_;
  std::optional<BlasProducts> blas_;
};

}  // namespace

Phases launches_for(const UnfusedPlan& unfused_plan, std::int64_t units) {
  const Pass& pass = *unfused_plan.pass_op.pass;
  KernelSelector selector(unfused_plan, units);
  Phases phases{selector.steps(pass.prepare), selector.steps(pass.start), selector.phase(pass.forward),
                selector.steps(pass.finish), selector.phase(pass.backward)};
  for (const WeightGradPlan& round : unfused_plan.weight_grad_rounds)
    phases.weight_grad_rounds.push_back(selector.weight_grads(round));
  phases.reduce_loss = selector.reduce_loss();
  phases.end_chunk = selector.carry(false);
  phases.end_sum = selector.carry(true);
  return phases;
}

}  // namespace fascicle::gpu
