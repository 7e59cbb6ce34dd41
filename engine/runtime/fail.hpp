// Throws errors with formatted messages.
#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <string>
#include <utility>

#include "fascicle/error.hpp"

namespace fascicle::engine {

template <typename... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  throw Error(fmt::format(message, std::forward<Arguments>(arguments)...));
}

template <typename... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  throw UsageError(fmt::format(message, std::forward<Arguments>(arguments)...));
}

}  // namespace fascicle::engine
