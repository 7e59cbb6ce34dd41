#pragma once

#include <cstddef>

#include "engine/network/resolved_network.hpp"

namespace fascicle::engine {

constexpr std::size_t delay_limit = 65535;

struct EntrySize {
  std::size_t links = 0;    ///< including those into a window's padding
  std::size_t weights = 0;  ///< 0 if it is tied to another entry
};

/// Checks the last of `resolved.entries`, of which only `from` and `to` are set so far. It fills in the other fields,
/// except `weights` and `count`.
EntrySize validate_last_entry(const Network& network, ResolvedNetwork& resolved);

/// Returns the geometry of a window that slides over `grid`.
ConvGeometry geometry_of(const Window& window, Extent grid, std::size_t source_channels, std::size_t channels);

}  // namespace fascicle::engine
