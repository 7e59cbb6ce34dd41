// What a `.ann` file adds to a command.
#pragma once

#include "cli/command.hpp"
#include "fascicle/fascicle.hpp"

namespace fascicle::cli {

/// The arguments, and under them the data file and the training settings that a `.ann` MODEL gives.
[[nodiscard]] Arguments with_model_defaults(Arguments arguments);

}  // namespace fascicle::cli
