// The activation functions, as branch-free C over `real`, which is a SIMD vector on the CPU and a float on a GPU. Each
// takes the pre-activation u, and its parameters p in the order of activation_list.h.

#ifndef FASCICLE_FORMULAS_ACTIVATIONS_H
#define FASCICLE_FORMULAS_ACTIVATIONS_H

#include "engine/formulas/dialect.h"

// An activation and its derivative by the pre-activation.
typedef struct {
  real y;
  real derivative;
} Dual;

FORMULA Dual dual(real y, real derivative) {
  const Dual made = {y, derivative};
  return made;
}

// Maps a result in [0, 1] to [low, high].
FORMULA Dual stretched(Dual normalised, real low, real high) {
  return dual(low + (high - low) * normalised.y, (high - low) * normalised.derivative);
}

// A NaN stays a NaN.
FORMULA real clamped(real x, real low, real high) {
  return where(is_less(x, low), low, where(is_less(high, x), high, x));
}

FORMULA real logistic(real x) { return reciprocal(lit(1) + exponential(negated(x))); }

// sin(2 pi turns). Whole turns are dropped first, so the error is that of rounding `turns`.
FORMULA real sine_of_turns(real turns) {
  const real part = turns - round_nearest(turns);
  const real folded = maximum(minimum(part, lit(0.5F) - part), lit(-0.5F) - part);
  const real x = folded * lit(6.28318531F);
  const real xx = x * x;
  const real tail = lit(-1.0F / 5040) + xx * (lit(1.0F / 362880) - xx * lit(1.0F / 39916800));
  return x + x * xx * (lit(-1.0F / 6) + xx * (lit(1.0F / 120) + xx * tail));
}

// An angle in turns, less its whole turns. 2 pi is split into two floats, to keep large angles accurate.
FORMULA real turns_in(real x) {
  const real whole = round_nearest(x * lit(0.159154943F));
  return (x - whole * lit(6.28125F) - whole * lit(0.00193530718F)) * lit(0.159154943F);
}

// sin(x + 2 pi phase) / 2 + 1 / 2.
FORMULA Dual wave(real x, real phase, real derivative) {
  const real turns = turns_in(x) + phase;
  return dual(lit(0.5F) * sine_of_turns(turns) + lit(0.5F), lit(0.5F) * derivative * sine_of_turns(turns + lit(0.25F)));
}

FORMULA Dual linear_at(real u, const real* p) { return dual(p[0] * u, p[0]); }

FORMULA Dual relu_at(real u, const real* p) {
  const real x = p[0] * u;
  return dual(where(is_less(x, lit(0)), lit(0), x), where(is_less(lit(0), x), p[0], lit(0)));
}

FORMULA Dual leaky_relu_at(real u, const real* p) {
  const real derivative = where(is_less(p[0] * u, lit(0)), p[0] * p[1], p[0]);
  return dual(derivative * u, derivative);
}

FORMULA Dual sigmoid_at(real u, const real* p) {
  const real y = logistic(p[0] * u);
  return dual(y, p[0] * (y - y * y));
}

FORMULA Dual tanh_at(real u, const real* p) {
  const real y = lit(2) * logistic(lit(2) * p[0] * u) - lit(1);
  return dual(y, p[0] * (lit(1) - y * y));
}

// With a radius of 0 or more, the step is high where u <= radius. Otherwise it is high where u >= 0. A NaN stays a NaN.
FORMULA Dual step_at(real u, const real* p) {
  const real margin = where(is_less(p[2], lit(0)), u, p[2] - u);
  return dual(where(is_less(margin, lit(0)), p[0], where(is_equal(u, u), p[1], u)), lit(0));
}

FORMULA Dual ramp_at(real u, const real* p) {
  const real derivative = reciprocal(p[3] - p[2]);
  const real x = (u - p[2]) * derivative;
  const real inside = where(is_less(lit(0), x), where(is_less(x, lit(1)), derivative, lit(0)), lit(0));
  return stretched(dual(clamped(x, lit(0), lit(1)), inside), p[0], p[1]);
}

FORMULA Dual gaussian_at(real u, const real* p) {
  const real x = u / p[0];
  const real y = exponential(negated(x * x));
  return stretched(dual(y, lit(-2) * (x * y) / p[0]), p[1], p[2]);
}

// FANN's piecewise linear sigmoid, which jumps to its limit after the last piece.
FORMULA Dual stepwise_at(real u, const real* p) {
  const real x = absolute(p[0] * u);
  const real steep = where(is_less(x, lit(1.0986123F)), lit(0.25F / 1.0986123F),
                           where(is_less(x, lit(2.9444386F)), lit(0.2F / 1.8458263F), lit(0.045F / 2.3488672F)));
  const real rise = where(is_less(x, lit(1.0986123F)), steep * x, lit(0.45F) + steep * (x - lit(2.9444386F)));
  const real swing = where(is_less(lit(5.2933058F), x), lit(0.5F), rise);
  const real y = where(is_less(p[0] * u, lit(0)), lit(0.5F) - swing, lit(0.5F) + swing);
  return stretched(dual(y, where(is_less(lit(5.2933058F), x), lit(0), p[0] * steep)), p[1], p[2]);
}

// x / (1 + |x|) is computed as 1 - 1 / (1 + |x|) with the sign of x, which stays right when the reciprocal underflows.
FORMULA Dual elliot_at(real u, const real* p) {
  const real x = p[0] * u;
  const real damping = reciprocal(lit(1) + absolute(x));
  const real tail = lit(0.5F) * damping;
  return stretched(dual(where(is_less(x, lit(0)), tail, lit(1) - tail), p[0] * tail * damping), p[1], p[2]);
}

