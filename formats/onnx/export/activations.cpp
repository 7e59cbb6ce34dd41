// The built-in activations as ONNX nodes. Each has the name and the parameters that activation_list.h gives it, so a
// new one does not compile until it is written here.
#include <array>
#include <cmath>

#include "engine/formulas/activation_list.h"
#include "formats/onnx/export/group_values.hpp"

namespace fascicle::formats::onnx {
namespace {

Wire stretch(const Wire& unit, float low, float high) { return low + (high - low) * unit; }
Wire stretch_wave(const Wire& wave, float low, float high) { return (low + high) / 2 + (high - low) / 2 * wave; }
Wire squared(const Wire& x) { return x * x; }

/// A fuzzy set makes infinity of a NaN.
Wire membership(const Wire& u, const Wire& degree) { return apply("Where", {apply("IsNaN", {u}), INFINITY, degree}); }

/// A straight line from 0 at `foot` to 1 at `top`, and flat outside.
Wire rising(const Wire& u, float foot, float top) {
  return if_less(u, top, foot < top ? apply("Relu", {(u - foot) / (top - foot)}) : 0, 1);
}

Wire smoothed(const Wire& line) { return if_less(line, 0.5, 2 * squared(line), 1 - 2 * squared(1 - line)); }

Wire write_linear(const Wire& u, const float* p) { return p[0] * u; }
Wire write_relu(const Wire& u, const float* p) { return apply("Relu", {p[0] * u}); }
Wire write_leaky_relu(const Wire& u, const float* p) { return apply("PRelu", {p[0] * u, p[1]}); }
Wire write_sigmoid(const Wire& u, const float* p) { return apply("Sigmoid", {p[0] * u}); }
Wire write_tanh(const Wire& u, const float* p) { return apply("Tanh", {p[0] * u}); }
Wire write_exp(const Wire& u, const float* p) { return apply("Exp", {p[0] * u}); }
Wire write_abs(const Wire& u, const float* p) { return apply("Abs", {p[0] * u}); }
Wire write_square(const Wire& u, const float* p) { return squared(p[0] * u); }
Wire write_cube(const Wire& u, const float* p) { return apply("Pow", {p[0] * u, 3}); }
Wire write_sine(const Wire& u, const float* p) { return stretch_wave(apply("Sin", {p[0] * u}), p[1], p[2]); }
Wire write_cosine(const Wire& u, const float* p) { return stretch_wave(apply("Cos", {p[0] * u}), p[1], p[2]); }
Wire write_elliot(const Wire& u, const float* p) { return stretch_wave(apply("Softsign", {p[0] * u}), p[1], p[2]); }
Wire write_softplus(const Wire& u, const float* p) { return apply("Softplus", {p[0] * u}) / p[0]; }
Wire write_inverse(const Wire& u, const float* p) { return 1 / apply("Max", {u, p[0]}); }
Wire write_log(const Wire& u, const float* p) { return apply("Log", {apply("Max", {u, p[0]})}); }
Wire write_step(const Wire& u, const float* p) { return if_less(p[2] < 0 ? u : p[2] - u, 0, p[0], p[1]); }

Wire write_ramp(const Wire& u, const float* p) {
  return stretch(apply("Clip", {(u - p[2]) / (p[3] - p[2]), 0, 1}), p[0], p[1]);
}

Wire write_gaussian(const Wire& u, const float* p) {
  return stretch(apply("Exp", {-1 * squared(u / p[0])}), p[1], p[2]);
}

Wire write_stepwise(const Wire& u, const float* p) {
  const Wire signed_x = p[0] * u;
  const Wire x = apply("Abs", {signed_x});
  const Wire outer = 0.45 + if_less(x, 2.9444386, 0.2 / 1.8458263, 0.045 / 2.3488672) * (x - 2.9444386);
  const Wire swing = if_less(5.2933058, x, 0.5, if_less(x, 1.0986123, 0.25 / 1.0986123 * x, outer));
  return stretch(if_less(signed_x, 0, 0.5 - swing, 0.5 + swing), p[1], p[2]);
}

Wire write_swish(const Wire& u, const float* p) {
  const Wire x = p[0] * u;
  return x * apply("Sigmoid", {x});
}

Wire write_trapezoid(const Wire& u, const float* p) {
  return membership(u, rising(u, p[0], p[1]) * rising(-1 * u, -p[3], -p[2]));
}

Wire write_pi(const Wire& u, const float* p) {
  return membership(u, smoothed(rising(u, p[0], p[1])) * smoothed(rising(-1 * u, -p[3], -p[2])));
}

Wire write_gaussian2(const Wire& u, const float* p) {
  const Wire left = squared(apply("Relu", {p[1] - u}) / p[0]);
  return membership(u, apply("Exp", {-0.5 * (left + squared(apply("Relu", {u - p[3]}) / p[2]))}));
}

Wire write_bell(const Wire& u, const float* p) {
  return membership(u, 1 / (1 + apply("Pow", {apply("Abs", {(u - p[2]) / p[0]}), 2 * p[1]})));
}

Wire write_cutoff(const Wire& u, const float* p) {
  const Wire x = p[0] * u;
  return if_less(x, p[1], p[2], if_less(x, INFINITY, x, p[2]));
}

Wire write_elu(const Wire& u, const float* p) {
  const Wire plain = apply("Elu", {u});
  return p[1] * (p[0] == 1 ? plain : apply("PRelu", {plain, p[0]}));
}

Wire write_reciprocal(const Wire& u, const float* p) {
  const Wire x = p[0] * u;
  return apply("Where", {apply("Equal", {x, 0}), 0, 1 / x});
}

}  // namespace

Wire activation_of(const engine::ActivationFn& function, const Wire& potential) {
#define FASCICLE_AS_WRITER(name, defaults) write_##name,
  static constexpr std::array writers{FASCICLE_ACTIVATIONS(FASCICLE_AS_WRITER)};
#undef FASCICLE_AS_WRITER
  const Wire u = function.limit < 0 ? potential : apply("Clip", {potential, -function.limit, function.limit});
  return writers.at(function.kind)(u, function.p);
}

}  // namespace fascicle::formats::onnx
