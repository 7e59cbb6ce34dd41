// The language's operators and built-in functions, in terms of the opcodes.
#include "engine/expression/builtins.hpp"

#include <algorithm>
#include <map>
#include <numbers>
#include <numeric>

#include "engine/network/activation.hpp"

namespace fascicle::engine::expr {
namespace {

Value uniform_draw(Expression& expression, std::uint32_t site, int number) {
  return expression.draw({.first_counter = 0, .salt = static_cast<int>(extend_site(site, 0, number)), .clock = none});
}

std::optional<Value> apply_activation(Expression& expression, const Term& call, std::span<const Value> arguments) {
  const std::optional<std::vector<std::string>> parameters = positional_parameters(call.name);
  if (!parameters) return std::nullopt;
  require_arguments(call, 1, 1 + parameters->size());
  Activation activation(call.name);
  for (std::size_t i = 1; i < arguments.size(); ++i) {
    const std::string& name = (*parameters)[i - 1];
    if (!arguments[i].is_constant()) fail_at(call.operands[i].at, "{}'s {} must be a constant", call.name, name);
    activation.parameters[name] = static_cast<float>(arguments[i].constant());
  }
  try {
    return expression.activation(compile(activation), arguments[0]);
  } catch (const Error& error) {
    fail_at(call.at, "{}", error.what());
  }
}

}  // namespace

Value apply_operator(std::string_view symbol, Value a, Value b) {
  static const std::map<std::string_view, int> codes{{"+", add_code},      {"-", subtract_code}, {"*", multiply_code},
                                                     {"/", divide_code},   {"%", modulo_code},   {"<", less_code},
                                                     {"<=", at_most_code}, {"==", equal_code}};
  if (symbol == "**") return power(a, b);
  if (symbol == ">") return less(b, a);
  if (symbol == ">=") return compute(at_most_code, b, a);
  if (symbol == "!=") return 1 - equal(a, b);
  if (symbol == "and") return select(a, b, a);
  if (symbol == "or") return select(a, a, b);
  return compute(codes.at(symbol), a, b);
}

void require_arguments(const Term& call, std::size_t least, std::size_t most) {
  const std::size_t count = call.operands.size();
  if (count >= least && count <= most) return;
  const std::size_t wanted = count < least ? least : most;
  fail_at(call.at, "{} takes {}{} argument{}, but got {}", call.name,
          least == most   ? ""
          : count < least ? "at least "
                          : "at most ",
          wanted, wanted == 1 ? "" : "s", count);
}

std::optional<Value> apply_builtin(Expression& expression, const Term& call, std::span<const Value> arguments,
                                   std::uint32_t site) {
  static const std::map<std::string_view, int> unary{{"abs", abs_code}, {"floor", floor_code}, {"sqrt", sqrt_code},
                                                     {"exp", exp_code}, {"log", log_code},     {"sin", sin_code},
                                                     {"cos", cos_code}};
  const auto is = [&](std::string_view name, std::size_t count) {
    if (call.name == name) require_arguments(call, count, count);
    return call.name == name;
  };
  if (const auto found = unary.find(call.name); found != unary.end() && is(call.name, 1))
    return compute(found->second, arguments[0]);
  if (is("tan", 1)) return sin(arguments[0]) / cos(arguments[0]);
  if (is("atan2", 2)) return compute(atan2_code, arguments[0], arguments[1]);
  if (is("clip", 3)) return min(max(arguments[0], arguments[1]), arguments[2]);
  if (is("uniform", 2)) return arguments[0] + (arguments[1] - arguments[0]) * uniform_draw(expression, site, 0);
  if (is("gauss", 2)) {  // by the Box-Muller transform
    const Value radius = sqrt(abs(2 * log(1 - uniform_draw(expression, site, 0))));
    return arguments[0] + arguments[1] * radius * cos(2 * std::numbers::pi * uniform_draw(expression, site, 1));
  }
  if (call.name == "min" || call.name == "max") {
    require_arguments(call, 2, SIZE_MAX);
    return std::accumulate(arguments.begin() + 1, arguments.end(), arguments[0], call.name == "min" ? min : max);
  }
  return apply_activation(expression, call, arguments);
}

}  // namespace fascicle::engine::expr