FORMULA Dual sine_at(real u, const real* p) { return stretched(wave(p[0] * u, lit(0), p[0]), p[1], p[2]); }

FORMULA Dual cosine_at(real u, const real* p) { return stretched(wave(p[0] * u, lit(0.25F), p[0]), p[1], p[2]); }

FORMULA Dual swish_at(real u, const real* p) {
  const real x = p[0] * u;
  const real gate = logistic(x);
  return dual(x * gate, p[0] * gate * (lit(1) + x * (lit(1) - gate)));
}

// Finishes a fuzzy membership function: trapezoid, pi, gaussian2 or bell. A NaN input gets an infinite degree, so that
// a fuzzy AND (a minimum) ignores it, but it cannot be mistaken for a valid degree.
FORMULA Dual degree(real u, Dual known) {
  return dual(where(is_equal(u, u), known.y, lit(3e38F) + lit(3e38F)), known.derivative);
}

// A straight line from 0 at `foot` to 1 at `top`. If the two are equal, the value at that point is 1.
FORMULA Dual flank(real u, real foot, real top) {
  const real steep = reciprocal(top - foot);
  return dual(where(is_less(u, top), where(is_less(foot, u), (u - foot) * steep, lit(0)), lit(1)),
              where(is_less(u, top), where(is_less(foot, u), steep, lit(0)), lit(0)));
}

// Turns a flank into an S-curve of two parabolas.
FORMULA Dual eased(Dual line) {
  const real edge = minimum(line.y, lit(1) - line.y);
  const real bend = lit(2) * edge * edge;
  return dual(where(is_less(line.y, lit(0.5F)), bend, lit(1) - bend), lit(4) * edge * line.derivative);
}

// The product of a rising and a falling flank. `down` is a flank of -u, so its derivative changes sign.
FORMULA Dual hump(Dual up, Dual down) { return dual(up.y * down.y, up.derivative * down.y - up.y * down.derivative); }

FORMULA Dual trapezoid_at(real u, const real* p) {
  return degree(u, hump(flank(u, p[0], p[1]), flank(negated(u), negated(p[3]), negated(p[2]))));
}

FORMULA Dual pi_at(real u, const real* p) {
  return degree(u, hump(eased(flank(u, p[0], p[1])), eased(flank(negated(u), negated(p[3]), negated(p[2])))));
}

FORMULA Dual gaussian2_at(real u, const real* p) {
  const real rise = reciprocal(p[0]);
  const real fall = reciprocal(p[2]);
  const real left = minimum(u - p[1], lit(0)) * rise;
  const real right = maximum(u - p[3], lit(0)) * fall;
  const real y = exponential(lit(-0.5F) * (left * left + right * right));
  return degree(u, dual(y, negated(y * left * rise + y * right * fall)));
}

FORMULA Dual bell_at(real u, const real* p) {
  const real off = u - p[2];
  const real x = absolute(off * reciprocal(p[0]));
  const real power = exponential(lit(2) * p[1] * where(is_less(lit(0), x), logarithm(x), lit(-1e30F)));
  const real y = reciprocal(lit(1) + power);
  const real rest = where(is_less(power, lit(1)), power * y, lit(1) - y);  // 1 - y, without cancellation near y = 1
  return degree(u, dual(y, where(is_less(lit(0), x), lit(-2) * p[1] * y * rest / off, lit(0))));
}

// Gives slope * u if that is finite and at least `least`, and `otherwise` if not.
FORMULA Dual cutoff_at(real u, const real* p) {
  const real x = p[0] * u;
  return dual(where(is_less(x, p[1]), p[2], where(is_less(x, infinity()), x, p[2])),
              where(is_less(x, p[1]), lit(0), where(is_less(x, infinity()), p[0], lit(0))));
}

FORMULA Dual inverse_at(real u, const real* p) {
  const real y = reciprocal(where(is_less(u, p[0]), p[0], u));
  return dual(y, where(is_less(u, p[0]), lit(0), negated(y * y)));
}

FORMULA Dual elu_at(real u, const real* p) {
  const real fading = p[0] * exponential(u);
  return dual(p[1] * where(is_less(lit(0), u), u, fading - p[0]), p[1] * where(is_less(lit(0), u), lit(1), fading));
}

// ln(1 + exp(slope u)) / slope, in a form that cannot overflow.
FORMULA Dual softplus_at(real u, const real* p) {
  const real x = p[0] * u;
  const real bend = logarithm(lit(1) + exponential(negated(absolute(x))));
  return dual((where(is_less(x, lit(0)), lit(0), x) + bend) / p[0], logistic(x));
}

// 1 / (slope u), defined as 0 at u = 0.
FORMULA Dual reciprocal_at(real u, const real* p) {
  const real y = where(is_equal(p[0] * u, lit(0)), lit(0), reciprocal(p[0] * u));
  return dual(y, negated(p[0] * y * y));
}

FORMULA Dual log_at(real u, const real* p) {
  return dual(logarithm(where(is_less(u, p[0]), p[0], u)), where(is_less(u, p[0]), lit(0), reciprocal(u)));
}

FORMULA Dual exp_at(real u, const real* p) {
  const real y = exponential(p[0] * u);
  return dual(y, p[0] * y);
}

FORMULA Dual abs_at(real u, const real* p) {
  const real x = p[0] * u;
  return dual(absolute(x), where(is_less(x, lit(0)), negated(p[0]), where(is_less(lit(0), x), p[0], lit(0))));
}

FORMULA Dual square_at(real u, const real* p) {
  const real x = p[0] * u;
  return dual(x * x, lit(2) * p[0] * x);
}

FORMULA Dual cube_at(real u, const real* p) {
  const real x = p[0] * u;
  return dual(x * x * x, lit(3) * p[0] * x * x);
}

#endif
