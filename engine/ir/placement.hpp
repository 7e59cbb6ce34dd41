#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "engine/lower/pass.hpp"
#include "fascicle/batch.hpp"

namespace fascicle::engine {

struct DeviceInfo {
  Device device;
  std::string detail;         ///< for Path::detail
  int lanes = 1;              ///< of a vector or a warp
  int units = 1;              ///< multiprocessors
  int max_threads = 1;        ///< in a work-group
  int local_floats = 0;       ///< in a work-group's local memory
  int lone_floats = 0;        ///< likewise, if it has a multiprocessor to itself
  int most_crew = 1;          ///< work-groups that can write to each other's local memory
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

/// How a batch of different topologies is laid over a device.
struct MixedPlacement {
  Lanes lanes;  ///< of the first network, where they differ
  int slice;    ///< sequences in each slice
};

/// The instances of a batch that may be one part of a larger job, as under MPI.
struct InstanceCounts {
  std::size_t here;
  std::size_t in_job;
};

/// What the back ends look at when they decide whether to interleave a network's instances.
struct LinkMix {
  bool mostly_listed;
  std::size_t most_dense_links;  ///< in any link group
};

LinkMix link_mix(const Plan& plan);

/// The sequences in a slice of a mixed batch, such that there are about `wanted_units` units in all.
int mixed_slice(const Job& job, int wanted_units);

/// As in Path::lanes.
std::string name_of(Lanes lanes);

}  // namespace fascicle::engine
