#include "gpu/fused/step_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "engine/ir/instructions.hpp"
#include "engine/ir/long_sums.hpp"
#include "gpu/fused/literals.hpp"
#include "gpu/schedules.hpp"

namespace fascicle::gpu {

using namespace engine;

namespace {

#define FASCICLE_ELEMENT_RULE_NAME(name, reads, writes, wants) #name,
#define FASCICLE_INSTANCE_RULE_NAME(name) #name,
constexpr std::array rule_names{FASCICLE_ELEMENT_RULES(FASCICLE_ELEMENT_RULE_NAME) "",
                                FASCICLE_INSTANCE_RULES(FASCICLE_INSTANCE_RULE_NAME)};

}  // namespace

StepWriter::StepWriter(const PassOp& pass_op)
    : pass_op_(pass_op),
      pass_(*pass_op.pass),
      args_(pass_op.args),
      placement_(pass_op.placement),
      sizes_{.weight_space = placement_.weight_space, .vector_floats = round_up(std::max(args_.weights.length, 1), 4)} {
}

std::string StepWriter::call(std::string_view type, const std::string& value, std::string_view statement) {
  return fmt::format("  {{ const {} s = {}; {}; }}\n", type, value, statement);
}

std::string StepWriter::call(const Contraction& s, std::string_view statement) {
  return fmt::format("  {{ {} {}; }}\n", declaration("s", s), statement);
}

std::string StepWriter::step_call(const Move& step) const {
  if (step.patches != none) return call("Move", literal(step), "load_patches(ctx, s)");
  const bool loads_tile = placement_.tiled && step.kind == MOVE_LOAD;
  return call("Move", literal(step), loads_tile ? "load_input_tile(ctx, s)" : "run_move(ctx, s)");
}

std::string StepWriter::step_call(const Pointwise& step) {
  return call("Pointwise", literal(step),
              fmt::format("RUN_POINTWISE(ctx, s, {})", element_function("void", "Pointwise", without_reduction(step))));
}

std::string StepWriter::step_call(const Reduce& step) {
  return call("Reduce", literal(step),
              fmt::format("RUN_REDUCE(ctx, s, {}, 0, s.channels == 1)", element_function("float", "Reduce", step)));
}

std::string StepWriter::step_call(const NonSumBackward& step) {
  return call("NonSumBackward", literal(step), "run_non_sum_backward(ctx, s)");
}

std::string StepWriter::step_call(const Settle& step) { return call("Settle", literal(step), "run_settle(ctx, s)"); }

std::string StepWriter::step_call(const Contraction& step) {
  for (int t = 0; t < step.links.targets && step.epilogue == EPILOGUE_ACTIVATE; ++t) {
    activation_kinds_ |=
        1UL << (step.functions == none ? step.function.kind
                                       : pass_.tables.words()[step.functions + t * ACTIVATION_FN_WORDS]);
  }
  if (is_dense(step.links)) return dense_call(step);
  return call(step, step.op == CONTRACT_SUM ? "run_sparse_sum(ctx, s)" : "run_generic_contraction(ctx, s)");
}

/// Defines the function for one element of a step, and returns its name.
std::string StepWriter::element_function(std::string_view result, std::string_view type, const Reduce& step) {
  const auto print_index = [](Index index) {
    return fmt::format("{} + table_int(col, {} + i)", index.first, index.table);
  };
  const std::string name = fmt::format("element_{}", ++element_count_);
  elements_ +=
      fmt::format("DEVICE {} {}(const ThreadContext* ctx, Column col, Sample sample, {} step, int i) {{\n{}}}\n",
                  result, name, type, print_element(step, pass_.tables, print_index));
  return name;
}

std::string StepWriter::function(std::string_view name, std::span<const Step> steps) {
  std::string body;
  for (const Step& step : steps)
    body += std::visit([this](const auto& one) { return this->step_call(one); }, step) + barrier_after(step);
  return std::exchange(elements_, {}) +
         fmt::format(
             "DEVICE void {}_steps(const ThreadContext* ctx, const float* register_weights, float scale) {{\n{}}}\n",
             name, body);
}

std::string StepWriter::rules(std::string_view barrier) const {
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
    body += barrier;
  }
  return fmt::format("DEVICE void apply_rules(const ThreadContext* ctx, Team all, RuleVectors v) {{\n{}}}\n", body);
}

