#include "fit/calibration.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/runtime/fail.hpp"
#include "fascicle/fit.hpp"

namespace fascicle {
namespace fitting {
namespace {

// With these, every coverage in whole thousandths has its own residual.
constexpr std::size_t max_residuals = 999;

}  // namespace

std::vector<std::size_t> helpful_families(const HeldOut& held_out, const std::vector<Predictions>& families) {
  // A gain of less than this, over the root of the rows, may well be chance.
  const double least_gain = 0.1 / std::sqrt(static_cast<double>(held_out.rows().size()));
  std::vector<std::size_t> kept(families.size());
  std::iota(kept.begin(), kept.end(), 0);
  const auto loss_without = [&](std::size_t left_out) {
    std::vector<Predictions> others;
    for (const std::size_t family : kept) {
      if (family != left_out) others.push_back(families[family]);
    }
    return held_out.loss(mean_of(others));
  };
  while (kept.size() > 1) {
    const std::size_t worst = std::ranges::min(kept, {}, loss_without);
    if (loss_without(worst) >= loss_without(families.size()) * (1 - least_gain)) break;
    std::erase(kept, worst);
  }
  return kept;
}

std::vector<Predictions> at_temperature(std::vector<Predictions> families, std::size_t classes, double temperature) {
  const auto power = static_cast<float>(1 / temperature);
  for (Predictions& family : families) {
    for (std::span<float> rest = family; !rest.empty(); rest = rest.subspan(classes)) {
      float sum = 0;
      for (float& probability : rest.first(classes)) sum += probability = std::pow(probability, power);
      for (float& probability : rest.first(classes)) probability /= sum;
    }
  }
  return families;
}

double best_temperature(const HeldOut& held_out, const std::vector<Predictions>& families) {
  // A prior holds it near 1. A few rows that are all classed rightly would otherwise drive it to 0.
  const double prior = 4 / static_cast<double>(held_out.rows().size());
  const auto cost = [&](double logarithm) {
    return held_out.loss(mean_of(at_temperature(families, held_out.data.widths.outputs, std::exp(logarithm)))) +
           prior * logarithm * logarithm;
  };
  double best = 0;
  double lowest = cost(best);
  for (int halvings = 1; halvings <= 6; ++halvings) {
    const double step = std::ldexp(1.0, -halvings);
    for (const double tried : {best - step, best + step}) {
      if (const double found = cost(tried); found < lowest) lowest = found, best = tried;
    }
  }
  return std::exp(best);
}

std::vector<float> sorted_residuals(const HeldOut& held_out, const Predictions& predictions) {
  const std::size_t outputs = held_out.data.widths.outputs;
  const std::size_t rows = held_out.rows().size();
  const std::size_t count = std::min(rows, max_residuals);
  std::vector<float> kept;
  std::vector<float> sizes(rows);
  for (std::size_t output = 0; output < outputs; ++output) {
    for (std::size_t i = 0; i < rows; ++i)
      sizes[i] = std::abs(predictions[i * outputs + output] - held_out.targets(i)[output]);
    std::ranges::sort(sizes);
    // The k-th of n residuals bounds a new one with the chance k / (n + 1). Rounding up keeps that true of a selection.
    for (std::size_t k = 1; k <= count; ++k) kept.push_back(sizes[(k * (rows + 1) + count) / (count + 1) - 1]);
  }
  return kept;
}

}  // namespace fitting

std::vector<float> interval_radii(const Model& model, double coverage) {
  if (!(coverage > 0 && coverage < 1))
    engine::refuse("an interval's coverage lies between 0 and 1, such as 0.9; it cannot be {}", coverage);
  if (model.residuals.empty()) {
    engine::fail("the model has no intervals: those come from fit, for a target of values, in a .safetensors file");
  }
  const std::size_t outputs = model.network.output_count();
  const std::size_t count = model.residuals.size() / outputs;
  constexpr double rounding = 1e-6;  // or 0.9 of 1000 might pass 900
  const auto rank =
      static_cast<std::size_t>(std::max(std::ceil(coverage * static_cast<double>(count + 1) - rounding), 1.0));
  if (rank > count) {
    engine::fail("the model has {} out-of-fold errors, which support a coverage of at most {} / {}, and not {}", count,
                 count, count + 1, coverage);
  }
  std::vector<float> radii(outputs);
  for (std::size_t output = 0; output < outputs; ++output) radii[output] = model.residuals[output * count + rank - 1];
  return radii;
}

}  // namespace fascicle
