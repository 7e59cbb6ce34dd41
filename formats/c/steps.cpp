// Writes a plan as loops over constant tables. All arithmetic but a plain sum is a call to a formula.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include "engine/ir/instructions.hpp"
#include "engine/lower/forward_steps.hpp"
#include "formats/c/code.hpp"
#include "formats/c/literals.hpp"

namespace fascicle::formats::c {
namespace {

using namespace engine;

std::string op_name(int op) {
#define NAMED(constant) {constant, #constant}
  static const std::map<int, std::string_view> names{NAMED(CONTRACT_SUM),
                                                     NAMED(CONTRACT_PRODUCT),
                                                     NAMED(CONTRACT_MIN),
                                                     NAMED(CONTRACT_MAX),
                                                     NAMED(CONTRACT_DISTANCE),
                                                     NAMED(CONTRACT_PROBOR),
                                                     NAMED(CONTRACT_UNWEIGHTED),
                                                     NAMED(POOL_MAX),
                                                     NAMED(POOL_MEAN),
                                                     NAMED(POOL_WINNER),
                                                     NAMED(POOL_CENTROID),
                                                     NAMED(POOL_BISECTOR),
                                                     NAMED(POOL_SOM),
                                                     NAMED(POOL_MOM),
                                                     NAMED(POOL_LOM)};
#undef NAMED
  return fmt::format("{}{}", names.at(reduction_of(op)), combines_by_min(op) ? " + COMBINE_MIN" : "");
}

class StepWriter {
 public:
  StepWriter(const Plan& plan, std::span<const float> weights)
      : plan_(plan), words_(plan.tables.words()), weights_(weights), pass_(empty_pass(plan)) {
    if (plan.draws) fail("a formula draws random numbers, which the C export cannot");
  }

  c::Steps write() && {
    line("  real* const slots = state->signals;");
    take_inputs();
    for (const Delay& delay : plan_.delays) load_history(delay);
    add_stuck_outputs(plan_.stuck_inputs);
    auto group = plan_.summary.groups.begin();
    for (const Settle& net : plan_.settle_steps) function_for(*group++, [&] { hopfield(net); });
    for (const Stage& stage : plan_.stages) function_for(*group++, [&] { complete(stage); });
    give_outputs();
    if (plan_.max_delay > 0) store_history();
    return {std::move(definitions_), std::move(body_), pass_.slots};
  }

 private:
  template <typename... Values>
  void line(fmt::format_string<Values...> form, Values&&... values) {
    body_ += fmt::format(form, std::forward<Values>(values)...) + '\n';
  }

  /// Defines a constant, and gives its name: the stem and the number of its kind.
  std::string constant(std::string_view type, const std::string& stem, std::string_view sizes, std::string_view value) {
    const std::string name = fmt::format("{}_{}", stem, ++counts_[stem]);
    definitions_ += fmt::format("static const {} {}{} = {};\n", type, name, sizes, value);
    return name;
  }

  template <typename Item>
  std::string table(std::string_view type, const std::string& stem, int count, const Item& item) {
    return constant(type, stem, fmt::format("[{}]", count), braced(items(count, item)));
  }

  /// An expression for the i-th, with no table if they are consecutive.
  template <typename Item>
  std::string element(const std::string& stem, int count, const Item& item) {
    for (int i = 1; i < count; ++i) {
      if (item(i) != item(0) + i) return table("int", stem, count, item) + "[i]";
    }
    return count == 0 || item(0) == 0 ? "i" : fmt::format("{} + i", item(0));
  }

  std::string element(const std::string& stem, Index index, int count) {
    return element(stem, count, [&](int i) { return plan_.tables.at(index, i); });
  }

  /// Makes a function of the lines that `fill` writes, and calls it.
  template <typename Fill>
  void function_for(const LinkGroup& group, const Fill& fill) {
    definitions_ +=
        fmt::format("\n// {}{}{}\n", literals(group.from), group.from.empty() ? "" : " to ", literals(group.to));
    std::string caller = std::exchange(body_, {});
    fill();
    const std::string name = fmt::format("link_group_{}", ++counts_["link_group"]);
    definitions_ += fmt::format("\nstatic void {}(real* slots) {{\n{}}}\n", name, body_);
    body_ = std::move(caller);
    line("  {}(slots);", name);
  }

