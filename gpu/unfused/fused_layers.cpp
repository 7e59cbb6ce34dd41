#include "gpu/unfused/fused_layers.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/ir/placement_chooser.hpp"
#include "gpu/fused/tiled_kernel.hpp"

namespace fascicle::gpu {

using namespace engine;

namespace {

constexpr int max_round_steps = 4;  // as in gpu/kernels/layer_product.h
constexpr int registers = 128;      // of a thread
constexpr double never = std::numeric_limits<double>::infinity();

const Contraction* as_product(const Step& step) {
  const auto* const contraction = std::get_if<Contraction>(&step);
  return contraction != nullptr && is_tile_product(*contraction) ? contraction : nullptr;
}

}  // namespace

FusedLayers::FusedLayers(const Pass& pass, const Steps& phase, const PassArgs& args, const Placement& placement,
                         int shared_slots, const CostModel& model)
    : steps(std::span(phase).subspan(shared_slots > 0 ? 1 : 0)),
      shared_slots(shared_slots),
      threads(placement.fused_samples * placement.threads_per_column),
      warpgroups(placement.bf16 && placement.fused_samples >= 64 && model.tuning.has_warpgroups),
      pass_(pass),
      args_(args),
      placement_(placement),
      model_(model) {
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (const Contraction* const product = as_product(steps[i])) products_.push_back({product, i});
  }
  layers.resize(products_.size());
  choose_operands();
  choose_tiles();
  if (fits_) choose_destinations(&phase == &pass.backward);
}

/// Whether any of these steps, other than a tile product, may read or write one of the slots.
bool FusedLayers::is_touched(SlotRange range, std::span<const Step> by) const {
  return std::ranges::any_of(
      by, [&](const Step& step) { return as_product(step) == nullptr && may_touch(step, range, pass_.tables); });
}

void FusedLayers::choose_operands() {
  const int sources_in_a_line = placement_.bf16 ? 2 : 1;
  const int pitch = placement_.fused_samples + 4;
  int capacity = 0;  // sources
  for (std::size_t i = 0; i < products_.size(); ++i) {
    const LinkBlock& links = products_[i].step->links;
    const SlotRange sources = sources_of(links, pass_.tables);
    const bool follows = i > 0 && targets_of(products_[i - 1].step->links) == sources &&
                         !is_touched(sources, steps.first(products_[i].position).subspan(products_[i - 1].position));
    layers[i].loads_sources = follows ? 0 : 1;
    if (!follows) continue;
    layers[i - 1].keeps_results = 1;
    capacity = std::max(capacity, links.sources);
  }
  // Sources that are loaded come in equal chunks, which leave some of the SM's memory to its L1 cache.
  const int most = std::max(capacity, model_.tuning.layer_chunk_floats / pitch * sources_in_a_line);
  for (std::size_t i = 0; i < products_.size(); ++i) {
    const LinkBlock& links = products_[i].step->links;
    layers[i].chunk = std::min(
        links.sources, round_up(divide_up(links.sources, divide_up(links.sources, most)), 16 * max_round_steps));
    capacity = std::max(capacity, layers[i].chunk);
  }
  shared_floats = std::int64_t{round_up(capacity, 16)} / sources_in_a_line * pitch + threads;
}

int FusedLayers::tiles_down(const LinkBlock& links, int rows) const {
  return round_up(divide_up(links.targets, 8 * rows), warpgroups ? 4 : 1);
}

int FusedLayers::tile_count(const LinkBlock& links, int rows, int groups) const {
  return tiles_down(links, rows) * (placement_.fused_samples / 32 / groups);
}

/// The time for which all tiles of a layer occupy the SM in one step of 16 terms.
double FusedLayers::step_clocks(const LinkBlock& links, int rows, int groups) const {
  const int tiles = tile_count(links, rows, groups);
  if (warpgroups)  // their tensor cores take a clock for what mma.sync does in one instruction
    return std::hypot(tiles * 2.0 * rows * groups, tiles * (groups + model_.tuning.weight_row_clocks) * rows);
  // Each quarter of the SM has its own tensor core, but they share the path from the L1 cache and shared memory.
  const double multiplying =
      round_up(tiles, 4) * 2 * rows * groups * (placement_.bf16 ? 1 : 6) * model_.tuning.mma_clocks;
  const double loading = tiles * (groups * (placement_.bf16 ? 8 : 32) + rows * model_.tuning.weight_row_clocks);
  // In float32 a thread splits each value of its fragments, and adds up the results itself.
  const double splitting = placement_.bf16 ? 0 : round_up(tiles, 4) * (3 * rows + 12 * groups + 7 * rows * groups);
  return std::hypot(multiplying, loading, splitting);
}

