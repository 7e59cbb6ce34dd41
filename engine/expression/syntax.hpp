#pragma once

// The syntax tree of the expression language, a subset of Python over real numbers. docs/formulas.md defines it.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/runtime/fail.hpp"

namespace fascicle::engine::expr {

// The limits keep any text from taking long or from overflowing the stack.
constexpr std::size_t max_text_bytes = 65536;
constexpr int max_nesting = 100;
constexpr int max_operations = 16384;    // after functions are inlined and loops unrolled
constexpr int max_evaluations = 500000;  // of terms and statements while doing that, constant ones included

/// A place in the text. Both count from 1, and the column counts characters.
struct Position {
  int line = 1;
  int column = 1;
};

template <typename... Values>
[[noreturn]] void fail_at(Position at, fmt::format_string<Values...> form, Values&&... values) {
  fail("line {}, column {}: {}", at.line, at.column, fmt::format(form, std::forward<Values>(values)...));
}

/// What Python calls an expression.
struct Term {
  enum class Kind : std::uint8_t {
    number,
    name,
    subscript,    ///< name[operands[0]]
    call,         ///< name(operands...)
    unary,        ///< operators[0] operands[0]
    arithmetic,   ///< operands[0] operators[0] operands[1] operators[1] ..., from the left; also `and` and `or`
    comparison,   ///< the same layout; it holds if each pair of neighbours does
    conditional,  ///< operands[0] if operands[1] else operands[2]
    tuple
  };

  Kind kind = Kind::number;
  Position at;
  double number = 0;
  std::string name{};
  std::vector<Term> operands{};
  std::vector<std::string> operators{};
};

struct Statement {
  enum class Kind : std::uint8_t {
    term,        ///< value
    assignment,  ///< targets[0] = targets[1] = ... = value, where a target is a name or a tuple of names
    branch,      ///< if value: body, else: otherwise
    loop,        ///< for name in value: body, where the value is a call of range
    definition,  ///< def name(targets...): body
    result       ///< return value
  };

  Kind kind = Kind::term;
  Position at;
  std::string name{};
  std::vector<Term> targets{};
  Term value{};
  std::vector<Statement> body{};
  std::vector<Statement> otherwise{};
};

using Block = std::vector<Statement>;

/// Comments, docstrings, imports and `pass` leave no statement.
Block parse(std::string_view text);

/// A random draw is identified by the calls and loop iterations that lead to it, so that it does not depend on which
/// branches are taken. This adds one of those to the hash of the others.
constexpr std::uint32_t extend_site(std::uint32_t site, int first, int second) {
  for (const int word : {first, second}) {
    site = (site ^ static_cast<std::uint32_t>(word)) * 0x9E3779B1U + 1;
    site ^= site >> 15U;
  }
  return site;
}

}  // namespace fascicle::engine::expr
