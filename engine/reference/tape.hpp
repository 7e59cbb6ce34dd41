#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <vector>

#include "engine/reference/dual.hpp"

namespace fascicle::reference {

/// Records a computation for a reverse pass. Each operation is written once over dual numbers, which give its partial
/// derivatives.
class Tape {
 public:
  /// A number, and the entry that made it. Entry 0 stands for all constants.
  struct Number {
    double value = 0;
    std::size_t entry = 0;
  };

  Number variable(double value) { return record(value, {}); }

  Number apply(const std::function<Dual(Dual, Dual)>& function, Number a, Number b) {
    const Dual by_a = function(Dual::variable(a.value), b.value);
    const Dual by_b = function(a.value, Dual::variable(b.value));
    return record(by_a.value, {{{a.entry, by_a.derivative}, {b.entry, by_b.derivative}}});
  }

  Number apply(const std::function<Dual(Dual)>& function, Number a) {
    const Dual result = function(Dual::variable(a.value));
    return record(result.value, {{{a.entry, result.derivative}}});
  }

  [[nodiscard]] std::size_t size() const { return entries_.size(); }

  /// Turns the direct derivatives of a loss by each entry into the total ones. Nothing passes through a factor of 0,
  /// even if the other one is a NaN.
  void reverse(std::vector<double>& by) const {
    for (std::size_t entry = size(); --entry > 0;) {
      for (const auto [operand, partial] : entries_[entry]) {
        if (by[entry] != 0 && partial != 0) by[operand] += by[entry] * partial;
      }
    }
  }

 private:
  struct Partial {
    std::size_t operand = 0;
    double derivative = 0;
  };

  Number record(double value, std::array<Partial, 2> partials) {
    entries_.push_back(partials);
    return {value, size() - 1};
  }

  std::vector<std::array<Partial, 2>> entries_{1};
};

}  // namespace fascicle::reference
