#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/ir/placement.hpp"
#include "gpu/tuning.hpp"

namespace fascicle::gpu {

/// As Backend::interleave, for the instances on this device.
int choose_interleave(const engine::Plan& plan, std::size_t instances, const engine::DeviceInfo& device,
                      const Tuning& tuning);

/// As Backend::place. It needs no device, only a description of one.
engine::Placement choose_placement(const engine::Pass& pass, const engine::PassArgs& args,
                                   const engine::ScheduleRequest& requested, const engine::DeviceInfo& device,
                                   const Tuning& tuning);

/// The weight gradient's tiles that a fused kernel's threads keep in registers. Each is 4 targets by `across` sources.
struct WeightGradTiles {
  std::int64_t count;
  int across;
};

WeightGradTiles weight_grad_tiles(const engine::Pass& pass, const Tuning& tuning);

/// The layout of a fused kernel's shared memory, in floats.
struct SharedMemory {
  std::int64_t pitch;  ///< between consecutive slots
  std::int64_t slot_floats;
  std::int64_t floats;  ///< in all
};

SharedMemory shared_memory(const engine::Pass& pass, const engine::PassArgs& args, const engine::Placement& placement);

}  // namespace fascicle::gpu
