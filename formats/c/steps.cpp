// Writes a plan as loops over constant tables. All arithmetic but a plain sum is a call to a formula.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include "formats/c/code.hpp"
#include "formats/c/literals.hpp"

namespace fascicle::formats::c {
namespace {

using namespace engine;

std::string fold_name(int fold) {
#define NAMED(constant) {constant, #constant}
  static const std::map<int, std::string_view> names{
      NAMED(FOLD_SUM),      NAMED(FOLD_PRODUCT),  NAMED(FOLD_MIN), NAMED(FOLD_MAX),  NAMED(FOLD_DISTANCE),
      NAMED(FOLD_PROBOR),   NAMED(FOLD_SIGNALS),  NAMED(POOL_MAX), NAMED(POOL_MEAN), NAMED(POOL_WINNER),
      NAMED(POOL_CENTROID), NAMED(POOL_BISECTOR), NAMED(POOL_SOM), NAMED(POOL_MOM),  NAMED(POOL_LOM)};
#undef NAMED
  return fmt::format("{}{}", names.at(gather_of(fold)), combines_by_min(fold) ? " + FOLD_CLIPS" : "");
}

class StepWriter {
 public:
  StepWriter(const Plan& plan, std::span<const float> weights)
      : plan_(plan), words_(plan.tables.words()), weights_(weights) {}

