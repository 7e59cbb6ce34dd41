// How a pass is laid over a device. Each back end chooses its own Placement; these are the types that they share.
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
  int lanes = 1;              ///< of a SIMD vector or a warp
  int multiprocessors = 1;    ///< the SMs of a GPU
  int max_threads = 1;        ///< in a thread block
  int shared_floats = 0;      ///< of shared memory for a thread block
  int max_shared_floats = 0;  ///< the same, for a block that has an SM to itself
  int max_cluster_size = 1;   ///< thread blocks that can access each other's shared memory
  std::string cannot_fuse{};  ///< why no fused kernel can be compiled; empty if one can
};

/// The schedule, variant, threads and precision that the user asked for.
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

/// How a pass is laid over a device. A *unit* of work is one slice of a mini-batch for one instance, or for one packet
/// of instances if the lanes go across those. It is a task on the CPU, and a thread block in a fused kernel.
struct Placement {
  Lanes lanes = Lanes::neurons;
  bool fused = false;
  int columns = 1;             ///< lanes in a unit
  int samples_per_lane = 1;    ///< sequences that each lane takes at once
  int threads_per_column = 1;  ///< threads that share a column's neurons
  int cluster_size = 1;        ///< thread blocks that share a unit's large link blocks; each has a copy of the slots
  int slices = 1;
  MemorySpace slot_space = MemorySpace::global;
  MemorySpace weight_space = MemorySpace::global;  ///< holds the weight gradient too
  int threads = 0;                                 ///< on the CPU; 0 for all

  bool tiled = false;         ///< a fused kernel's dense sums are tile products
  bool bf16 = false;          ///< the operands of dense sums and convolutions are rounded to bfloat16
  bool streams_bf16 = false;  ///< the second vector is a copy of the weights in bfloat16, which the products read
  /// If not 0, a placement that is not `fused` still runs each phase as one kernel, whose thread blocks take so many of
  /// the columns. Only the weight gradients have their own kernels.
  int fused_samples = 0;
  bool compiles_convolutions = false;  ///< in a placement that is not `fused`, large ones get kernels of their own

  /// The number of sequences that a unit takes at once.
  [[nodiscard]] int microbatch() const { return (lanes == Lanes::samples ? columns : 1) * samples_per_lane; }
  [[nodiscard]] std::int64_t units_per_slice(const Layout& weights) const {
    return lanes == Lanes::instances ? packet_count(weights) : weights.instances;
  }
};

/// How a batch of different topologies is laid over a device.
struct MixedPlacement {
  Lanes lanes;     ///< those of the first network, if the networks differ in this
  int slice_size;  ///< sequences in each slice
};

/// The number of instances in this batch, and in the whole MPI job of which it may be one part.
struct InstanceCounts {
  std::size_t here;
  std::size_t global;
};

/// What the back ends look at when they decide whether to interleave a network's instances.
struct LinkMix {
  bool mostly_sparse;
  std::size_t max_dense_links;  ///< the most in any one link group
};

LinkMix link_mix(const Plan& plan);

/// Returns how many sequences a slice of a mixed batch must have to give about `wanted_units` units in all.
int mixed_slice_size(const PassArgs& args, int wanted_units);

/// Returns the name that Path::lanes reports.
std::string name_of(Lanes lanes);

}  // namespace fascicle::engine
