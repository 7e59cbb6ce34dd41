#pragma once

#include <cstddef>
#include <string>

namespace fascicle::engine {

/// The bytes that this process may use: the machine's memory, or less under a limit of its own or of its container.
std::size_t host_memory();

/// Pretends that the host has only so many bytes, for a fuzzer. Call it before anything else.
void set_host_memory(std::size_t bytes);

/// Throws if `floats` could not fit even if nothing else were in memory.
void require_host_memory(double floats, const std::string& purpose);

/// The same check for a device that has `bytes` of memory.
void require_memory(const std::string& device, std::size_t bytes, double floats, const std::string& purpose);

}  // namespace fascicle::engine
