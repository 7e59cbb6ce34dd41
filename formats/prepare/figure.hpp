// Makes a drawn or photographed figure look like MNIST's: light on black, of one size, and centred by its mass.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "fascicle/network.hpp"
#include "formats/data/image.hpp"

namespace fascicle::formats {

/// The median of the figures' longer sides in these grey images, or 0 unless they are light figures on a dark ground.
[[nodiscard]] std::size_t figure_size(std::span<const float> images, Extent grid);

/// Whether the columns describe a figure on a canvas that has so many pixels.
[[nodiscard]] bool shows_figure(const Columns& columns, std::size_t inputs);

struct FittedFigure {
  std::vector<float> pixels;  ///< of the canvas; empty if the picture has that size and a dark ground already
  bool inverted = false;      ///< it was dark on light
};

/// Scales the figure so that its longer side has `size` pixels. Gives nothing if the picture is blank.
[[nodiscard]] std::optional<FittedFigure> fit_figure(const Picture& picture, Extent canvas, std::size_t size);

}  // namespace fascicle::formats
