#pragma once

#include <cstddef>

#include "engine/network/resolved_network.hpp"

namespace fascicle::engine {

struct EntrySize {
  std::size_t links = 0;    ///< a window's padding included
  std::size_t weights = 0;  ///< of its own
};

/// Checks the outline's last entry, which has only its groups so far, and notes all else of it but its weights' place.
EntrySize validate_last_entry(const Network& network, ResolvedNetwork& resolved);

/// A window's way over a grid, with so many channels at each of its places.
ConvGeometry geometry_of(const Window& window, Extent grid, std::size_t source_channels, std::size_t channels);

}  // namespace fascicle::engine
