// Operators that make constants, read shapes or rearrange elements. They add no layer: the next one that does reads
// the neurons where they are.
#include <cmath>
#include <numeric>

#include "engine/runtime/fail.hpp"
#include "formats/io/text.hpp"
#include "formats/onnx/operators/operators.hpp"

namespace fascicle::formats::onnx {
namespace {

using engine::fail;

Tensors constant(const Call& call) {
  const Node& node = call.node;
  if (node["value"].tensor) return {*node["value"].tensor};
  for (const std::string name : {"value_float", "value_floats", "value_int", "value_ints"}) {
    if (!node.has(name)) continue;
    const List<double>& values = node[name].numbers;
    return {Tensor(name.ends_with('s') ? Dims{std::ssize(values)} : Dims(), values, name.starts_with("value_int"))};
  }
  fail("its value is not a dense tensor of numbers");
}

Tensors constant_of_shape(const Call& call) {
  return {broadcast(reshaped(call.node["value"].tensor.value_or(Tensor(0.0)), {}), call.integers(0))};
}

Tensors range(const Call& call) {
  const double start = call.number(0, "", 0);
  const double step = call.number(2, "", 1);
  const Dims dims{std::max<Int>(to_integer(std::ceil((call.number(1, "", 0) - start) / step)), 0)};
  List<double> values(count_of(dims));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = start + double(i) * step;
  return {Tensor(dims, std::move(values), call[0].integer)};
}

/// A place that may count from the end, held within [low, high].
Int clamped_place(Int place, Int length, Int low, Int high) {
  return std::min(std::max(place < 0 ? place + length : place, low), high);
}

Tensors shape(const Call& call) {
  const Int rank = call[0].rank();
  const Int first = clamped_place(call.node.integer("start", 0), rank, 0, rank);
  const Int end = clamped_place(call.node.integer("end", rank), rank, first, rank);
  return {integer_tensor({call[0].dims.begin() + first, call[0].dims.begin() + end})};
}

Tensors reshape(const Call& call) {
  const Tensor& x = call[0];
  Dims dims = call.integers(1, "shape");
  for (Int axis = 0; axis < std::ssize(dims) && call.node.integer("allowzero", 0) == 0; ++axis) {
    if (dims[axis] == 0) dims[axis] = x.dims[x.axis(axis)];
  }
  if (const auto open = std::ranges::find(dims, -1); open != dims.end()) {
    *open = 1;
    *open = x.size() / std::max<Int>(count_of(dims), 1);
  }
  return {reshaped(x, dims)};
}

Tensors flatten(const Call& call) {
  const Tensor& x = call[0];
  const Int given = call.node.integer("axis", 1);
  const Int axis = given == x.rank() ? given : x.axis(given);
  return {reshaped(x, {x.extent(0, axis), x.extent(axis, x.rank())})};
}

Tensors squeeze(const Call& call) {
  const Tensor& x = call[0];
  Dims axes = call.integers(1, "axes");
  for (Int& axis : axes) axis = x.axis(axis);
  Dims dims;
  for (Int axis = 0; axis < x.rank(); ++axis) {
    if (axes.empty() ? x.dims[axis] != 1 : std::ranges::count(axes, axis) == 0) dims.push_back(x.dims[axis]);
  }
  return {reshaped(x, dims)};
}

Tensors unsqueeze(const Call& call) {
  Dims dims = call[0].dims;
  Dims axes = call.integers(1, "axes");
  for (Int& axis : axes) axis = axis_within(axis, std::ssize(dims) + std::ssize(axes));
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end()) fail("it names an axis twice");
  for (const Int axis : axes) dims.insert(dims.begin() + axis, 1);
  return {reshaped(call[0], dims)};
}

Tensors transpose(const Call& call) {
  Dims order = axes_from(0, call[0]);
  std::ranges::reverse(order);
  return {transposed(call[0], call.node.has("perm") ? call.node.integers("perm") : order)};
}

Tensors split(const Call& call) {
  const Tensor& x = call[0];
  const Int axis = x.axis(call.node.integer("axis", 0));
  const Int length = x.dims[axis];
  Dims lengths = call.integers(1, "split");
  if (const Int parts = std::ssize(call.node.outputs); lengths.empty()) {
    const Int each = (length + parts - 1) / parts;
    for (Int k = 0; k < parts; ++k) lengths.push_back(std::clamp<Int>(length - k * each, 0, each));
  }
  if (std::reduce(lengths.begin(), lengths.end()) != length) {
    fail("the parts {} do not add up to {}", text_of(lengths), length);
  }
  Tensors parts;
  for (Int first = 0; const Int count : lengths) {
    parts.push_back(sliced(x, axis, std::exchange(first, first + count), count));
  }
  return parts;
}

Tensors slice(const Call& call) {
  Tensor x = call[0];
  const Dims starts = call.integers(1, "starts");
  const Dims ends = call.integers(2, "ends");
  const Dims axes = call.integers(3, "axes");
  const Dims steps = call.integers(4, "steps");
  if (ends.size() != starts.size() || (!axes.empty() && axes.size() != starts.size()) ||
      (!steps.empty() && steps.size() != starts.size()) || std::ranges::count(steps, 0) > 0) {
    fail("it needs a start, an end and a step other than 0 for each axis");
  }
  for (Int k = 0; k < std::ssize(starts); ++k) {
    const Int axis = x.axis(axes.empty() ? k : axes[k]);
    const Int length = x.dims[axis];
    const Int step = steps.empty() ? 1 : steps[k];
    const Int last = step > 0 ? length : length - 1;
    const Int first = clamped_place(starts[k], length, 0, last);
    const Int distance = (clamped_place(ends[k], length, step > 0 ? 0 : -1, last) - first) * (step > 0 ? 1 : -1);
    x = sliced(x, axis, first, (std::max<Int>(distance, 0) + std::abs(step) - 1) / std::abs(step), step);
  }
  return {x};
}

/// A lookup by the model's inputs, as in an embedding, is a dense layer over their one-hot codes.
Tensor looked_up(Builder& builder, const Tensor& table, const Tensor& indices) {
  const Int rows = table.dims[0];
  List<double> numbers(rows);
  std::iota(numbers.begin(), numbers.end(), 0.0);
  const Tensor codes =
      computed(builder, {stacked({indices}, -1), Tensor({rows}, std::move(numbers)), Tensor(double(rows))},
               "(#0 + #2 if #0 < 0 else #0) == #1");
  return dense(builder, codes, transposed(reshaped(table, {rows, table.extent(1, table.rank())}), {1, 0}));
}

Tensors gather(const Call& call) {
  const Tensor& x = call[0];
  const Tensor& indices = call[1];
  const Int axis = x.axis(call.node.integer("axis", 0));
  Dims dims = x.dims;
  dims.insert(dims.erase(dims.begin() + axis), indices.dims.begin(), indices.dims.end());
  if (!indices.is_constant() && x.is_constant() && axis == 0)
    return {reshaped(looked_up(call.builder, x, indices), dims)};
  List<Int> places;
  for (const double index : *call.constant(1).values) {
    const Int place = to_integer(index) + (index < 0 ? x.dims[axis] : 0);
    if (place < 0) fail("an index lies outside an axis of size {}", x.dims[axis]);
    places.push_back(place);
  }
  return {reshaped(selected(x, axis, places), dims)};
}

Tensors tile(const Call& call) {
  Tensor x = call[0];
  const Dims repeats = call.integers(1);
  if (std::ssize(repeats) != x.rank()) fail("it needs a number of repeats for each of {} axes", x.rank());
  for (Int axis = 0; axis < x.rank(); ++axis) {
    List<Int> places(count_of({x.dims[axis], repeats[axis]}));
    for (Int k = 0; k < std::ssize(places); ++k) places[k] = k % x.dims[axis];
    x = selected(x, axis, places);
  }
  return {x};
}

/// The place that a padded axis has at `place`, which may lie outside it.
Int padded_place(Int place, Int length, const std::string& mode) {
  if (place >= 0 && place < length) return place;
  if (mode == "constant" || length == 0) return nowhere;
  if (mode == "edge" || length == 1) return place < 0 ? 0 : length - 1;
  if (mode == "wrap") return (place % length + length) % length;
  if (mode != "reflect") fail("the mode {} is not supported", quote(mode));
  const Int phase = std::abs(place) % (2 * length - 2);
  return std::min(phase, 2 * length - 2 - phase);
}

Tensors pad(const Call& call) {
  Tensor x = call[0];
  const Dims pads = call.integers(1, call.node.has("paddings") ? "paddings" : "pads");
  const Dims axes = call.has(3) ? call.integers(3) : axes_from(0, x);
  const std::string mode = call.node.text("mode", "constant");
  if (pads.size() != 2 * axes.size()) fail("it needs two paddings for each of {} axes", axes.size());
  for (std::size_t k = 0; k < axes.size(); ++k) {
    if (pads[k] == 0 && pads[axes.size() + k] == 0) continue;
    const Int length = x.dims[x.axis(axes[k])];
    List<Int> places(count_of({pads[k] + length + pads[axes.size() + k]}));
    for (Int i = 0; i < std::ssize(places); ++i) places[i] = padded_place(i - pads[k], length, mode);
    x = selected(x, axes[k], places, call.number(2, "value", 0));
  }
  return {x};
}

Tensors move_blocks(const Call& call) {
  const Tensor& x = call[0];
  const Int block = call.node.integer("blocksize", 0);
  if (x.rank() != 4 || block < 1) fail("it needs an input of 4 axes and a block size");
  const auto [n, c, h, w] = std::array{x.dims[0], x.dims[1], x.dims[2], x.dims[3]};
  const bool channels_first = call.node.text("mode", "DCR") == "CRD";
  if (call.node.op == "SpaceToDepth") {
    const Tensor blocks = transposed(reshaped(x, {n, c, h / block, block, w / block, block}),
                                     channels_first ? Dims{0, 1, 3, 5, 2, 4} : Dims{0, 3, 5, 1, 2, 4});
    return {reshaped(blocks, {n, blocks.extent(1, 4), h / block, w / block})};
  }
  const Int depth = c / block / block;
  const Tensor blocks = channels_first ? transposed(reshaped(x, {n, depth, block, block, h, w}), {0, 1, 4, 2, 5, 3})
                                       : transposed(reshaped(x, {n, block, block, depth, h, w}), {0, 3, 4, 1, 5, 2});
  return {reshaped(blocks, {n, depth, h * block, w * block})};
}

}  // namespace

Operators layout_operators() {
  return {{"Constant", constant},
          {"ConstantOfShape", constant_of_shape},
          {"Range", range},
          {"Shape", shape},
          {"Reshape", reshape},
          {"Flatten", flatten},
          {"Squeeze", squeeze},
          {"Unsqueeze", unsqueeze},
          {"Transpose", transpose},
          {"Split", split},
          {"Slice", slice},
          {"Gather", gather},
          {"Tile", tile},
          {"Pad", pad},
          {"DepthToSpace", move_blocks},
          {"SpaceToDepth", move_blocks},
          {"Identity", [](const Call& call) { return Tensors{call[0]}; }},
          {"Size", [](const Call& call) { return Tensors{reshaped(integer_tensor({call[0].size()}), {})}; }},
          {"Concat", [](const Call& call) { return Tensors{joined(call.all(), call.node.integer("axis", 1))}; }},
          {"Expand",
           [](const Call& call) { return Tensors{broadcast(call[0], common_dims(call[0].dims, call.integers(1)))}; }}};
}

}  // namespace fascicle::formats::onnx
