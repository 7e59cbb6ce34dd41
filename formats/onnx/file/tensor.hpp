// A tensor whose elements are constants or neurons, and the ways to rearrange one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "formats/onnx/file/allowance.hpp"

namespace fascicle::formats::onnx {

using Int = std::int64_t;
using Dims = std::vector<Int>;

constexpr int nowhere = -1;

/// scale x a neuron's activation + offset, or with no layer the constant `offset`.
struct Element {
  int layer = nowhere;
  std::uint32_t index = 0;  ///< within the layer
  int row = nowhere;        ///< the sample and time step at which the neuron is read; nowhere if it never varies
  float scale = 0;
  double offset = 0;

  [[nodiscard]] bool is_constant() const { return layer == nowhere; }
  [[nodiscard]] bool is_unscaled() const { return scale == 1 && offset == 0; }
  bool operator==(const Element&) const = default;
};

/// Row-major. Copies share their contents, which never change.
struct Tensor {
  Tensor() : Tensor(0.0) {}
  explicit Tensor(double scalar) : Tensor({}, List<double>{scalar}) {}
  Tensor(Dims dims, List<double> values, bool integer = false);
  Tensor(Dims dims, List<Element> elements, bool integer = false);

  [[nodiscard]] bool is_constant() const { return values != nullptr; }
  [[nodiscard]] Int rank() const { return std::ssize(dims); }
  [[nodiscard]] Int size() const { return is_constant() ? std::ssize(*values) : std::ssize(*elements); }
  [[nodiscard]] Element at(Int i) const { return is_constant() ? Element{.offset = (*values)[i]} : (*elements)[i]; }
  /// Checks an axis, which may count from the end, and returns it counted from the start.
  [[nodiscard]] Int axis(Int given) const;
  /// The product of the sizes of the axes from `first` up to, and without, `end`.
  [[nodiscard]] Int extent(Int first, Int end) const;

  Dims dims;
  std::shared_ptr<const List<double>> values;     ///< of a constant tensor
  std::shared_ptr<const List<Element>> elements;  ///< of any other
  bool integer = false;                           ///< its type is an integer or a boolean
  int origin = 0;  ///< the same for constants that are rearranged from one stored tensor; 0 for others
};

/// The number of elements. Throws if a size is negative or the tensor is beyond the limits.
[[nodiscard]] Int count_of(const Dims& dims);
/// Clamps to 2^30 either way, which is beyond any size or index and keeps the product of two from overflowing.
[[nodiscard]] Int to_integer(double value);
/// Checks an axis of a tensor of this rank, and returns it counted from the start.
[[nodiscard]] Int axis_within(Int given, Int rank);
/// "[2, 3]".
[[nodiscard]] std::string text_of(const Dims& dims);

[[nodiscard]] Tensor integer_tensor(const Dims& values);
[[nodiscard]] Tensor reshaped(Tensor tensor, Dims dims);
/// Axis i of the result is axis `order[i]`.
[[nodiscard]] Tensor transposed(const Tensor& tensor, const Dims& order);
[[nodiscard]] Tensor moved_axis(const Tensor& tensor, Int from, Int to);
/// The shape that both have after NumPy's broadcasting.
[[nodiscard]] Dims common_dims(const Dims& a, const Dims& b);
[[nodiscard]] Tensor broadcast(const Tensor& tensor, const Dims& dims);
/// Takes the given places along an axis. A place of `nowhere` gives the constant `fill`.
[[nodiscard]] Tensor selected(const Tensor& tensor, Int axis, const List<Int>& places, double fill = 0);
/// Takes `count` places along an axis, `step` apart. Those outside the tensor give 0.
[[nodiscard]] Tensor sliced(const Tensor& tensor, Int axis, Int first, Int count, Int step = 1);
/// One place along the first axis, without that axis.
[[nodiscard]] Tensor part_at(const Tensor& tensor, Int place);
[[nodiscard]] Tensor joined(std::span<const Tensor> tensors, Int axis);
/// Joins tensors of one shape along a new axis.
[[nodiscard]] Tensor stacked(std::vector<Tensor> tensors, Int axis);

}  // namespace fascicle::formats::onnx
