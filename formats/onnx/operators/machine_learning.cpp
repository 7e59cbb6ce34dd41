// The operators of the domain ai.onnx.ml that scikit-learn's exporter puts around a neural network or a linear model.
#include "engine/runtime/fail.hpp"
#include "formats/io/text.hpp"
#include "formats/onnx/operators/operators.hpp"

namespace fascicle::formats::onnx {
namespace {

using engine::fail;

Tensor vector_of(const Node& node, const char* attribute, double fallback) {
  const List<double>& values = node[attribute].numbers;
  return values.empty() ? Tensor(fallback) : Tensor({std::ssize(values)}, values);
}

/// These operators give floats, whatever they take.
Tensor real_input(const Call& call) {
  Tensor x = call[0];
  if (x.rank() == 0) fail("its input has no axis");
  x.integer = false;
  return x;
}

Tensors scaler(const Call& call) {
  const Tensor centred = subtract(call.builder, real_input(call), vector_of(call.node, "offset", 0));
  return {multiply(call.builder, centred, vector_of(call.node, "scale", 1))};
}

Tensors normalizer(const Call& call) {
  Builder& builder = call.builder;
  const Tensor x = real_input(call);
  const std::string norm = call.node.text("norm", "MAX");
  if (norm == "MAX") return {scaled_by(builder, x, reduced(builder, x, {-1}, Reduction::max))};
  // A logistic regression normalises probabilities that already add up to 1.
  const int layer = builder.whole_layer(builder.items(x, x.dims.back()).elements);
  if (norm == "L1" && layer != nowhere && builder[layer].activation.kind == "softmax" &&
      std::cmp_equal(builder[layer].size(), x.dims.back()) && std::ranges::all_of(*x.elements, &Element::is_unscaled)) {
    return {x};
  }
  const Tensor sum = reduced(builder, activated(builder, x, norm == "L1" ? "abs" : "square"), {-1}, Reduction::sum);
  return {scaled_by(builder, x, norm == "L1" ? sum : computed(builder, {sum}, "sqrt(#0)"))};
}

Tensor linear_model(const Call& call) {
  Builder& builder = call.builder;
  const Tensor x = real_input(call);
  const Tensor coefficients = vector_of(call.node, "coefficients", 0);
  const Int inputs = std::max<Int>(x.dims.back(), 1);
  const Tensor scores = add(builder, dense(builder, x, reshaped(coefficients, {coefficients.size() / inputs, inputs})),
                            vector_of(call.node, "intercepts", 0));
  const std::string transform = call.node.text("post_transform", "NONE");
  if (transform == "SOFTMAX") return softmax(builder, scores);
  if (transform == "LOGISTIC") return activated(builder, scores, "sigmoid");
  if (transform != "NONE") fail("the post_transform {} is not supported", quote(transform));
  return scores;
}

Tensors linear_classifier(const Call& call) {
  const Tensor scores = linear_model(call);
  if (scores.dims.back() == 1) fail("it needs a row of coefficients for each class");
  // The label is left out: it has no elements, so whatever reads it fails.
  return {Tensor({0}, List<double>()), scores};
}

Tensors feature_extractor(const Call& call) {
  List<Int> places;
  for (const Int place : call.integers(1)) {
    if (place < 0) fail("an index is negative");
    places.push_back(place);
  }
  return {selected(call[0], -1, places)};
}

}  // namespace

Operators machine_learning_operators() {
  return {{"ai.onnx.ml.Scaler", scaler},
          {"ai.onnx.ml.Normalizer", normalizer},
          {"ai.onnx.ml.LinearClassifier", linear_classifier},
          {"ai.onnx.ml.ArrayFeatureExtractor", feature_extractor},
          {"ai.onnx.ml.LinearRegressor", [](const Call& call) { return Tensors{linear_model(call)}; }},
          {"ai.onnx.ml.ZipMap", [](const Call& call) { return Tensors{call[0]}; }}};
}

}  // namespace fascicle::formats::onnx
