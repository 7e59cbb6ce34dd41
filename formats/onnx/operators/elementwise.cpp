// Activations, arithmetic, comparisons and casts.
#include <cmath>
#include <limits>
#include <numbers>

#include "engine/runtime/fail.hpp"
#include "formats/io/text.hpp"
#include "formats/onnx/operators/operators.hpp"

namespace fascicle::formats::onnx {
namespace {

using engine::fail;

/// An operator that is one formula of its inputs.
struct Function {
  std::size_t inputs;
  const char* formula;
  Fold fold = nullptr;
  bool boolean = false;
};

// Abramowitz and Stegun's 7.1.26, within 1.5e-7. The sign is a factor of its own, so that the slope at 0 is right.
constexpr const char* erf_formula =
    "$s = 1 if #0 >= 0 else -1\n"
    "$t = 1 / (1 + 0.3275911 * $s * #0)\n"
    "$p = $t * (0.254829592 + $t * (-0.284496736 + $t * (1.421413741 + $t * (-1.453152027 + $t * 1.061405429))))\n"
    "$s * (1 - $p * exp(-#0 * #0))";

const std::map<std::string_view, Function>& formula_operators() {
  static const std::map<std::string_view, Function> all{
      {"Acos", {1, "atan2(sqrt(1 - #0 * #0), #0)"}},
      {"Asin", {1, "atan2(#0, sqrt(1 - #0 * #0))"}},
      {"Atan", {1, "atan2(#0, 1)"}},
      {"Tan", {1, "tan(#0)"}},
      {"Cosh", {1, "(exp(#0) + exp(-#0)) / 2"}},
      {"Sinh", {1, "(exp(#0) - exp(-#0)) / 2"}},
      {"Erf", {1, erf_formula}},
      {"HardSwish", {1, "#0 * clip(#0 / 6 + 0.5, 0, 1)"}},
      {"Mish", {1, "#0 * tanh(softplus(#0))"}},
      {"Expm1", {1, "exp(#0) - 1"}},
      {"Log1p", {1, "log(1 + #0)"}},
      {"Log", {1, "log(#0)", [](double x, double) { return std::log(x); }}},
      {"Sqrt", {1, "sqrt(#0)", [](double x, double) { return std::sqrt(x); }}},
      {"Reciprocal", {1, "1 / #0", [](double x, double) { return 1 / x; }}},
      {"Floor", {1, "floor(#0)", [](double x, double) { return std::floor(x); }}},
      {"Ceil", {1, "-floor(-#0)", [](double x, double) { return std::ceil(x); }}},
      {"Round",
       {1, "$r = floor(#0 + 0.5)\n$r - $r % 2 if $r - #0 == 0.5 else $r",
        [](double x, double) { return std::nearbyint(x); }}},
      {"Sign", {1, "(#0 > 0) - (#0 < 0)", [](double x, double) { return double((x > 0) - (x < 0)); }}},
      {"IsNaN", {1, "#0 != #0", [](double x, double) { return double(std::isnan(x)); }, true}},
      {"Not", {1, "#0 == 0", [](double x, double) { return double(x == 0); }, true}},
      {"And", {2, "#0 * #1", [](double x, double y) { return x * y; }, true}},
      {"Or", {2, "max(#0, #1)", [](double x, double y) { return std::max(x, y); }, true}},
      {"Xor", {2, "#0 != #1", [](double x, double y) { return double(x != y); }, true}},
      {"Equal", {2, "#0 == #1", [](double x, double y) { return double(x == y); }, true}},
      {"Less", {2, "#0 < #1", [](double x, double y) { return double(x < y); }, true}},
      {"LessOrEqual", {2, "#0 <= #1", [](double x, double y) { return double(x <= y); }, true}},
      {"Greater", {2, "#0 > #1", [](double x, double y) { return double(x > y); }, true}},
      {"GreaterOrEqual", {2, "#0 >= #1", [](double x, double y) { return double(x >= y); }, true}}};
  return all;
}

/// Before operator set 7, the second operand's axes were aligned at `axis`, and not at the last.
Tensor aligned(const Tensor& operand, const Tensor& with, Int axis) {
  Dims dims = operand.dims;
  dims.resize(std::max(operand.rank(), with.rank() - with.axis(axis)), 1);
  return reshaped(operand, dims);
}

Tensor second_operand(const Call& call) {
  return call.node.has("axis") ? aligned(call[1], call[0], call.node.integer("axis", 0)) : call[1];
}

Tensors formula_operator(const Call& call) {
  const Function& function = formula_operators().at(call.node.op);
  Tensors operands{call[0]};
  if (function.inputs == 2) operands.push_back(second_operand(call));
  Tensor result = computed(call.builder, operands, function.formula, function.fold);
  result.integer = function.boolean || call[0].integer;
  return {result};
}

Tensors activation_operator(const Call& call) {
  const auto given = [&](const char* name) {
    return call.node.has(name) ? std::optional(call.node.number(name, 0)) : std::nullopt;
  };
  const Activation activation =
      activation_named(call.node.op, given("alpha"), given(call.node.op == "Selu" ? "gamma" : "beta")).value();
  static const std::map<std::string_view, Fold> folds{{"Abs", [](double x, double) { return std::abs(x); }},
                                                      {"Exp", [](double x, double) { return std::exp(x); }},
                                                      {"Relu", [](double x, double) { return std::max(x, 0.0); }}};
  const auto fold = folds.find(call.node.op);
  if (call[0].is_constant() && fold != folds.end()) return {computed(call.builder, {call[0]}, "", fold->second)};
  return {activated(call.builder, call[0], activation)};
}

Tensor greater_of(Builder& builder, const Tensor& a, const Tensor& b) {
  if (!a.is_constant() && uniform_value(b) == 0) {
    return activated(builder, broadcast(a, common_dims(a.dims, b.dims)), "relu");
  }
  return computed(builder, {a, b}, "max(#0, #1)", [](double x, double y) { return std::max(x, y); });
}

Tensor lesser_of(Builder& builder, const Tensor& a, const Tensor& b) {
  return computed(builder, {a, b}, "min(#0, #1)", [](double x, double y) { return std::min(x, y); });
}

using Binary = Tensor (*)(Builder&, const Tensor&, const Tensor&);

template <Binary operation>
Tensors binary_operator(const Call& call) {
  return {operation(call.builder, call[0], second_operand(call))};
}

template <Binary operation>
Tensors variadic_operator(const Call& call) {
  Tensor result = call[0];
  for (std::size_t k = 1; k < call.inputs.size(); ++k) result = operation(call.builder, result, call[k]);
  return {result};
}

Tensor power(Builder& builder, const Tensor& x, const Tensor& exponent) {
  const Tensor base = broadcast(x, common_dims(x.dims, exponent.dims));
  const double same = x.is_constant() ? 0 : uniform_value(exponent).value_or(0);
  if (same == 1) return base;
  if (same == 2 || same == 3) return activated(builder, base, same == 2 ? "square" : "cube");
  return computed(builder, {base, exponent}, "#0 ** #1", [](double a, double b) { return std::pow(a, b); });
}

Tensors modulo(const Call& call) {
  if (call.node.integer("fmod", 0) != 0) {
    return {computed(call.builder, {call[0], call[1]}, "$r = abs(#0) % abs(#1)\n-$r if #0 < 0 else $r",
                     [](double x, double y) { return std::fmod(x, y); })};
  }
  return {computed(call.builder, {call[0], call[1]}, "#0 % #1",
                   [](double x, double y) { return x - y * std::floor(x / y); })};
}

Tensors parametric_relu(const Call& call) {
  if (const auto leak = uniform_value(call[1])) {
    return {activated(call.builder, call[0], {"leaky_relu", {{"leak", float(*leak)}}})};
  }
  const Tensor slopes = call.frame.opset < 7 && call[1].rank() == 1 ? aligned(call[1], call[0], 1) : call[1];
  return {computed(call.builder, {call[0], slopes}, "#0 * #1 if #0 < 0 else #0")};
}

Tensors gelu(const Call& call) {
  Builder& builder = call.builder;
  if (call.node.text("approximate", "none") == "tanh") {
    return {computed(builder, {call[0]}, "0.5 * #0 * (1 + tanh(0.7978845608 * (#0 + 0.044715 * #0 * #0 * #0)))")};
  }
  const Tensor error = computed(builder, {affine(builder, call[0], 1 / std::numbers::sqrt2, 0)}, erf_formula);
  return {multiply(builder, call[0], affine(builder, error, 0.5, 0.5))};
}

Tensors where(const Call& call) {
  if (!call[0].is_constant()) return {computed(call.builder, {call[0], call[1], call[2]}, "#1 if #0 != 0 else #2")};
  const Dims dims = common_dims(call[0].dims, common_dims(call[1].dims, call[2].dims));
  const Tensor condition = broadcast(call[0], dims);
  const Tensor both = reshaped(stacked({broadcast(call[1], dims), broadcast(call[2], dims)}, 0), {2 * count_of(dims)});
  List<Int> places(count_of(dims));
  for (Int i = 0; i < condition.size(); ++i) places[i] = condition.at(i).offset != 0 ? i : condition.size() + i;
  return {reshaped(selected(both, 0, places), dims)};
}

Tensor cast_to(Builder& builder, Tensor x, bool integer) {
  if (integer && !x.integer) {
    x = computed(builder, {x}, "floor(#0) if #0 > 0 else -floor(-#0)", [](double v, double) { return std::trunc(v); });
  }
  x.integer = integer;
  return x;
}

Tensors cast(const Call& call) {
  // The first operator sets gave the type by its name.
  if (call.node.text("to", "") == "FLOAT") return {cast_to(call.builder, call[0], false)};
  const Int code = call.node.integer("to", 0);
  const Port::Type type = type_of(code);
  if (type != Port::Type::real && type != Port::Type::integer) fail("a cast to the type {} is not supported", code);
  if (!is_boolean(code)) return {cast_to(call.builder, call[0], type == Port::Type::integer)};
  Tensor truth = computed(call.builder, {call[0]}, "#0 != 0", [](double x, double) { return double(x != 0); });
  truth.integer = true;
  return {truth};
}

Tensors dropout(const Call& call) {
  if (call.number(2, "", 0) != 0 && call.number(1, "", 0.5) != 0) {
    fail("it is in training mode; export the model in evaluation mode");
  }
  return {call[0]};
}

}  // namespace

std::optional<Activation> activation_named(std::string_view op, std::optional<double> alpha,
                                           std::optional<double> beta) {
  static const std::map<std::string_view, Activation> plain{
      {"Relu", "relu"}, {"Sigmoid", "sigmoid"}, {"Tanh", "tanh"},
      {"Exp", "exp"},   {"Abs", "abs"},         {"Softplus", "softplus"},
      {"Sin", "sine"},  {"Cos", "cosine"},      {"Softsign", {"elliot", {{"low", -1}}}}};
  if (plain.contains(op)) return plain.at(op);
  if (op == "Swish" && alpha.value_or(1) == 1) return "swish";
  if (op == "LeakyRelu") return Activation("leaky_relu", {{"leak", float(alpha.value_or(0.01))}});
  if (op == "Elu") return Activation("elu", {{"alpha", float(alpha.value_or(1))}});
  if (op == "Selu") {
    return Activation("elu",
                      {{"alpha", float(alpha.value_or(1.67326319))}, {"scale", float(beta.value_or(1.05070102))}});
  }
  if (op != "HardSigmoid") return std::nullopt;
  const double slope = alpha.value_or(0.2);
  const double middle = beta.value_or(0.5);
  if (!(slope > 0)) fail("a HardSigmoid's alpha must be above 0");
  return Activation("ramp", {{"from", float(-middle / slope)}, {"to", float((1 - middle) / slope)}});
}

Tensor clipped(Builder& builder, const Tensor& x, double low, double high) {
  // A ramp's rounding error grows with its ends.
  constexpr double widest_ramp = 32;
  if (!x.is_constant() && float(low) < float(high) && std::max(-low, high) <= widest_ramp) {
    return activated(builder, x,
                     {"ramp", {{"low", float(low)}, {"high", float(high)}, {"from", float(low)}, {"to", float(high)}}});
  }
  constexpr double unbounded = std::numeric_limits<float>::max();
  const Tensor raised = low > -unbounded ? greater_of(builder, x, Tensor(low)) : x;
  return high < unbounded ? lesser_of(builder, raised, Tensor(high)) : raised;
}

Operators elementwise_operators() {
  Operators all{
      {"Add", binary_operator<add>},
      {"Sub", binary_operator<subtract>},
      {"Mul", binary_operator<multiply>},
      {"Div", binary_operator<divide>},
      {"Pow", binary_operator<power>},
      {"Sum", variadic_operator<add>},
      {"Max", variadic_operator<greater_of>},
      {"Min", variadic_operator<lesser_of>},
      {"Mod", modulo},
      {"PRelu", parametric_relu},
      {"Gelu", gelu},
      {"Where", where},
      {"Cast", cast},
      {"Dropout", dropout},
      {"CastLike", [](const Call& call) { return Tensors{cast_to(call.builder, call[0], call[1].integer)}; }},
      {"Neg", [](const Call& call) { return Tensors{multiply(call.builder, call[0], Tensor(-1.0))}; }},
      {"Mean",
       [](const Call& call) {
         return Tensors{affine(call.builder, variadic_operator<add>(call)[0], 1 / double(call.inputs.size()), 0)};
       }},
      {"Clip",
       [](const Call& call) {
         return Tensors{
             clipped(call.builder, call[0], call.number(1, "min", -INFINITY), call.number(2, "max", INFINITY))};
       }},
      {"Swish",
       [](const Call& call) {
         const Tensor alpha(call.node.number("alpha", 1));
         if (uniform_value(alpha) == 1) return activation_operator(call);
         return Tensors{computed(call.builder, {call[0], alpha}, "#0 * sigmoid(#1 * #0)")};
       }},
      {"Celu",
       [](const Call& call) {
         return Tensors{computed(call.builder, {call[0], Tensor(call.node.number("alpha", 1))}, "#1 * elu(#0 / #1)")};
       }},
      {"ThresholdedRelu", [](const Call& call) {
         return Tensors{
             computed(call.builder, {call[0], Tensor(call.node.number("alpha", 1))}, "#0 if #0 > #1 else 0")};
       }}};
  for (const auto& [name, function] : formula_operators()) all[name] = formula_operator;
  for (const char* name : {"Abs", "Cos", "Elu", "Exp", "HardSigmoid", "LeakyRelu", "Relu", "Selu", "Sigmoid", "Sin",
                           "Softplus", "Softsign", "Tanh"}) {
    all[name] = activation_operator;
  }
  return all;
}

}  // namespace fascicle::formats::onnx
