// Resize and Upsample, by the nearest element or by linear interpolation, one axis after another.
#include <cmath>

#include "engine/runtime/fail.hpp"
#include "formats/io/text.hpp"
#include "formats/onnx/operators/operators.hpp"

namespace fascicle::formats::onnx {
namespace {

using engine::fail;

struct Resizing {
  bool linear;
  std::string coordinates;
  std::string rounding;

  /// Where place i of the resized axis lies on the original one.
  [[nodiscard]] double original(double i, double length, double resized, double scale) const {
    if (coordinates == "asymmetric") return i / scale;
    if (coordinates == "align_corners") return resized > 1 ? i * (length - 1) / (resized - 1) : 0;
    if (coordinates == "half_pixel") return (i + 0.5) / scale - 0.5;
    if (coordinates == "pytorch_half_pixel") return resized > 1 ? (i + 0.5) / scale - 0.5 : 0;
    if (coordinates == "tf_half_pixel_for_nn") return (i + 0.5) / scale;
    fail("the coordinate_transformation_mode {} is not supported", quote(coordinates));
  }

  [[nodiscard]] double nearest(double place) const {
    if (rounding == "floor") return std::floor(place);
    if (rounding == "ceil") return std::ceil(place);
    return rounding == "round_prefer_ceil" ? std::floor(place + 0.5) : std::ceil(place - 0.5);
  }

  [[nodiscard]] Tensor along(Builder& builder, const Tensor& x, Int axis, Int resized, double scale) const {
    const Int length = x.dims[axis];
    if (resized == length && scale == 1) return x;
    if (length == 0 || !(scale > 0)) fail("it cannot resize an axis of size {} by {}", length, scale);
    List<Int> lower(count_of({resized}));
    List<Int> upper(resized);
    List<double> shares(resized);
    for (Int i = 0; i < resized; ++i) {
      const auto exact = float(original(double(i), double(length), double(resized), scale));
      const double place = std::clamp<double>(exact, 0, double(length - 1));
      lower[i] = to_integer(linear ? place : nearest(place));
      upper[i] = std::min(lower[i] + 1, length - 1);
      shares[i] = place - double(lower[i]);
    }
    if (!linear) return selected(x, axis, lower);
    Dims dims(x.rank() - axis, 1);
    dims[0] = resized;
    const Tensor share(dims, std::move(shares));
    const Tensor first = multiply(builder, selected(x, axis, lower), affine(builder, share, -1, 1));
    return add(builder, first, multiply(builder, selected(x, axis, upper), share));
  }
};

Tensors resize(const Call& call) {
  const Node& node = call.node;
  const bool early = node.op == "Upsample" || call.frame.opset < 11;
  const std::string mode = node.text("mode", "nearest");
  if (mode != "nearest" && !mode.ends_with("linear")) fail("the mode {} is not supported", quote(mode));
  if (node.integer("antialias", 0) != 0 || node.text("keep_aspect_ratio_policy", "stretch") != "stretch") {
    fail("antialias and keep_aspect_ratio_policy are not supported");
  }
  Resizing resizing{mode != "nearest", node.text("coordinate_transformation_mode", early ? "asymmetric" : "half_pixel"),
                    node.text("nearest_mode", "round_prefer_floor")};

  Tensor x = call[0];
  const std::size_t scales_input = early ? 1 : 2;
  const List<double> scales = call.has(scales_input) ? *call.constant(scales_input).values : node["scales"].numbers;
  const Dims sizes = scales.empty() ? call.integers(3) : Dims();
  const Dims axes = node.has("axes") ? node.integers("axes") : axes_from(0, x);
  if (scales.size() + sizes.size() != axes.size()) fail("it needs a scale or a size for each of {} axes", axes.size());
  for (std::size_t k = 0; k < axes.size(); ++k) {
    const Int axis = x.axis(axes[k]);
    const auto length = double(x.dims[axis]);
    const double scale = scales.empty() ? double(sizes[k]) / length : scales[k];
    if (early) resizing.rounding = scale < 1 ? "ceil" : "floor";
    x = resizing.along(call.builder, x, axis, scales.empty() ? sizes[k] : to_integer(float(length * scale)), scale);
  }
  return {x};
}

}  // namespace

Operators resize_operators() { return {{"Resize", resize}, {"Upsample", resize}}; }

}  // namespace fascicle::formats::onnx
