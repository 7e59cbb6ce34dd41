// The record of a job whose instances may lie on several ranks.
#pragma once

#include <span>
#include <string>

#include "api/record.hpp"
#include "cli/train/training_data.hpp"
#include "fascicle/fascicle.hpp"

namespace fascicle::cli {

using api::Record;

/// `start` is the model before training. All ranks that hold a share of it call this together.
[[nodiscard]] Record record_of(const Model& start, const Parts& parts, const TrainOptions& options,
                               BatchOptions placement, const std::string& pretraining);

// Each rank reads the files for itself, and two machines may have different ones under one name.
void require_same_training(const Model& start, const Parts& parts, const TrainOptions& options);
void require_same_campaign(std::span<const Network> specimens, const Data& data);

}  // namespace fascicle::cli
