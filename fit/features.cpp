#include "fit/features.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/runtime/fail.hpp"
#include "engine/runtime/scope.hpp"

namespace fascicle::fitting {
namespace {

constexpr std::size_t max_sampled_rows = 50'000;

/// An input's values in ascending order. Of a large table they are a sample.
std::vector<float> sorted_values(const Data& data, std::size_t input) {
  engine::poll();
  const std::size_t rows = data.rows();
  std::vector<float> values(std::min(rows, max_sampled_rows));
  for (std::size_t i = 0; i < values.size(); ++i) {
    // The offset keeps the sample from falling in step with a column that repeats itself.
    const std::size_t row = i * rows / values.size() + i * i / 7 % (rows / values.size());
    values[i] = data.inputs[row * data.widths.inputs + input];
  }
  std::ranges::sort(values);
  return values;
}

double quantile(const std::vector<float>& sorted, double share) {
  const double place = share * static_cast<double>(sorted.size() - 1);
  return std::lerp<double>(sorted[static_cast<std::size_t>(place)], sorted[static_cast<std::size_t>(std::ceil(place))],
                           place - std::floor(place));
}

bool is_numeric(const std::vector<float>& sorted) {
  return *std::ranges::upper_bound(sorted.begin(), sorted.end() - 1, sorted.front()) != sorted.back();
}

/// The spread of a column that is mostly one value comes from its range, since its quartiles are equal.
Scale robust_scale(const Data& data, std::size_t input, const std::vector<float>& sorted) {
  const double median = sorted[sorted.size() / 2];
  double spread = static_cast<double>(sorted.back()) - sorted.front();
  if (is_numeric(sorted)) {
    const double quartiles = quantile(sorted, 0.75) - quantile(sorted, 0.25);
    spread = quartiles > 0 ? quartiles : spread / 4;
  }
  for (std::size_t row = 0; spread == 0 && sorted.size() < data.rows() && row < data.rows(); ++row)
    spread = std::abs(data.inputs[row * data.widths.inputs + input] - median);
  const bool varies = spread >= std::numeric_limits<float>::min();
  return {.centre = static_cast<float>(median), .factor = varies ? static_cast<float>(1 / spread) : 0};
}

/// Quantiles in which no single value counts for more than one bin. Otherwise a column that is mostly 0 would have no
/// bins left for the rest.
std::vector<float> bin_edges(const std::vector<float>& sorted, std::size_t bins) {
  std::vector<float> values;
  std::vector<double> counts;
  for (const float value : sorted) {
    if (values.empty() || value != values.back()) values.push_back(value), counts.push_back(0);
    ++counts.back();
  }
  if (values.size() <= bins + 1) return values;
  auto share = static_cast<double>(sorted.size());
  for (int round = 0; round < 32; ++round) {
    double total = 0;
    for (const double count : counts) total += std::min(count, share);
    share = total / static_cast<double>(bins);
  }
  std::vector<float> edges{values.front()};
  double passed = 0;
  for (std::size_t i = 0; i + 1 < values.size(); ++i) {
    passed += std::min(counts[i], share);
    if (i > 0 && edges.size() < bins && passed > share * static_cast<double>(edges.size())) edges.push_back(values[i]);
  }
  edges.push_back(values.back());
  return edges;
}

}  // namespace

Network feature_network(const Data& data, std::size_t bins, float height) {
  const std::size_t inputs = data.widths.inputs;
  // It squashes as x / sqrt(1 + x^2 / 9) does. The clip keeps the square of a far outlier finite.
  const std::string squash = "x = clip(input, -1e6, 1e6)\nx / sqrt(1 + x * x / 9)";
  Network network{.neurons = {{"input", inputs}, {.name = "smooth", .size = inputs, .bias = false, .formula = squash}},
                  .inputs = {"input"},
                  .outputs = {"smooth"}};
  Neurons ramps{
      .name = "bins", .activation = {Activation("ramp", {{"low", -height}, {"high", height}})}, .frozen = true};
  Links links{.from = "input", .to = "bins", .frozen = true};
  links.pairs.emplace();
  for (std::size_t input = 0; input < inputs; ++input) {
    const std::vector<float> sorted = sorted_values(data, input);
    const Scale scale = network.input_scaling.emplace_back(robust_scale(data, input, sorted));
    if (bins < 2 || !is_numeric(sorted)) continue;
    const std::vector<float> edges = bin_edges(sorted, bins);
    for (std::size_t i = 0; i + 1 < edges.size(); ++i) {
      const double low = (static_cast<double>(edges[i]) - scale.centre) * scale.factor;
      const double high = (static_cast<double>(edges[i + 1]) - scale.centre) * scale.factor;
      // In float32, a narrower ramp would be mostly rounding error.
      if (high - low < 1e-5 * std::max({std::abs(low), std::abs(high), 1e-6})) continue;
      links.pairs->push_back({static_cast<std::uint32_t>(input), static_cast<std::uint32_t>(ramps.size++)});
      links.weights.push_back(static_cast<float>(2 / (high - low)));
      ramps.biases.push_back(static_cast<float>(-(high + low) / (high - low)));
    }
  }
  if (ramps.size == 0) return network;
  network.neurons.push_back(std::move(ramps));
  network.links.push_back(std::move(links));
  network.outputs.emplace_back("bins");
  return network;
}

std::size_t count_numeric_inputs(const Data& data) {
  std::size_t count = 0;
  for (std::size_t input = 0; input < data.widths.inputs; ++input) {
    const float first = data.inputs[input];
    float second = first;
    for (std::size_t i = input; i < data.inputs.size(); i += data.widths.inputs) {
      if (second == first) second = data.inputs[i];
      if (data.inputs[i] == first || data.inputs[i] == second) continue;
      ++count;
      break;
    }
  }
  return count;
}

Columns with_medians(Columns columns, const Data& data) {
  if (!columns.encodings.empty()) return columns;
  for (std::size_t input = 0; input < data.widths.inputs; ++input) {
    columns.encodings.push_back({.median = static_cast<float>(quantile(sorted_values(data, input), 0.5))});
    if (columns.inputs.size() == input) columns.inputs.push_back(fmt::format("column {}", input + 1));
  }
  return columns;
}

}  // namespace fascicle::fitting
