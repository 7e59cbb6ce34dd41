#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

#include "engine/network/resolved_network.hpp"
#include "engine/runtime/fail.hpp"
#include "engine/runtime/scope.hpp"
#include "fascicle/data.hpp"
#include "fascicle/error.hpp"
#include "formats/io/text.hpp"
#include "formats/prepare/encoder.hpp"

namespace fascicle {
namespace {

// An output with no bound reaches anything in principle, but from small weights only about this far in good time.
constexpr double far = 10;
// A saturating output never quite gets to its bounds, so targets are mapped to this far within them.
constexpr double margin = 0.1;
// Targets that cover less than this share of an output's range are stretched. Starting weights and step sizes suit
// targets that vary by about 1, and much smaller differences would drown in their noise.
constexpr double narrow = 0.25;
constexpr double least_float = std::numeric_limits<float>::min();
constexpr double greatest_float = std::numeric_limits<float>::max();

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

  [[nodiscard]] double range() const { return high - low; }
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

// `range` is the range by which the targets count as narrow.
Scale target_scale(const Spread& targets, double range, const Activation& activation) {
  const auto [low, high] = reach_of(activation);
  const double span = high == far ? 1 : high - low;
  // A softmax's outputs must keep their sum of 1, and a step has no values between its two.
  const bool stretches =
      range > 0 && range < narrow * span && activation.kind != "softmax" && activation.kind != "step";
  if ((targets.low >= low && targets.high <= high && !stretches) || low == high) return {};
  Scale scale = low == -far ? targets.standard() : targets.onto(low + margin * span, low + (1 - margin) * span);
  if (scale.factor == 0) scale.factor = 1;  // outputs go through the inverse
  return scale;
}

std::string column_label(std::string_view side, const std::vector<std::string>& names, std::size_t count,
                         std::size_t i) {
  return fmt::format("{} {}", side, names.size() == count ? formats::quote(names[i]) : fmt::to_string(i + 1));
}

// The devices flush subnormal numbers to 0, so both a factor and its inverse must be normal floats.
void check_scale(const Scale& scale, const Spread& column, const std::string& label) {
  if (!std::isfinite(column.mean)) engine::fail("{} has a value that is not finite", label);
  if (column.range() == 0 || (scale.factor >= least_float && scale.factor <= 1 / least_float)) return;
  const bool tiny = column.range() < 1;
  engine::fail("{} goes from {:g} to {:g}, which is too {} a range for 32-bit floats; {} that column by a constant",
               label, column.low, column.high, tiny ? "narrow" : "wide", tiny ? "multiply" : "divide");
}

// Training works in the scaled units, but it measures and ranks the instances by their mse in the user's.
void warn_if_mse_is_out_of_range(const std::vector<Spread>& targets) {
  constexpr double good_fit = 1e-4;  // as a share of the targets' variance
  const Spread widest = std::ranges::max(targets, {}, &Spread::squares);
  const bool underflows = widest.squares > 0 && good_fit * widest.squares / widest.count < least_float;
  if (!underflows && widest.squares <= greatest_float) return;
  engine::warn(fmt::format(
      "the targets go from {:g} to {:g}, so their squared errors may {} a 32-bit float; {} them by a constant",
      widest.low, widest.high, underflows ? "round to 0 in" : "overflow", underflows ? "multiply" : "divide"));
}

// For each input that a row of the columns makes.
std::vector<bool> are_indicators(const Columns& columns) {
  std::vector<bool> flags;
  for (const Encoding& encoding : columns.encodings) {
    flags.push_back(!encoding.categories.empty());
    flags.insert(flags.end(), encoding.width() - 1, true);
  }
  return flags;
}

std::vector<Scale> fit_inputs(const Network& network, const Data& data, Scaling scaling) {
  const std::vector<std::string> names = formats::input_names(network.columns);
  const std::vector<bool> indicators = are_indicators(network.columns);
  std::vector<Scale> scales;
  for (const Spread& column : input_spreads(data, scaling == Scaling::log)) {
    Scale scale = scaling == Scaling::range ? column.onto(-1, 1) : column.standard();
    scale.log = scaling == Scaling::log;
    check_scale(scale, column, column_label("input", names, data.widths.inputs, scales.size()));
    // Standardised, the indicator of a rare category would be hundreds of times larger than the other inputs.
    const bool indicator = !indicators.empty() && indicators[scales.size() % indicators.size()];
    scales.push_back(indicator && scaling != Scaling::range && column.range() > 0 ? Scale{} : scale);
  }
  return scales;
}

std::vector<Scale> fit_outputs(const Network& network, const Data& data, bool no_targets) {
  // With no targets, the outputs are held against the inputs, unless they name a winner.
  if (no_targets && (network.output_count() != data.widths.inputs ||
                     std::ranges::count(network.links, Pool::winner, &Links::pool) > 0)) {
    return {};
  }
  const std::vector<Spread> targets =
      no_targets ? input_spreads(data, false) : spreads(data.targets, data.widths.outputs, false);
  // An autoencoder's columns count as one, or it would magnify the faint pixels at an image's edge.
  const double widest = std::ranges::max(targets, {}, &Spread::range).range();
  std::vector<Scale> scales;
  for (const std::string& name : network.outputs) {
    const Neurons& group = network.group(name);
    for (std::size_t i = 0; i < group.size; ++i) {
      const Activation activation = group.activation.empty() ? "linear" : group.activation[i % group.activation.size()];
      const Spread& column = targets[scales.size()];
      const Scale scale = target_scale(column, no_targets ? widest : column.range(), activation);
      check_scale(scale, column, column_label("target", network.columns.targets, targets.size(), scales.size()));
      scales.push_back(scale);
    }
  }
  warn_if_mse_is_out_of_range(targets);
  if (std::ranges::count(scales, Scale{}) == std::ssize(scales)) scales.clear();
  return scales;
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
  std::ignore = engine::ResolvedNetwork(network);  // checks the network
  network.input_scaling = fit_inputs(network, data, scaling);
  network.output_scaling = fit_outputs(network, data, no_targets);
}

}  // namespace fascicle