  /// `value` through the formula `direction`, if there is any scaling.
  std::string rescaled(const char* direction, int scaling, int count, const std::string& value) {
    if (scaling == none) return value;
    definitions_ += "\n// For each column: centre, factor, shift and flags.\n";
    const std::string name = table("float", "scaling", count * SCALE_WORDS, [&](int i) {
      const int word = words_[scaling + i];
      return i % SCALE_WORDS == SCALE_WORDS - 1 ? fmt::to_string(word) : literal(std::bit_cast<float>(word));
    });
    line("  const Column by_{0} = {{slots, 0, {0}}};", name);
    return fmt::format("{}(by_{}, 0, i, {})", direction, name, value);
  }

  void take_inputs() {
    line("  for (int i = 0; i < {}; ++i) slots[{} + i] = {};", plan_.inputs, plan_.first_input,
         rescaled("scaled", plan_.input_scaling, plan_.inputs, "inputs[i]"));
  }

  void give_outputs() {
    const auto count = static_cast<int>(plan_.outputs.size());
    const std::string slot = element("outputs", count, [&](int i) { return plan_.outputs[i].slot; });
    line("  for (int i = 0; i < {}; ++i) outputs[i] = {};", count,
         rescaled("unscaled", plan_.output_scaling, count, fmt::format("slots[{}]", slot)));
  }

  void load_history(const Delay& delay) {
    line("  for (int i = 0; i < {}; ++i) slots[{} + i] = state->history[(state->clock + {}) % {}][{}];  // delay {}",
         delay.count, delay.first, plan_.max_delay - delay.steps, plan_.max_delay,
         element("recalled", delay.columns, delay.count), delay.steps);
  }

  void store_history() {
    line("  for (int i = 0; i < {}; ++i) state->history[state->clock][i] = slots[{}];", plan_.history_width,
         element("remembered", plan_.remembered, plan_.history_width));
    line("  state->clock = (state->clock + 1) % {};", plan_.max_delay);
  }

  void add_stuck_outputs(const StuckNeurons& stuck) {
    for (int i = 0; i < stuck.count; ++i) {
      if (weights_[stuck.position + i] == 0) continue;
      line("  slots[{}] = {};  // stuck", plan_.tables.at(stuck.slots, i),
           literal(weights_[stuck.position + stuck.count + i]));
    }
  }

  void hopfield(const Settle& net) {
    std::vector<float> own;
    const auto take = [&](int position, int count) {
      if (position == none) return none;
      own.insert(own.end(), &weights_[position], &weights_[position] + count);
      return static_cast<int>(own.size()) - count;
    };
    const std::array places{take(net.weight, net.count * net.count), take(net.bias, net.count),
                            take(net.stuck, net.count)};
    const std::string weights = table("float", "weights", static_cast<int>(own.size()), [&](int i) { return own[i]; });
    line("  const Column col = {{slots, {}, {}}};", weights,
         table("float", "orders", net.rounds * net.count, [&](int i) { return words_[net.orders + i]; }));
    line("  const Settle net = {{{}, {}, {}, 0, {}, {}, {}}};", net.first, net.count, fmt::join(places, ", "),
         net.rounds, literal(net.low), literal(net.high));
    line("  settle(col, net);");
  }

  void complete(const Stage& stage) {
    for (const Contraction& contraction : stage.contractions) {
      line("  for (int t = 0; t < {}; ++t) {{", contraction.links.targets);
      is_windowed(contraction.links) ? window(contraction)
      : is_pool(contraction)         ? pool(contraction)
                                     : links(contraction);
      end(contraction);
      line("  }}");
    }
    engine::Steps steps;
    Stage healthy = stage;
    healthy.stuck = {};
    ForwardSteps(plan_, pass_, steps).add_stage(healthy);
    for (const Step& step : steps) {
      if (const std::optional<Reduce> each = as_elementwise(step)) elementwise(*each);
    }
    add_stuck_outputs(stage.stuck);
  }

