#pragma once

#include <string>

#include "api/record.hpp"
#include "cli/command.hpp"
#include "fascicle/files.hpp"
#include "fascicle/train.hpp"

namespace fascicle::cli {

/// "rprop|backprop|...".
[[nodiscard]] std::string trainer_choices();
/// The trainer, its limits, and an option for each setting that any of `trainers()` has.
[[nodiscard]] Options trainer_options();
/// From `--params`, if it is given, and then from the other options. The trainer and the loss are by default the
/// model's.
[[nodiscard]] TrainOptions read_trainer_options(const Arguments& arguments, const Model& model);

[[nodiscard]] bool has_particles(const TrainOptions& options);

using api::option_for;

}  // namespace fascicle::cli
