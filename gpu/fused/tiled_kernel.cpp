#include "gpu/fused/tiled_kernel.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "engine/ir/instructions.hpp"
#include "engine/ir/long_sums.hpp"

namespace fascicle::gpu {

using namespace engine;

namespace {

int warp_tiles(WarpTile tile, int rows, int columns) {
  if (tile.is_thin()) return divide_up(rows, 32) * divide_up(columns, tile.columns);
  return divide_up(rows, 8 * tile.rows) * divide_up(columns, 4 * tile.columns);
}

LinkBlock transposed(const LinkBlock& links) {
  return dense_block(links.source, links.sources, links.target, links.targets, links.weight, links.source_stride,
                     links.target_stride);
}

template <typename Visitor>
void for_each_product(const Pass& pass, const Visitor& visit) {
  for (const Steps* steps : {&pass.forward, &pass.backward}) {
    for (const Step& step : *steps) {
      const auto* const contraction = std::get_if<Contraction>(&step);
      if (contraction != nullptr && is_tile_product(*contraction)) visit(contraction->links);
    }
  }
}

bool is_read_once(const PassArgs& args) { return args.rows <= 16 && args.weights.broadcast == 0; }

/// The sizes of thread block that are worth trying.
std::vector<int> block_sizes(const Pass& pass, const PassArgs& args, bool streams, bool bf16, const Tuning& tuning) {
  std::vector<int> sizes{128, 256, 512};
  if (!streams || !is_read_once(args)) return sizes;
  // Two warps are too few for arithmetic. They suit a block that mostly waits for its weights.
  if (args.rows < tuning.min_samples_inference) sizes.insert(sizes.begin(), 64);
  // A warp with many targets lacks the registers to keep enough of their weights in flight.
  int widest = 0;
  for_each_product(pass, [&](const LinkBlock& links) { widest = std::max(widest, links.targets); });
  const int warps = divide_up(widest, tuning.max_streamed_targets * (bf16 ? 3 : 2) / 2);
  std::erase_if(sizes, [&](int threads) { return threads < std::min(32 * warps, 512); });
  return sizes;
}

void operator+=(BlockCost& sum, const BlockCost& more) {
  sum.busy += more.busy;
  sum.latency += more.latency;
}

}  // namespace

TiledKernel::TiledKernel(const Pass& pass, const PassArgs& args, const Placement& placement, const CostModel& model)
    : pass_(pass),
      args_(args),
      placement_(placement),
      model_(model),
      warps_(placement.columns * placement.threads_per_column / 32) {
  if (!streams()) pad_matrices();
  int next_warp = 0;
  for (const LinkBlock& links : pass.weight_grads) add_gradient(links, next_warp);

  // Padding keeps the slots free of bank conflicts, but even with those the kernel beats one launch for each step.
  for (const int padding : {4, 0}) {
    memory.pitch = placement.microbatch() + padding;
    // At the end of an update the gradient takes the place of the activations.
    memory.slot_floats = std::max<std::int64_t>(pass.slots * memory.pitch, gradients.empty() ? 0 : vector_floats);
    memory.floats = memory.slot_floats + vector_floats + 32 * warps_;
    if (placement.columns > 16 || memory.floats <= std::max(model.device.shared_floats, model.device.max_shared_floats))
      break;
  }

  int working = 0;  // a product's sums and the operands of four terms
  for_each_product(pass, [&](const LinkBlock& links) {
    const WarpTile tile = tile_for(links);
    working = std::max(working, tile.rows * tile.columns + 4 * tile.rows + 2 * tile.columns);
  });
  registers = round_up(gradient_sums * 5 / 4 + working + model.tuning.registers_beside_tiles, 8);
}

void TiledKernel::pad_matrices() {
  std::vector<LinkBlock> blocks;
  for_each_product(pass_, [&](const LinkBlock& links) { blocks.push_back(links); });
  // A block of the backward pass, or one with tied weights, is a whole matrix again or a part of one.
  std::ranges::stable_sort(blocks, {}, &LinkBlock::weight);
  int padding = 0;
  for (const LinkBlock& links : blocks) {
    if (!matrices.empty() && links.weight < matrices.back().position + matrices.back().rows * matrices.back().length)
      continue;
    const bool by_target = is_target_major(links);
    const int length = by_target ? links.sources : links.targets;
    const Matrix matrix{.position = links.weight,
                        .rows = by_target ? links.targets : links.sources,
                        .length = length,
                        .pitch = round_up(length + 4, 8) - 4,
                        .lead = round_up(links.weight + padding, 4) - links.weight - padding};
    padding += matrix.lead + matrix.rows * (matrix.pitch - length);
    matrices.push_back(matrix);
  }
  vector_floats = round_up(std::max(args_.weights.length + padding, 1), 4);
}

int TiledKernel::placed(int position) const {
  int padded = position;
  for (const Matrix& matrix : matrices) {
    if (position < matrix.position) break;
    padded += matrix.lead +
              std::min((position - matrix.position) / matrix.length, matrix.rows) * (matrix.pitch - matrix.length);
  }
  return padded;
}

LinkBlock TiledKernel::placed(LinkBlock links) const {
  for (const Matrix& matrix : matrices) {
    if (links.weight < matrix.position || links.weight >= matrix.position + matrix.rows * matrix.length) continue;
    (links.source_stride == 1 ? links.target_stride : links.source_stride) = matrix.pitch;
  }
  links.weight = placed(links.weight);
  return links;
}

int TiledKernel::alignment(const LinkBlock& links) const {
  const int pitch = links.source_stride == 1 ? links.target_stride : links.source_stride;
  return 1 << std::countr_zero(
             static_cast<unsigned>(links.weight | pitch | (streams() ? args_.weights.length : 0) | 8));
}

bool TiledKernel::reads_weights_once() const {
  return streams() && is_read_once(args_) && args_.weights.length > model_.tuning.min_weights_past_l1;
}

bool TiledKernel::prefers_fma() const {
  const Tuning& tuning = model_.tuning;
  return tuning.splits_tf32 && gradients.empty() && !streams() && placement_.microbatch() == 16 &&
         pass_.work() <= tuning.max_latency_bound_work &&
         std::int64_t{args_.weights.instances} * placement_.slices <=
             tuning.few_blocks_per_sm * model_.device.multiprocessors;
}

BlockCost TiledKernel::product_cost(WarpTile tile, int rows, int columns, int terms, bool has_epilogue) const {
  const Tuning& tuning = model_.tuning;
  const int tiles = warp_tiles(tile, rows, columns);
  double each = round_up(terms, placement_.bf16 ? 16 : 1) * model_.term_clocks(tile, placement_.bf16);
  if (memory.pitch == placement_.microbatch()) each *= tuning.bank_conflict_factor;
  if (has_epilogue) each += tile.rows * tile.columns * tuning.epilogue_clocks + tuning.tile_setup_clocks;
  // A warp has only a quarter of the SM, so one with more tiles than the others keeps them waiting.
  const double longest = divide_up(tiles, warps_) * each * std::max(warps_ * tuning.idle_warp_share, 4.0);
  return {tiles * each, std::max(longest - tiles * each, 0.0)};
}

BlockCost TiledKernel::layer_cost(WarpTile tile, const LinkBlock& links) const {
  const int samples = placement_.microbatch();
  return tile.is_thin() ? product_cost(tile, samples, links.targets, links.sources, true)
                        : product_cost(tile, links.targets, samples, links.sources, true);
}

BlockCost TiledKernel::gradient_cost(WarpTile tile, const LinkBlock& links) const {
  const BlockCost cost = product_cost(tile, links.targets, links.sources, placement_.microbatch(), false);
  // Thin tiles come several at a time, so the warps that one leaves idle take the next.
  return {cost.busy, tile.is_thin() ? 0 : cost.latency};
}

bool TiledKernel::may_be_thin(int columns) const {
  return !placement_.bf16 && !streams() && columns <= model_.tuning.max_thin_columns;
}

WarpTile TiledKernel::tile_for(const LinkBlock& links) const {
  std::vector<WarpTile> tiles;
  for (const int rows : {2, 4, 6, 8}) {
    for (const int columns : {4, 8}) {
      const bool fits =
          gradient_sums + rows * columns + 4 * rows + 2 * columns + model_.tuning.registers_beside_tiles <=
          std::min(model_.tuning.max_registers, model_.tuning.registers_per_sm / (32 * warps_));
      if (tiles.empty() || (fits && placement_.microbatch() % (4 * columns) == 0)) tiles.push_back({rows, columns});
    }
  }
  for (int each = 1; may_be_thin(links.targets) && each <= links.targets; ++each) tiles.push_back({1, each});
  return std::ranges::min(tiles, {}, [&](WarpTile tile) {
    const BlockCost cost = layer_cost(tile, links);
    const int idle_warps = std::max(warps_ - warp_tiles(tile, links.targets, placement_.microbatch()), 0);
    // Weights in global memory need every warp, to keep enough loads in flight.
    return (cost.busy + cost.latency) * (streams() ? 1 + idle_warps : 1);
  });
}

void TiledKernel::add_gradient(const LinkBlock& links, int& next_warp) {
  Gradient best{};
  double lowest = std::numeric_limits<double>::infinity();
  for (const LinkBlock& oriented : {placed(links), transposed(placed(links))}) {
    std::vector<WarpTile> tiles;
    for (const int rows : {2, 4, 6, 8})
      for (const int columns : {2, 4, 6, 8}) tiles.push_back({rows, columns});
    if (may_be_thin(oriented.sources)) tiles.push_back({1, oriented.sources});
    for (const WarpTile tile : tiles) {
      const int rounds = divide_up(warp_tiles(tile, oriented.targets, oriented.sources), warps_);
      const BlockCost cost = gradient_cost(tile, oriented);
      // All warps pay for the registers, also those that have no tile.
      const double score =
          cost.busy + cost.latency + model_.tuning.register_clocks * warps_ * rounds * tile.rows * tile.columns;
      if (score >= lowest) continue;
      lowest = score;
      best = {oriented, tile, next_warp, rounds, gradient_sums};
    }
  }
  gradients.push_back(best);
  gradient_sums += best.rounds * best.tile.rows * best.tile.columns;
  next_warp = (next_warp + warp_tiles(best.tile, best.links.targets, best.links.sources)) % warps_;
}

BlockCost TiledKernel::cost_of(const Steps& steps) const {
  const Tuning& tuning = model_.tuning;
  const int columns = placement_.microbatch();
  BlockCost cost;
  for (const Step& step : steps) {
    cost += {warps_ * tuning.warp_step_clocks, tuning.barrier_clocks};
    const auto* const contraction = std::get_if<Contraction>(&step);
    if (contraction != nullptr && is_tile_product(*contraction)) {
      const LinkBlock& links = contraction->links;
      const WarpTile tile = tile_for(links);
      cost += layer_cost(tile, links);
      if (!streams()) continue;
      // Each column of tiles reads the weights anew, and each warp waits for some terms at a time.
      const double row_bytes = (placement_.streams_bf16 ? 2.0 : 4.0) * links.sources;
      cost += {row_bytes * links.targets * columns / (4 * tile.columns) / tuning.streamed_bytes_per_clock,
               tuning.global_latency * divide_up(warp_tiles(tile, links.targets, columns), warps_) *
                   std::ceil(row_bytes * 8 * tile.rows / tuning.streamed_bytes_in_flight)};
    } else if (contraction != nullptr) {
      cost.busy += tuning.element_clocks * columns *
                   static_cast<double>(pass_.tables.link_count(contraction->links) + contraction->links.targets);
    } else if (const auto* const move = std::get_if<Move>(&step)) {
      cost += {tuning.element_clocks * columns * move->count, tuning.global_latency};
    } else if (const std::optional<Reduce> each = as_elementwise(step)) {
      const bool reads_targets =
          std::ranges::count(instructions_of(each->terms, pass_.tables), target_code, &Instruction::code) > 0;
      cost += {tuning.element_clocks * columns * each->terms.count *
                   divide_up(std::max(each->terms.length, 1), tuning.instructions_per_element),
               reads_targets ? tuning.global_latency : 0};
    } else {
      cost += {tuning.element_clocks * columns * args_.outputs, tuning.global_latency};
    }
  }
  return cost;
}

double TiledKernel::clocks() const {
  const Tuning& tuning = model_.tuning;
  BlockCost time_step = cost_of(pass_.forward);
  time_step += cost_of(pass_.backward);
  for (const auto& [links, tile, first_warp, rounds, first_sum] : gradients) {
    const BlockCost cost = gradient_cost(tile, links);
    time_step += {cost.busy, cost.latency / 2};  // no barrier parts them, so idle warps go on to the next
  }
  const int sequences = std::min(args_.minibatch, args_.end - args_.first);
  const double time_steps =
      1.0 * divide_up(divide_up(sequences, placement_.microbatch()), placement_.slices) * args_.sequence_length;
  BlockCost update{time_step.busy * time_steps, time_step.latency * time_steps};
  update += cost_of(pass_.prepare);

  const double length = args_.weights.length;
  const double threads = 32.0 * warps_;
  const BlockCost copy{length * sizeof(float) / tuning.cache_bytes_per_clock,
                       tuning.global_latency * std::ceil(length / (8 * threads))};
  if (!gradients.empty()) update += {length * tuning.update_clocks, copy.latency + 4 * tuning.global_latency};

  // A unit that has all of an update's samples goes on to the next update. Otherwise each is a launch.
  const int updates = divide_up(args_.end - args_.first, args_.minibatch);
  const int launches = placement_.slices == 1 ? 1 : updates;
  BlockCost block{update.busy * updates / launches, update.latency * updates / launches};
  if (!streams()) block += copy;
  const double all_weights = length * sizeof(float) * args_.weights.instances;
  double each =
      tuning.launch_clocks + model_.kernel_clocks({.blocks = std::int64_t{args_.weights.instances} * placement_.slices,
                                                   .threads = 32 * warps_,
                                                   .registers = registers,
                                                   .shared_floats = memory.floats,
                                                   .block = block,
                                                   .memory_bytes = all_weights / (placement_.streams_bf16 ? 2 : 1)});
  if (placement_.slices > 1 && pass_.has_loss()) each += tuning.launch_clocks;
  if (placement_.slices > 1 && !gradients.empty())  // adding the slices' gradients, and the optimizer's own launches
    each += 3 * tuning.launch_clocks + model_.memory_clocks(all_weights * (2 * placement_.slices + 8));
  return each * launches;
}

bool suits_tile_products(const Pass& pass) {
  std::int64_t work = 0;
  for_each_product(pass, [&](const LinkBlock& links) { work += pass.tables.link_count(links); });
  for (const LinkBlock& links : pass.weight_grads) work += is_dense(links) ? pass.tables.link_count(links) : 0;
  return 2 * work >= pass.work() && !pass.has_windows();
}

std::vector<ScoredPlacement> tiled_candidates(const Pass& pass, const PassArgs& args, const ScheduleRequest& requested,
                                              const CostModel& model) {
  const bool learns = !pass.weight_grads.empty();
  const auto dense = [](const LinkBlock& links) { return is_dense(links); };
  if (!suits_tile_products(pass) || !std::ranges::all_of(pass.weight_grads, dense) ||
      weight_grad_rounds(pass.weight_grads).size() > 1 || pass.slots > model.device.shared_floats)
    return {};

  const int sequences = std::min(args.minibatch, args.end - args.first);
  const bool bf16 = requested.bf16 && model.tuning.has_bf16;
  // The sums in registers have no compensation, so a long one is split for its accuracy, whatever that costs.
  const int max_microbatches = learns && args.sequence_length > 1 ? max_plain_steps / args.sequence_length
                                                                  : model.tuning.max_microbatches_per_slice;
  if (max_microbatches == 0) return {};
  std::vector<ScoredPlacement> candidates;
  for (const MemorySpace weight_space : {MemorySpace::shared, MemorySpace::global}) {
    const bool streams = weight_space == MemorySpace::global;
    if (streams ? learns || args.weights.interleave > 1 || requested.variant != ScheduleRequest::Variant::any
                : args.weights.length > std::max(model.device.shared_floats, model.device.max_shared_floats))
      continue;
    const bool streams_bf16 = bf16 && streams && requested.keeps_rounded_weights;
    for (const int threads : block_sizes(pass, args, streams, streams_bf16, model.tuning)) {
      // At least two threads share each sample. With one, the generator leaves out the barriers between steps.
      for (int columns = 16; columns <= threads / 2 && (columns == 16 || columns < 2 * sequences); columns *= 2) {
        Placement placement{.lanes = Lanes::samples,
                            .fused = true,
                            .columns = columns,
                            .threads_per_column = threads / columns,
                            .slot_space = MemorySpace::shared,
                            .weight_space = weight_space,
                            .tiled = true,
                            .bf16 = bf16,
                            .streams_bf16 = streams_bf16};
        const int microbatches = divide_up(sequences, columns);
        const double each_slice =
            1.0 * args.weights.instances * (1.0 + (learns ? args.weights.length : 0) + 1.0 * pass.history * columns);
        ScoredPlacement best{placement, std::numeric_limits<double>::infinity()};

        const int fewest = divide_up(microbatches, max_microbatches);
        for (int wanted = fewest; wanted <= std::max(fewest, model.tuning.max_slices); wanted += 1 + wanted / 4) {
          placement.slices = divide_up(microbatches, divide_up(microbatches, wanted));
          const bool needs_room = placement.slices > 1 || pass.history > 0;
          if (needs_room && each_slice * placement.slices > static_cast<double>(model.tuning.workspace_floats)) break;
          const double clocks = TiledKernel(pass, args, placement, model).clocks();
          if (clocks < best.clocks) best = {placement, clocks};
          if (wanted >= microbatches || !std::isfinite(clocks)) break;
        }
        if (std::isfinite(best.clocks)) candidates.push_back(best);
      }
    }
  }
  std::ranges::stable_sort(candidates, {}, &ScoredPlacement::clocks);
  return candidates;
}

}  // namespace fascicle::gpu
