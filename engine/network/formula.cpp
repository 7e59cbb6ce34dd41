// Gives the names in a group's formula their meanings: the potential, and the other groups.
#include "engine/network/formula.hpp"

#include <algorithm>
#include <ranges>

#include "engine/expression/inliner.hpp"
#include "engine/network/validate_links.hpp"

namespace fascicle::engine {
namespace {

expr::Value read_group(const Network& network, const Neurons& own, const std::string& name, int delay,
                       expr::Position at, Formula& formula) {
  const auto found = std::ranges::find(network.neurons, name, &Neurons::name);
  if (found == network.neurons.end()) {
    expr::fail_at(at, "unknown name \"{}\"; a formula reads potential and the groups, which are {}", name,
                  fmt::join(network.neurons | std::views::take(20) | std::views::transform(&Neurons::name), ", "));
  }
  if (found->size != own.size && found->size != 1) {
    expr::fail_at(at, "\"{}\" has {} neurons, but a group that this formula reads must have {}{}", name, found->size,
                  own.size, own.size == 1 ? "" : " or 1");
  }
  if (std::cmp_greater(delay, delay_limit)) expr::fail_at(at, "the delay passes the limit of {}", delay_limit);
  const auto group = static_cast<int>(found - network.neurons.begin());
  for (const Formula::Read& read : formula.reads) {
    if (read.group == group && read.delay == delay) return {formula.expression, read.value};
  }
  const expr::Value value = formula.expression.input();
  formula.reads.push_back({group, delay, found->size != own.size, value, at});
  return value;
}

}  // namespace

std::optional<ActivationFn> Formula::as_activation() const {
  if (!potential || !reads.empty() || result.is_constant()) return std::nullopt;
  const expr::Node& node = expression[result.node];
  if (node.code != activation_code || node.operands[0] != *potential) return std::nullopt;
  return node.function();
}

Formula compile_formula(const Network& network, int group) {
  const Neurons& own = network.neurons[group];
  Formula formula;
  if (own.bias || std::ranges::count(network.links, own.name, &Links::to) > 0)
    formula.potential = formula.expression.input();
  const auto read = [&](const std::string& name, int delay, expr::Position at) -> expr::Value {
    if (name != "potential") return read_group(network, own, name, delay, at, formula);
    if (delay > 0) expr::fail_at(at, "the potential is not remembered; give it a group of its own, and read that");
    return formula.potential ? expr::Value(formula.expression, *formula.potential) : 0;
  };
  const auto has = [&](const std::string& name) {
    return std::ranges::count(network.neurons, name, &Neurons::name) > 0;
  };
  const expr::Surroundings surroundings{.read = read,
                                        .has = has,
                                        .elements = static_cast<int>(own.size),
                                        .channels = static_cast<int>(own.channels()),
                                        .site = first_site_of(group)};
  try {
    formula.result = expr::inline_text(expr::parse(own.formula), surroundings, formula.expression);
  } catch (const Error& error) {
    fail("its formula, {}", error.what());
  }
  return formula;
}

}  // namespace fascicle::engine
