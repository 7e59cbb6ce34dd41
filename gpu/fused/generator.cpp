// Generates the kernel of gpu/kernels/fused.h, which runs a whole pass.

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <optional>

#include "engine/ir/instructions.hpp"
#include "gpu/fused/literals.hpp"
#include "gpu/fused/step_writer.hpp"
#include "gpu/fused/tiled_kernel.hpp"
#include "gpu/fused/tiled_text.hpp"
#include "gpu/placement.hpp"
#include "gpu/schedules.hpp"
#include "gpu/unfused/weight_grad_plan.hpp"

namespace fascicle::gpu {
namespace {

using namespace engine;

class Generator final : StepWriter {
 public:
  Generator(const PassOp& pass_op, const CostModel& model)
      : StepWriter(pass_op),
        model_(model),
        tuning_(model.tuning),
        neurons_(placement_.lanes == Lanes::neurons),
        weights_in_registers_(neurons_ && placement_.weight_space == MemorySpace::registers),
        weight_grads_(pass_.weight_grads) {
    if (placement_.tiled) tiled_.emplace(pass_, args_, placement_, model);
    sizes_.memory = tiled_ ? tiled_->memory : shared_memory(pass_, args_, placement_);
    sizes_.unrolled = weights_in_registers_ ||
                      (placement_.slot_space == MemorySpace::registers && pass_.work() <= tuning_.unroll_limit);
    sizes_.knows_tables = sizes_.unrolled && !neurons_ && !pass_.tables.words().empty();
    if (weights_in_registers_) sizes_.weight_space = MemorySpace::global;
    if (tiled_) {
      sizes_.vector_floats = tiled_->vector_floats;
      sizes_.gradient_sums = tiled_->gradient_sums;
      sizes_.prefers_fma = tiled_->prefers_fma();
      sizes_.reads_weights_once = tiled_->reads_weights_once();
      sizes_.rule_batch = std::clamp(divide_up(args_.weights.length, threads()), 1, tuning_.max_rule_batch);
    } else if (placement_.lanes == Lanes::samples) {
      sizes_.gradient_tiles = weight_grad_tiles(pass_, tuning_);
    }
  }

  FusedText text() {
    std::string calls = constant_args();
    if (tiled_) calls += tiled_functions(*tiled_, placement_);
    calls += function("prepare", pass_.prepare);
    calls += function("start", pass_.start);
    calls += function("forward", pass_.forward);
    calls += function("finish", pass_.finish);
    calls += function("backward", pass_.backward);
    calls += fmt::format(
        "DEVICE void load_all_register_weights(const ThreadContext* ctx, float* register_weights) {{\n{}}}\n",
        register_loads_);
    calls += weight_grads() + rules("  SYNC_UNIT();\n");
    sizes_.blocks_per_sm =
        std::clamp(tuning_.registers_per_sm / (threads() * registers()), 1, tuning_.max_blocks_per_sm);
    return {macros() + common_text + "\n#line 1 \"generated\"\n" + calls + fused_text,
            static_cast<std::size_t>(sizes_.memory.floats)};
  }

 private:
  std::string dense_call(const Contraction& step) override {
    const LinkBlock& links = step.links;
    if (tiled_ && is_tile_product(step)) {
      Contraction placed = step;
      placed.links = tiled_->placed(links);
      if (step.bias != none) placed.bias = tiled_->placed(step.bias);
      const WarpTile tile = tiled_->tile_for(links);
      if (tile.is_thin()) {
        sizes_.max_targets = std::max(sizes_.max_targets, tile.columns);
        return call(placed, fmt::format("run_thin_dense(ctx, s, {})", tile.columns));
      }
      return call(placed, fmt::format("const WarpTile tile = {}; run_tiled_dense(ctx, s, tile, {})",
                                      literal(tile, placement_.bf16), tiled_->alignment(placed.links)));
    }
    if (step.op != CONTRACT_SUM && !(neurons_ && is_gemv(step))) return call(step, "run_generic_contraction(ctx, s)");
    if (!neurons_) return call(step, fmt::format("run_dense_columns(ctx, s, {})", tile_for(links)));
    const int cluster_size = is_split_over_cluster(step) ? placement_.cluster_size : 1;
    GemvConfig config = gemv_config_for(links, cluster_size);
    if (cluster_size == placement_.cluster_size)
      config.sgd_slot = fuse_sgd_into_backward(pass_op_, step, weight_grads_);
    const std::string declared = fmt::format("const GemvConfig config = {}; ", literal(config));
    if (weights_in_registers_)
      register_loads_ += call(step, declared + "load_register_weights(ctx, s, config, register_weights)");
    if (cluster_size == 1)
      return call(step, fmt::format("{}run_gemv(ctx, s, config, register_weights, 0, {}, false, scale)", declared,
                                    links.targets));
    const int targets_per_block = round_up(divide_up(links.targets, cluster_size),
                                           links.targets >= tuning_.cluster_vector_targets * cluster_size ? 4 : 1);
    return call(step, fmt::format("{}run_gemv_cluster(ctx, s, config, {}, {}, scale)", declared, targets_per_block,
                                  others_need_derivatives(step)));
  }

