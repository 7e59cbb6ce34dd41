#pragma once

#include "engine/batch/device_batch.hpp"
#include "train/trainer_spec.hpp"

namespace fascicle::training {

/// If the options name no trainer, fills in the network's own, or else rprop.
TrainOptions with_trainer(TrainOptions options, const Network& network);

/// The trainer that the options name. Throws if an option does not suit that trainer or the batch.
const TrainerSpec& checked_spec(const TrainOptions& options, const engine::DeviceBatch& batch);

/// Throws unless this trainer can take the options and the batch.
void check_options(const TrainerSpec& spec, const TrainOptions& options, const engine::DeviceBatch& batch);

TrainerInfo info_of(const TrainerSpec& spec);

}  // namespace fascicle::training
