#include "formats/onnx/operators/slide.hpp"

#include <algorithm>

#include "engine/runtime/fail.hpp"

namespace fascicle::formats::onnx {
namespace {

using engine::fail;

Dims per_axis(const Node& node, const char* attribute, std::size_t count, Int least) {
  const Dims values = node.integers(attribute);
  if (values.empty()) return Dims(count, least);
  if (values.size() != count || std::ranges::min(values) < least) {
    fail("its {} are {}, but it needs {} of at least {}", attribute, text_of(values), count, least);
  }
  return values;
}

Slides given_slides(const Node& node, const Tensor& x, const Dims& sizes) {
  const std::size_t axes = sizes.size();
  if (axes == 0 || x.dims.size() != axes + 2 || std::ranges::min(sizes) < 1 || x.size() == 0) {
    fail("a window of {} does not fit an input of {}", text_of(sizes), text_of(x.dims));
  }
  const Dims strides = per_axis(node, "strides", axes, 1);
  const Dims dilations = per_axis(node, "dilations", axes, 1);
  const Dims pads = node.text("auto_pad", "") == "VALID" ? Dims(2 * axes) : per_axis(node, "pads", 2 * axes, 0);
  Slides slides;
  for (std::size_t k = 0; k < axes; ++k) {
    slides.push_back({x.dims[k + 2], sizes[k], strides[k], dilations[k], pads[k], pads[axes + k]});
  }
  return slides;
}

void share_padding(Slide& slide, Int total, bool more_after) {
  slide.before = more_after ? total / 2 : total - total / 2;
  slide.after = total - slide.before;
}

void check_places(const Slide& slide) {
  if (slide.places < 1) fail("a window of {} has no place on an axis of {}", slide.reach(), slide.length);
  std::ignore = count_of({slide.places});
}

Extent extent_of(const Slides& slides, Int Slide::* field, std::size_t fallback) {
  return {slides.size() == 2 ? slides[0].*field : fallback, std::size_t(slides.back().*field)};
}

}  // namespace

bool Slide::is_native() const {
  const Int room = length + 2 * before - size;
  return !is_dilated() && before >= 0 && before < size && room >= 0 && room / stride + 1 == places;
}

Slides slides_of(const Node& node, const Tensor& x, const Dims& sizes) {
  Slides slides = given_slides(node, x, sizes);
  const std::string automatic = node.text("auto_pad", "");
  for (Slide& slide : slides) {
    if (automatic.starts_with("SAME")) {
      const Int last = (slide.length - 1) / slide.stride * slide.stride;
      share_padding(slide, std::max<Int>(last + slide.reach() - slide.length, 0), automatic == "SAME_UPPER");
    }
    const bool rounds_up = node.integer("ceil_mode", 0) != 0;
    const Int room = slide.before + slide.length + slide.after - slide.reach() + (rounds_up ? slide.stride - 1 : 0);
    slide.places = room < 0 ? 0 : room / slide.stride + 1;
    if (rounds_up && slide.at(slide.places - 1, 0) >= slide.length) --slide.places;
    check_places(slide);
  }
  return slides;
}

Slides transposed_slides_of(const Node& node, const Tensor& x, const Dims& sizes) {
  Slides slides = given_slides(node, x, sizes);
  const std::string automatic = node.text("auto_pad", "");
  const Dims extra = per_axis(node, "output_padding", slides.size(), 0);
  const Dims wanted = node.integers("output_shape");
  if (!wanted.empty() && wanted.size() < slides.size()) fail("its output_shape {} is too short", text_of(wanted));
  for (std::size_t k = 0; k < slides.size(); ++k) {
    Slide& slide = slides[k];
    const Int whole = (slide.length - 1) * slide.stride + slide.reach() + extra[k];
    slide.places = whole - slide.before - slide.after;
    if (!wanted.empty() || automatic.starts_with("SAME")) {
      slide.places = wanted.empty() ? slide.length * slide.stride : wanted[wanted.size() - slides.size() + k];
      share_padding(slide, std::max<Int>(whole - slide.places, 0), automatic == "SAME_UPPER");
    }
    check_places(slide);
  }
  return slides;
}

Extent grid_of(const Slides& slides) { return extent_of(slides, &Slide::length, 1); }

Window window_of(const Slides& slides) {
  return {extent_of(slides, &Slide::size, 1), extent_of(slides, &Slide::stride, 1),
          extent_of(slides, &Slide::before, 0)};
}

Tensor unfolded(Tensor x, Int first, const Slides& slides, bool repeats) {
  const Int count = std::ssize(slides);
  for (Int k = count; k-- > 0;) {
    const Slide& slide = slides[k];
    List<Int> read(count_of({slide.places, slide.size}));
    for (Int place = 0; place < slide.places; ++place) {
      const auto window = std::span(read).subspan(place * slide.size, slide.size);
      for (Int offset = 0; offset < slide.size; ++offset) {
        const Int at = slide.at(place, offset);
        window[offset] = at >= 0 && at < slide.length ? at : nowhere;
      }
      if (!repeats) continue;
      const Int inside = std::ranges::max(window);
      if (inside == nowhere) fail("a window lies wholly in the padding");
      std::ranges::replace(window, nowhere, inside);
    }
    x = selected(x, first + k, read);
  }
  Dims dims(x.dims.begin(), x.dims.begin() + first);
  for (const Slide& slide : slides) dims.insert(dims.end(), {slide.places, slide.size});
  dims.insert(dims.end(), x.dims.begin() + first + count, x.dims.end());
  Dims order;
  for (Int axis = 0; axis < std::ssize(dims); ++axis) {
    const Int k = axis - first;
    order.push_back(k < 0 || k >= 2 * count ? axis : first + 2 * (k % count) + k / count);
  }
  return transposed(reshaped(x, dims), order);
}

}  // namespace fascicle::formats::onnx
