#pragma once

#include <array>
#include <cstddef>

#include "engine/ir/program.hpp"

namespace fascicle::cpu {

/// An array of the caller's, [instances, rows, columns], from a unit's first instance on.
struct DataTable {
  float* first;
  std::ptrdiff_t instance_pitch;
  std::ptrdiff_t row_pitch;
};

/// The floats in each virtual register, which is a tile of the elements of all columns. A pass that draws random
/// numbers has longer ones, because Philox gives those of 64 elements at a time.
constexpr int register_floats(bool draws) { return draws ? 4096 : 512; }
/// Registers lie a cache line further apart than their size, so that they fall in different cache sets.
constexpr int register_pitch(bool draws) { return register_floats(draws) + 16; }
/// The interpreter's own registers: one for each operand that it broadcasts, and one for a result.
constexpr int scratch_registers = 4;

/// The columns that a unit works on at the moment, in a form that serves every lane mapping.
struct Microbatch {
  static constexpr int max_samples = 64;

  /// Whether the instances of a packet may read different rows, so that `rows` has one for each column.
  [[nodiscard]] bool has_row_per_lane() const { return across == engine::Lanes::instances && args.lists != 0; }

  const engine::PassArgs& args;
  const int* tables;
  const float* weights;
  const float* scalars;  ///< from the unit's first instance on
  DataTable targets;
  float* registers;
  int register_floats;
  int register_pitch;
  engine::Lanes across;
  int columns;           ///< floats in a slot, which is 1 with lanes across neurons
  std::ptrdiff_t apart;  ///< with lanes across neurons, floats between the slots of consecutive samples
  int first_instance;
  int instances;

  int first = 0;                                   ///< the first sequence
  int sequences = 1;                               ///< any further samples are padding
  bool padded = false;                             ///< if not, `valid` is not set
  std::array<std::ptrdiff_t, max_samples> rows{};  ///< by sample, unless `has_row_per_lane`
  std::array<float, max_samples> valid{};          ///< likewise: 1, or with row lists the weight; 0 for padding
};

}  // namespace fascicle::cpu
