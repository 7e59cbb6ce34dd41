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
engine::Placement choose_placement(const engine::Pass& pass, const engine::Job& job, const engine::Wishes& wishes,
                                   const engine::DeviceInfo& device, const Tuning& tuning);

/// The tiles of the gradient that a fused kernel's threads keep: each is 4 targets by so many sources `across`.
struct OuterTiles {
  std::int64_t count;
  int across;
};

OuterTiles outer_tiles(const engine::Pass& pass, const Tuning& tuning);

/// What a fused kernel keeps in local memory, in floats.
struct LocalMemory {
  std::int64_t pitch;  ///< between slots
  std::int64_t signals;
  std::int64_t floats;  ///< in all
};

LocalMemory local_memory(const engine::Pass& pass, const engine::Job& job, const engine::Placement& placement);

}  // namespace fascicle::gpu
