// Each activation, once, as branch-free C over `real`: a SIMD vector on the CPU and a float on a GPU.
// A formula takes the potential u and its parameters in the order of activation_list.h.

#ifndef FASCICLE_FORMULAS_ACTIVATIONS_H
#define FASCICLE_FORMULAS_ACTIVATIONS_H

#include "engine/formulas/dialect.h"

// An output and its derivative by the potential.
typedef struct {
  real y;
  real slope;
} Response;

FORMULA Response response(real y, real slope) {
  const Response made = {y, slope};
  return made;
}

// Takes a response that spans [0, 1] to [low, high].
FORMULA Response stretched(Response unit, real low, real high) {
  return response(low + (high - low) * unit.y, (high - low) * unit.slope);
}

// A NaN stays one.
FORMULA real clamped(real x, real low, real high) {
  return choose(below(x, low), low, choose(below(high, x), high, x));
}

FORMULA real logistic(real x) { return reciprocal(lit(1) + exponential(negated(x))); }

// sin(2 pi turns). Whole turns are dropped first, so the error is that of rounding `turns`.
FORMULA real sine_of_turns(real turns) {
  const real part = turns - nearest(turns);
  const real folded = maximum(minimum(part, lit(0.5F) - part), lit(-0.5F) - part);
  const real x = folded * lit(6.28318531F);
  const real xx = x * x;
  const real tail = lit(-1.0F / 5040) + xx * (lit(1.0F / 362880) - xx * lit(1.0F / 39916800));
  return x + x * xx * (lit(-1.0F / 6) + xx * (lit(1.0F / 120) + xx * tail));
}

// sin(x + 2 pi phase) / 2 + 1 / 2. Two terms of 2 pi keep large angles accurate.
FORMULA Response wave(real x, real phase, real slope) {
  const real whole = nearest(x * lit(0.159154943F));
  const real turns = (x - whole * lit(6.28125F) - whole * lit(0.00193530718F)) * lit(0.159154943F) + phase;
  return response(lit(0.5F) * sine_of_turns(turns) + lit(0.5F), lit(0.5F) * slope * sine_of_turns(turns + lit(0.25F)));
}

FORMULA Response linear_at(real u, const real* p) { return response(p[0] * u, p[0]); }

FORMULA Response relu_at(real u, const real* p) {
  const real x = p[0] * u;
  return response(choose(below(x, lit(0)), lit(0), x), choose(below(lit(0), x), p[0], lit(0)));
}

FORMULA Response leaky_relu_at(real u, const real* p) {
  const real slope = choose(below(p[0] * u, lit(0)), p[0] * p[1], p[0]);
  return response(slope * u, slope);
}

FORMULA Response sigmoid_at(real u, const real* p) {
  const real y = logistic(p[0] * u);
  return response(y, p[0] * (y - y * y));
}

FORMULA Response tanh_at(real u, const real* p) {
  const real y = lit(2) * logistic(lit(2) * p[0] * u) - lit(1);
  return response(y, p[0] * (lit(1) - y * y));
}

// With a radius it is high up to that potential; without, from 0 on. A NaN stays one.
FORMULA Response step_at(real u, const real* p) {
  const real margin = choose(below(p[2], lit(0)), u, p[2] - u);
  return response(choose(below(margin, lit(0)), p[0], choose(same(u, u), p[1], u)), lit(0));
}

FORMULA Response ramp_at(real u, const real* p) {
  const real slope = reciprocal(p[3] - p[2]);
  const real x = (u - p[2]) * slope;
  const real inside = choose(below(lit(0), x), choose(below(x, lit(1)), slope, lit(0)), lit(0));
  return stretched(response(clamped(x, lit(0), lit(1)), inside), p[0], p[1]);
}

FORMULA Response gaussian_at(real u, const real* p) {
  const real x = u / p[0];
  const real y = exponential(negated(x * x));
  return stretched(response(y, lit(-2) * (x * y) / p[0]), p[1], p[2]);
}

// FANN's sigmoid of straight pieces, which jumps to its limit past the last of them.
FORMULA Response stepwise_at(real u, const real* p) {
  const real x = absolute(p[0] * u);
  const real steep = choose(below(x, lit(1.0986123F)), lit(0.25F / 1.0986123F),
                            choose(below(x, lit(2.9444386F)), lit(0.2F / 1.8458263F), lit(0.045F / 2.3488672F)));
  const real rise = choose(below(x, lit(1.0986123F)), steep * x, lit(0.45F) + steep * (x - lit(2.9444386F)));
  const real swing = choose(below(lit(5.2933058F), x), lit(0.5F), rise);
  const real y = choose(below(p[0] * u, lit(0)), lit(0.5F) - swing, lit(0.5F) + swing);
  return stretched(response(y, choose(below(lit(5.2933058F), x), lit(0), p[0] * steep)), p[1], p[2]);
}

// x / (1 + |x|) is computed as 1 - 1 / (1 + |x|) with the sign of x, which stays right when the reciprocal underflows.
FORMULA Response elliot_at(real u, const real* p) {
  const real x = p[0] * u;
  const real damping = reciprocal(lit(1) + absolute(x));
  const real tail = lit(0.5F) * damping;
  return stretched(response(choose(below(x, lit(0)), tail, lit(1) - tail), p[0] * tail * damping), p[1], p[2]);
}