  Steps write() && {
    line("  real* const slots = state->signals;");
    take_inputs();
    for (const Delay& delay : plan_.delays) recall(delay);
    pin(plan_.input_pins);
    auto group = plan_.summary.groups.begin();
    for (const Relax& net : plan_.relaxations) function_for(*group++, [&] { relax(net); });
    for (const Stage& stage : plan_.stages) function_for(*group++, [&] { complete(stage); });
    give_outputs();
    if (plan_.depth > 0) remember();
    return {std::move(definitions_), std::move(body_)};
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

  void recall(const Delay& delay) {
    line("  for (int i = 0; i < {}; ++i) slots[{} + i] = state->history[(state->clock + {}) % {}][{}];  // delay {}",
         delay.count, delay.first, plan_.depth - delay.steps, plan_.depth,
         element("recalled", delay.columns, delay.count), delay.steps);
  }

  void remember() {
    line("  for (int i = 0; i < {}; ++i) state->history[state->clock][i] = slots[{}];", plan_.width,
         element("remembered", plan_.remembered, plan_.width));
    line("  state->clock = (state->clock + 1) % {};", plan_.depth);
  }

  void pin(const Pins& pins) {
    for (int i = 0; i < pins.count; ++i) {
      if (weights_[pins.position + i] == 0) continue;
      line("  slots[{}] = {};  // stuck", plan_.tables.at(pins.slots, i),
           literal(weights_[pins.position + pins.count + i]));
    }
  }

  void relax(const Relax& net) {
    std::vector<float> own;
    const auto take = [&](int position, int count) {
      if (position == none) return none;
      own.insert(own.end(), &weights_[position], &weights_[position] + count);
      return static_cast<int>(own.size()) - count;
    };
    const std::array places{take(net.weight, net.count * net.count), take(net.bias, net.count),
                            take(net.pins, net.count)};
    const std::string weights = table("float", "weights", static_cast<int>(own.size()), [&](int i) { return own[i]; });
    line("  const Column at = {{slots, {}, {}}};", weights,
         table("float", "orders", net.rounds * net.count, [&](int i) { return words_[net.orders + i]; }));
    line("  const Relax net = {{{}, {}, {}, 0, {}, {}, {}}};", net.first, net.count, fmt::join(places, ", "),
         net.rounds, literal(net.low), literal(net.high));
    line("  settle(at, net);");
  }

  void complete(const Stage& stage) {
    for (const Fold& fold : stage.folds) {
      line("  for (int t = 0; t < {}; ++t) {{", fold.block.targets);
      is_windowed(fold.block) ? window(fold) : is_pool(fold) ? pool(fold) : links(fold);
      end(fold);
      line("  }}");
    }
    if (!stage.softmaxes.empty()) line("  const Column at = {{slots, 0, 0}};");
    for (const Softmax& group : stage.softmaxes) {
      line("  normalise(at, {});", constant("Softmax", "softmax", "", fields_of(group)));
    }
    pin(stage.pins);
  }

  /// Blocks that share weights get the same table.
  const std::string& flat_weights(const Block& block, int count) {
    std::string& name = stored_[block.weight].name;
    if (name.empty()) name = table("float", "weights", count, [&](int i) { return weights_[block.weight + i]; });
    return name;
  }

  /// An expression for the weight from source k to target t.
  std::string dense_weight(const Block& block) {
    Stored& stored = stored_[block.weight];
    const std::array strides{block.target_stride, block.source_stride};
    if (stored.name.empty()) {
      const auto row = [&](int t) {
        const auto weight = [&](int k) { return weights_[block.weight + t * strides[0] + k * strides[1]]; };
        return braced(items(block.sources, weight), 2);
      };
      const std::string sizes = fmt::format("[{}][{}]", block.targets, block.sources);
      stored = {constant("float", "weights", sizes, braced(items(block.targets, row))), strides};
    }
    return stored.name + (stored.strides == strides ? "[t][k]" : "[k][t]");
  }

  void links(const Fold& fold) {
    const Block& block = fold.block;
    line("    real u = 0;");
    if (plan_.tables.link_count(block) == 0) return;
    if (!is_listed(block)) {
      return gather(fold, "0", fmt::to_string(block.sources), dense_weight(block), fmt::format("{} + k", block.source));
    }
    const auto count = static_cast<int>(plan_.tables.link_count(block));
    const auto start = [&](int t) { return plan_.tables.first_link(block, t); };
    const auto source = [&](int j) { return plan_.tables.source_of(block, j); };
    const auto pick = [&](int j) { return plan_.tables.weight_of(block, j) - block.weight; };
    const std::string starts = table("int", "starts", block.targets + 1, start);
    const std::string sources = table("int", "sources", count, source);
    const std::string index = block.picks == none ? "k" : table("int", "picks", count, pick) + "[k]";
    gather(fold, starts + "[t]", starts + "[t + 1]", fmt::format("{}[{}]", flat_weights(block, count), index),
           sources + "[k]");
  }

  void gather(const Fold& fold, const std::string& first, const std::string& end, const std::string& weight,
              const std::string& source) {
    const std::string loop = fmt::format("for (int k = {}; k < {}; ++k)", first, end);
    if (fold.fold == FOLD_SUM) return line("    {} u += {} * slots[{}];", loop, weight, source);
    const std::string kind = fold_name(fold.fold);
    line("    {} {{", loop);
    line("      const real term = fold_term({}, {}, slots[{}]);", kind, weight, source);
    line("      u = k == {} ? term : fold_step({}, u, term);", first, kind);
    line("    }}");
    line("    u = fold_end({}, u);", kind);
  }

  void window(const Fold& fold) {
    const Sliding s = plan_.tables.sliding(fold.block);
    const int count = s.channels * s.height * s.width * s.source_channels;
    line("    const Column at = {{slots, {}, 0}};", is_pool(fold) ? "0" : flat_weights(fold.block, count));
    Block block = fold.block;
    block.weight = block.window = 0;
    const std::string open = fmt::format("{{{}, {}, 0, -1, END_OPEN, -1, -1, -1, {{0, 0, -1, {{0}}}}}}",
                                         fields_of(block), fold_name(fold.fold));
    line("    const Sliding s = {};", constant("Sliding", "window", "", fields_of(s)));
    line("    const Reach down = reach_down(s, t / s.channels / s.columns);");
    line("    const Reach across = reach_across(s, t / s.channels % s.columns);");
    line("    real u = fold_window(at, {}, s, down, across, t, t % s.channels);", constant("Fold", "fold", "", open));
  }

  void pool(const Fold& fold) {
    const std::string block = constant("Block", "block", "", fields_of(fold.block));
    line("    const Column at = {{slots, 0, 0}};");
    switch (fold.fold) {
      case POOL_WINNER: return line("    real u = winner_of(at, {}, t == 1);", block);
      case POOL_CENTROID: return line("    real u = centroid_of(at, {});", block);
      case POOL_BISECTOR: return line("    real u = bisector_of(at, {});", block);
      default: return line("    real u = peak_of(at, {}, {});", block, fold_name(fold.fold));
    }
  }

  void end(const Fold& fold) {
    const Block& block = fold.block;
    if (fold.adds != 0) line("    u += slots[{} + t];", block.target);
    if (fold.bias != none) {
      const int count = plan_.tables.sliding(block).channels;
      line("    u += {}[{}];", table("float", "biases", count, [&](int i) { return weights_[fold.bias + i]; }),
           count == block.targets ? "t" : fmt::format("t % {}", count));
    }
    const std::string output = fold.ending != END_ACTIVATE ? "u"
                               : fold.functions == none    ? activated(fold.function)
                                                           : each_activated(fold);
    line("    slots[{} + t] = {};", block.target, output);
  }

  [[nodiscard]] std::string parameters_of(const Function& function) const {
    const auto count = static_cast<int>(kinds_[function.kind].parameters.size());
    return braced(items(count, [&](int i) { return function.p[i]; }));
  }

  std::string activated(const Function& function) {
    if (function.limit >= 0) line("    u = clamped(u, -{0}, {0});", literal(std::abs(function.limit)));
    if (function.kind == linear_kind && function.p[0] == 1) return "u";
    const std::string& kind = kinds_[function.kind].kind;
    return fmt::format("{}_at(u, {}).y", kind, constant("real", kind, "[]", parameters_of(function)));
  }

  std::string each_activated(const Fold& fold) {
    const auto curve = [&](int t) {
      std::array<int, FUNCTION_WORDS> words{};
      std::copy_n(&words_[fold.functions + t * FUNCTION_WORDS], FUNCTION_WORDS, words.begin());
      const auto function = std::bit_cast<Function>(words);
      return fmt::format("{{{}_at, {}, {}}}", kinds_[function.kind].kind,
                         function.limit < 0 ? "INFINITY" : literal(function.limit), parameters_of(function));
    };
    const char* const type = "struct { Response (*at)(real u, const real* p); real limit; real p[4]; }";
    return fmt::format("{0}[t].at(clamped(u, -{0}[t].limit, {0}[t].limit), {0}[t].p).y",
                       table(type, "activations", fold.block.targets, curve));
  }

  struct Stored {
    std::string name;
    std::array<int, 2> strides{};  ///< of the dense block whose targets are its rows
  };

  const Plan& plan_;
  const std::vector<int>& words_;
  std::span<const float> weights_;
  std::vector<Activation> kinds_ = activations();
  std::map<int, Stored> stored_;       // by position
  std::map<std::string, int> counts_;  // by stem
  std::string definitions_;
  std::string body_;
};

}  // namespace

Steps steps_of(const Plan& plan, std::span<const float> weights) { return StepWriter(plan, weights).write(); }

}  // namespace fascicle::formats::c