  /// The targets that a thread sums at once. In an unrolled kernel whose weights are stored by target it is 1: the
  /// weights are then read in their stored order, and the compiler merges the loads into float4s.
  int tile_for(const LinkBlock& links) {
    if (sizes_.unrolled && links.source_stride == 1) return 1;
    const int tile = std::min(divide_up(links.targets, placement_.threads_per_column),
                              sizes_.unrolled ? tuning_.unrolled_register_tile : tuning_.register_tile);
    sizes_.max_targets = std::max(sizes_.max_targets, tile);
    return tile;
  }

  /// Whether the blocks of a cluster split this step's targets. Every block repeats all other steps in full.
  [[nodiscard]] bool is_split_over_cluster(const Step& step) const {
    const auto* const contraction = std::get_if<Contraction>(&step);
    return placement_.cluster_size > 1 && contraction != nullptr && is_gemv(*contraction) &&
           pass_.tables.link_count(contraction->links) >= tuning_.min_cluster_links;
  }

  /// Each block of a cluster computes the derivatives of its own neurons. The other blocks must copy them, unless the
  /// backward pass splits these neurons among the blocks in the same way.
  [[nodiscard]] bool others_need_derivatives(const Contraction& contraction) const {
    const auto alike = [&](const Step& step) {
      const auto* const back = std::get_if<Contraction>(&step);
      return is_split_over_cluster(step) && back->epilogue == EPILOGUE_TIMES_DERIVATIVE &&
             back->derivatives == contraction.derivatives && back->links.targets == contraction.links.targets;
    };
    const auto reads_them = [&](const Step& step) {
      const std::optional<Reduce> each = as_elementwise(step);
      return each &&
             touches(*each, contraction.derivatives, contraction.derivatives + contraction.links.targets, pass_.tables);
    };
    return contraction.epilogue == EPILOGUE_ACTIVATE && contraction.derivatives != none &&
           (std::ranges::none_of(pass_.backward, alike) || std::ranges::any_of(pass_.backward, reads_them));
  }

  [[nodiscard]] std::string barrier_after(const Step& step) const override {
    const bool before_weight_grads = !pass_.backward.empty() && &step == &pass_.backward.back();
    const auto* const move = std::get_if<Move>(&step);
    const bool keeps = move != nullptr && (move->kind == MOVE_STORE_HISTORY || move->kind == MOVE_STORE_PERSISTENT);
    if (placement_.cluster_size > 1 && keeps) return "  SYNC_CLUSTER();\n";
    if (placement_.cluster_size > 1 && (before_weight_grads || is_split_over_cluster(step)))
      return "  SYNC_CLUSTER_SHARED();\n";
    if (placement_.threads_per_column > 1) return "  SYNC_THREADS();\n";
    return placement_.weight_space != MemorySpace::registers ? "  compiler_barrier();\n" : "";
  }

  GemvConfig gemv_config_for(const LinkBlock& links, int cluster_size) {
    const int team = placement_.threads_per_column;
    const int width = load_width(links, args_.weights, placement_.streams_bf16);
    // The threads that stream one row of weights should read neighbouring ones: in float32, a whole cache line.
    const int together = placement_.streams_bf16 ? tuning_.threads_per_rounded_row : 32 / width;
    const int least = !weights_in_registers_ && links.source_stride == 1 ? together : 1;
    const int idle_threads =
        std::min(team, team * cluster_size / static_cast<int>(std::bit_ceil(static_cast<unsigned>(links.targets))));
    const int split_k = std::min(std::max(idle_threads, least),
                                 static_cast<int>(std::bit_floor(std::max(1U, 1U * links.sources / width))));
    if (!weights_in_registers_) return {.split_k = split_k, .width = width, .register_offset = none, .sgd_slot = none};
    const int floats =
        divide_up(links.targets, team / split_k) * (divide_up(links.sources, split_k * width) * width + 1);
    return {.split_k = split_k,
            .width = width,
            .register_offset = std::exchange(sizes_.register_weights, sizes_.register_weights + floats),
            .sgd_slot = none};
  }

