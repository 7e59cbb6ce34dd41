#pragma once

#include <filesystem>
#include <functional>

#include "fascicle/evolve.hpp"
#include "fascicle/train.hpp"

namespace fascicle {

struct CheckpointOptions {
  std::filesystem::path file;  ///< a .safetensors model that also has the trainer's state and a record of the job
  bool resume = false;         ///< goes on from the file if it exists. Otherwise the file is replaced
};

/// Trains as `fascicle train --checkpoint` does. The file is written at the start and at checks, as often as takes
/// under a tenth of the time, and a resumed run ends with the bits of an unbroken one. The limits may differ from those
/// of the first call, and the batch's weights are replaced. Any other network, data, seed or option is refused, by
/// name. `on_check` is that of Trainer::run.
TrainResult train(Batch& batch, View inputs, View targets, TrainOptions options, const CheckpointOptions& checkpoint,
                  const std::function<bool(const TrainResult&)>& on_check = {});

/// Evolves with a checkpoint in the same way, as `fascicle evolve --checkpoint` does. The file's model is the best
/// network so far.
EvolveResult evolve(Batch& batch, const Environment& environment, const EvolveOptions& options,
                    const CheckpointOptions& checkpoint, const std::function<bool(const EvolveResult&)>& on_check = {});

}  // namespace fascicle
