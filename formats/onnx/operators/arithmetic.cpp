// Element-wise work on tensors. Arithmetic with constants only changes the elements' scales and offsets, a sum or an
// activation becomes a plain layer, and the rest becomes a formula.
#include <cmath>
#include <limits>

#include "engine/runtime/fail.hpp"
#include "formats/onnx/operators/operators.hpp"
#include "topologies/layers.hpp"

namespace fascicle::formats::onnx {
namespace {

Dims dims_of_all(const Tensors& operands) {
  Dims dims;
  for (const Tensor& operand : operands) dims = common_dims(dims, operand.dims);
  return dims;
}

/// Reads a constant as if it were broadcast, and stores nothing if all its values are the same.
class Spread {
 public:
  Spread(const Tensor& constant, const Dims& dims)
      : same_(uniform_value(constant)), all_(same_ ? constant : broadcast(constant, dims)) {}
  double operator[](Int i) const { return same_ ? *same_ : (*all_.values)[i]; }

 private:
  std::optional<double> same_;
  Tensor all_;
};

Tensor folded(const Tensors& operands, Fold fold) {
  const Dims dims = dims_of_all(operands);
  const Spread a(operands.front(), dims);
  const Spread b(operands.back(), dims);
  const bool integer = operands.front().integer;
  List<double> values(count_of(dims));
  for (Int i = 0; i < std::ssize(values); ++i) {
    // Rounding matters where a size is computed in floats and then floored.
    values[i] = integer ? fold(a[i], b[i]) : float(fold(a[i], b[i]));
  }
  return {dims, std::move(values), integer};
}

std::string literal(double value) {
  if (std::isnan(value)) engine::fail("a constant is not a number");
  constexpr double largest = std::numeric_limits<float>::max();
  const auto rounded = float(std::clamp(value, -largest, largest));
  return std::signbit(rounded) ? fmt::format("({})", rounded) : fmt::format("{}", rounded);
}

bool alike(std::span<const Element> elements) {
  return std::ranges::all_of(elements, [&](const Element& element) {
    return element.scale == elements[0].scale && element.offset == elements[0].offset;
  });
}

/// The text by which a formula reads these elements, one for each of its neurons.
std::string operand_text(Builder& builder, std::span<const Element> elements, Layer& reader) {
  Element first = elements[0];
  const bool repeated = std::ranges::count(elements, first) == std::ssize(elements);
  if (repeated && first.is_constant()) return literal(first.offset);
  if (repeated) elements = elements.first(1);
  if (builder.whole_layer(elements) == nowhere || !alike(elements)) first = neuron(builder.gathered(elements), 0);
  reader.reads.insert(first.layer);
  std::string text = reference_to(first.layer);
  if (first.scale != 1) text = fmt::format("{} * {}", literal(first.scale), text);
  if (first.offset != 0) text = fmt::format("{} + {}", text, literal(first.offset));
  return first.is_unscaled() ? text : "(" + text + ")";
}

int add_formula(Builder& builder, Layer layer, std::string formula) {
  const int number = builder.add(std::move(layer));
  replace_all(formula, "$", fmt::format("v{}_", number));
  builder[number].formula = std::move(formula);
  return number;
}

/// Whether x begins with a neuron that a formula computes. What follows is then best done in the same formula.
bool from_formula(Builder& builder, const Tensor& x) {
  return x.size() > 0 && !x.at(0).is_constant() && !builder[x.at(0).layer].formula.empty();
}

/// A layer that sums the operands and applies the activation.
Tensor summed(Builder& builder, Tensors operands, const Activation& activation) {
  const Dims dims = dims_of_all(operands);
  for (Tensor& operand : operands) operand = broadcast(operand, dims);
  const auto [items, grid] = builder.operands(std::move(operands));
  const int layer = builder.gathered(items.elements, items.width);
  builder[layer].grid = grid;
  builder[layer].activation = activation;
  builder[layer].weighted &= builder[layer].is_linear();
  return items.results(dims, layer);
}

Tensor of_type(Tensor result, const Tensor& like) {
  result.integer = like.integer;
  return result;
}

}  // namespace

std::optional<double> uniform_value(const Tensor& tensor) {
  if (!tensor.is_constant() || tensor.size() == 0) return std::nullopt;
  const List<double>& values = *tensor.values;
  Allowance::spend(double(values.size()));
  if (std::ranges::adjacent_find(values, std::not_equal_to()) != values.end()) return std::nullopt;
  return values[0];
}

Tensor affine(Builder& builder, const Tensor& x, const Tensor& scale, const Tensor& offset) {
  if (x.is_constant()) return add(builder, multiply(builder, x, scale), offset);
  const Dims dims = dims_of_all({x, scale, offset});
  if (uniform_value(scale) == 1 && uniform_value(offset) == 0) return broadcast(x, dims);
  if (uniform_value(scale) == 0) return broadcast(offset, dims);
  List<Element> elements = *broadcast(x, dims).elements;
  {
    const Spread scales(scale, dims);
    const Spread offsets(offset, dims);
    for (Int i = 0; Element & element : elements) {
      const auto factor = float(scales[i]);
      element.offset = element.offset * factor + offsets[i++];
      if (element.is_constant()) continue;
      element.scale *= factor;
      if (element.scale == 0) element = {.row = element.row, .offset = element.offset};
    }
  }
  // A layer of weights takes up its bias and its batch normalisation once, here, and not in each of its readers.
  const int first = elements.empty() ? nowhere : elements[0].layer;
  const bool settles = first != nowhere && builder[first].weighted && !alike(elements) &&
                       std::ranges::count(elements, first, &Element::layer) == std::ssize(elements);
  const Tensor result(dims, std::move(elements), x.integer);
  return settles ? summed(builder, {result}, {}) : result;
}

Tensor affine(Builder& builder, const Tensor& x, double scale, double offset) {
  return affine(builder, x, Tensor(scale), Tensor(offset));
}

Tensor add(Builder& builder, const Tensor& a, const Tensor& b) {
  if (a.is_constant() && b.is_constant()) return folded({a, b}, [](double x, double y) { return x + y; });
  if (a.is_constant()) return affine(builder, b, Tensor(1.0), a);
  if (b.is_constant()) return affine(builder, a, Tensor(1.0), b);
  const bool continues = from_formula(builder, a) || from_formula(builder, b);
  return of_type(continues ? computed(builder, {a, b}, "#0 + #1") : summed(builder, {a, b}, {}), a);
}

Tensor subtract(Builder& builder, const Tensor& a, const Tensor& b) {
  return add(builder, a, multiply(builder, b, Tensor(-1.0)));
}

Tensor multiply(Builder& builder, const Tensor& a, const Tensor& b) {
  if (a.is_constant() && b.is_constant()) return folded({a, b}, [](double x, double y) { return x * y; });
  if (a.is_constant()) return affine(builder, b, a, Tensor(0.0));
  if (b.is_constant()) return affine(builder, a, b, Tensor(0.0));
  return of_type(computed(builder, {a, b}, "#0 * #1"), a);
}

Tensor divide(Builder& builder, const Tensor& a, const Tensor& b) {
  if (a.integer) {
    const Fold whole = [](double x, double y) { return std::trunc(x / y); };
    return of_type(computed(builder, {a, b}, "$q = #0 / #1\nfloor($q) if $q > 0 else -floor(-$q)", whole), a);
  }
  const Fold quotient = [](double x, double y) { return x / y; };
  if (a.is_constant() || !b.is_constant()) return computed(builder, {a, b}, "#0 / #1", quotient);
  return affine(builder, a, folded({Tensor(1.0), b}, quotient), Tensor(0.0));
}

Tensor activated(Builder& builder, const Tensor& x, const Activation& activation) {
  if (!from_formula(builder, x)) return summed(builder, {x}, activation);
  return computed(builder, {x}, topologies::call_of(activation, "#0"));
}

Tensor computed(Builder& builder, const Tensors& operands, std::string formula, Fold fold) {
  if (fold != nullptr && std::ranges::all_of(operands, &Tensor::is_constant)) return folded(operands, fold);
  const Dims dims = dims_of_all(operands);
  Tensors varying;
  std::vector<std::string> markers;
  for (std::size_t k = 0; k < operands.size(); ++k) {
    const std::optional<double> value = uniform_value(operands[k]);
    if (value && (!varying.empty() || k + 1 < operands.size())) {
      replace_all(formula, fmt::format("#{}", k), literal(*value));
    } else {
      varying.push_back(broadcast(operands[k], dims));
      markers.push_back(fmt::format("#{}", k));
    }
  }
  const auto [items, grid] = builder.operands(std::move(varying));
  Layer layer(items.count());
  layer.grid = grid;
  for (Int k = 0; k < items.width; ++k) replace_all(formula, markers[k], operand_text(builder, items.column(k), layer));
  return items.results(dims, add_formula(builder, std::move(layer), std::move(formula)));
}

std::optional<Tensor> computed_over(Builder& builder, const Tensor& x, Int width, std::string formula) {
  const Items items = builder.items(x, width);
  if (items.count() > 1) return std::nullopt;
  Layer layer(width);
  replace_all(formula, "#0", operand_text(builder, items.elements, layer));
  return items.results(x.dims, add_formula(builder, std::move(layer), std::move(formula)));
}

}  // namespace fascicle::formats::onnx
