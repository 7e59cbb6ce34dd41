// The reference's reductions and their derivatives: gathers, pools, defuzzifiers and softmax.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/reference/formulas.hpp"
#include "fascicle/error.hpp"

namespace fascicle::reference {
namespace {

double total_of(std::span<const double> values) { return std::accumulate(values.begin(), values.end(), 0.0); }
bool has_nan(std::span<const double> values) {
  return std::ranges::any_of(values, [](double v) { return std::isnan(v); });
}

/// For each factor, the product of those before it times the product of those after it.
std::vector<double> products_of_the_others(const std::vector<double>& factors) {
  std::vector<double> before(factors.size());
  std::vector<double> after(factors.size());
  std::exclusive_scan(factors.begin(), factors.end(), before.begin(), 1.0, std::multiplies{});
  std::exclusive_scan(factors.rbegin(), factors.rend(), after.rbegin(), 1.0, std::multiplies{});
  std::ranges::transform(before, after, before.begin(), std::multiplies{});
  return before;
}

// The defuzzifiers compare as fuzzylite does. Their range extends half an index beyond the first and the last point.
bool level_with(double a, double b) { return std::abs(a - b) < 1e-6; }
bool clearly_above(double a, double b) { return a > b && !level_with(a, b); }
constexpr double before_first = -0.5;
double after_last(std::span<const double> heights) { return static_cast<double>(heights.size()) - 0.5; }

double centroid_place(std::span<const double> heights) {
  double moment = 0;
  for (std::size_t i = 0; i < heights.size(); ++i) moment += static_cast<double>(i) * heights[i];
  return moment / total_of(heights);
}

double bisector_place(std::span<const double> heights) {
  double left = before_first, right = after_last(heights);
  double left_area = 0, right_area = 0;
  for (std::size_t first = 0, end = heights.size(); first < end;) {
    if (clearly_above(left_area, right_area)) {
      right_area += heights[--end];
      right = static_cast<double>(end);
    } else {
      left = static_cast<double>(first);
      left_area += heights[first++];
    }
  }
  return (left_area * right + right_area * left) / (left_area + right_area);
}

struct Plateau {
  double first;
  double last;
};

Plateau first_highest_plateau(std::span<const double> heights) {
  Plateau plateau{before_first, after_last(heights)};
  double top = -1;
  bool open = false;
  for (std::size_t i = 0; i < heights.size(); ++i) {
    if (clearly_above(heights[i], top)) {
      top = heights[i];
      plateau.first = plateau.last = static_cast<double>(i);
      open = true;
    } else if (open && level_with(heights[i], top)) {
      plateau.last = static_cast<double>(i);
    } else {
      open = false;
    }
  }
  return plateau;
}

double last_highest_place(std::span<const double> heights) {
  double place = after_last(heights);
  double top = -1;
  for (std::size_t i = 0; i < heights.size(); ++i) {
    if (heights[i] > top || level_with(heights[i], top)) {
      top = heights[i];
      place = static_cast<double>(i);
    }
  }
  return place;
}

}  // namespace

std::vector<double> softmax(std::span<const double> potentials) {
  const double top = std::ranges::max(potentials);
  std::vector<double> values(potentials.begin(), potentials.end());
  for (double& value : values) value = std::exp(value - top);
  const double total = total_of(values);
  for (double& value : values) value /= total;
  return values;
}

Dual term_of(const Neurons& target, Dual weight, Dual signal) {
  if (target.gather == Gather::distance) return (signal - weight) * (signal - weight);
  if (target.combine == Combine::product) return weight * signal;
  return signal <= weight ? signal : weight;
}

double gathered(Gather gather, std::span<const double> terms) {
  if (terms.empty()) return 0;
  if (has_nan(terms)) return NAN;
  switch (gather) {
    case Gather::sum: break;
    case Gather::product: return std::accumulate(terms.begin(), terms.end(), 1.0, std::multiplies{});
    case Gather::min: return std::ranges::min(terms);
    case Gather::max: return std::ranges::max(terms);
    case Gather::distance: return std::sqrt(total_of(terms));
    case Gather::probor:
      return 1 - std::accumulate(terms.begin(), terms.end(), 1.0, [](double all, double t) { return all * (1 - t); });
  }
  return total_of(terms);
}

std::vector<double> gathered_derivatives(Gather gather, std::span<const double> terms) {
  std::vector<double> derivatives(terms.size());
  if (terms.empty()) return derivatives;
  switch (gather) {
    case Gather::sum: std::ranges::fill(derivatives, 1); break;
    case Gather::min: derivatives[std::ranges::min_element(terms) - terms.begin()] = 1; break;
    case Gather::max: derivatives[std::ranges::max_element(terms) - terms.begin()] = 1; break;
    case Gather::distance:
      if (const double distance = gathered(gather, terms); distance != 0)
        std::ranges::fill(derivatives, 0.5 / distance);
      break;
    case Gather::product: return products_of_the_others({terms.begin(), terms.end()});
    case Gather::probor:
      std::ranges::transform(terms, derivatives.begin(), [](double term) { return 1 - term; });
      return products_of_the_others(derivatives);
  }
  return derivatives;
}

std::vector<double> pooled_derivatives(Pool pool, std::span<const double> sources) {
  if (pool == Pool::max) return gathered_derivatives(Gather::max, sources);
  if (pool != Pool::mean) throw Error("a winner or a defuzzifier has no gradient");
  std::vector<double> derivatives(sources.size(), 1 / static_cast<double>(sources.size()));
  return derivatives;
}

std::vector<double> pooled(Pool pool, std::span<const double> sources) {
  switch (pool) {
    case Pool::none: break;
    case Pool::max: return {gathered(Gather::max, sources)};
    case Pool::mean: return {total_of(sources) / static_cast<double>(sources.size())};
    case Pool::winner: {
      if (has_nan(sources)) return {NAN, NAN};
      const auto lowest = std::ranges::min_element(sources);
      return {static_cast<double>(lowest - sources.begin()), *lowest};
    }
    case Pool::centroid: return {centroid_place(sources)};
    case Pool::bisector: return {bisector_place(sources)};
    case Pool::som: return {first_highest_plateau(sources).first};
    case Pool::mom: {
      const Plateau plateau = first_highest_plateau(sources);
      return {std::midpoint(plateau.first, plateau.last)};
    }
    case Pool::lom: return {last_highest_place(sources)};
  }
  return {};
}

}  // namespace fascicle::reference