  [[nodiscard]] std::string weight_grads() const {
    std::string body;
    for (const std::vector<LinkBlock>& round : weight_grad_rounds(weight_grads_)) {
      if (placement_.lanes == Lanes::samples) break;
      if (!body.empty()) body += "  SYNC_UNIT();\n";
      // Each link block starts at the warp after the previous one's last, so that small link blocks run in parallel.
      int rotated = 0;
      for (const LinkBlock& links : round) {
        body += call("LinkBlock", literal(links),
                     fmt::format("run_weight_grad(ctx, rotated(all, {}), s, to, scale, true)", rotated));
        if (neurons_)
          rotated = static_cast<int>((rotated + round_up<std::int64_t>(pass_.tables.link_count(links), 32)) %
                                     (placement_.threads_per_column * placement_.cluster_size));
      }
    }
    return fmt::format(
        "DEVICE void weight_grad_steps(const ThreadContext* ctx, Team all, WEIGHT_SPACE float* to, float scale) "
        "{{\n{}}}\n",
        body);
  }

  /// The registers that a thread may use. With no bound the compiler takes as many as it can, and too few threads are
  /// resident to hide latency.
  [[nodiscard]] int registers() const {
    const std::int64_t shared_floats = sizes_.memory.floats;
    if (tiled_) {
      // Few blocks leave each the registers of those that are missing.
      const auto blocks_per_sm =
          divide_up<std::int64_t>(std::int64_t{args_.weights.instances} * args_.slices, model_.device.multiprocessors);
      const auto resident =
          std::min<std::int64_t>(model_.resident_blocks(threads(), tiled_->registers, shared_floats), blocks_per_sm);
      return static_cast<int>(tuning_.registers_per_sm / (threads() * resident));
    }
    if (weights_in_registers_) return round_up(sizes_.register_weights + tuning_.registers_beside_weights, 8);
    if (placement_.slot_space == MemorySpace::registers)
      return (placement_.lanes == Lanes::instances && placement_.weight_space != MemorySpace::global) ||
                     pass_.slots * placement_.samples_per_lane > tuning_.many_register_activations
                 ? tuning_.max_registers
             : pass_.weight_grads.empty() ? tuning_.registers_private_inference
                                          : tuning_.registers_private_training;
    if (placement_.cluster_size > 1)
      return args_.weights.instances * args_.slices <= tuning_.few_clusters ? tuning_.registers_few_clusters
                                                                            : tuning_.registers_many_clusters;
    if (neurons_ && placement_.streams_bf16) return tuning_.registers_rounded_gemv;
    if (neurons_) {
      const bool are_many =
          args_.weights.instances * args_.slices > tuning_.few_blocks_per_sm * model_.device.multiprocessors;
      return placement_.weight_space == MemorySpace::global && pass_.weight_grads.empty() && are_many
                 ? tuning_.registers_streaming_gemv
                 : tuning_.registers_gemv;
    }
    // Shared memory already limits the resident threads, so use the registers that this leaves. An SM has about as many
    // floats of shared memory as registers.
    const int least =
        placement_.lanes == Lanes::instances ? tuning_.min_registers_instances : tuning_.min_registers_samples;
    return static_cast<int>(std::clamp<std::int64_t>(shared_floats / threads(), least, tuning_.max_registers));
  }

  const CostModel& model_;
  const Tuning& tuning_;
  bool neurons_;
  bool weights_in_registers_;            // each thread keeps its share of the weights in registers
  std::vector<LinkBlock> weight_grads_;  // those that are not fused into a backward GEMV
  std::optional<TiledKernel> tiled_;
  std::string register_loads_;
};

}  // namespace

FusedText generate(const PassOp& pass_op, const CostModel& model) { return Generator(pass_op, model).text(); }

}  // namespace fascicle::gpu
