#include "tests/support/fuzzy_systems.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>
#include <string>

namespace fascicle::test {
namespace {

bool ties(double a, double b) { return std::abs(a - b) < 1e-6; }
bool under(double a, double b) { return a < b && !ties(a, b); }

double s_shape(double x, double a, double b) {
  if (!under(a, x)) return 0;
  if (!under((a + b) / 2, x)) return 2 * std::pow((x - a) / (b - a), 2);
  return under(x, b) ? 1 - 2 * std::pow((x - b) / (b - a), 2) : 1;
}

double plain_degree(const FuzzySet& set, double x) {
  const std::string& type = set.type;
  const std::vector<double>& p = set.parameters;
  const auto gauss = [&](int i) { return std::exp(-std::pow(x - p[i + 1], 2) / (2 * p[i] * p[i])); };
  const auto logistic = [&](int i) { return 1 / (1 + std::exp(-p[i] * (x - p[i + 1]))); };
  if (std::isnan(x)) return x;
  if (type == "trimf") {
    if (under(x, p[0]) || under(p[2], x)) return 0;
    if (ties(x, p[1])) return 1;
    return x < p[1] ? (x - p[0]) / (p[1] - p[0]) : (p[2] - x) / (p[2] - p[1]);
  }
  if (type == "trapmf") {
    if (under(x, p[0]) || under(p[3], x)) return 0;
    if (under(x, p[1])) return (x - p[0]) / (p[1] - p[0]);
    return under(p[2], x) ? (p[3] - x) / (p[3] - p[2]) : 1;
  }
  if (type == "gaussmf") return gauss(0);
  if (type == "gauss2mf") return (x < p[1] ? gauss(0) : 1) * (x > p[3] ? gauss(2) : 1);
  if (type == "gbellmf") return 1 / (1 + std::pow(std::abs((x - p[2]) / p[0]), 2 * p[1]));
  if (type == "sigmf") return logistic(0);
  if (type == "dsigmf") return std::abs(logistic(0) - logistic(2));
  if (type == "psigmf") return logistic(0) * logistic(2);
  if (type == "smf") return s_shape(x, p[0], p[1]);
  if (type == "zmf") return 1 - s_shape(x, p[0], p[1]);
  if (type == "pimf") return s_shape(x, p[0], p[1]) * (1 - s_shape(x, p[2], p[3]));
  const double rising = !under(x, p[1]) ? 1 : !under(p[0], x) ? 0 : (x - p[0]) / (p[1] - p[0]);
  return type == "linsmf" ? rising : 1 - rising;
}

double operate(const std::string& method, double a, double b) {
  if (method == "min") return std::fmin(a, b);
  if (method == "max") return std::fmax(a, b);
  if (method == "prod") return a * b;
  return method == "sum" ? a + b : a + b - a * b;
}

double bisector_of(const std::vector<double>& x, const std::vector<double>& y, double end) {
  std::array<double, 2> areas{};
  std::array reached{x[0], end};
  for (std::size_t left = 0, right = x.size(); left < right;) {
    const bool from_right = under(areas[1], areas[0]);
    const std::size_t i = from_right ? --right : left++;
    areas[from_right] += y[i];
    reached[from_right] = x[i];
  }
  return (areas[0] * reached[1] + areas[1] * reached[0]) / (areas[0] + areas[1]);
}

double maximum_of(const std::string& method, const std::vector<double>& x, const std::vector<double>& y) {
  double top = -1;
  double first = 0;
  double last = 0;
  bool open = false;
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (method == "lom" ? !under(y[i], top) : under(top, y[i])) {
      top = y[i];
      first = last = x[i];
      open = method == "mom";
    } else if (open && ties(y[i], top)) {
      last = x[i];
    } else if (under(y[i], top)) {
      open = false;
    }
  }
  return (first + last) / 2;
}

struct PlainInference {
  double rounded(double value) {
    return noise == 0 || value == 1 ? value : value * (1 + std::uniform_real_distribution(-2e-7, 2e-7)(random));
  }

