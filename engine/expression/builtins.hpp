#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "engine/expression/expression.hpp"
#include "engine/expression/syntax.hpp"

namespace fascicle::engine::expr {

/// Applies a binary operator of the language, given by its spelling.
Value apply_operator(std::string_view symbol, Value a, Value b);

/// Applies the built-in function that `call` names, or returns nothing if there is none. `site` identifies the call's
/// random draws.
std::optional<Value> apply_builtin(Expression& expression, const Term& call, std::span<const Value> arguments,
                                   std::uint32_t site);

/// Throws unless the call has from `least` to `most` arguments.
void require_arguments(const Term& call, std::size_t least, std::size_t most);

}  // namespace fascicle::engine::expr
