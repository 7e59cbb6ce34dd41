#pragma once

#include <cstdint>

#include "fascicle/network.hpp"

namespace fascicle::test {

struct FormulaOptions {
  bool delays = false;
  bool draws = true;
  int formulas = 3;
};

/// A network whose groups have random formulas, with every operator, function and statement of the language among
/// them. They read groups of their own size and of one neuron, trainable vectors, and groups whose neurons lie out of
/// order. Their values and derivatives stay moderate.
[[nodiscard]] Network random_formula_network(std::uint64_t seed, const FormulaOptions& options = {});

}  // namespace fascicle::test
