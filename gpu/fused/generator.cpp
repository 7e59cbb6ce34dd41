// Generates the part of a fused kernel that depends on the network: macros for the sizes, calls into gpu/kernels/
// with constant arguments, and the instructions of element-wise steps. gpu/kernels/generated.h shows an example. No
// text from the user gets into the source.

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <optional>

#include "engine/ir/instructions.hpp"
#include "engine/ir/long_sums.hpp"
#include "gpu/fused/literals.hpp"
#include "gpu/fused/tiled_kernel.hpp"
#include "gpu/fused/tiled_text.hpp"
#include "gpu/placement.hpp"
#include "gpu/schedules.hpp"
#include "gpu/unfused/weight_grad_plan.hpp"

namespace fascicle::gpu {
namespace {

using namespace engine;

#define FASCICLE_ELEMENT_RULE_NAME(name, reads, writes, wants) #name,
#define FASCICLE_INSTANCE_RULE_NAME(name) #name,
constexpr std::array rule_names{FASCICLE_ELEMENT_RULES(FASCICLE_ELEMENT_RULE_NAME) "",
                                FASCICLE_INSTANCE_RULES(FASCICLE_INSTANCE_RULE_NAME)};

class Generator {
 public:
  Generator(const PassOp& pass_op, const CostModel& model, const FusedLayers* layers = nullptr)
      : pass_op_(pass_op),
        layers_(layers),
        model_(model),
        tuning_(model.tuning),
        pass_(*pass_op.pass),
        args_(pass_op.args),
        placement_(pass_op.placement),
        neurons_(placement_.lanes == Lanes::neurons),
        weights_in_registers_(neurons_ && placement_.weight_space == MemorySpace::registers),
        unrolled_(weights_in_registers_ ||
                  (placement_.slot_space == MemorySpace::registers && pass_.work() <= tuning_.unroll_limit)),
        weight_grads_(pass_.weight_grads) {
    if (placement_.tiled) tiled_.emplace(pass_, args_, placement_, model);
    memory_ = layers_ != nullptr ? SharedMemory{placement_.columns + 4, 0, layers_->shared_floats}
              : tiled_           ? tiled_->memory
                                 : shared_memory(pass_, args_, placement_);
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
    calls += weight_grads() + rules();
    return {sizes() + common_text + "\n#line 1 \"generated\"\n" + calls + fused_text,
            static_cast<std::size_t>(memory_.floats)};
  }

  FusedText text_of_layers() {
    const std::string calls =
        constant_args() + fused_layers_functions(*layers_) + function("forward", layers_->steps) + rules();
    return {sizes() + common_text + fused_layers_text + "\n#line 1 \"generated\"\n" + calls,
            static_cast<std::size_t>(memory_.floats)};
  }

  std::string operator()(const Move& step) const {
    if (tiled_ && step.kind == MOVE_LOAD && step.patches == none)
      return call("Move", literal(step), "load_input_tile(ctx, s)");
    return call("Move", literal(step), step.patches != none ? "load_patches(ctx, s)" : "run_move(ctx, s)");
  }
  std::string operator()(const Pointwise& step) {
    return call(
        "Pointwise", literal(step),
        fmt::format("RUN_POINTWISE(ctx, s, {})", element_function("void", "Pointwise", without_reduction(step))));
  }
  std::string operator()(const Reduce& step) {
    return call("Reduce", literal(step),
                fmt::format("RUN_REDUCE(ctx, s, {}, 0, s.channels == 1)", element_function("float", "Reduce", step)));
  }
  std::string operator()(const NonSumBackward& step) const {
    return call("NonSumBackward", literal(step), "run_non_sum_backward(ctx, s)");
  }

  std::string operator()(const Settle& step) const { return call("Settle", literal(step), "run_settle(ctx, s)"); }

