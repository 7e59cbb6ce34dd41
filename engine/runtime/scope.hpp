// The engine's access to the caller's Scope: its stream, its poll for cancellation, and its handler of warnings.
#pragma once

#include <string>

namespace fascicle::engine {

/// The stream of this thread's Scope, or null.
void* current_stream();

/// Whether `poll` would call anything now.
[[nodiscard]] bool poll_is_due();

/// Calls the poll of this thread's Scope if that is due. The poll may throw, to cancel the call.
void poll();

/// Passes a warning to this thread's Scope, if that has a handler.
void warn(const std::string& message);

}  // namespace fascicle::engine
