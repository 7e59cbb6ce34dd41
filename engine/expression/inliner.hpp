#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/expression/expression.hpp"
#include "engine/expression/syntax.hpp"

namespace fascicle::engine::expr {

/// What a text may use without defining it.
struct Surroundings {
  /// The value of a name, `delay` steps ago. It throws if it does not know the name.
  std::function<Value(const std::string& name, int delay, Position at)> read;
  /// Whether `read` knows the name, which then hides the constant `pi`.
  std::function<bool(const std::string& name)> has;
  int elements = 1;  ///< that a reduction goes over; with 0 there are no reductions
  int channels = 1;
  std::uint32_t site = 0;  ///< keeps this text's random draws apart from those of others
};

/// Runs a text symbolically: it inlines functions, unrolls loops, and turns branches into selections. Returns the value
/// of the last statement, which must be a term.
Value inline_text(const Block& text, const Surroundings& surroundings, Expression& expression);

using Constants = std::map<std::string, double>;

/// A function of a text, with all that it calls inlined.
struct Function {
  /// Appends its nodes to another expression, and returns its results there. Its random numbers are the same in all
  /// instances, and `site` keeps them apart from those of its other calls.
  std::vector<Value> operator()(Expression& into, std::span<const Value> arguments, int site) const;

  /// The salt in such a call of the draw that has this one in the body. It follows from the draws' order and not their
  /// places in the text, so that a comment or another indentation changes no random number.
  [[nodiscard]] int salt_in_call(int salt, int site) const;

  Position at;
  std::vector<std::string> parameters;
  Expression body;  ///< its first nodes are the parameters
  std::vector<Operand> results;
  std::map<int, int> draws;  ///< their numbers, by salt
};

/// What a text defines that has no result of its own.
struct Module {
  Constants constants;  ///< the numbers that its top level assigns
  std::map<std::string, Function> functions;
};

/// Inlines those of the `wanted` functions that the text has. At the top level, assigning to a name in `changes` gives
/// it the value from there.
Module inline_module(const Block& text, std::span<const std::string> wanted, const Constants& changes);

}  // namespace fascicle::engine::expr
