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
  int multiprocessors = 1;    ///< multiprocessors
  int max_threads = 1;        ///< in a work-group
  int shared_floats = 0;      ///< in a work-group's local memory
  int max_shared_floats = 0;  ///< likewise, if it has a multiprocessor to itself
  int max_cluster_size = 1;   ///< work-groups that can write to each other's local memory
  std::string cannot_fuse{};  ///< why no kernel can be compiled, if none can
};

/// What the user asked for by name.
struct ScheduleRequest {
  enum class Schedule : std::uint8_t { any, unfused, fused };
  enum class Variant : std::uint8_t { any, weights_in_shared, slots_in_registers };

  Schedule schedule = Schedule::any;
  Variant variant = Variant::any;
  int threads = 0;
  bool bf16 = false;                   ///< products may round their operands to bfloat16
  bool keeps_rounded_weights = false;  ///< the caller can supply a copy of the weights in bfloat16
};

enum class Lanes : std::uint8_t { instances, samples, neurons };
enum class MemorySpace : std::uint8_t { registers, shared, global };

/// How a pass is laid over a device. A *unit* is one slice of the sequences for one instance, or for one tile of
/// interleaved instances if the lanes go across those. It is a task on the CPU, and a work-group in a fused kernel.
struct Placement {
  Lanes lanes = Lanes::neurons;
  bool fused = false;
  int columns = 1;             ///< lanes in a unit
  int samples_per_lane = 1;    ///< sequences that each lane takes at once
  int threads_per_column = 1;  ///< threads that share a column's neurons
  int cluster_size = 1;        ///< work-groups that share a unit's large blocks, each with its own copy of the signals
  int slices = 1;
  MemorySpace slot_space = MemorySpace::global;
  MemorySpace weight_space = MemorySpace::global;  ///< and their gradient
  int threads = 0;                                 ///< on the CPU; 0 for all

  bool tiled = false;         ///< a fused kernel's dense sums are tile products
  bool bf16 = false;          ///< the operands of dense sums and convolutions are rounded to bfloat16
  bool streams_bf16 = false;  ///< the second vector is a copy of the weights in bfloat16, which the products read

  /// Sequences that a unit takes at once.
  [[nodiscard]] int microbatch() const { return (lanes == Lanes::samples ? columns : 1) * samples_per_lane; }
  /// Units in each slice.
  [[nodiscard]] std::int64_t units_per_slice(const Layout& weights) const {
    return lanes == Lanes::instances ? packet_count(weights) : weights.instances;
  }
};

/// How a batch of different topologies is laid over a device.
struct MixedPlacement {
  Lanes lanes;     ///< of the first network, where they differ
  int slice_size;  ///< sequences in each slice
};

/// The instances of a batch that may be one part of a larger job, as under MPI.
struct InstanceCounts {
  std::size_t here;
  std::size_t global;
};

/// What the back ends look at when they decide whether to interleave a network's instances.
struct LinkMix {
  bool mostly_sparse;
  std::size_t max_dense_links;  ///< in any link group
};

LinkMix link_mix(const Plan& plan);

/// The sequences in a slice of a mixed batch, such that there are about `wanted_units` units in all.
int mixed_slice_size(const PassArgs& args, int wanted_units);

/// As in Path::lanes.
std::string name_of(Lanes lanes);

}  // namespace fascicle::engine
