#include "formats/onnx/file/tensor.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/runtime/fail.hpp"

namespace fascicle::formats::onnx {
namespace {

using engine::fail;

constexpr Int most_elements = (Int{1} << 30) - 1;
constexpr std::size_t most_axes = 16;

/// Element i of the result is element next() of the tensor, or `fill` if that is nowhere.
template <typename Next>
Tensor rearranged(const Tensor& tensor, const Dims& dims, double fill, Next next) {
  const auto copy = [&]<typename Value>(const List<Value>& from, Value filler) {
    List<Value> to(count_of(dims));
    for (Value& value : to) {
      const Int i = next();
      value = i == nowhere ? filler : from[i];
    }
    Tensor result(dims, std::move(to), tensor.integer);
    result.origin = tensor.origin;
    return result;
  };
  return tensor.is_constant() ? copy(*tensor.values, fill) : copy(*tensor.elements, Element{.offset = fill});
}

Tensor strided(const Tensor& tensor, const Dims& dims, const Dims& strides) {
  Dims place(dims.size());
  Int index = 0;
  return rearranged(tensor, dims, 0, [&] {
    const Int now = index;
    for (std::size_t axis = dims.size(); axis-- > 0;) {
      index += strides[axis];
      if (++place[axis] < dims[axis]) break;
      index -= strides[axis] * std::exchange(place[axis], 0);
    }
    return now;
  });
}

}  // namespace

Tensor::Tensor(Dims dims, List<double> values, bool integer)
    : values(std::make_shared<List<double>>(std::move(values))), integer(integer) {
  *this = reshaped(*this, std::move(dims));
}

Tensor::Tensor(Dims dims, List<Element> elements, bool integer)
    : elements(std::make_shared<List<Element>>(std::move(elements))), integer(integer) {
  *this = reshaped(*this, std::move(dims));
}

Int Tensor::axis(Int given) const { return axis_within(given, rank()); }

Int Tensor::extent(Int first, Int end) const {
  return std::accumulate(dims.begin() + first, dims.begin() + end, Int{1}, std::multiplies());
}

Int count_of(const Dims& dims) {
  if (dims.size() > most_axes) fail("a tensor has {} axes; the limit is {}", dims.size(), most_axes);
  double bound = 1;
  for (const Int size : dims) {
    if (size < 0) fail("the shape {} has a negative size", text_of(dims));
    bound *= double(std::max<Int>(size, 1));
  }
  if (bound > most_elements) {
    throw TooLarge(fmt::format("the shape {} passes the limit of 2^30 elements", text_of(dims)));
  }
  return std::ranges::count(dims, 0) > 0 ? 0 : Int(bound);
}

Int to_integer(double value) {
  if (std::isnan(value)) fail("a size or an index is not a number");
  return Int(std::clamp<double>(value, -most_elements - 1, most_elements + 1));
}

Int axis_within(Int given, Int rank) {
  if (given < -rank || given >= rank) fail("there is no axis {} among {}", given, rank);
  return given < 0 ? given + rank : given;
}

std::string text_of(const Dims& dims) {
  const auto shown = std::span(dims).first(std::min(dims.size(), 2 * most_axes));
  return fmt::format("[{}{}]", fmt::join(shown, ", "), shown.size() < dims.size() ? ", ..." : "");
}

Tensor integer_tensor(const Dims& values) {
  return {{std::ssize(values)}, List<double>(values.begin(), values.end()), true};
}

Tensor reshaped(Tensor tensor, Dims dims) {
  if (count_of(dims) != tensor.size()) fail("{} values cannot have the shape {}", tensor.size(), text_of(dims));
  tensor.dims = std::move(dims);
  return tensor;
}

Tensor transposed(const Tensor& tensor, const Dims& order) {
  Dims axes(tensor.rank());
  std::iota(axes.begin(), axes.end(), 0);
  if (!std::ranges::is_permutation(order, axes)) fail("{} is no order of {} axes", text_of(order), tensor.rank());
  Dims dims;
  Dims strides;
  Dims long_axes;
  for (const Int axis : order) {
    dims.push_back(tensor.dims[axis]);
    strides.push_back(tensor.extent(axis + 1, tensor.rank()));
    if (dims.back() > 1) long_axes.push_back(axis);
  }
  return std::ranges::is_sorted(long_axes) ? reshaped(tensor, dims) : strided(tensor, dims, strides);
}

Tensor moved_axis(const Tensor& tensor, Int from, Int to) {
  Dims order(tensor.rank());
  std::iota(order.begin(), order.end(), 0);
  from = tensor.axis(from);
  to = tensor.axis(to);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return transposed(tensor, order);
}

Dims common_dims(const Dims& a, const Dims& b) {
  if (a.size() < b.size()) return common_dims(b, a);
  Dims dims = a;
  for (std::size_t i = 0; i < b.size(); ++i) {
    Int& size = dims[a.size() - b.size() + i];
    if (size != b[i] && size != 1 && b[i] != 1) fail("the shapes {} and {} do not broadcast", text_of(a), text_of(b));
    if (size == 1) size = b[i];
  }
  return dims;
}

Tensor broadcast(const Tensor& tensor, const Dims& dims) {
  if (common_dims(tensor.dims, dims) != dims) {
    fail("the shape {} does not broadcast to {}", text_of(tensor.dims), text_of(dims));
  }
  if (count_of(dims) == tensor.size()) return reshaped(tensor, dims);
  Dims strides(dims.size() - tensor.dims.size());
  for (Int axis = 0; axis < tensor.rank(); ++axis) {
    strides.push_back(tensor.dims[axis] == 1 ? 0 : tensor.extent(axis + 1, tensor.rank()));
  }
  return strided(tensor, dims, strides);
}

Tensor selected(const Tensor& tensor, Int axis, const List<Int>& places, double fill) {
  axis = tensor.axis(axis);
  const Int length = tensor.dims[axis];
  for (const Int place : places) {
    if (place < nowhere || place >= length) fail("an index lies outside an axis of size {}", length);
  }
  Dims dims = tensor.dims;
  dims[axis] = std::ssize(places);
  const Int inner = tensor.extent(axis + 1, tensor.rank());
  return rearranged(tensor, dims, fill, [&, outer = Int{0}, k = Int{0}, i = Int{0}]() mutable {
    const Int index = places[k] == nowhere ? nowhere : (outer * length + places[k]) * inner + i;
    if (++i == inner) i = 0, ++k;
    if (k == dims[axis]) k = 0, ++outer;
    return index;
  });
}

Tensor sliced(const Tensor& tensor, Int axis, Int first, Int count, Int step) {
  const Int length = tensor.dims[tensor.axis(axis)];
  if (first == 0 && count == length && step == 1) return tensor;
  List<Int> places(count_of({count}));
  for (Int k = 0; k < count; ++k) {
    const Int place = first + k * step;
    places[k] = place >= 0 && place < length ? place : nowhere;
  }
  return selected(tensor, axis, places);
}

Tensor part_at(const Tensor& tensor, Int place) {
  const Tensor part = selected(tensor, 0, {place});
  return reshaped(part, {part.dims.begin() + 1, part.dims.end()});
}

Tensor joined(std::span<const Tensor> tensors, Int axis) {
  if (tensors.empty()) fail("there is nothing to join");
  const Tensor& first = tensors.front();
  if (tensors.size() == 1) return first;
  axis = first.axis(axis);
  Dims dims = first.dims;
  std::vector<const Tensor*> filled;
  dims[axis] = 0;
  for (const Tensor& tensor : tensors) {
    Dims expected = first.dims;
    if (tensor.rank() == first.rank()) expected[axis] = tensor.dims[axis];
    if (tensor.dims != expected) {
      fail("the shapes {} and {} cannot be joined along axis {}", text_of(first.dims), text_of(tensor.dims), axis);
    }
    dims[axis] += tensor.dims[axis];
    if (tensor.size() > 0) filled.push_back(&tensor);
  }
  const auto join = [&]<typename Value>(List<Value> all, auto value_of) {
    all.reserve(count_of(dims));
    const Int outer = filled.empty() ? 0 : first.extent(0, axis);
    for (Int block = 0; block < outer; ++block) {
      for (const Tensor* tensor : filled) {
        const Int width = tensor->size() / outer;
        for (Int i = 0; i < width; ++i) all.push_back(value_of(tensor->at(block * width + i)));
      }
    }
    return Tensor(dims, std::move(all), first.integer);
  };
  if (std::ranges::all_of(filled, &Tensor::is_constant)) {
    return join(List<double>(), [](const Element& element) { return element.offset; });
  }
  return join(List<Element>(), std::identity());
}

Tensor stacked(std::vector<Tensor> tensors, Int axis) {
  for (Tensor& tensor : tensors) tensor.dims.insert(tensor.dims.begin() + axis_within(axis, tensor.rank() + 1), 1);
  return joined(tensors, axis);
}

}  // namespace fascicle::formats::onnx
