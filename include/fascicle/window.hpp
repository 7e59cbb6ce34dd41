#pragma once

#include <array>
#include <compare>
#include <cstddef>

namespace fascicle {

/// Rows, then columns.
using Extent = std::array<std::size_t, 2>;

/// A rectangle that slides over a grid.
struct Window {
  Extent size{1, 1};
  Extent stride{1, 1};
  Extent padding{0, 0};  ///< on each side; less than the size

  /// The grid of its places. Throws if it has none.
  [[nodiscard]] Extent places(Extent grid) const;
  auto operator<=>(const Window&) const = default;
};

}  // namespace fascicle
