#pragma once

#include <string>

#include "api/record.hpp"
#include "cli/command.hpp"
#include "fascicle/files.hpp"
#include "fascicle/train.hpp"

namespace fascicle::cli {

/// "rprop|backprop|...".
[[nodiscard]] std::string trainer_choices();
/// An option for each setting that any of these trainers has, and the values that were given for the chosen one's.
[[nodiscard]] Options setting_options(const std::vector<TrainerInfo>& known);
[[nodiscard]] std::map<std::string, Setting> read_settings(const Arguments& arguments,
                                                           const std::vector<TrainerInfo>& known,
                                                           const std::string& chosen);
/// The trainer, its limits, and an option for each setting that any of `trainers()` has.
[[nodiscard]] Options trainer_options();
/// From `--params`, if it is given, and then from the other options. The trainer and the loss are by default the
/// model's.
[[nodiscard]] TrainOptions read_trainer_options(const Arguments& arguments, const Model& model);

[[nodiscard]] bool has_particles(const TrainOptions& options);

using api::option_for;

}  // namespace fascicle::cli
