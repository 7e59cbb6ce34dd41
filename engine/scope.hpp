#pragma once

namespace fascicle::engine {

/// The stream of this thread's Scope, or null.
void* current_stream();

/// Calls the poll of this thread's Scope if that is due, and lets through what it throws.
void poll();

}  // namespace fascicle::engine
