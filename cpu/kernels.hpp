#pragma once

#include <cstddef>
#include <vector>

#include "cpu/threads.hpp"
#include "engine/ir/long_sums.hpp"
#include "engine/ir/program.hpp"

namespace fascicle::cpu {

/// One task of a sweep, and where it may write.
struct Unit {
  int tile;  ///< of interleaved instances, or with no interleaving the instance
  int slice;
  float* workspace;
  float* gradients;  ///< laid out like the weights
  float* losses;     ///< one for each instance
  Watch& watch;
  int patience;  ///< turns or time steps between looks at it
};

/// The loops of one SIMD target.
struct Kernels {
  const char* name;
  int lanes;
  void (*sweep)(const engine::Sweep& sweep, const engine::Call& call, const Unit& unit);
  /// For the positions [first, end) of a tile.
  void (*map)(const engine::Map& map, const engine::Operands& operands, int tile, int first, int end);
};

/// Those that this processor can run, the fastest first.
std::vector<const Kernels*> supported_kernels();

/// A unit's slots, and after them its history if that is scratch.
inline std::size_t column_floats(const engine::Sweep& sweep) {
  const std::size_t slots =
      static_cast<std::size_t>(sweep.pass->slots) + (sweep.job.fresh != 0 ? sweep.job.history : 0);
  // An odd number of cache lines, so that columns that lie one after another fall in different sets.
  return sweep.placement.lanes == engine::Lanes::neurons ? (engine::divide_up<std::size_t>(slots, 16) | 1U) * 16
                                                         : slots;
}

/// Where a workspace has the totals of long sums: after all its columns.
inline std::size_t totals_offset(const engine::Sweep& sweep) {
  return column_floats(sweep) * sweep.placement.columns * sweep.placement.depth + 16;
}

inline std::size_t workspace_floats(const engine::Sweep& sweep) {
  const engine::Layout& weights = sweep.job.weights;
  const std::size_t totals = engine::has_long_sums(sweep) ? std::size_t{1} * weights.length * weights.interleave : 0;
  return engine::round_up<std::size_t>(totals_offset(sweep) + totals, 1024);
}

}  // namespace fascicle::cpu
