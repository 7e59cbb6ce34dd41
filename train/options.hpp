#pragma once

#include "engine/batch/device_batch.hpp"
#include "train/trainer_spec.hpp"

namespace fascicle::training {

/// Names the trainer, if the options leave it to the network.
TrainOptions with_trainer(TrainOptions options, const Network& network);

/// The trainer that the options name. Throws whatever in them does not suit it or the batch.
const TrainerSpec& checked_spec(const TrainOptions& options, const engine::DeviceBatch& batch);

}  // namespace fascicle::training
