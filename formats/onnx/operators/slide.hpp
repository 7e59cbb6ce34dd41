// How a window of ONNX slides along each axis of an image.
#pragma once

#include <vector>

#include "fascicle/window.hpp"
#include "formats/onnx/file/graph.hpp"

namespace fascicle::formats::onnx {

struct Slide {
  Int length = 1;  ///< of the input
  Int size = 1;
  Int stride = 1;
  Int dilation = 1;
  Int before = 0;  ///< the padding
  Int after = 0;
  Int places = 1;

  [[nodiscard]] Int reach() const { return (size - 1) * dilation + 1; }
  /// The place in the input that the window reads, which may lie in the padding.
  [[nodiscard]] Int at(Int place, Int offset) const { return place * stride + offset * dilation - before; }
  [[nodiscard]] bool is_dilated() const { return reach() != size; }
  /// Whether the engine's window, with `before` on both sides, has the same places.
  [[nodiscard]] bool is_native() const;
};

using Slides = std::vector<Slide>;

/// From the attributes of a Conv or a pooling, for an input of [samples, channels, places...].
[[nodiscard]] Slides slides_of(const Node& node, const Tensor& x, const Dims& sizes);
/// Likewise for a ConvTranspose, whose `places` are those of its output and whose padding is cut from that.
[[nodiscard]] Slides transposed_slides_of(const Node& node, const Tensor& x, const Dims& sizes);

/// For one or two native slides.
[[nodiscard]] Extent grid_of(const Slides& slides);
[[nodiscard]] Window window_of(const Slides& slides);

/// Replaces the axes from `first` on by the windows' places, followed by their offsets (im2col). Padding is 0, or with
/// `repeats` another element of the same window, which leaves its maximum as it is.
[[nodiscard]] Tensor unfolded(Tensor x, Int first, const Slides& slides, bool repeats);

}  // namespace fascicle::formats::onnx
