#pragma once

#include <optional>
#include <vector>

#include "engine/expression/expression.hpp"
#include "engine/expression/syntax.hpp"
#include "fascicle/network.hpp"

namespace fascicle::engine {

/// A group's formula as an expression for one of its neurons.
struct Formula {
  struct Read {
    int group;
    int delay;
    bool shared;  ///< all neurons read the group's only one
    expr::Operand value;
    expr::Position at;  ///< of its first use
  };

  /// The built-in activation of the potential that it is, if it is nothing more.
  [[nodiscard]] std::optional<ActivationFn> as_activation() const;

  expr::Expression expression;
  expr::Operand result;
  std::optional<expr::Operand> potential;  ///< nothing if the group has neither links nor a bias
  std::vector<Read> reads;
};

/// Throws if the formula of this group is invalid. Cycles are left for DependencyGraph to find.
Formula compile_formula(const Network& network, int group);

/// The start of the hash that identifies the random draws of a group's formula.
constexpr std::uint32_t first_site_of(int group) { return expr::extend_site(1, group, 0); }

}  // namespace fascicle::engine