void FusedLayers::choose_tiles() {
  const Tuning& tuning = model_.tuning;
  blocks_per_sm = model_.resident_blocks(threads, registers, shared_floats);
  fits_ = blocks_per_sm > 0;
  // Registers: mma.sync needs the right operand in them too, and TF32 its parts. A row's weights of one step are held
  // twice, as they are loaded and as they are multiplied.
  int beside = tuning.registers_beside_layers;
  if (!warpgroups) beside *= placement_.bf16 ? 2 : 3;
  const int max_sums = placement_.bf16 ? 64 : 48;  // more would spill
  const int for_a_step = (placement_.streams_bf16 ? 2 : 4) + (placement_.bf16 ? 2 : 4);
  for (std::size_t i = 0; i < products_.size(); ++i) {
    const LinkBlock& links = products_[i].step->links;
    FusedLayer& layer = layers[i];
    double lowest = never;
    for (const int rows : {2, 4, 6, 8}) {
      for (int groups = warpgroups ? 2 : 1; 32 * groups <= placement_.fused_samples; groups *= 2) {
        const int tiles = tile_count(links, rows, groups);
        if (32 * tiles > threads || 8 * rows * groups > max_sums) continue;
        const int round_steps =
            power_of_two((registers - beside - 8 * rows * groups) / (for_a_step * rows), 1, max_round_steps);
        const double one_warp =
            tuning.global_latency / round_steps + tuning.warp_row_clocks * rows * groups * (placement_.bf16 ? 1 : 4);
        const double clocks = std::hypot(step_clocks(links, rows, groups), one_warp);
        if (clocks >= lowest) continue;
        lowest = clocks;
        layer.rows = rows;
        layer.groups = groups;
        layer.tiles_down = tiles_down(links, rows);
        layer.round_steps = round_steps;
      }
    }
    fits_ = fits_ && std::isfinite(lowest);
    const int pitch = links.source_stride == 1 ? links.target_stride : links.source_stride;
    layer.aligned = (links.weight | pitch | args_.weights.length) % 4 == 0 ? 1 : 0;
  }
}

void FusedLayers::choose_destinations(bool feeds_gradients) {
  // The slots that the weight gradients read: in float32, or paired. Listed links may read any.
  enum class Need : std::uint8_t { nothing, pairing, paired, floats };
  std::vector<Need> needs(pass_.slots, Need::nothing);
  const auto needs_in = [&](SlotRange range) { return std::span(needs).first(range.end).subspan(range.first); };
  const auto count_of = [&](SlotRange range, Need need) { return std::ranges::count(needs_in(range), need); };
  bool has_listed_links = false;
  for (const LinkBlock& links : feeds_gradients ? std::span(pass_.weight_grads) : std::span<const LinkBlock>()) {
    has_listed_links = has_listed_links || is_sparse(links);
    if (is_sparse(links)) continue;
    for (const SlotRange range : {targets_of(links), sources_of(links, pass_.tables)})
      std::ranges::fill(needs_in(range), placement_.bf16 ? Need::pairing : Need::floats);
  }

  for (std::size_t i = 0; i < products_.size(); ++i) {
    const Contraction& step = *products_[i].step;
    const SlotRange targets = targets_of(step.links);
    const auto writes_them = [&](const Product& later) { return targets.overlaps(targets_of(later.step->links)); };
    if (count_of(targets, Need::pairing) > 0 && !is_touched(targets, steps.subspan(products_[i].position)) &&
        std::ranges::none_of(std::span(products_).subspan(i + 1), writes_them)) {
      layers[i].stores_pairs = 1;
      std::ranges::fill(needs_in(targets), Need::paired);
    }
    // A ReLU's derivative depends only on the sign of its output, which rounding keeps.
    if (step.epilogue == EPILOGUE_TIMES_DERIVATIVE && step.function.kind == relu_kind && step.accumulate == 0 &&
        count_of(derivatives_of(step), Need::paired) == step.links.targets)
      layers[i].paired_derivatives = 1;
  }

  for (std::size_t i = 0; i < products_.size(); ++i) {
    const SlotRange targets = targets_of(products_[i].step->links);
    bool is_read = has_listed_links || count_of(targets, Need::floats) + count_of(targets, Need::pairing) > 0 ||
                   is_touched(targets, steps);
    for (const Steps* others : {&pass_.start, &pass_.finish})
      is_read = is_read ||
                std::ranges::any_of(*others, [&](const Step& step) { return may_touch(step, targets, pass_.tables); });
    for (std::size_t k = 0; k < products_.size(); ++k) {
      const Contraction& other = *products_[k].step;
      is_read = is_read || (layers[k].loads_sources != 0 && targets.overlaps(sources_of(other.links, pass_.tables))) ||
                (k != i && other.accumulate != 0 && targets.overlaps(targets_of(other.links))) ||
                (layers[k].paired_derivatives == 0 && targets.overlaps(derivatives_of(other)));
    }
    layers[i].stores_floats = is_read ? 1 : 0;
  }

  for (int slot = 0; slot < pass_.slots; ++slot) {
    if (needs[slot] != Need::pairing) continue;
    if (unpaired.empty() || unpaired.back().end != slot || slot == shared_slots) unpaired.push_back({slot, slot});
    ++unpaired.back().end;
  }
}