FORMULA Response sine_at(real u, const real* p) { return stretched(wave(p[0] * u, lit(0), p[0]), p[1], p[2]); }

FORMULA Response cosine_at(real u, const real* p) { return stretched(wave(p[0] * u, lit(0.25F), p[0]), p[1], p[2]); }

FORMULA Response swish_at(real u, const real* p) {
  const real x = p[0] * u;
  const real gate = logistic(x);
  return response(x * gate, p[0] * gate * (lit(1) + x * (lit(1) - gate)));
}

// The next four are the shapes of fuzzy sets. The degree of a NaN is infinite: the least of several degrees passes over
// it, as a fuzzy AND must, and yet it never looks healthy.
FORMULA Response degree(real u, Response known) {
  return response(choose(same(u, u), known.y, lit(3e38F) + lit(3e38F)), known.slope);
}

// A straight line from 0 at the foot to 1 at the top. If it is vertical, it is 1 there.
FORMULA Response flank(real u, real foot, real top) {
  const real steep = reciprocal(top - foot);
  return response(choose(below(u, top), choose(below(foot, u), (u - foot) * steep, lit(0)), lit(1)),
                  choose(below(u, top), choose(below(foot, u), steep, lit(0)), lit(0)));
}

// Bends a flank into two parabolas.
FORMULA Response eased(Response line) {
  const real edge = minimum(line.y, lit(1) - line.y);
  const real bend = lit(2) * edge * edge;
  return response(choose(below(line.y, lit(0.5F)), bend, lit(1) - bend), lit(4) * edge * line.slope);
}

// `down` is a flank of -u.
FORMULA Response hump(Response up, Response down) {
  return response(up.y * down.y, up.slope * down.y - up.y * down.slope);
}

FORMULA Response trapezoid_at(real u, const real* p) {
  return degree(u, hump(flank(u, p[0], p[1]), flank(negated(u), negated(p[3]), negated(p[2]))));
}

FORMULA Response pi_at(real u, const real* p) {
  return degree(u, hump(eased(flank(u, p[0], p[1])), eased(flank(negated(u), negated(p[3]), negated(p[2])))));
}

FORMULA Response gaussian2_at(real u, const real* p) {
  const real rise = reciprocal(p[0]);
  const real fall = reciprocal(p[2]);
  const real left = minimum(u - p[1], lit(0)) * rise;
  const real right = maximum(u - p[3], lit(0)) * fall;
  const real y = exponential(lit(-0.5F) * (left * left + right * right));
  return degree(u, response(y, negated(y * left * rise + y * right * fall)));
}

FORMULA Response bell_at(real u, const real* p) {
  const real off = u - p[2];
  const real x = absolute(off * reciprocal(p[0]));
  const real power = exponential(lit(2) * p[1] * choose(below(lit(0), x), logarithm(x), lit(-1e30F)));
  const real y = reciprocal(lit(1) + power);
  const real rest = choose(below(power, lit(1)), power * y, lit(1) - y);  // 1 - y, with no digits lost near the top
  return degree(u, response(y, choose(below(lit(0), x), lit(-2) * p[1] * y * rest / off, lit(0))));
}

// Passes on what is finite and at least `least`.
FORMULA Response cutoff_at(real u, const real* p) {
  const real x = p[0] * u;
  return response(choose(below(x, p[1]), p[2], choose(below(x, infinity()), x, p[2])),
                  choose(below(x, p[1]), lit(0), choose(below(x, infinity()), p[0], lit(0))));
}

FORMULA Response inverse_at(real u, const real* p) {
  const real y = reciprocal(choose(below(u, p[0]), p[0], u));
  return response(y, choose(below(u, p[0]), lit(0), negated(y * y)));
}

FORMULA Response elu_at(real u, const real* p) {
  const real fading = p[0] * exponential(u);
  return response(p[1] * choose(below(lit(0), u), u, fading - p[0]), p[1] * choose(below(lit(0), u), lit(1), fading));
}

// ln(1 + exp(slope u)) / slope, in a form that cannot overflow.
FORMULA Response softplus_at(real u, const real* p) {
  const real x = p[0] * u;
  const real bend = logarithm(lit(1) + exponential(negated(absolute(x))));
  return response((choose(below(x, lit(0)), lit(0), x) + bend) / p[0], logistic(x));
}

// 0 at 0.
FORMULA Response reciprocal_at(real u, const real* p) {
  const real y = choose(same(p[0] * u, lit(0)), lit(0), reciprocal(p[0] * u));
  return response(y, negated(p[0] * y * y));
}

FORMULA Response log_at(real u, const real* p) {
  return response(logarithm(choose(below(u, p[0]), p[0], u)), choose(below(u, p[0]), lit(0), reciprocal(u)));
}

FORMULA Response exp_at(real u, const real* p) {
  const real y = exponential(p[0] * u);
  return response(y, p[0] * y);
}

FORMULA Response abs_at(real u, const real* p) {
  const real x = p[0] * u;
  return response(absolute(x), choose(below(x, lit(0)), negated(p[0]), choose(below(lit(0), x), p[0], lit(0))));
}

FORMULA Response square_at(real u, const real* p) {
  const real x = p[0] * u;
  return response(x * x, lit(2) * p[0] * x);
}

FORMULA Response cube_at(real u, const real* p) {
  const real x = p[0] * u;
  return response(x * x * x, lit(3) * p[0] * x * x);
}

#endif
