#pragma once

#include <map>
#include <span>

#include "engine/expression/expression.hpp"
#include "engine/lower/pass.hpp"

namespace fascicle::engine {

/// The slots that hold a node's value.
struct Location {
  Index slots;
  bool shared = false;  ///< all elements have the same value, in the first slot
};

struct Store {
  Index slots;
  expr::Operand value;
};

/// What one step computes. All its reads see the slots as they were before its stores. The slots of a store must be
/// either the same Index as those of a read, or apart from them.
struct StepRequest {
  const expr::Expression& expression;
  const std::map<int, Location>& locations;  ///< by node; these nodes are read, not computed
  int count;
  std::span<const Store> stores;
  expr::Operand term{};  ///< for a Reduce
};

/// Selects instructions and allocates registers, and adds the result to the pass's tables. It sets the `terms` and the
/// `term` of the Reduce.
Reduce encode(const StepRequest& request, Pass& pass);

}  // namespace fascicle::engine