  double strength(const FuzzyRule& rule) {
    std::vector<double> degrees;
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (rule.inputs[i] == 0) continue;
      const double degree = rounded(plain_degree(system.inputs[i].sets[std::abs(rule.inputs[i]) - 1], row[i]));
      degrees.push_back(rule.inputs[i] < 0 ? 1 - degree : degree);
    }
    if (degrees.empty()) return 0;
    return rule.weight * std::accumulate(degrees.begin() + 1, degrees.end(), degrees[0], [&](double a, double b) {
             return operate(rule.any ? system.or_method : system.and_method, a, b);
           });
  }

  [[nodiscard]] double sugeno(const FuzzyVariable& output, const std::vector<std::pair<double, int>>& fired) const {
    double sum = 0;
    double total = 0;
    for (const auto& [w, set] : fired) {
      const std::vector<double>& p = output.sets[set - 1].parameters;
      sum += w * std::inner_product(p.begin(), p.end() - 1, row.begin(), p.back());
      total += w;
    }
    return system.defuzzifier == "wtsum" ? sum : sum / total;
  }

  double mamdani(const FuzzyVariable& output, const std::vector<std::pair<double, int>>& fired) {
    const std::size_t points = options.resolution > 0 ? options.resolution : options.matlab ? 101 : 100;
    const double step = (output.high - output.low) / double(options.matlab ? points - 1 : points);
    std::vector<double> x(points);
    std::vector<double> y(points);
    for (std::size_t i = 0; i < points; ++i) {
      x[i] = output.low + (double(i) + (options.matlab ? 0 : 0.5)) * step;
      for (const auto& [w, set] : fired) {
        const double degree = plain_degree(output.sets[std::abs(set) - 1], x[i]);
        y[i] = operate(system.aggregation, y[i], operate(system.implication, w, set < 0 ? 1 - degree : degree));
      }
      y[i] = rounded(y[i]);
    }
    const double area = std::reduce(y.begin(), y.end());
    if (options.matlab && area == 0) return NAN;
    if (system.defuzzifier == "centroid") return std::inner_product(x.begin(), x.end(), y.begin(), 0.0) / area;
    return system.defuzzifier == "bisector" ? bisector_of(x, y, x.back() + step / 2)
                                            : maximum_of(system.defuzzifier, x, y);
  }

  const FuzzySystem& system;
  const FuzzyOptions& options;
  std::span<const float> row;
  std::uint32_t noise;
  std::minstd_rand random{noise};
};

// Its numbers are eighths, which float32 holds exactly, and which often fall on one another.
struct FuzzySystemMaker {
  int between(int low, int high) { return std::uniform_int_distribution(low, high)(random); }
  double eighths(double low, double high) { return between(int(8 * low), int(8 * high)) / 8.0; }

  FuzzySet membership() {
    std::array<double, 4> at{};
    for (double& corner : at) corner = eighths(-5, 5);
    if (between(0, 2) == 0) at[1] = at[between(0, 1) * 2];
    const auto [first, second] = std::pair(at[0], at[3]);
    std::ranges::sort(at);
    const auto [a, b, c, d] = at;
    const std::array widths{eighths(0.5, 3), eighths(0.5, 3)};
    const std::array slopes{eighths(0.5, 3) * (between(0, 1) * 2 - 1), eighths(0.5, 3)};
    const std::vector<FuzzySet> sets{{"", "trimf", {a, b, c}},
                                     {"", "trapmf", {a, b, c, d}},
                                     {"", "gaussmf", {widths[0], b}},
                                     {"", "gauss2mf", {widths[0], first, widths[1], second}},
                                     {"", "gbellmf", {widths[0], widths[1], b}},
                                     {"", "sigmf", {slopes[0], b}},
                                     {"", "dsigmf", {slopes[0], first, slopes[1], second}},
                                     {"", "psigmf", {slopes[0], first, slopes[1], second}},
                                     {"", "smf", {b, c}},
                                     {"", "zmf", {b, c}},
                                     {"", "pimf", {a, c, b, d}},
                                     {"", "linsmf", {b, c}},
                                     {"", "linzmf", {b, c}}};
    return sets[between(0, int(sets.size()) - 1)];
  }