  void elementwise(const Reduce& step) {
    const int count = step.terms.count;
    std::string body = print_element(step, pass_.tables, [&](Index index) {
      return element("indices", count, [&](int i) { return pass_.tables.at(index, i); });
    });
    for (std::size_t at = 0; (at = body.find("infinity()")) != std::string::npos;) body.replace(at, 10, "INFINITY");
    const bool reduces = step.op != REDUCE_NONE;
    const std::string name = fmt::format("element_{}", ++counts_["element"]);
    definitions_ += fmt::format(
        "\nstatic {} {}(real* slots, int i) {{\n  const Column col = {{slots, 0, 0}};\n  (void)col, (void)i;\n{}}}\n",
        reduces ? "real" : "void", name, body);
    const std::string call = fmt::format("{}(slots, i)", name);
    if (!reduces) return line("  for (int i = 0; i < {}; ++i) {};", count, call);
    const char* const op = step.op == REDUCE_SUM ? "REDUCE_SUM" : "REDUCE_MAX";
    line("  for (int i = 0; i < {}; ++i) slots[{} + i] = reduce_identity({});", step.channels, step.target, op);
    line("  for (int i = 0; i < {0}; ++i) slots[{1}] = reduce_pair({2}, slots[{1}], {3});", count,
         step.channels == 1 ? fmt::to_string(step.target) : fmt::format("{} + i % {}", step.target, step.channels), op,
         call);
  }

  /// Blocks that share weights get the same table.
  const std::string& flat_weights(const LinkBlock& links, int count) {
    std::string& name = stored_[links.weight].name;
    if (name.empty()) name = table("float", "weights", count, [&](int i) { return weights_[links.weight + i]; });
    return name;
  }

  /// An expression for the weight from source k to target t.
  std::string dense_weight(const LinkBlock& links) {
    Stored& stored = stored_[links.weight];
    const std::array strides{links.target_stride, links.source_stride};
    if (stored.name.empty()) {
      const auto row = [&](int t) {
        const auto weight = [&](int k) { return weights_[links.weight + t * strides[0] + k * strides[1]]; };
        return braced(items(links.sources, weight), 2);
      };
      const std::string sizes = fmt::format("[{}][{}]", links.targets, links.sources);
      stored = {constant("float", "weights", sizes, braced(items(links.targets, row))), strides};
    }
    return stored.name + (stored.strides == strides ? "[t][k]" : "[k][t]");
  }

  void links(const Contraction& contraction) {
    const LinkBlock& links = contraction.links;
    line("    real u = 0;");
    if (plan_.tables.link_count(links) == 0) return;
    if (!is_sparse(links)) {
      return gather(contraction, "0", fmt::to_string(links.sources), dense_weight(links),
                    fmt::format("{} + k", links.source));
    }
    const auto count = static_cast<int>(plan_.tables.link_count(links));
    const auto start = [&](int t) { return plan_.tables.first_link(links, t); };
    const auto source = [&](int j) { return plan_.tables.source_of(links, j); };
    const auto weight_of = [&](int j) { return plan_.tables.weight_of(links, j) - links.weight; };
    const std::string starts = table("int", "starts", links.targets + 1, start);
    const std::string sources = table("int", "sources", count, source);
    const std::string index = links.weight_index == none ? "k" : table("int", "weight_index", count, weight_of) + "[k]";
    gather(contraction, starts + "[t]", starts + "[t + 1]", fmt::format("{}[{}]", flat_weights(links, count), index),
           sources + "[k]");
  }

  void gather(const Contraction& contraction, const std::string& first, const std::string& end,
              const std::string& weight, const std::string& source) {
    const std::string loop = fmt::format("for (int k = {}; k < {}; ++k)", first, end);
    if (contraction.op == CONTRACT_SUM) return line("    {} u += {} * slots[{}];", loop, weight, source);
    const std::string kind = op_name(contraction.op);
    line("    {} {{", loop);
    line("      const real term = contract_term({}, {}, slots[{}]);", kind, weight, source);
    line("      u = k == {} ? term : contract_combine({}, u, term);", first, kind);
    line("    }}");
    line("    u = contract_finish({}, u);", kind);
  }

