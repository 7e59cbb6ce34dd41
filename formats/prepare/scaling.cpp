#include <algorithm>
#include <cmath>
#include <limits>

#include "fascicle/data.hpp"
#include "fascicle/error.hpp"

namespace fascicle {
namespace {

// An output with no bound reaches anything in principle, but from small weights only about this far in good time.
constexpr double far = 10;
// A saturating output never quite gets to its bounds, so targets are mapped to this far within them.
constexpr double margin = 0.1;

struct Spread {
  double low = std::numeric_limits<double>::infinity();
  double high = -low;
  double mean = 0;
  double squares = 0;  // of the distances from the mean
  double count = 0;

  void add(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
    const double step = value - mean;
    mean += step / ++count;
    squares += step * (value - mean);
  }

  [[nodiscard]] Scale standard() const { return {float(mean), low == high ? 0 : float(std::sqrt(count / squares))}; }
  [[nodiscard]] Scale onto(double from, double to) const {
    return {float((low + high) / 2), low == high ? 0 : float((to - from) / (high - low)), float((from + to) / 2)};
  }
};

std::vector<Spread> spreads(const std::vector<float>& rows, std::size_t width, bool log) {
  std::vector<Spread> columns(width);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    columns[i % width].add(log ? std::copysign(std::log1p(std::abs(double(rows[i]))), rows[i]) : rows[i]);
  }
  return columns;
}

// The least and the greatest output.
std::array<double, 2> reach_of(const Activation& activation) {
  static const std::vector<Activation> all = activations();
  const std::string& kind = activation.kind;
  const auto known = std::ranges::find(all, kind, &Activation::kind);
  if (known != all.end() && known->parameters.contains("low")) {
    return {std::min(activation["low"], activation["high"]), std::max(activation["low"], activation["high"])};
  }
  if (kind == "sigmoid" || kind == "softmax") return {0, 1};
  if (kind == "trapezoid" || kind == "pi" || kind == "gaussian2" || kind == "bell") return {0, 1};
  if (kind == "tanh") return {-1, 1};
  return {kind == "linear" ? -far : 0, far};
}

Scale target_scale(const Spread& targets, const Activation& activation) {
  const auto [low, high] = reach_of(activation);
  if ((targets.low >= low && targets.high <= high) || low == high) return {};
  const double span = high == far ? 1 : high - low;
  Scale scale = low == -far ? targets.standard() : targets.onto(low + margin * span, low + (1 - margin) * span);
  if (scale.factor == 0) scale.factor = 1;  // outputs go through the inverse
  return scale;
}

}  // namespace

void fit_scaling(Network& network, const Data& data, Scaling scaling) {
  if (data.rows() == 0 || data.widths.inputs != network.input_count() ||
      data.widths.outputs != network.output_count()) {
    throw Error("scaling is fitted to rows with a value for each of the network's inputs and outputs");
  }
  network.input_scaling.clear();
  for (const Spread& column : spreads(data.inputs, data.widths.inputs, scaling == Scaling::log)) {
    network.input_scaling.push_back(scaling == Scaling::range ? column.onto(-1, 1) : column.standard());
    network.input_scaling.back().log = scaling == Scaling::log;
  }

  const std::vector<Spread> targets = spreads(data.targets, data.widths.outputs, false);
  std::vector<Scale> scales;
  for (const std::string& name : network.outputs) {
    const Neurons& group = network.group(name);
    for (std::size_t i = 0; i < group.size; ++i) {
      const Activation activation = group.activation.empty() ? "linear" : group.activation[i % group.activation.size()];
      scales.push_back(target_scale(targets[scales.size()], activation));
    }
  }
  if (std::ranges::count(scales, Scale{}) == std::ssize(scales)) scales.clear();
  network.output_scaling = scales;
}

}  // namespace fascicle
