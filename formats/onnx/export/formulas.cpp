// A formula's operations as ONNX nodes. Their operands broadcast, so a number or a group of one neuron stays small.
#include <numbers>

#include "engine/runtime/fail.hpp"
#include "formats/io/text.hpp"
#include "formats/onnx/export/group_values.hpp"

namespace fascicle::formats::onnx {
namespace {

Wire choice(const char* comparison, const Wire& a, const Wire& b, const Wire& yes, const Wire& no) {
  return apply("Where", {apply(comparison, {a, b}), yes, no});
}

Wire angle_of(const Wire& y, const Wire& x) {
  constexpr double pi = std::numbers::pi;
  const Wire half_turn = if_less(y, 0, -pi, pi);
  const Wire on_the_axis = if_less(0, y * y, half_turn / 2, 0);
  return if_less(0, x * x, apply("Atan", {y / x}) + if_less(x, 0, half_turn, 0), on_the_axis);
}

/// Nothing for an opcode that is not arithmetic. At least one operand is no number, or it would have been folded.
std::optional<Wire> arithmetic_of(int code, const Wire& a, const Wire& b, const Wire& c) {
  switch (code) {
    case engine::negate_code: return apply("Neg", {a});
    case engine::abs_code: return apply("Abs", {a});
    case engine::floor_code: return apply("Floor", {a});
    case engine::sqrt_code: return apply("Sqrt", {a});
    case engine::exp_code: return apply("Exp", {a});
    case engine::log_code: return apply("Log", {a});
    case engine::sin_code: return apply("Sin", {a});
    case engine::cos_code: return apply("Cos", {a});
    case engine::add_code: return a + b;
    case engine::subtract_code: return a - b;
    case engine::multiply_code: return a * b;
    case engine::divide_code: return a / b;
    case engine::modulo_code: return a - apply("Floor", {a / b}) * b;
    case engine::power_code: return apply("Pow", {a, b});
    case engine::atan2_code: return angle_of(a, b);
    case engine::min_code: return if_less(b, a, b, a);
    case engine::max_code: return if_less(a, b, b, a);
    case engine::less_code: return if_less(a, b, 1, 0);
    case engine::at_most_code: return choice("LessOrEqual", a, b, 1, 0);
    case engine::equal_code: return choice("Equal", a, b, 1, 0);
    case engine::select_code: return choice("Equal", a, 0, c, b);
    default: return std::nullopt;
  }
}

/// Reduces over the neurons whose index is the same modulo `channels`.
Wire reduction_of(GroupValues& values, const char* op, const Wire& terms, Int size, Int channels) {
  Writer& writer = values.writer;
  const Wire all = values.expanded(terms, size);
  if (channels == 1) return writer.reduce(op, all, 1, true);
  const Wire each = writer.reduce(op, writer.reshape(all, {0, size / channels, channels}), 1, false);
  return writer.node("Tile", {each, writer.integers({1, size / channels})});
}

}  // namespace

Wire formula_of(GroupValues& values, int group, const Wire& potential) {
  const engine::Formula& formula = *values.resolved.groups[group].formula;
  const Neurons& neurons = values.network.neurons[group];
  const auto size = Int(neurons.size);
  Wires results(formula.expression.size());
  if (formula.potential) results[formula.potential->node] = potential;
  for (const engine::Formula::Read& read : formula.reads)
    results[read.value.node] = values.flat(read.group, read.delay);
  const auto wire = [&](const engine::expr::Operand& operand) {
    return operand.is_constant() ? Wire(operand.constant()) : results[operand.node];
  };

  for (int i = 0; i < formula.expression.size(); ++i) {
    const engine::expr::Node& node = formula.expression[i];
    const Wire a = wire(node.operands[0]);
    if (node.code == engine::activation_code) {
      results[i] = activation_of(node.function(), a.number ? values.expanded(a, 1) : a);
    } else if (node.code == engine::expr::sum_code || node.code == engine::expr::amax_code) {
      const char* const op = node.code == engine::expr::sum_code ? "ReduceSum" : "ReduceMax";
      results[i] = reduction_of(values, op, a, size, node.detail[0]);
    } else if (const auto result = arithmetic_of(node.code, a, wire(node.operands[1]), wire(node.operands[2]))) {
      results[i] = *result;
    } else if (node.code != engine::expr::input_code) {
      engine::fail("the formula of {} draws random numbers, which ONNX would not draw from our seed",
                   quote(neurons.name));
    }
  }
  return values.expanded(wire(formula.result), size);
}

}  // namespace fascicle::formats::onnx
