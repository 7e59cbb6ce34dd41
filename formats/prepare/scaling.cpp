#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/outline.hpp"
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

// Every place in a patch sees the same pixels, but for those at the edges.
std::vector<Spread> input_spreads(const Data& data, bool log) {
  const std::size_t own = data.patches ? data.patches->channels : data.widths.inputs;
  std::vector<Spread> columns = spreads(data.inputs, own, log);
  while (columns.size() < data.widths.inputs) columns.push_back(columns[columns.size() - own]);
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
  if (kind == "elu") return {-activation["alpha"] * activation["scale"], far};
  return {kind == "linear" || kind == "cube" || kind == "log" || kind == "reciprocal" ? -far : 0, far};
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
  const bool no_targets = network.unsupervised && data.widths.outputs == 0;
  if (data.rows() == 0 || data.widths.inputs != network.input_count() ||
      (!no_targets && data.widths.outputs != network.output_count())) {
    throw Error("scaling is fitted to rows with a value for each of the network's inputs and outputs");
  }
  network.input_scaling.clear();
  network.output_scaling.clear();
  const engine::Outline outline(network);
  for (const Spread& column : input_spreads(data, scaling == Scaling::log)) {
    network.input_scaling.push_back(scaling == Scaling::range ? column.onto(-1, 1) : column.standard());
    network.input_scaling.back().log = scaling == Scaling::log;
  }

  // With no targets, the outputs are held against the inputs, unless they name a winner.
  if (no_targets && (network.output_count() != data.widths.inputs ||
                     std::ranges::count(network.links, Pool::winner, &Links::pool) > 0)) {
    return;
  }
  const std::vector<Spread> targets =
      no_targets ? input_spreads(data, false) : spreads(data.targets, data.widths.outputs, false);
  std::vector<Scale> scales;
  for (const int number : outline.outputs) {
    const Neurons& group = network.neurons[number];
    for (std::size_t i = 0; i < group.size; ++i) {
      const Activation activation = group.activation.empty() ? "linear" : group.activation[i % group.activation.size()];
      scales.push_back(target_scale(targets[scales.size()], activation));
    }
  }
  if (std::ranges::count(scales, Scale{}) == std::ssize(scales)) scales.clear();
  network.output_scaling = scales;
}

}  // namespace fascicle
