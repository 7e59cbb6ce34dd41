// Writes what a fused kernel adds to the kernel files: sizes, and calls with constant arguments. No user's text is in
// it.

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "engine/ir/long_sums.hpp"
#include "gpu/fused/literals.hpp"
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
  Generator(const Sweep& sweep, const Tuning& tuning)
      : sweep_(sweep),
        tuning_(tuning),
        pass_(*sweep.pass),
        job_(sweep.job),
        placement_(sweep.placement),
        neurons_(placement_.lanes == Lanes::neurons),
        holds_(neurons_ && placement_.weights == Home::thread),
        unrolled_(holds_ || (placement_.signals == Home::thread && pass_.work() <= tuning.unroll_limit)),
        outer_(pass_.outer) {}

  std::string text() {
    std::string calls = known_job();
    calls += function("prepare", pass_.prepare);
    calls += function("start", pass_.start);
    calls += function("forward", pass_.forward);
    calls += function("finish", pass_.finish);
    calls += function("backward", pass_.backward);
    calls += fmt::format("DEVICE void hold_steps(const Worker* w, float* held) {{\n{}}}\n", holding_);
    calls += outer() + maps();
    return sizes() + common_text + "\n#line 1 \"generated\"\n" + calls + fused_text;
  }

  std::string operator()(const Move& step) const {
    return call("Move", literal(step),
                step.patches != none ? "load_patches(w, s)"
                : changes(step)      ? "run_change(w, s)"
                                     : "run_move(w, s)");
  }
  std::string operator()(const Compare& step) const { return call("Compare", literal(step), "run_compare(w, s)"); }
  std::string operator()(const Softmax& step) const { return call("Softmax", literal(step), "run_softmax(w, s)"); }
  std::string operator()(const Share& step) const { return call("Share", literal(step), "run_share(w, s)"); }

  std::string operator()(const Relax& step) const { return call("Relax", literal(step), "run_relax(w, s)"); }

  std::string operator()(const Fold& step) {
    const Block& block = step.block;
    for (int t = 0; t < block.targets && step.ending == END_ACTIVATE; ++t) {
      activations_ |= 1UL << (step.functions == none ? step.function.kind
                                                     : pass_.tables.words()[step.functions + t * FUNCTION_WORDS]);
    }
    if (step.fold != FOLD_SUM && !(neurons_ && streams(step))) return call(step, "run_any_fold(w, s)");
    if (!is_dense(block)) return call(step, "run_listed(w, s)");
    if (!neurons_) return call(step, fmt::format("run_dense_columns(w, s, {})", tile_for(block)));
    const int crew = is_shared(step) ? placement_.crew : 1;
    Spread spread = spread_for(block, crew);
    if (crew == placement_.crew) spread.learns = take_over_outer(sweep_, step, outer_);
    const std::string declared = fmt::format("const Spread spread = {}; ", literal(spread));
    if (holds_) holding_ += call(step, declared + "hold_weights(w, s, spread, held)");
    if (crew == 1)
      return call(step,
                  fmt::format("{}run_dense_neurons(w, s, spread, held, 0, {}, false, scale)", declared, block.targets));
    const int share =
        round_up(divide_up(block.targets, crew), block.targets >= tuning_.cluster_vector_targets * crew ? 4 : 1);
    return call(
        step, fmt::format("{}run_dense_crew(w, s, spread, {}, {}, scale)", declared, share, others_need_slopes(step)));
  }

 private:
  static std::string call(std::string_view type, const std::string& value, std::string_view statement) {
    return fmt::format("  {{ const {} s = {}; {}; }}\n", type, value, statement);
  }

  /// In pieces: NVIDIA's OpenCL sees through a constant of this size only after it has unrolled its loops.
  static std::string call(const Fold& s, std::string_view statement) {
    return fmt::format("  {{ Block b = {}; Function f = {};\n    Fold s = {}; {}; }}\n", literal(s.block),
                       literal(s.function), literal(s, "b", "f"), statement);
  }

  /// Unrolled, the weights are read in the order in which they lie, and so 16 bytes at a time.
  int tile_for(const Block& block) {
    if (unrolled_ && block.source_stride == 1) return 1;
    const int tile = std::min(divide_up(block.targets, placement_.team),
                              unrolled_ ? tuning_.unrolled_register_tile : tuning_.register_tile);
    most_targets_ = std::max(most_targets_, tile);
    return tile;
  }

  /// Whether the crew shares out its targets. Each work-group takes all other steps for itself.
  [[nodiscard]] bool is_shared(const Step& step) const {
    const auto* const fold = std::get_if<Fold>(&step);
    return placement_.crew > 1 && fold != nullptr && streams(*fold) &&
           pass_.tables.link_count(fold->block) >= tuning_.least_cluster_links;
  }

  /// They do not if the fold that reads them on the way back is shared out in the same way.
  [[nodiscard]] bool others_need_slopes(const Fold& fold) const {
    const auto alike = [&](const Step& step) {
      const auto* const back = std::get_if<Fold>(&step);
      return is_shared(step) && back->ending == END_TIMES_SLOPE && back->slopes == fold.slopes &&
             back->block.targets == fold.block.targets;
    };
    const auto compares = [&](const Step& step) {
      return std::holds_alternative<Compare>(step) && std::get<Compare>(step).adds != 0;
    };
    return fold.ending == END_ACTIVATE && fold.slopes != none &&
           (std::ranges::none_of(pass_.backward, alike) || std::ranges::any_of(pass_.backward, compares));
  }

  [[nodiscard]] std::string barrier_after(const Step& step, bool before_outer) const {
    const auto* const move = std::get_if<Move>(&step);
    const bool keeps = move != nullptr && (move->kind == MOVE_REMEMBER || move->kind == MOVE_KEEP);
    if (placement_.crew > 1 && keeps) return "  CREW_BARRIER();\n";
    if (placement_.crew > 1 && (before_outer || is_shared(step))) return "  LOCAL_CREW_BARRIER();\n";
    if (placement_.team > 1) return "  BARRIER();\n";
    return placement_.weights != Home::thread ? "  forget_memory();\n" : "";
  }

  Spread spread_for(const Block& block, int crew) {
    const int team = placement_.team;
    const int width = load_width(block, job_.weights);
    // Threads that stream a row take a whole cache line together.
    const int least = !holds_ && block.source_stride == 1 ? 32 / width : 1;
    const int spare =
        std::min(team, team * crew / static_cast<int>(std::bit_ceil(static_cast<unsigned>(block.targets))));
    const int split =
        std::min(std::max(spare, least), static_cast<int>(std::bit_floor(std::max(1U, 1U * block.sources / width))));
    if (!holds_) return {.split = split, .width = width, .held = none, .learns = none};
    const int floats = divide_up(block.targets, team / split) * (divide_up(block.sources, split * width) * width + 1);
    return {.split = split, .width = width, .held = std::exchange(held_, held_ + floats), .learns = none};
  }

  std::string function(std::string_view name, const Steps& steps) {
    std::string body;
    for (const Step& step : steps)
      body += std::visit(*this, step) + barrier_after(step, &steps == &pass_.backward && &step == &steps.back());
    return fmt::format("DEVICE void {}_steps(const Worker* w, const float* held, float scale) {{\n{}}}\n", name, body);
  }

  [[nodiscard]] std::string outer() const {
    std::string body;
    for (const std::vector<Block>& round : outer_rounds(outer_)) {
      if (placement_.lanes == Lanes::samples) break;
      if (!body.empty()) body += "  GROUP_BARRIER();\n";
      // Each block starts at another warp, so that small ones go side by side.
      int turned = 0;
      for (const Block& block : round) {
        body += call("Block", literal(block), fmt::format("run_outer(w, turned(all, {}), s, to, scale, true)", turned));
        if (neurons_)
          turned = static_cast<int>((turned + round_up<std::int64_t>(pass_.tables.link_count(block), 32)) %
                                    (placement_.team * placement_.crew));
      }
    }
    return fmt::format("DEVICE void outer_steps(const Worker* w, Team all, WEIGHTS float* to, float scale) {{\n{}}}\n",
                       body);
  }

  [[nodiscard]] std::string maps() const {
    std::string body;
    for (const Map& map : sweep_.update) {
      // A rule that draws numbers, follows a leader or adds up sums is launched alone.
      const Map known{.rule = map.rule,
                      .layout = {.length = map.layout.length, .interleave = map.layout.interleave},
                      .scalars = map.scalars,
                      .sums = map.sums,
                      .masked = map.masked};
      body +=
          call("Map", literal(known),
               fmt::format("Element e = {{{{0}}, {{0}}, {{0}}}}; map_{}(w, all, s, v, &e)", rule_names.at(map.rule)));
      body += "  GROUP_BARRIER();\n";
    }
    return fmt::format("DEVICE void update_maps(const Worker* w, Team all, Vectors v) {{\n{}}}\n", body);
  }

  /// The counts of instances and samples stay arguments, so that one kernel serves many calls.
  [[nodiscard]] std::string known_job() const {
    std::string body;
    const auto fix = [&](std::string_view field, int value) { body += fmt::format("  job.{} = {};\n", field, value); };
    fix("weights.length", job_.weights.length);
    fix("weights.interleave", job_.weights.interleave);
    fix("weights.shared", job_.weights.shared);
    fix("inputs", job_.inputs);
    fix("outputs", job_.outputs);
    fix("stored", job_.stored);
    fix("own_inputs", job_.own_inputs);
    fix("own_targets", job_.own_targets);
    fix("shuffled", job_.shuffled);
    fix("history", job_.history);
    fix("fresh", job_.fresh);
    fix("descends", job_.descends);
    fix("pulls", job_.pulls);
    fix("repeats", job_.repeats);
    fix("scalars", job_.scalars);
    fix("terms", job_.terms);
    for (const auto& [field, value] :
         {std::pair{"length", job_.length}, {"batch", job_.batch}, {"slices", job_.slices}, {"slice", job_.slice}}) {
      if (value == 1) fix(field, 1);
    }
    const std::vector<int>& words = pass_.tables.words();
    return (knows_tables() ? fmt::format("CONSTANT_ARRAY int known_tables[] = {{{}}};\n", fmt::join(words, ", "))
                           : "") +
           fmt::format("DEVICE Job known_job(Job job) {{\n{}  return job;\n}}\n", body);
  }

  [[nodiscard]] bool knows_tables() const { return unrolled_ && !neurons_ && !pass_.tables.words().empty(); }

  /// For each thread. Left alone, the compiler takes all that it can, and too few threads are resident to hide latency.
  [[nodiscard]] int registers(std::int64_t local_floats) const {
    if (holds_) return round_up(held_ + tuning_.registers_beside_weights, 8);
    if (placement_.signals == Home::thread)
      return (placement_.lanes == Lanes::instances && placement_.weights != Home::global) ||
                     pass_.slots * placement_.depth > tuning_.many_register_activations
                 ? tuning_.most_registers
             : pass_.outer.empty() ? tuning_.registers_private_inference
                                   : tuning_.registers_private_training;
    if (placement_.crew > 1)
      return job_.weights.instances * job_.slices <= tuning_.few_clusters ? tuning_.registers_few_clusters
                                                                          : tuning_.registers_many_clusters;
    if (neurons_)
      return placement_.weights == Home::global && pass_.outer.empty() ? tuning_.registers_streaming_gemv
                                                                       : tuning_.registers_gemv;
    // As many as local memory leaves room for, on a multiprocessor that has about a float of it for each register.
    const int least =
        placement_.lanes == Lanes::instances ? tuning_.least_registers_instances : tuning_.least_registers_samples;
    return static_cast<int>(
        std::clamp<std::int64_t>(local_floats / (placement_.columns * placement_.team), least, tuning_.most_registers));
  }

  [[nodiscard]] std::string sizes() const {
    std::string text;
    const auto define = [&](std::string_view name, const auto& value) {
      text += fmt::format("#define {} {}\n", name, value);
    };
    const auto flag = [&](std::string_view name, bool value) { define(name, value ? 1 : 0); };
    const auto space = [](Home home) { return home == Home::thread ? "" : home == Home::local ? "LOCAL" : "GLOBAL"; };
    const LocalMemory memory = local_memory(pass_, job_, placement_);
    const int threads = placement_.columns * placement_.team;
    const auto [tiles, across] = placement_.lanes == Lanes::samples ? outer_tiles(pass_, tuning_) : OuterTiles{0, 4};
    const Home weights = holds_ ? Home::global : placement_.weights;

    define("LANES", kernel_lanes(placement_.lanes));
    flag("LANES_ACROSS_NEURONS", neurons_);
    define("COLUMNS", placement_.columns);
    define("TEAM", placement_.team);
    define("CREW", placement_.crew);
    define("DEPTH", placement_.depth);
    define("TURN", placement_.turn());
    define("LEAST_GROUPS",
           std::clamp(tuning_.registers_per_sm / (threads * registers(memory.floats)), 1, tuning_.most_blocks_per_sm));
    define("GROUP_BARRIER()", placement_.crew > 1                                         ? "CREW_BARRIER()"
                              : placement_.team > 1 || placement_.lanes == Lanes::samples ? "BARRIER()"
                                                                                          : "(void)0");
    flag("UNROLLED", unrolled_);
    define("ACTIVATIONS_USED", fmt::format("{:#x}UL", activations_));

    define("MOST_TARGETS", most_targets_);

    define("SIGNALS", space(placement_.signals));
    flag("SIGNALS_IN_THREAD", placement_.signals == Home::thread);
    define("SLOTS", pass_.slots);
    define("DEPTH_STEP", placement_.signals == Home::thread ? 1 : placement_.columns);
    define("WEIGHTS", space(weights));
    flag("WEIGHTS_IN_THREAD", weights == Home::thread);
    flag("WEIGHTS_IN_LOCAL", weights == Home::local);
    define("VECTOR_FLOATS", round_up(std::max(job_.weights.length, 1), 4));
    define("HELD", held_);
    define("TABLES", knows_tables() ? "CONSTANT" : "GLOBAL const");
    define("KNOWN_TABLES", knows_tables() ? "known_tables" : "tables");
    define("PITCH", memory.pitch);
    define("SIGNAL_FLOATS", memory.signals);
    define("LOCAL_FLOATS", memory.floats);

    flag("HAS_FORWARD", !pass_.forward.empty());
    flag("LEARNS", !pass_.backward.empty());
    flag("CHANGES_WEIGHTS", job_.descends != 0 || !sweep_.update.empty());
    define("LONG_SUM_BLOCK", has_long_sums(sweep_) ? steps_in_a_block : 0);
    define("TALLIES", pass_.tallies);
    define("OUTER_SLOTS", pass_.outer_slots);
    define("TILES", tiles);
    define("TILE_ACROSS", across);
    define("TILE_ROUNDS", divide_up<std::int64_t>(tiles, threads));
    define("FIRST_TILE", pass_.tables.words().size());
    return text;
  }

  const Sweep& sweep_;
  const Tuning& tuning_;
  const Pass& pass_;
  const Job& job_;
  const Placement& placement_;
  bool neurons_;
  bool holds_;  // each thread keeps its share of the weights in registers
  bool unrolled_;
  std::vector<Block> outer_;  // those that no fold has taken over
  int held_ = 0;
  int most_targets_ = 1;
  std::uint64_t activations_ = 0;
  std::string holding_;
};

}  // namespace

std::string generate(const Sweep& sweep, const Tuning& tuning) { return Generator(sweep, tuning).text(); }

}  // namespace fascicle::gpu
