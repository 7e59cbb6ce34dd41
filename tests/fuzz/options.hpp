#pragma once

#include <string>
#include <string_view>

namespace fascicle {

/// Gives each line to every parser of an option's value, and all lines to the launcher's as NAME=VALUE.
void as_options(const std::string& file, std::string_view bytes);

}  // namespace fascicle
