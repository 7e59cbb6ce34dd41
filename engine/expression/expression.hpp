#pragma once

// The intermediate representation: a list of scalar operations in static single assignment form. Constants are folded
// and common subexpressions shared while it is built.

#include <array>
#include <bit>
#include <compare>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "engine/ir/steps.hpp"

namespace fascicle::engine::expr {

/// The opcodes that only an Expression has. Lowering turns them into slots and Reduce steps.
enum : std::uint8_t {
  input_code = OPCODES,  ///< a value from outside; its detail tells it from the others
  sum_code,              ///< each element gets the sum over its channel; the detail is the number of channels
  amax_code              ///< likewise the maximum
};

/// The result of an earlier node, or a constant.
struct Operand {
  [[nodiscard]] bool is_constant() const { return node == none; }
  [[nodiscard]] double constant() const { return std::bit_cast<double>(bits); }
  auto operator<=>(const Operand&) const = default;

  int node = none;
  std::uint64_t bits = 0;  ///< of the constant, so that a NaN equals itself
};

struct Node {
  /// The detail of an activation, and that of a draw.
  [[nodiscard]] ActivationFn function() const;
  [[nodiscard]] Draw draw() const;
  auto operator<=>(const Node&) const = default;

  int code = input_code;
  std::array<Operand, 3> operands{};  ///< those that the opcode does not take are the constant 0
  std::vector<int> detail{};          ///< the words of the struct that the opcode names
};

template <typename Struct>
std::vector<int> words_of(const Struct& value) {
  const auto words = std::bit_cast<std::array<int, sizeof value / sizeof(int)>>(value);
  return {words.begin(), words.end()};
}

class Expression;

/// An operand that knows its expression, so that arithmetic on it adds nodes there. A constant has no expression.
struct Value : Operand {
  Value(double constant = 0) : Operand{none, std::bit_cast<std::uint64_t>(constant)} {}
  Value(Expression& expression, Operand operand) : Operand(operand), expression(&expression) {}

  [[nodiscard]] bool is(double number) const { return is_constant() && constant() == number; }

  Expression* expression = nullptr;
};

/// Its nodes are in an order in which they can be computed. It describes one element; a step runs it for many.
class Expression {
 public:
  /// Appends the node as it is, unless the expression has it already.
  Value add(Node node);
  /// Returns a new value from outside.
  Value input() { return add({.detail = {size()}}); }

  [[nodiscard]] int size() const { return static_cast<int>(nodes_.size()); }
  [[nodiscard]] const Node& operator[](int node) const { return nodes_[node]; }
  [[nodiscard]] bool draws() const { return draws_; }

  /// The sum or maximum over the elements whose index is the same modulo `channels`.
  Value sum(Value terms, int channels = 1) { return add({sum_code, {terms}, {channels}}); }
  Value amax(Value terms, int channels = 1) { return add({amax_code, {terms}, {channels}}); }
  Value activation(const ActivationFn& function, Value a) { return add({activation_code, {a}, words_of(function)}); }
  Value draw(Draw how) { return add({draw_code, {}, words_of(how)}); }

 private:
  std::vector<Node> nodes_;
  std::map<Node, int> numbers_;
  bool draws_ = false;
};

/// Applies an arithmetic opcode. It folds constants in float64, and drops operations that change nothing.
Value compute(int code, Value a, Value b = 0, Value c = 0);

inline Value operator-(Value a) { return compute(negate_code, a); }
inline Value operator+(Value a, Value b) { return compute(add_code, a, b); }
inline Value operator-(Value a, Value b) { return compute(subtract_code, a, b); }
inline Value operator*(Value a, Value b) { return compute(multiply_code, a, b); }
inline Value operator/(Value a, Value b) { return compute(divide_code, a, b); }

// A comparison gives 1 or 0, and `select` takes any other number for true.
inline Value less(Value a, Value b) { return compute(less_code, a, b); }
inline Value equal(Value a, Value b) { return compute(equal_code, a, b); }
inline Value select(Value condition, Value yes, Value no) { return compute(select_code, condition, yes, no); }

// As in Python, these give `a` in a tie or if either is a NaN.
inline Value min(Value a, Value b) { return compute(min_code, a, b); }
inline Value max(Value a, Value b) { return compute(max_code, a, b); }

inline Value abs(Value a) { return compute(abs_code, a); }
inline Value floor(Value a) { return compute(floor_code, a); }
inline Value sqrt(Value a) { return compute(sqrt_code, a); }
inline Value exp(Value a) { return compute(exp_code, a); }
inline Value log(Value a) { return compute(log_code, a); }
inline Value sin(Value a) { return compute(sin_code, a); }
inline Value cos(Value a) { return compute(cos_code, a); }
/// A small whole exponent becomes products, and a half becomes a root.
Value power(Value base, Value exponent);

/// Reverse-mode differentiation. Given the loss's derivative by `result`, it adds the nodes for the derivative by each
/// node that exists now, and returns those. `index` is the element's index, which breaks the ties of a maximum.
std::vector<Value> differentiate(Expression& expression, Operand result, Value by_result, Value index);

}  // namespace fascicle::engine::expr
