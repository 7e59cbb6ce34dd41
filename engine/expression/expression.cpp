#include "engine/expression/expression.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <stdexcept>

namespace fascicle::engine::expr {
namespace {

double folded(int code, double a, double b, double c) {
  switch (code) {
    case negate_code: return -a;
    case abs_code: return std::abs(a);
    case floor_code: return std::floor(a);
    case sqrt_code: return std::sqrt(a);
    case exp_code: return std::exp(a);
    case log_code: return std::log(a);
    case sin_code: return std::sin(a);
    case cos_code: return std::cos(a);
    case add_code: return a + b;
    case subtract_code: return a - b;
    case multiply_code: return a * b;
    case divide_code: return a / b;
    case modulo_code: {
      const double rest = std::fmod(a, b);
      return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case power_code: return std::pow(a, b);
    case atan2_code: return std::atan2(a, b);
    case min_code: return b < a ? b : a;
    case max_code: return a < b ? b : a;
    case less_code: return a < b ? 1 : 0;
    case at_most_code: return a <= b ? 1 : 0;
    case equal_code: return a == b ? 1 : 0;
    case chain_code: return a == 0 || b == 0 ? 0 : a * b;
    case select_code: return a == 0 ? c : b;
    default: throw std::logic_error("this opcode is not arithmetic");
  }
}

/// The identities that hold for NaN and the infinities too.
std::optional<Value> simplified(int code, Value a, Value b, Value c) {
  if (code == select_code && a.is_constant()) return a.is(0) ? c : b;
  if (code == select_code && Operand(b) == Operand(c)) return b;
  if (code == chain_code && (a.is(0) || b.is(0))) return 0;
  const bool multiplies = code == multiply_code || code == chain_code;
  if (((code == add_code || code == subtract_code) && b.is(0)) || ((multiplies || code == divide_code) && b.is(1)))
    return a;
  if ((code == add_code && a.is(0)) || (multiplies && a.is(1))) return b;
  return std::nullopt;
}

template <typename Struct>
Struct from_words(const std::vector<int>& detail) {
  std::array<int, sizeof(Struct) / sizeof(int)> words{};
  std::ranges::copy(detail, words.begin());
  return std::bit_cast<Struct>(words);
}

}  // namespace

ActivationFn Node::function() const { return from_words<ActivationFn>(detail); }

Draw Node::draw() const { return from_words<Draw>(detail); }

Value Expression::add(Node node) {
  draws_ = draws_ || node.code == draw_code;
  const auto [found, is_new] = numbers_.emplace(node, size());
  if (is_new) nodes_.push_back(std::move(node));
  return {*this, {found->second}};
}

Value compute(int code, Value a, Value b, Value c) {
  if (const std::optional<Value> simple = simplified(code, a, b, c)) return *simple;
  if (code == chain_code && b.is_constant() && std::isfinite(b.constant())) code = multiply_code;
  for (const Value& operand : {a, b, c}) {
    if (!operand.is_constant()) return operand.expression->add({code, {a, b, c}});
  }
  return folded(code, a.constant(), b.constant(), c.constant());
}

Value power(Value base, Value exponent) {
  constexpr double max_by_products = 64;
  const double size = std::abs(exponent.constant());
  const bool simple = size == 0.5 || (size <= max_by_products && size == std::floor(size));
  if (base.is_constant() || !exponent.is_constant() || !simple) return compute(power_code, base, exponent);
  Value result = size == 0.5 ? sqrt(base) : 1;
  for (auto bits = static_cast<unsigned>(size); bits != 0; bits /= 2) {
    if (bits % 2 != 0) result = result * base;
    if (bits > 1) base = base * base;
  }
  return exponent.constant() < 0 ? 1 / result : result;
}

}  // namespace fascicle::engine::expr
