#pragma once

// The roofline and occupancy model that scores the candidates for a tiled kernel. Times are in clocks of one SM.

#include <cstdint>

#include "engine/ir/placement.hpp"
#include "gpu/tuning.hpp"

namespace fascicle::gpu {

/// The sums that each thread of a warp tile keeps, as in gpu/kernels/tile.h. The tile is 8 rows x 4 columns of these.
struct WarpTile {
  int rows;
  int columns;

  /// A thin tile has a row for each of the 32 threads, and only these columns.
  [[nodiscard]] bool is_thin() const { return rows == 1; }
};

/// What one thread block costs. Blocks that share an SM hide each other's latency, but not each other's busy time.
struct BlockCost {
  double busy = 0;     ///< clocks for which it occupies the SM's arithmetic, shared memory or path to the L2 cache
  double latency = 0;  ///< clocks for which it waits
};

/// One launch of a kernel.
struct KernelLoad {
  std::int64_t blocks;
  int threads;    ///< in a block
  int registers;  ///< of a thread
  std::int64_t shared_floats;
  BlockCost block;
  double memory_bytes = 0;  ///< that the whole launch moves to and from device memory
};

class CostModel {
 public:
  CostModel(const engine::DeviceInfo& device, const Tuning& tuning) : device(device), tuning(tuning) {}

  /// The busy time of one warp tile for each term of its product.
  [[nodiscard]] double term_clocks(WarpTile tile, bool bf16) const;
  /// How many such blocks an SM runs at once; 0 if one does not fit.
  [[nodiscard]] int resident_blocks(int threads, int registers, std::int64_t shared_floats) const;
  /// Without the time to launch it.
  [[nodiscard]] double kernel_clocks(const KernelLoad& load) const;
  [[nodiscard]] double memory_clocks(double bytes) const;

  const engine::DeviceInfo& device;
  const Tuning& tuning;
};

}  // namespace fascicle::gpu
