// Membership functions: in float64 for the outputs' sample points, and as neurons for the inputs.
#include "topologies/fuzzy_sets.hpp"

#include <algorithm>
#include <cmath>

#include "topologies/fuzzy_checks.hpp"

namespace fascicle {
namespace {

using topologies::fuzzy_tolerance;
using topologies::Wiring;

bool clearly_less(double a, double b) { return b - a >= fuzzy_tolerance; }

// A width of 0 makes a vertical side.
double nonzero(double width) { return std::max(std::abs(width), 1e-30); }

double trapezoid_degree(double x, double a, double b, double c, double d) {
  if (clearly_less(x, a) || clearly_less(d, x)) return 0;
  if (clearly_less(x, b)) return std::max(0.0, (x - a) / (b - a));
  return clearly_less(c, x) ? std::max(0.0, (d - x) / (d - c)) : 1;
}

double line_degree(double x, double a, double b) {
  if (!clearly_less(x, b)) return 1;
  return clearly_less(a, x) ? (x - a) / (b - a) : 0;
}

double s_degree(double x, double a, double b) {
  if (!clearly_less(a, x)) return 0;
  const double part = line_degree(x, a, b);
  return part <= 0.5 ? 2 * part * part : 1 - 2 * (1 - part) * (1 - part);
}

double gaussian_degree(double off, double deviation) { return std::exp(-std::pow(off / nonzero(deviation), 2) / 2); }

double sigmoid_degree(double x, double slope, double centre) { return 1 / (1 + std::exp(-slope * (x - centre))); }

// The lower and the upper end of a set's side, as an activation takes them. A vertical one is 1 at its place, which is
// moved so that a value within the tolerance of the corner falls on the right side.
struct Side {
  float from;
  float to;
};
constexpr float endless = 1e30F;
constexpr Side open_left{-endless, -endless};
constexpr Side open_right{endless, endless};

Side side(double from, double to, float vertical) {
  return clearly_less(from, to) ? Side{float(from), float(to)} : Side{vertical, vertical};
}

float just_below(double x) { return float(x - fuzzy_tolerance); }
float just_above(double x) { return float(x + fuzzy_tolerance); }
float strictly_below(double x) { return std::min(just_below(x), std::nextafter(float(x), -endless)); }
float strictly_above(double x) { return std::max(just_above(x), std::nextafter(float(x), endless)); }

Activation two_sided(const char* kind, Side up, Side down) {
  Activation activation(kind, {{"a", up.from}, {"b", up.to}, {"c", down.from}, {"d", down.to}});
  if (up.to == -endless || down.from == endless) activation.parameters["limit"] = endless;  // for infinite inputs
  return activation;
}

Activation trapezoid_activation(double a, double b, double c, double d) {
  return two_sided("trapezoid", side(a, b, just_below(a)), side(c, d, just_above(d)));
}

Activation gaussian_activation(double rise, double from, double fall, double to) {
  return {"gaussian2",
          {{"rise", float(nonzero(rise))}, {"from", float(from)}, {"fall", float(nonzero(fall))}, {"to", float(to)}}};
}

Activation activation_of_set(const std::string& type, const std::vector<double>& p) {
  if (type == "trimf") return trapezoid_activation(p[0], p[1], p[1], p[2]);
  if (type == "trapmf") return trapezoid_activation(p[0], p[1], p[2], p[3]);
  if (type == "linsmf") return two_sided("trapezoid", side(p[0], p[1], just_below(p[1])), open_right);
  if (type == "linzmf") return two_sided("trapezoid", open_left, side(p[0], p[1], strictly_below(p[1])));
  if (type == "smf") return two_sided("pi", side(p[0], p[1], strictly_above(p[0])), open_right);
  if (type == "zmf") return two_sided("pi", open_left, side(p[0], p[1], just_above(p[0])));
  if (type == "pimf")
    return two_sided("pi", side(p[0], p[1], strictly_above(p[0])), side(p[2], p[3], just_above(p[2])));
  if (type == "gaussmf") return gaussian_activation(p[0], p[1], p[0], p[1]);
  if (type == "gauss2mf") return gaussian_activation(p[0], p[1], p[2], p[3]);
  return {"bell", {{"width", float(nonzero(p[0]))}, {"steepness", float(p[1])}, {"centre", float(p[2])}}};
}

Wiring::Neuron add_sigmoids(Wiring& wiring, Wiring::Neuron input, const FuzzySet& set) {
  const std::vector<double>& p = set.parameters;
  const auto sigmoid = [&](double slope, double centre) {
    return wiring.add({"sigmoids"}, {{input}}, {"sigmoid", {{"slope", float(slope)}}}, float(-centre));
  };
  const auto product = [&](double first_slope, double second_slope) {
    return wiring.add({.name = "sigmoid_products", .gather = Gather::product},
                      {{sigmoid(first_slope, p[1])}, {sigmoid(second_slope, p[3])}});
  };
  if (set.type == "sigmf") return sigmoid(p[0], p[1]);
  if (set.type == "psigmf") return product(p[0], p[2]);
  // f - g as f (1 - g) - (1 - f) g, which keeps its digits where both are nearly 1.
  return wiring.add({"sigmoid_differences"}, {{product(p[0], -p[2])}, {product(-p[0], p[2]), -1}},
                    topologies::magnitude());
}

}  // namespace

double FuzzySet::degree(double x) const {
  topologies::check_membership(*this);
  const std::vector<double>& p = parameters;
  if (std::isnan(x)) return x;
  if (type == "trimf") return trapezoid_degree(x, p[0], p[1], p[1], p[2]);
  if (type == "trapmf") return trapezoid_degree(x, p[0], p[1], p[2], p[3]);
  if (type == "linsmf") return line_degree(x, p[0], p[1]);
  if (type == "linzmf") return 1 - line_degree(x, p[0], p[1]);
  if (type == "smf") return s_degree(x, p[0], p[1]);
  if (type == "zmf") return 1 - s_degree(x, p[0], p[1]);
  if (type == "pimf") return s_degree(x, p[0], p[1]) * (1 - s_degree(x, p[2], p[3]));
  if (type == "gaussmf") return gaussian_degree(x - p[1], p[0]);
  if (type == "gauss2mf") {
    return gaussian_degree(std::min(x - p[1], 0.0), p[0]) * gaussian_degree(std::max(x - p[3], 0.0), p[2]);
  }
  if (type == "gbellmf") return 1 / (1 + std::pow(std::abs(x - p[2]) / nonzero(p[0]), 2 * p[1]));
  if (type == "sigmf") return sigmoid_degree(x, p[0], p[1]);
  if (type == "psigmf") return sigmoid_degree(x, p[0], p[1]) * sigmoid_degree(x, p[2], p[3]);
  return std::abs(sigmoid_degree(x, p[0], p[1]) - sigmoid_degree(x, p[2], p[3]));
}

Wiring::Neuron topologies::add_membership(Wiring& wiring, Wiring::Neuron input, const FuzzySet& set) {
  if (!set.type.ends_with("sigmf"))
    return wiring.add({"degrees"}, {{input}}, activation_of_set(set.type, set.parameters));
  // This trapezoid changes nothing but a NaN.
  return wiring.add({"degrees"}, {{add_sigmoids(wiring, input, set)}}, two_sided("trapezoid", {0, 1}, {2, 2}));
}

}  // namespace fascicle
