// All that a result depends on, in a few words: to tell that a checkpoint, or another rank, belongs to the same job.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "cli/train/training_data.hpp"
#include "fascicle/fascicle.hpp"

namespace fascicle::cli {

/// By an option's name, or by words such as "the model".
using Record = std::map<std::string, std::string>;

/// `start` is the model before training. All ranks that hold a share of it call this together.
[[nodiscard]] Record record_of(const Model& start, const Parts& parts, const TrainOptions& options,
                               const BatchOptions& placement, std::size_t pretrain_epochs);

// Each rank reads the files for itself, and two machines may have different ones under one name.
void require_same_training(const Model& start, const Parts& parts, const TrainOptions& options);
void require_same_campaign(std::span<const Network> specimens, const Data& data);

}  // namespace fascicle::cli
