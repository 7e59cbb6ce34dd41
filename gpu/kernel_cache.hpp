#pragma once

#include <functional>
#include <string>

namespace fascicle::gpu {

/// Returns the cached binary, or else calls `compile` and caches its result on disk. `key` must hold all that the
/// binary depends on: the source, the options, the device and the compiler. A cache that is damaged or cannot be
/// written gives a warning, and costs only time.
std::string cached_binary(const std::string& key, const std::function<std::string()>& compile);

/// Saves the source that failed to compile, and throws an Error with that file's name and the compiler's log.
[[noreturn]] void fail_build(const std::string& device, const std::string& log, const std::string& text);

}  // namespace fascicle::gpu
