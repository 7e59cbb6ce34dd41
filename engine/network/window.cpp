// The public Window::places and patches_of.
#include "fascicle/window.hpp"

#include <algorithm>

#include "engine/runtime/fail.hpp"
#include "engine/runtime/samples.hpp"

namespace fascicle {

using engine::fail;

Extent Window::places(Extent grid) const {
  constexpr std::size_t most = std::size_t{1} << 27U;
  Extent found{};
  for (const std::size_t axis : {0, 1}) {
    if (std::min(size[axis], stride[axis]) == 0 || std::max({size[axis], stride[axis], grid[axis]}) > most) {
      fail("a window's size and stride, and the sides of its input, must be from 1 to {}", most);
    }
    if (padding[axis] >= size[axis]) {
      fail("a padding of {} must be less than the window of {}", fmt::join(padding, "x"), fmt::join(size, "x"));
    }
    if (size[axis] > grid[axis] + 2 * padding[axis]) {
      fail("the window of {} is larger than its input of {}{}; use a smaller window or more padding",
           fmt::join(size, "x"), fmt::join(grid, "x"),
           padding == Extent{} ? "" : fmt::format(" with a padding of {}", fmt::join(padding, "x")));
    }
    found[axis] = (grid[axis] + 2 * padding[axis] - size[axis]) / stride[axis] + 1;
  }
  return found;
}

View patches_of(View images, const Patches& patches) {
  const Extent pixels = patches.window.places(patches.grid);
  const double size =
      1.0 * static_cast<double>(patches.grid[0] * patches.grid[1]) * static_cast<double>(patches.channels);
  if (images.patches) fail("these are patches already");
  if (size < 1 || size > 2e9) fail("an image must have from 1 to 2e9 values, not {:.0f}", size);
  const std::size_t instances = images.shape.rank() == 3 ? images.shape[0] : 1;
  const engine::Rows count = engine::rows_of(images, static_cast<int>(instances), static_cast<int>(size), "the images");
  const std::size_t rows = count.count * pixels[0] * pixels[1];
  const std::size_t columns = patches.window.size[0] * patches.window.size[1] * patches.channels;
  images.shape = count.own ? Shape{instances, rows, columns} : Shape{rows, columns};
  images.patches = patches;
  return images;
}

}  // namespace fascicle
