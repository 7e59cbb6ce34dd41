#pragma once

#include <optional>
#include <span>

#include "cli/command.hpp"

namespace fascicle::cli {

/// Reads the words that follow the command's name, by its table of options. Nothing if they ask for help.
[[nodiscard]] std::optional<Arguments> read_command_line(const Command& command, std::span<const std::string> words);

}  // namespace fascicle::cli
