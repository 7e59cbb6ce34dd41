// Softmax and the normalisations. Over a whole row each is one group; over parts of a row it is built from reductions.
#include <cmath>

#include "engine/runtime/fail.hpp"
#include "formats/onnx/operators/operators.hpp"

namespace fascicle::formats::onnx {
namespace {

using engine::fail;

/// A vector with a value for each channel, shaped to broadcast over [samples, channels, places...].
Tensor per_channel(const Tensor& values, const Tensor& x) {
  Dims dims = values.dims;
  dims.resize(std::max(values.rank(), x.rank() - 1), 1);
  return reshaped(values, dims);
}

Tensors batch_normalisation(const Call& call) {
  if (call.node.integer("training_mode", 0) != 0) fail("it is in training mode; export the model in evaluation mode");
  Builder& builder = call.builder;
  const auto parameter = [&](std::size_t input) { return per_channel(call.constant(input), call[0]); };
  const Tensor deviation = computed(builder, {parameter(4), Tensor(call.node.number("epsilon", 1e-5))}, "",
                                    [](double variance, double epsilon) { return std::sqrt(variance + epsilon); });
  const Tensor scale = divide(builder, parameter(1), deviation);
  return {affine(builder, call[0], scale, subtract(builder, parameter(2), multiply(builder, parameter(3), scale)))};
}

/// Gives the axes from `first` on a root mean square of 1, after taking away their mean if `centres`.
Tensor standardised(const Call& call, const Tensor& x, Int first, bool centres) {
  Builder& builder = call.builder;
  const auto epsilon = float(call.node.number("epsilon", 1e-5));
  if (!std::isfinite(epsilon)) fail("its epsilon is not finite");
  const std::string formula =
      fmt::format("$d = {}\n$d / sqrt(mean($d * $d) + {})", centres ? "#0 - mean(#0)" : "#0", epsilon);
  if (const auto whole = computed_over(builder, x, x.extent(first, x.rank()), formula)) return *whole;
  const Dims axes = axes_from(first, x);
  const Tensor centred = centres ? subtract(builder, x, reduced(builder, x, axes, Reduction::mean)) : x;
  const Tensor variance = reduced(builder, activated(builder, centred, "square"), axes, Reduction::mean);
  return multiply(builder, centred, computed(builder, {variance}, fmt::format("1 / sqrt(#0 + {})", epsilon)));
}

Tensors layer_normalisation(const Call& call) {
  const Int first = call[0].axis(call.node.integer("axis", -1));
  const Tensor scaled =
      multiply(call.builder, standardised(call, call[0], first, call.node.op == "LayerNormalization"), call[1]);
  return {call.has(2) ? add(call.builder, scaled, call[2]) : scaled};
}

Tensors group_normalisation(const Call& call) {
  const Tensor& x = call[0];
  const Int channels = x.dims[x.axis(1)];
  const Int groups = call.node.integer("num_groups", channels);
  if (groups < 1 || channels % groups != 0) fail("{} channels do not divide into {} groups", channels, groups);
  const Tensor groups_of = reshaped(x, {x.dims[0], groups, x.extent(1, x.rank()) / groups});
  // Before operator set 21, GroupNormalization had a scale and a bias for each group.
  Tensor y = standardised(call, groups_of, 2, true);
  if (call[1].size() == channels) y = reshaped(y, x.dims);
  y = multiply(call.builder, y, per_channel(call[1], y));
  return {reshaped(add(call.builder, y, per_channel(call[2], y)), x.dims)};
}

Tensors norm_normalisation(const Call& call) {
  Builder& builder = call.builder;
  const Int order = call.node.integer("p", 2);
  if (order != 1 && order != 2) fail("its p must be 1 or 2");
  const Tensor sum = reduced(builder, activated(builder, call[0], order == 1 ? "abs" : "square"),
                             {call.node.integer("axis", -1)}, Reduction::sum);
  return {scaled_by(builder, call[0], order == 1 ? sum : computed(builder, {sum}, "sqrt(#0)"))};
}

Tensors local_response_normalisation(const Call& call) {
  Builder& builder = call.builder;
  const Node& node = call.node;
  const Tensor squares = activated(builder, call[0], "square");
  const Int channels = squares.dims[squares.axis(1)];
  const Int size = node.integer("size", 0);
  if (size < 1 || size > 1000) fail("its size must be from 1 to 1000");
  Tensors shifted;
  for (Int k = 0; k < size; ++k) shifted.push_back(sliced(squares, 1, k - (size - 1) / 2, channels));
  const Tensor means = reshaped(reduced(builder, stacked(std::move(shifted), -1), {-1}, Reduction::mean), squares.dims);
  const Tensor bases = affine(builder, means, node.number("alpha", 1e-4), node.number("bias", 1));
  return {computed(builder, {call[0], bases, Tensor(-node.number("beta", 0.75))}, "#0 * #1 ** #2")};
}

Tensor below_maximum(Builder& builder, const Tensor& x) {
  return subtract(builder, x, reduced(builder, x, {-1}, Reduction::max));
}

Tensor log_softmax(Builder& builder, const Tensor& x) {
  if (const auto whole = computed_over(builder, x, x.dims.back(), "$d = #0 - amax(#0)\n$d - log(sum(exp($d)))")) {
    return *whole;
  }
  const Tensor shifted = below_maximum(builder, x);
  const Tensor sum = reduced(builder, activated(builder, shifted, "exp"), {-1}, Reduction::sum);
  return subtract(builder, shifted, computed(builder, {sum}, "log(#0)"));
}

template <Tensor (*over_last_axis)(Builder&, const Tensor&)>
Tensors softmax_operator(const Call& call) {
  const Tensor& x = call[0];
  // Before operator set 13, all axes from `axis` on counted as one.
  if (call.frame.opset < 13) {
    const Int axis = x.axis(call.node.integer("axis", x.rank() == 1 ? 0 : 1));
    return {reshaped(over_last_axis(call.builder, reshaped(x, {x.extent(0, axis), x.extent(axis, x.rank())})), x.dims)};
  }
  const Int axis = call.node.integer("axis", -1);
  return {moved_axis(over_last_axis(call.builder, moved_axis(x, axis, -1)), -1, axis)};
}

}  // namespace

Tensor softmax(Builder& builder, const Tensor& x) {
  if (const Items items = builder.items(x, x.dims.back()); items.count() == 1) {
    const int layer = builder.gathered(items.elements);
    builder[layer].activation = "softmax";
    builder[layer].weighted = false;
    return items.results(x.dims, layer);
  }
  const Tensor powers = activated(builder, below_maximum(builder, x), "exp");
  return divide(builder, powers, reduced(builder, powers, {-1}, Reduction::sum));
}

Tensor scaled_by(Builder& builder, const Tensor& x, const Tensor& sizes) {
  return multiply(builder, x, computed(builder, {sizes}, "1 if #0 == 0 else 1 / #0"));
}

Operators normalisation_operators() {
  return {{"BatchNormalization", batch_normalisation},    {"LayerNormalization", layer_normalisation},
          {"RMSNormalization", layer_normalisation},      {"GroupNormalization", group_normalisation},
          {"InstanceNormalization", group_normalisation}, {"LpNormalization", norm_normalisation},
          {"LRN", local_response_normalisation},          {"Softmax", softmax_operator<softmax>},
          {"LogSoftmax", softmax_operator<log_softmax>}};
}

}  // namespace fascicle::formats::onnx