double FusedLayers::clocks(std::int64_t units) const {
  if (!fits_) return never;
  const Tuning& tuning = model_.tuning;
  const double samples = placement_.fused_samples;
  BlockCost block{
      tuning.block_setup_clocks + tuning.layer_warp_clocks * static_cast<double>(steps.size()) * threads / 32,
      tuning.global_latency};
  const double weight_bytes = placement_.streams_bf16 ? 2 : 4;
  double stored_bytes = 0;  // of one sample
  for (std::size_t i = 0; i < products_.size(); ++i) {
    const Contraction& step = *products_[i].step;
    const LinkBlock& links = step.links;
    const FusedLayer& layer = layers[i];
    const int product_steps = divide_up(links.sources, 16);
    const double results = (4.0 * layer.stores_floats + 2.0 * layer.stores_pairs) * links.targets;
    const double derivatives = step.derivatives == none ? 0 : (4.0 - 2 * layer.paired_derivatives) * links.targets;
    const double weights = weight_bytes * links.targets * links.sources;
    stored_bytes += results;
    block.busy +=
        std::max(product_steps * step_clocks(links, layer.rows, layer.groups), weights / tuning.cache_bytes_per_clock) +
        samples * (results + derivatives + 4.0 * layer.loads_sources * links.sources) / tuning.cache_bytes_per_clock +
        samples * links.targets * tuning.epilogue_clocks / 32;
    block.latency +=
        tuning.layer_latency + tuning.round_latency * divide_up(product_steps, layer.round_steps) +
        tuning.global_latency * 2 * layer.loads_sources * divide_up(links.sources, layer.chunk) +
        tuning.source_round_latency * layer.loads_sources * links.sources / (4 * placement_.threads_per_column);
  }
  for (const Step& step : steps) {
    if (as_product(step) != nullptr) continue;
    const auto* const contraction = std::get_if<Contraction>(&step);
    const double elements = contraction != nullptr ? static_cast<double>(pass_.tables.link_count(contraction->links))
                                                   : slots_written_by(step, args_);
    block.busy += 8 * samples * elements / tuning.cache_bytes_per_clock;
    block.latency += tuning.layer_latency + tuning.global_latency * elements / (4 * placement_.threads_per_column);
    stored_bytes += 4.0 * slots_written_by(step, args_);
  }
  const double each_unit = weight_bytes * args_.weights.length + stored_bytes * placement_.columns;
  return tuning.launch_clocks +
         tuning.layer_kernel_overhead *
             model_.kernel_clocks({.blocks = units * (placement_.columns / placement_.fused_samples),
                                   .threads = threads,
                                   .registers = tuning.registers_per_sm / (threads * blocks_per_sm),
                                   .shared_floats = shared_floats,
                                   .block = block,
                                   .memory_bytes = each_unit * static_cast<double>(units)});
}

std::vector<Placement> with_fused_layers(const Pass& pass, const PassArgs& args, const Placement& separate,
                                         const ScheduleRequest& requested, const Tuning& tuning) {
  if (requested.variant != ScheduleRequest::Variant::any) return {};
  // FMAs need their weights in shared memory, where the lanes can share them.
  if (!(separate.bf16 || tuning.splits_tf32) || !suits_tile_products(pass) || args.weights.interleave > 1 ||
      std::int64_t{pass.slots} * separate.columns > std::numeric_limits<int>::max() / 4)
    return {};
  std::vector<Placement> candidates;
  for (int samples = 32; samples <= 128 && samples < 2 * separate.columns; samples *= 2) {
    for (const int threads : {256, 512}) {
      Placement placement = separate;
      placement.fused_samples = samples;
      placement.streams_bf16 = separate.bf16 && requested.keeps_rounded_weights;
      placement.threads_per_column = threads / samples;
      placement.columns = round_up(separate.columns, samples);
      candidates.push_back(placement);
    }
  }
  return candidates;
}

}  // namespace fascicle::gpu
