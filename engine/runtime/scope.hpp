#pragma once

#include <string>

namespace fascicle::engine {

/// The stream of this thread's Scope, or null.
void* current_stream();

/// Whether `poll` would call anything now.
[[nodiscard]] bool poll_is_due();

/// Calls the poll of this thread's Scope if that is due, and lets through what it throws.
void poll();

/// Passes a sentence to the caller's Scope, if that listens.
void warn(const std::string& message);

}  // namespace fascicle::engine
