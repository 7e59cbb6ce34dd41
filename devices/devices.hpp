#pragma once

#include <string>

#include "engine/runtime/backend.hpp"

namespace fascicle {

/// The one back end for a name that BatchOptions::device allows.
engine::Backend& open_backend(const std::string& name);

}  // namespace fascicle
