#pragma once

#include <string>

#include "engine/runtime/backend.hpp"

namespace fascicle {

/// Returns the back end for a name that BatchOptions::device allows. A process has one back end for each device.
engine::Backend& open_backend(const std::string& name);

}  // namespace fascicle
