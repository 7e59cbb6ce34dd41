#include "gpu/cost_model.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace fascicle::gpu {

using engine::divide_up;

double CostModel::term_clocks(WarpTile tile, bool bf16) const {
  // A thread reads its own operand, and those of the columns as float4s that the warp shares.
  if (tile.is_thin()) return 1 + tile.columns / 2.0;
  // The tensor cores wait for shared memory, which gives 32 floats a clock.
  const double feeding = tuning.mma_load_clocks * (8 * tile.rows + 4 * tile.columns) / 32;
  if (bf16) return feeding;
  // Three instructions take 8 terms of four sums in each thread.
  if (tuning.splits_tf32) return std::hypot(feeding, tuning.split_mma_clocks * 3 * tile.rows * tile.columns / 32);
  // An SM issues four instructions a clock, and a float4 that lanes share keeps shared memory busy for two.
  const double loads = (tile.rows + tile.columns) / 4.0;
  return std::hypot((tile.rows * tile.columns + loads) / 4, 2 * loads);
}

int CostModel::resident_blocks(int threads, int registers, std::int64_t shared_floats) const {
  const std::int64_t room = std::max(device.shared_floats, device.max_shared_floats);
  if (shared_floats > room || threads > device.max_threads || registers > tuning.max_registers) return 0;
  const auto by_memory =
      static_cast<int>((std::max<std::int64_t>(room, tuning.shared_floats_per_sm) + tuning.reserved_shared_floats) /
                       (shared_floats + tuning.reserved_shared_floats));
  // Each of an SM's four schedulers has a quarter of the registers, and whole warps.
  const int warps = tuning.registers_per_sm / (4 * 32 * registers) * 4;
  return std::min({by_memory, warps * 32 / threads, tuning.max_blocks_per_sm});
}

double CostModel::memory_clocks(double bytes) const {
  return bytes / (tuning.memory_bytes_per_clock * device.multiprocessors);
}

double CostModel::kernel_clocks(const KernelLoad& load) const {
  const int resident = resident_blocks(load.threads, load.registers, load.shared_floats);
  if (resident == 0) return std::numeric_limits<double>::infinity();
  // One block takes its busy time plus its latency, and many take the sum of their busy times.
  const auto wave = [&](double blocks) {
    const auto [busy, latency] = load.block;
    return blocks == 0 ? 0 : std::sqrt(blocks * blocks * busy * busy + 2 * busy * latency + latency * latency);
  };
  const auto each = divide_up<std::int64_t>(load.blocks, device.multiprocessors);
  const std::int64_t full_waves = each / resident;
  const double compute = static_cast<double>(full_waves) * wave(resident) + wave(static_cast<double>(each % resident));
  return std::cbrt(std::pow(compute, 3) + std::pow(memory_clocks(load.memory_bytes), 3));
}

}  // namespace fascicle::gpu