  FuzzySet consequent(std::size_t inputs) {
    FuzzySet set =
        between(0, 1) == 0 ? FuzzySet{"", "constant", {0}} : FuzzySet{"", "linear", std::vector(inputs + 1, 0.0)};
    for (double& parameter : set.parameters) parameter = eighths(-2, 2);
    return set;
  }

  std::vector<int> indices(const std::vector<FuzzyVariable>& variables, bool negates) {
    std::vector<int> chosen;
    for (const FuzzyVariable& variable : variables) {
      const int index = between(0, int(variable.sets.size()));
      chosen.push_back(negates && between(0, 4) == 0 ? -index : index);
    }
    return chosen;
  }

  std::mt19937 random;
};

}  // namespace

FuzzySystem random_fuzzy_system(std::uint32_t seed) {
  FuzzySystemMaker maker{std::mt19937(seed)};
  FuzzySystem system{
      .inputs = std::vector<FuzzyVariable>(maker.between(1, 4), {"x", -4, 4}),
      .outputs = std::vector<FuzzyVariable>(maker.between(1, 2), {"y", -3, 5}),
      .and_method = maker.between(0, 1) == 0 ? "min" : "prod",
      .or_method = maker.between(0, 1) == 0 ? "max" : "probor",
      .implication = seed % 2 == 0 ? "min" : "prod",
      .aggregation = std::array{"max", "probor", "sum"}[seed % 3],
      .defuzzifier = std::array{"centroid", "bisector", "som", "mom", "lom", "wtaver", "wtsum"}[seed % 7]};
  for (FuzzyVariable& input : system.inputs) {
    for (int count = maker.between(1, 5); count > 0; --count) input.sets.push_back(maker.membership());
  }
  for (FuzzyVariable& output : system.outputs) {
    for (int count = maker.between(1, 6); count > 0; --count) {
      output.sets.push_back(system.sugeno() ? maker.consequent(system.inputs.size()) : maker.membership());
    }
  }
  for (int count = maker.between(1, 12); count > 0; --count) {
    system.rules.push_back({maker.indices(system.inputs, true), maker.indices(system.outputs, !system.sugeno()),
                            std::min(maker.eighths(0, 2), 1.0), maker.between(0, 3) == 0});
  }
  return system;
}

std::vector<float> random_fuzzy_inputs(const FuzzySystem& system, std::size_t rows, std::uint32_t seed) {
  FuzzySystemMaker maker{std::mt19937(seed)};
  std::vector<float> values(rows * system.inputs.size());
  for (float& value : values) {
    value = maker.between(0, 1) == 0 ? float(maker.eighths(-5, 5))
                                     : std::uniform_real_distribution(-7.0F, 7.0F)(maker.random);
    if (!system.sugeno() && maker.between(0, 15) == 0)
      value = std::array{NAN, INFINITY, -INFINITY}[maker.between(0, 2)];
  }
  return values;
}

std::vector<double> infer(const FuzzySystem& system, const FuzzyOptions& options, std::span<const float> row,
                          std::uint32_t noise) {
  PlainInference inference{system, options, row, noise};
  std::vector<double> results;
  for (const FuzzyVariable& output : system.outputs) {
    std::vector<std::pair<double, int>> fired;
    for (const FuzzyRule& rule : system.rules) {
      const double w = inference.strength(rule);
      if (under(0, w) && rule.outputs[results.size()] != 0) fired.emplace_back(w, rule.outputs[results.size()]);
    }
    double result = NAN;
    if (!fired.empty()) result = system.sugeno() ? inference.sugeno(output, fired) : inference.mamdani(output, fired);
    results.push_back(options.matlab && std::isnan(result) ? (output.low + output.high) / 2 : result);
  }
  return results;
}

}  // namespace fascicle::test