  std::string operator()(const Contraction& step) {
    const LinkBlock& links = step.links;
    for (int t = 0; t < links.targets && step.epilogue == EPILOGUE_ACTIVATE; ++t) {
      activation_kinds_ |=
          1UL << (step.functions == none ? step.function.kind
                                         : pass_.tables.words()[step.functions + t * ACTIVATION_FN_WORDS]);
    }
    if (layers_ != nullptr && is_tile_product(step)) {
      return call(step, fmt::format("const FusedLayer layer = {}; run_fused_layer(ctx, s, layer)",
                                    literal(layers_->layers[layer_count_++])));
    }
    if (tiled_ && is_tile_product(step)) {
      Contraction placed = step;
      placed.links = tiled_->placed(links);
      if (step.bias != none) placed.bias = tiled_->placed(step.bias);
      const WarpTile tile = tiled_->tile_for(links);
      if (tile.is_thin()) {
        max_targets_ = std::max(max_targets_, tile.columns);
        return call(placed, fmt::format("run_thin_dense(ctx, s, {})", tile.columns));
      }
      return call(placed, fmt::format("const WarpTile tile = {}; run_tiled_dense(ctx, s, tile, {})",
                                      literal(tile, placement_.bf16), tiled_->alignment(placed.links)));
    }
    if (step.op != CONTRACT_SUM && !(neurons_ && is_gemv(step))) return call(step, "run_generic_contraction(ctx, s)");
    if (!is_dense(links)) return call(step, "run_sparse_sum(ctx, s)");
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

 private:
  static std::string call(std::string_view type, const std::string& value, std::string_view statement) {
    return fmt::format("  {{ const {} s = {}; {}; }}\n", type, value, statement);
  }

  static std::string call(const Contraction& s, std::string_view statement) {
    return fmt::format("  {{ {} {}; }}\n", declaration("s", s), statement);
  }

  /// Defines the function for one element of a step, and returns its name.
  std::string element_function(std::string_view result, std::string_view type, const Reduce& step) {
    const auto print_index = [](Index index) {
      return fmt::format("{} + table_int(col, {} + i)", index.first, index.table);
    };
    const std::string name = fmt::format("element_{}", ++element_count_);
    elements_ +=
        fmt::format("DEVICE {} {}(const ThreadContext* ctx, Column col, Sample sample, {} step, int i) {{\n{}}}\n",
                    result, name, type, print_element(step, pass_.tables, print_index));
    return name;
  }

  /// The targets that a thread sums at once. In an unrolled kernel whose weights are stored by target it is 1: the
  /// weights are then read in their stored order, and the compiler merges the loads into float4s.
  int tile_for(const LinkBlock& links) {
    if (unrolled_ && links.source_stride == 1) return 1;
    const int tile = std::min(divide_up(links.targets, placement_.threads_per_column),
                              unrolled_ ? tuning_.unrolled_register_tile : tuning_.register_tile);
    max_targets_ = std::max(max_targets_, tile);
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

  [[nodiscard]] std::string barrier_after(const Step& step, bool before_weight_grads) const {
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
            .register_offset = std::exchange(register_weights_, register_weights_ + floats),
            .sgd_slot = none};
  }

  std::string function(std::string_view name, std::span<const Step> steps) {
    std::string body;
    for (const Step& step : steps)
      body += std::visit(*this, step) + barrier_after(step, name == "backward" && &step == &steps.back());
    return std::exchange(elements_, {}) +
           fmt::format(
               "DEVICE void {}_steps(const ThreadContext* ctx, const float* register_weights, float scale) {{\n{}}}\n",
               name, body);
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

  [[nodiscard]] std::string rules() const {
    std::string body;
    for (const RuleArgs& rule_args : pass_op_.update) {
      // The other fields can be left out, since rules that need random numbers, a swarm or sums are never fused.
      const RuleArgs known{.rule = rule_args.rule,
                           .layout = {.length = rule_args.layout.length, .interleave = rule_args.layout.interleave},
                           .scalars = rule_args.scalars,
                           .sums = rule_args.sums,
                           .masked = rule_args.masked};
      body += call("RuleArgs", literal(known),
                   fmt::format("Element e = {{{{0}}, {{0}}, {{0}}}}; apply_{}(ctx, all, s, v, &e)",
                               rule_names.at(rule_args.rule)));
      if (layers_ == nullptr) body += "  SYNC_UNIT();\n";
    }
    return fmt::format("DEVICE void apply_rules(const ThreadContext* ctx, Team all, RuleVectors v) {{\n{}}}\n", body);
  }

  /// Replaces arguments by constants. The counts of instances and samples stay variable, so that one kernel serves many
  /// calls.
  [[nodiscard]] std::string constant_args() const {
    std::string body;
    const auto fix = [&](std::string_view field, int value) { body += fmt::format("  args.{} = {};\n", field, value); };
    fix("weights.length", args_.weights.length);
    fix("weights.interleave", args_.weights.interleave);
    fix("weights.broadcast", args_.weights.broadcast);
    fix("inputs", args_.inputs);
    fix("outputs", args_.outputs);
    fix("stored_columns", args_.stored_columns);
    fix("own_inputs", args_.own_inputs);
    fix("own_targets", args_.own_targets);
    fix("shuffled", args_.shuffled);
    if (args_.lists == 0) fix("lists", 0);
    fix("history", args_.history);
    fix("zero_history", args_.zero_history);
    fix("sgd_in_place", args_.sgd_in_place);
    fix("distance_grads", args_.distance_grads);
    fix("repeats", args_.repeats);
    fix("scalars", args_.scalars);
    fix("loss_terms", args_.loss_terms);
    for (const auto& [field, value] : {std::pair{"sequence_length", args_.sequence_length},
                                       {"minibatch", args_.minibatch},
                                       {"slices", args_.slices},
                                       {"slice_size", args_.slice_size}}) {
      if (value == 1) fix(field, 1);
    }
    const std::vector<int>& words = pass_.tables.words();
    return (knows_tables() ? fmt::format("CONSTANT_ARRAY int known_tables[] = {{{}}};\n", fmt::join(words, ", "))
                           : "") +
           fmt::format("DEVICE PassArgs constant_args(PassArgs args) {{\n{}  return args;\n}}\n", body);
  }

  [[nodiscard]] bool knows_tables() const { return unrolled_ && !neurons_ && !pass_.tables.words().empty(); }

  /// The registers that a thread may use. With no bound the compiler takes as many as it can, and too few threads are
  /// resident to hide latency.
  [[nodiscard]] int registers(std::int64_t shared_floats) const {
    if (layers_ != nullptr) return tuning_.registers_per_sm / (layers_->threads * layers_->blocks_per_sm);
    if (tiled_) {
      const int threads = placement_.columns * placement_.threads_per_column;
      // Few blocks leave each the registers of those that are missing.
      const auto blocks_per_sm =
          divide_up<std::int64_t>(std::int64_t{args_.weights.instances} * args_.slices, model_.device.multiprocessors);
      const auto resident =
          std::min<std::int64_t>(model_.resident_blocks(threads, tiled_->registers, shared_floats), blocks_per_sm);
      return static_cast<int>(tuning_.registers_per_sm / (threads * resident));
    }
    if (weights_in_registers_) return round_up(register_weights_ + tuning_.registers_beside_weights, 8);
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
    return static_cast<int>(std::clamp<std::int64_t>(
        shared_floats / (placement_.columns * placement_.threads_per_column), least, tuning_.max_registers));
  }

  [[nodiscard]] std::string sizes() const {
    std::string text;
    const auto define = [&](std::string_view name, const auto& value) {
      text += fmt::format("#define {} {}\n", name, value);
    };
    const auto flag = [&](std::string_view name, bool value) { define(name, value ? 1 : 0); };
    const auto space = [](MemorySpace memory_space) {
      return memory_space == MemorySpace::registers ? "" : memory_space == MemorySpace::shared ? "SHARED" : "GLOBAL";
    };
    const SharedMemory& memory = memory_;
    const int threads = placement_.columns * placement_.threads_per_column;
    const auto [tiles, across] = placement_.lanes == Lanes::samples && !tiled_ && layers_ == nullptr
                                     ? weight_grad_tiles(pass_, tuning_)
                                     : WeightGradTiles{0, 4};
    const MemorySpace weight_space = weights_in_registers_ ? MemorySpace::global : placement_.weight_space;

    define("LANES", kernel_lanes(placement_.lanes));
    flag("LANES_ACROSS_NEURONS", neurons_);
    define("COLUMNS", placement_.columns);
    define("THREADS_PER_COLUMN", placement_.threads_per_column);
    define("CLUSTER_SIZE", placement_.cluster_size);
    define("SAMPLES_PER_LANE", placement_.samples_per_lane);
    define("MICROBATCH", placement_.microbatch());
    define("MIN_BLOCKS_PER_SM",
           std::clamp(tuning_.registers_per_sm / (threads * registers(memory.floats)), 1, tuning_.max_blocks_per_sm));
    define("SYNC_UNIT()", placement_.cluster_size > 1                                               ? "SYNC_CLUSTER()"
                          : placement_.threads_per_column > 1 || placement_.lanes == Lanes::samples ? "SYNC_THREADS()"
                                                                                                    : "(void)0");
    flag("UNROLLED", unrolled_);
    define("ACTIVATIONS_USED", fmt::format("{:#x}UL", activation_kinds_));

    define("MAX_TARGETS", max_targets_);

    define("SLOT_SPACE", space(placement_.slot_space));
    flag("SLOTS_IN_REGISTERS", placement_.slot_space == MemorySpace::registers);
    define("SLOTS", pass_.slots);
    define("SAMPLE_STRIDE", placement_.slot_space == MemorySpace::registers ? 1 : placement_.columns);
    define("WEIGHT_SPACE", space(weight_space));
    flag("WEIGHTS_IN_REGISTERS", weight_space == MemorySpace::registers);
    flag("WEIGHTS_IN_SHARED", weight_space == MemorySpace::shared);
    define("VECTOR_FLOATS", tiled_ ? tiled_->vector_floats : round_up(std::max(args_.weights.length, 1), 4));
    define("REGISTER_WEIGHTS", register_weights_);
    define("TABLE_SPACE", knows_tables() ? "CONSTANT" : "GLOBAL const");
    define("KNOWN_TABLES", knows_tables() ? "known_tables" : "tables");
    define("PITCH", memory.pitch);
    define("SLOT_FLOATS", memory.slot_floats);
    define("SHARED_FLOATS", memory.floats);

    flag("HAS_FORWARD", !pass_.forward.empty());
    flag("LEARNS", !pass_.backward.empty());
    flag("CHANGES_WEIGHTS", args_.sgd_in_place != 0 || !pass_op_.update.empty());
    define("LONG_SUM_CHUNK", has_long_sums(pass_op_) ? steps_per_chunk : 0);
    define("LOSS_SUMS", pass_.loss_sums);
    define("RUNNING", pass_.running);
    define("WEIGHT_GRAD_SLOTS", pass_.weight_grad_slots);
    flag("TILED", placement_.tiled);
    flag("FUSED_LAYERS", layers_ != nullptr);
    flag("WARPGROUPS", layers_ != nullptr && layers_->warpgroups);
    flag("LAYERS_IN_BF16", layers_ != nullptr && placement_.bf16);
    flag("STREAMS_WEIGHTS", (placement_.tiled || layers_ != nullptr) && weight_space == MemorySpace::global);
    flag("READS_WEIGHTS_ONCE", tiled_ && tiled_->reads_weights_once());
    flag("STREAMS_BF16", placement_.streams_bf16);
    define("GRADIENT_SUMS", tiled_ ? tiled_->gradient_sums : 0);
    define("RULE_BATCH", tiled_ ? std::clamp(divide_up(args_.weights.length, threads), 1, tuning_.max_rule_batch) : 1);
    define("TILES", tiles);
    define("TILE_ACROSS", across);
    define("TILE_ROUNDS", divide_up<std::int64_t>(tiles, threads));
    define("FIRST_TILE", pass_.tables.words().size());
    return text;
  }

  const PassOp& pass_op_;
  const FusedLayers* layers_;
  const CostModel& model_;
  const Tuning& tuning_;
  const Pass& pass_;
  const PassArgs& args_;
  const Placement& placement_;
  bool neurons_;
  bool weights_in_registers_;  // each thread keeps its share of the weights in registers
  bool unrolled_;
  std::vector<LinkBlock> weight_grads_;  // those that are not fused into a backward GEMV
  std::optional<TiledKernel> tiled_;
  SharedMemory memory_{};
  int register_weights_ = 0;
  int max_targets_ = 1;
  std::uint64_t activation_kinds_ = 0;
  std::string register_loads_;
  std::string elements_;  // the functions that the current phase calls
  int element_count_ = 0;
  std::size_t layer_count_ = 0;
};

}  // namespace

FusedText generate(const PassOp& pass_op, const CostModel& model) { return Generator(pass_op, model).text(); }

FusedText generate(PassOp pass_op, const FusedLayers& layers, const CostModel& model) {
  pass_op.placement.columns = pass_op.placement.fused_samples;  // the generator describes one thread block
  if (!pass_op.update.empty()) pass_op.update.pop_back();       // the last rule runs in the weight gradients' epilogue
  return Generator(pass_op, model, &layers).text_of_layers();
}

}  // namespace fascicle::gpu
