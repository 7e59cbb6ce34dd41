// Jobs for the tests of the tile product, and their placement on a real or a described GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

#include "engine/ir/program.hpp"
#include "fascicle/network.hpp"
#include "gpu/tuning.hpp"

namespace fascicle::test {

enum class GpuCall : std::uint8_t { run, loss, gradient, epoch, swing_up };

struct GpuJob {
  Network network;
  std::size_t instances = 3;
  std::size_t sequences = 83;  ///< without delays, the samples
  std::size_t minibatch = 40;  ///< of an epoch
  std::size_t steps = 1;       ///< in a sequence; only an epoch has more than one sequence with delays
  std::string schedule = "auto";
  std::string precision = "float32";

  [[nodiscard]] std::size_t rows() const { return sequences * steps; }
};

/// Its layers, sizes and options, for a failure's message.
std::ostream& operator<<(std::ostream& out, const GpuJob& job);

/// An MLP, an Elman net or a CNN of tanh neurons, with sizes that seldom fill a tile.
[[nodiscard]] GpuJob random_gpu_job(std::uint32_t seed, std::size_t max_width, std::size_t max_instances);

struct GpuModel {
  std::string name;
  int architecture;
  engine::DeviceInfo device;
  gpu::Tuning tuning;
};

/// A T4 (sm_75: 64 KB of shared memory, no bfloat16) and an RTX 3090 (sm_86: 100 KB, of which a block gets 99).
[[nodiscard]] std::vector<GpuModel> smaller_gpus();

/// The operation that a batch would make of this call, or an Adam trainer of an epoch. It has no operands.
[[nodiscard]] engine::PassOp placed_on(const engine::DeviceInfo& device, const gpu::Tuning& tuning, const GpuJob& job,
                                       GpuCall call);

}  // namespace fascicle::test
