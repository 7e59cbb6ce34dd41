// The reference's activations. At a kink, the branch that is taken decides the derivative.

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "engine/reference/formulas.hpp"
#include "fascicle/error.hpp"

namespace fascicle::reference {
namespace {

Dual sigmoid(Dual x) { return x < 0 ? exp(x) / (1 + exp(x)) : 1 / (1 + exp(-x)); }

Dual stepwise_sigmoid(Dual x) {
  constexpr std::array xs{-2.6466529, -1.4722193, -0.54930615, 0.54930615, 1.4722193, 2.6466529};
  constexpr std::array ys{0.005, 0.05, 0.25, 0.75, 0.95, 0.995};
  if (std::isnan(x.value)) return x;
  if (x < xs.front()) return 0;
  if (x >= xs.back()) return 1;
  const std::size_t i = std::ranges::upper_bound(xs, x.value) - xs.begin();
  return ys[i - 1] + (ys[i] - ys[i - 1]) * (x - xs[i - 1]) / (xs[i] - xs[i - 1]);
}

Dual straight_rise(Dual x, double foot, double top) {
  if (x >= top) return 1;
  return x <= foot ? 0 : (x - foot) / (top - foot);
}

Dual parabolic_rise(Dual x, double foot, double top) {
  const Dual part = straight_rise(x, foot, top);
  return part <= 0.5 ? 2 * part * part : 1 - 2 * (1 - part) * (1 - part);
}

Curve fuzzy_set(const Activation& a) {
  if (a.kind == "bell") {
    return [width = a["width"], steepness = a["steepness"], centre = a["centre"]](Dual u) {
      return 1 / (1 + pow(abs((u - centre) / width), 2 * steepness));
    };
  }
  if (a.kind == "gaussian2") {
    return [rise = a["rise"], from = a["from"], fall = a["fall"], to = a["to"]](Dual u) {
      return (u < from ? exp(-pow((u - from) / rise, 2) / 2) : 1) * (u > to ? exp(-pow((u - to) / fall, 2) / 2) : 1);
    };
  }
  return [side = a.kind == "pi" ? parabolic_rise : straight_rise, at = std::array{a["a"], a["b"], a["c"], a["d"]}](
             Dual u) { return side(u, at[0], at[1]) * side(-u, -at[3], -at[2]); };
}

Curve unlimited_curve(const Activation& a) {
  const auto sloped = [&](const Curve& f) -> Curve { return [f, slope = a["slope"]](Dual u) { return f(slope * u); }; };
  const auto spanning = [&](const Curve& unit) -> Curve {
    return [unit, low = double{a["low"]}, high = double{a["high"]}](Dual u) { return low + (high - low) * unit(u); };
  };
  if (a.kind == "linear") return sloped([](Dual x) { return x; });
  if (a.kind == "relu") return sloped([](Dual x) { return x <= 0 ? 0 : x; });
  if (a.kind == "leaky_relu") return sloped([leak = a["leak"]](Dual x) { return x < 0 ? leak * x : x; });
  if (a.kind == "sigmoid") return sloped(sigmoid);
  if (a.kind == "tanh") return sloped([](Dual x) { return tanh(x); });
  if (a.kind == "swish") return sloped([](Dual x) { return x * sigmoid(x); });
  if (a.kind == "stepwise") return spanning(sloped([](Dual x) { return stepwise_sigmoid(x / 2); }));
  if (a.kind == "elliot")
    return spanning(sloped([](Dual x) -> Dual {
      if (std::isinf(x.value)) return x.value > 0 ? 1.0 : 0.0;
      return x / (2 * (1 + abs(x))) + 0.5;
    }));
  if (a.kind == "sine") return spanning(sloped([](Dual x) { return sin(x) / 2 + 0.5; }));
  if (a.kind == "cosine") return spanning(sloped([](Dual x) { return cos(x) / 2 + 0.5; }));
  if (a.kind == "gaussian") return spanning([width = a["width"]](Dual u) { return exp(-pow(u / width, 2)); });
  if (a.kind == "step")
    return spanning([radius = a["radius"]](Dual u) {
      return std::isnan(u.value) ? u.value : (radius < 0 ? u < 0 : u > radius) ? 0.0 : 1.0;
    });
  if (a.kind == "ramp")
    return spanning([from = double{a["from"]}, to = double{a["to"]}](Dual u) {
      return straight_rise((u - from) / (to - from), 0, 1);
    });
  if (a.kind == "trapezoid" || a.kind == "pi" || a.kind == "gaussian2" || a.kind == "bell")
    return [set = fuzzy_set(a)](Dual u) { return std::isnan(u.value) ? HUGE_VAL : set(u); };
  if (a.kind == "cutoff")
    return sloped([least = a["least"], otherwise = a["otherwise"]](Dual x) {
      return std::isfinite(x.value) && x >= least ? x : otherwise;
    });
  if (a.kind == "inverse") return [least = double{a["least"]}](Dual u) { return 1 / std::max<Dual>(u, least); };
  if (a.kind == "elu")
    return [alpha = a["alpha"], scale = a["scale"]](Dual u) { return scale * (u > 0 ? u : alpha * expm1(u)); };
  if (a.kind == "softplus")
    return [slope = a["slope"]](Dual u) { return slope * u > 40 ? u : log1p(exp(slope * u)) / slope; };
  if (a.kind == "reciprocal") return sloped([](Dual x) { return x == 0 ? 0 : 1 / x; });
  if (a.kind == "log") return [least = double{a["least"]}](Dual u) { return log(std::max<Dual>(u, least)); };
  if (a.kind == "exp") return sloped([](Dual x) { return exp(x); });
  if (a.kind == "abs") return sloped([](Dual x) { return abs(x); });
  if (a.kind == "square") return sloped([](Dual x) { return pow(x, 2); });
  if (a.kind == "cube") return sloped([](Dual x) { return pow(x, 3); });
  throw Error("the reference has no formula for the activation \"" + a.kind + "\"");
}

}  // namespace

Curve curve_of(const Activation& a) {
  if (a.kind == "softmax") return std::identity{};  // the whole group is normalised afterwards
  return [f = unlimited_curve(a), limit = double{a["limit"]}](Dual u) { return f(std::clamp<Dual>(u, -limit, limit)); };
}

}  // namespace fascicle::reference
