#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "engine/pass.hpp"
#include "fascicle/batch.hpp"

namespace fascicle::engine {

struct DeviceInfo {
  Device device;
  std::string detail;         ///< for Path::detail
  bool kernels = false;       ///< it runs the text of gpu/, and not SIMD loops
  int lanes = 1;              ///< of a vector or a warp
  int units = 1;              ///< multiprocessors
  int max_threads = 1;        ///< in a work-group
  int local_floats = 0;       ///< in a work-group's local memory
  int lone_floats = 0;        ///< likewise, if it has a multiprocessor to itself
  int most_crew = 1;          ///< work-groups that can write to each other's local memory
  int launch_cost = 0;        ///< the weights that one multiprocessor streams between two dependent launches
  std::string cannot_fuse{};  ///< why no kernel can be compiled, if none can
};

/// What the user asked for by name.
struct Wishes {
  enum class Schedule : std::uint8_t { any, groups, fused };
  enum class Variant : std::uint8_t { any, local_weights, private_signals };

  Schedule schedule = Schedule::any;
  Variant variant = Variant::any;
  int threads = 0;
};

enum class Lanes : std::uint8_t { instances, samples, neurons };
enum class Home : std::uint8_t { thread, local, global };

/// How a pass is laid over a device. A *unit* is one slice of the sequences for one instance, or for one tile of
/// interleaved instances if the lanes go across those. It is a task on the CPU, and a work-group in a fused kernel.
struct Placement {
  Lanes lanes = Lanes::neurons;
  bool fused = false;
  int columns = 1;  ///< lanes in a unit
  int depth = 1;    ///< sequences that each lane takes at once
  int team = 1;     ///< threads that share a column's neurons
  int crew = 1;     ///< work-groups that share a unit's large blocks, each with its own copy of the signals
  int slices = 1;
  Home signals = Home::global;
  Home weights = Home::global;  ///< and their gradient
  int threads = 0;              ///< on the CPU; 0 for all

  /// Sequences that a unit takes at once.
  [[nodiscard]] int turn() const { return (lanes == Lanes::samples ? columns : 1) * depth; }
  /// Units in each slice.
  [[nodiscard]] std::int64_t tiles(const Layout& weights) const {
    return lanes == Lanes::instances ? tile_count(weights) : weights.instances;
  }
};

constexpr std::size_t gpu_workspace = std::size_t{120} << 20U;  ///< floats
constexpr std::int64_t least_for_crew = 8192;                   ///< links in a block
/// A fused kernel is unrolled up to this many multiply-adds; compiling takes about a second there, and grows faster.
constexpr std::int64_t unroll_limit = 1200;

/// How many instances' weights lie side by side. It holds for all that is done with them.
int interleave(const Plan& plan, std::size_t instances, const DeviceInfo& device);

/// Depends on sizes alone, so that the same job always adds up in the same order.
Placement place(const Pass& pass, const Job& job, const DeviceInfo& device, const Wishes& wishes);

/// The tiles of the gradient that a fused kernel's threads keep: each is 4 targets by so many sources `across`.
struct OuterTiles {
  std::int64_t count;
  int across;
};

OuterTiles outer_tiles(const Pass& pass);

/// What a fused kernel keeps in local memory, in floats.
struct LocalMemory {
  std::int64_t pitch;  ///< between slots
  std::int64_t signals;
  std::int64_t floats;  ///< in all
};

LocalMemory local_memory(const Pass& pass, const Job& job, const Placement& placement);

Path describe(const Placement& placement, const DeviceInfo& device);

}  // namespace fascicle::engine
