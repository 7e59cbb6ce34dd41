#pragma once

#include <functional>
#include <string>

namespace fascicle::gpu {

/// The binary that `compile` gives, from the disk if it was compiled before. `key` is all that the binary depends on:
/// the text, the options, the device and the compiler. A cache that is damaged or cannot be written only costs time,
/// and a warning.
std::string cached_binary(const std::string& key, const std::function<std::string()>& compile);

/// Throws the compiler's log, and where the text that it refused has been left.
[[noreturn]] void fail_build(const std::string& device, const std::string& log, const std::string& text);

}  // namespace fascicle::gpu