std::string StepWriter::constant_args() const {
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
  return (sizes_.knows_tables ? fmt::format("CONSTANT_ARRAY int known_tables[] = {{{}}};\n", fmt::join(words, ", "))
                              : "") +
         fmt::format("DEVICE PassArgs constant_args(PassArgs args) {{\n{}  return args;\n}}\n", body);
}

std::string StepWriter::macros() const {
  std::string text;
  const auto define = [&](std::string_view name, const auto& value) {
    text += fmt::format("#define {} {}\n", name, value);
  };
  const auto flag = [&](std::string_view name, bool value) { define(name, value ? 1 : 0); };
  const auto space = [](MemorySpace memory_space) {
    return memory_space == MemorySpace::registers ? "" : memory_space == MemorySpace::shared ? "SHARED" : "GLOBAL";
  };
  const bool layers = placement_.fused_samples > 0;
  const MemorySpace weight_space = sizes_.weight_space;

  define("LANES", kernel_lanes(placement_.lanes));
  flag("LANES_ACROSS_NEURONS", placement_.lanes == Lanes::neurons);
  define("COLUMNS", placement_.columns);
  define("THREADS_PER_COLUMN", placement_.threads_per_column);
  define("CLUSTER_SIZE", placement_.cluster_size);
  define("SAMPLES_PER_LANE", placement_.samples_per_lane);
  define("MICROBATCH", placement_.microbatch());
  define("MIN_BLOCKS_PER_SM", sizes_.blocks_per_sm);
  define("SYNC_UNIT()", placement_.cluster_size > 1                                               ? "SYNC_CLUSTER()"
                        : placement_.threads_per_column > 1 || placement_.lanes == Lanes::samples ? "SYNC_THREADS()"
                                                                                                  : "(void)0");
  flag("UNROLLED", sizes_.unrolled);
  define("ACTIVATIONS_USED", fmt::format("{:#x}UL", activation_kinds_));
  define("MAX_TARGETS", sizes_.max_targets);

  define("SLOT_SPACE", space(placement_.slot_space));
  flag("SLOTS_IN_REGISTERS", placement_.slot_space == MemorySpace::registers);
  define("SLOTS", pass_.slots);
  define("SAMPLE_STRIDE", placement_.slot_space == MemorySpace::registers ? 1 : placement_.columns);
  define("WEIGHT_SPACE", space(weight_space));
  flag("WEIGHTS_IN_REGISTERS", weight_space == MemorySpace::registers);
  flag("WEIGHTS_IN_SHARED", weight_space == MemorySpace::shared);
  define("VECTOR_FLOATS", sizes_.vector_floats);
  define("REGISTER_WEIGHTS", sizes_.register_weights);
  define("TABLE_SPACE", sizes_.knows_tables ? "CONSTANT" : "GLOBAL const");
  define("KNOWN_TABLES", sizes_.knows_tables ? "known_tables" : "tables");
  define("PITCH", sizes_.memory.pitch);
  define("SLOT_FLOATS", sizes_.memory.slot_floats);
  define("SHARED_FLOATS", sizes_.memory.floats);

  flag("HAS_FORWARD", !pass_.forward.empty());
  flag("LEARNS", !pass_.backward.empty());
  flag("CHANGES_WEIGHTS", args_.sgd_in_place != 0 || !pass_op_.update.empty());
  define("LONG_SUM_CHUNK", has_long_sums(pass_op_) ? steps_per_chunk : 0);
  define("LOSS_SUMS", pass_.loss_sums);
  define("RUNNING", pass_.running);
  define("WEIGHT_GRAD_SLOTS", pass_.weight_grad_slots);
  flag("TILED", placement_.tiled);
  flag("FUSED_LAYERS", layers);
  flag("WARPGROUPS", sizes_.warpgroups);
  flag("LAYERS_IN_BF16", layers && placement_.bf16);
  flag("STREAMS_WEIGHTS", (placement_.tiled || layers) && weight_space == MemorySpace::global);
  flag("PREFERS_FMA", sizes_.prefers_fma);
  flag("READS_WEIGHTS_ONCE", sizes_.reads_weights_once);
  flag("STREAMS_BF16", placement_.streams_bf16);
  define("GRADIENT_SUMS", sizes_.gradient_sums);
  define("RULE_BATCH", sizes_.rule_batch);
  define("TILES", sizes_.gradient_tiles.count);
  define("TILE_ACROSS", sizes_.gradient_tiles.across);
  define("TILE_ROUNDS", divide_up<std::int64_t>(sizes_.gradient_tiles.count, threads()));
  define("FIRST_TILE", pass_.tables.words().size());
  return text;
}

}  // namespace fascicle::gpu
