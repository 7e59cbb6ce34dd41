#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "engine/expression/expression.hpp"
#include "engine/expression/syntax.hpp"

namespace fascicle::engine::expr {

/// What a text may use without defining it.
struct Surroundings {
  /// The value of a name, `delay` steps ago. It throws if it does not know the name.
  std::function<Value(const std::string& name, int delay, Position at)> read;
  /// Whether `read` knows the name, which then hides the constant `pi`.
  std::function<bool(const std::string& name)> has;
  int elements = 1;  ///< that a reduction goes over
  int channels = 1;
  std::uint32_t site = 0;  ///< keeps this text's random draws apart from those of others
};

/// Runs a text symbolically: it inlines functions, unrolls loops, and turns branches into selections. Returns the value
/// of the last statement, which must be a term.
Value inline_text(const Block& text, const Surroundings& surroundings, Expression& expression);

}  // namespace fascicle::engine::expr
