// Reverse-mode differentiation of an expression. At a kink the derivative is that of the branch that is taken, and a
// tie goes to the first operand or element.

#include <limits>

#include "engine/expression/expression.hpp"

namespace fascicle::engine::expr {
namespace {

Value chain(Value by_result, Value partial) { return compute(chain_code, by_result, partial); }

Value activation_derivative(Expression& expression, const Node& node, Value y) {
  const ActivationFn function = node.function();
  if (function.kind == sigmoid_kind) return (y - y * y) * function.p[0];
  if (function.kind == tanh_kind) return (1 - y * y) * function.p[0];
  if (function.kind == relu_kind) return less(0, y) * function.p[0];
  return expression.add({activation_derivative_code, node.operands, node.detail});
}

/// Returns what the derivative `by` the node's result `y` contributes to the derivative by each of its operands.
std::array<Value, 3> pull_back(Expression& expression, const Node& node, Value y, Value by, Value index) {
  const Value a(expression, node.operands[0]);
  const Value b(expression, node.operands[1]);
  switch (node.code) {
    case negate_code: return {-by};
    case abs_code: return {chain(by, less(0, a) - less(a, 0))};
    case sqrt_code: return {chain(by, 0.5 / y)};
    case exp_code: return {chain(by, y)};
    case log_code: return {chain(by, 1 / a)};
    case sin_code: return {chain(by, cos(a))};
    case cos_code: return {chain(by, -sin(a))};
    case add_code: return {by, by};
    case subtract_code: return {by, -by};
    case multiply_code: return {chain(by, b), chain(by, a)};
    case divide_code: return {chain(by, 1 / b), chain(by, -y / b)};
    case modulo_code: return {by, chain(by, (y - a) / b)};
    case power_code: return {chain(by, chain(b, power(a, b - 1))), chain(by, chain(y, log(a)))};
    case atan2_code: return {chain(by, b / (a * a + b * b)), chain(by, -a / (a * a + b * b))};
    case min_code: return {select(less(b, a), 0, by), select(less(b, a), by, 0)};
    case max_code: return {select(less(a, b), 0, by), select(less(a, b), by, 0)};
    case select_code: return {0, select(a, by, 0), select(a, 0, by)};
    case activation_code: return {chain(by, activation_derivative(expression, node, y))};
    case sum_code: return {expression.sum(by, node.detail[0])};
    case amax_code: {
      const int channels = node.detail[0];
      const Value first =
          -expression.amax(select(equal(a, y), -index, -std::numeric_limits<double>::infinity()), channels);
      return {select(equal(index, first), expression.sum(by, channels), 0)};
    }
    default: return {};  // it is piecewise constant, or has no operands
  }
}

}  // namespace

std::vector<Value> differentiate(Expression& expression, Operand result, Value by_result, Value index) {
  std::vector<Value> by(expression.size());
  if (result.is_constant()) return by;
  by[result.node] = by_result;
  for (int number = result.node; number >= 0; --number) {
    if (by[number].is(0)) continue;
    const Node node = expression[number];  // a copy, since the expression grows
    const std::array<Value, 3> parts = pull_back(expression, node, {expression, {number}}, by[number], index);
    for (std::size_t k = 0; k < parts.size(); ++k) {
      if (const int operand = node.operands[k].node; operand != none) by[operand] = by[operand] + parts[k];
    }
  }
  return by;
}

}  // namespace fascicle::engine::expr