  void window(const Contraction& contraction) {
    const ConvGeometry s = plan_.tables.geometry(contraction.links);
    const int count = s.channels * s.height * s.width * s.source_channels;
    line("    const Column col = {{slots, {}, 0}};",
         is_pool(contraction) ? "0" : flat_weights(contraction.links, count));
    LinkBlock links = contraction.links;
    links.weight = links.window = 0;
    const std::string open = fmt::format("{{{}, {}, 0, -1, EPILOGUE_NONE, -1, -1, -1, {{0, 0, -1, {{0}}}}}}",
                                         fields_of(links), op_name(contraction.op));
    line("    const ConvGeometry s = {};", constant("ConvGeometry", "window", "", fields_of(s)));
    line("    const WindowRange down = window_rows(s, t / s.channels / s.columns);");
    line("    const WindowRange across = window_columns(s, t / s.channels % s.columns);");
    line("    real u = contract_window(col, {}, s, down, across, t, t % s.channels);",
         constant("Contraction", "contraction", "", open));
  }

  void pool(const Contraction& contraction) {
    const std::string links = constant("LinkBlock", "links", "", fields_of(contraction.links));
    line("    const Column col = {{slots, 0, 0}};");
    switch (contraction.op) {
      case POOL_WINNER: return line("    real u = winner_of(col, {}, t == 1);", links);
      case POOL_CENTROID: return line("    real u = centroid_of(col, {});", links);
      case POOL_BISECTOR: return line("    real u = bisector_of(col, {});", links);
      default: return line("    real u = peak_of(col, {}, {});", links, op_name(contraction.op));
    }
  }

  void end(const Contraction& contraction) {
    const LinkBlock& links = contraction.links;
    if (contraction.accumulate != 0) line("    u += slots[{} + t];", links.target);
    if (contraction.bias != none) {
      const int count = plan_.tables.geometry(links).channels;
      line("    u += {}[{}];", table("float", "biases", count, [&](int i) { return weights_[contraction.bias + i]; }),
           count == links.targets ? "t" : fmt::format("t % {}", count));
    }
    const std::string output = contraction.epilogue != EPILOGUE_ACTIVATE ? "u"
                               : contraction.functions == none           ? activated(contraction.function)
                                                                         : each_activated(contraction);
    line("    slots[{} + t] = {};", links.target, output);
  }

  [[nodiscard]] std::string parameters_of(const ActivationFn& function) const {
    const auto count = static_cast<int>(kinds_[function.kind].parameters.size());
    return braced(items(count, [&](int i) { return function.p[i]; }));
  }

  std::string activated(const ActivationFn& function) {
    if (function.limit >= 0) line("    u = clamped(u, -{0}, {0});", literal(std::abs(function.limit)));
    if (function.kind == linear_kind && function.p[0] == 1) return "u";
    const std::string& kind = kinds_[function.kind].kind;
    return fmt::format("{}_at(u, {}).y", kind, constant("real", kind, "[]", parameters_of(function)));
  }

  std::string each_activated(const Contraction& contraction) {
    const auto curve = [&](int t) {
      std::array<int, ACTIVATION_FN_WORDS> words{};
      std::copy_n(&words_[contraction.functions + t * ACTIVATION_FN_WORDS], ACTIVATION_FN_WORDS, words.begin());
      const auto function = std::bit_cast<ActivationFn>(words);
      return fmt::format("{{{}_at, {}, {}}}", kinds_[function.kind].kind,
                         function.limit < 0 ? "INFINITY" : literal(function.limit), parameters_of(function));
    };
    const char* const type = "struct { Dual (*at)(real u, const real* p); real limit; real p[4]; }";
    return fmt::format("{0}[t].at(clamped(u, -{0}[t].limit, {0}[t].limit), {0}[t].p).y",
                       table(type, "activations", contraction.links.targets, curve));
  }

  struct Stored {
    std::string name;
    std::array<int, 2> strides{};  ///< of the dense block whose targets are its rows
  };

  const Plan& plan_;
  const std::vector<int>& words_;
  std::span<const float> weights_;
  Pass pass_;  // it takes the slots and the instructions of element-wise steps
  std::vector<Activation> kinds_ = activations();
  std::map<int, Stored> stored_;       // by position
  std::map<std::string, int> counts_;  // by stem
  std::string definitions_;
  std::string body_;
};

}  // namespace

c::Steps steps_of(const Plan& plan, std::span<const float> weights) { return StepWriter(plan, weights).write(); }

}  // namespace fascicle::formats::c
