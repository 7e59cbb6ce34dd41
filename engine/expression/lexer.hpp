#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "engine/expression/syntax.hpp"

namespace fascicle::engine::expr {

struct Token {
  enum class Kind : std::uint8_t { name, number, string, symbol, newline, indent, dedent, end };

  Kind kind;
  Position at;
  std::string_view text{};
  double number = 0;
};

/// Splits the text as Python does, except that all of it may be indented. The last token is the `end`.
std::vector<Token> tokenize(std::string_view text);

}  // namespace fascicle::engine::expr
