#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bench/timing.hpp"
#include "fascicle/batch.hpp"
#include "fascicle/fuzzy.hpp"

namespace fascicle::bench {

/// Rules that each have their own two bell inputs and their own bell output: min, min, max and the centroid.
struct Mamdani {
  Mamdani(std::size_t rules, std::size_t points, std::size_t rows);

  [[nodiscard]] Network network() const { return fuzzy(system, {.resolution = points}); }
  [[nodiscard]] double links() const { return static_cast<double>(plan(network()).links * rows); }
  /// Throws unless some of these, one for each row, are what the reference gives.
  void check(std::span<const float> outputs) const;

  FuzzySystem system;
  std::size_t points;
  std::size_t rows;
  std::vector<float> inputs;
};

/// Registers mamdani/512 and mamdani/RULESxPOINTS on the CPU, on fuzzylite and on those of the other devices that are
/// there.
void add_fuzzy_systems(const std::vector<std::optional<Device>>& others);

/// One row after another.
[[nodiscard]] std::unique_ptr<Subject> on_fuzzylite(Mamdani workload);

}  // namespace fascicle::bench
