#include "train/data_checks.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "engine/runtime/fail.hpp"
#include "engine/runtime/scope.hpp"

namespace fascicle::training {
namespace {

using namespace engine;

/// Describes where the float with this index is in the array.
std::string position_in(const View& array, std::size_t columns, std::size_t index) {
  const bool per_instance = array.shape.rank() == 3;
  const std::size_t of_each = stored_floats(array) / (per_instance ? array.shape[0] : 1);
  const std::string instance = per_instance ? fmt::format("instance {}, ", index / of_each) : "";
  index %= of_each;
  if (!array.patches) return fmt::format("{}row {}, column {}", instance, index / columns, index % columns);
  const auto [height, width] = array.patches->grid;
  const std::size_t pixel = index / array.patches->channels;
  return fmt::format("{}image {}, row {}, column {}, channel {}", instance, pixel / (height * width),
                     pixel / width % height, pixel % width, index % array.patches->channels);
}

/// An interval that holds all of an activation's values. It is unbounded for any kind that is not listed.
Interval range_of(const Activation& activation) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  constexpr double min_swish = -0.278465;
  const auto is_one_of = [&](std::initializer_list<std::string_view> kinds) {
    return std::ranges::count(kinds, std::string_view(activation.kind)) > 0;
  };
  if (is_one_of({"sigmoid", "softmax", "trapezoid", "pi", "gaussian2", "bell"})) return {0, 1};
  if (is_one_of({"step", "ramp", "gaussian", "stepwise", "elliot", "sine", "cosine"}))
    return {std::min(activation["low"], activation["high"]), std::max(activation["low"], activation["high"])};
  if (is_one_of({"relu", "exp", "abs", "square"})) return {0, infinity};
  if (activation.kind == "tanh") return {-1, 1};
  if (activation.kind == "swish") return {min_swish, infinity};
  if (activation.kind == "softplus") return activation["slope"] > 0 ? Interval{0, infinity} : Interval{-infinity, 0};
  if (activation.kind == "elu" && activation["alpha"] >= 0 && activation["scale"] > 0)
    return {0 - activation["alpha"] * activation["scale"], infinity};
  return {-infinity, infinity};
}

void warn_if_out_of_reach(const Network& network, const std::vector<Interval>& targets) {
  constexpr double tolerance = 1e-3;  // in the network's units; it covers the rounding of scaled targets
  double worst = tolerance;
  std::string description;
  std::size_t missed = 0;
  std::size_t output = 0;
  for (const std::string& name : network.outputs) {
    const Neurons& group = network.group(name);
    // A Hopfield net takes a pattern's values by their side of a threshold, so it can store any.
    const bool has_range = !group.activation.empty() && group.settles == 0;
    for (std::size_t i = 0; i < group.size; ++i, ++output) {
      if (!has_range) continue;
      const Activation& activation = group.activation[i % group.activation.size()];
      const Scale scale = network.output_scaling.empty() ? Scale{} : network.output_scaling[output];
      const auto unscaled = [&](double y) { return (y - scale.shift) / scale.factor + scale.centre; };
      const Interval range = range_of(activation);
      const auto [low, high] = std::minmax({unscaled(range.low), unscaled(range.high)});
      const Interval wanted = targets[output % targets.size()];
      const double excess = std::max(low - wanted.low, wanted.high - high) * std::abs(scale.factor);
      if (excess > tolerance) ++missed;
      if (excess <= worst) continue;
      worst = excess;
      description =
          fmt::format("the targets of output {} go from {:g} to {:g}, but its {} reaches only from {:g} to {:g}",
                      output, wanted.low, wanted.high, activation.kind, low, high);
    }
  }
  if (missed == 0) return;
  warn(fmt::format("{}{}; {}", description, missed > 1 ? fmt::format(" ({} outputs fall short)", missed) : "",
                   network.trainer == "cd" ? "bring the data into that range"
                                           : "scale the data (fit_scaling, or --scale range) or use linear outputs"));
}

}  // namespace

std::vector<Interval> require_finite(Backend& backend, const View& array, std::size_t columns, std::string_view name) {
  constexpr std::size_t piece_size = std::size_t{1} << 20U;
  const std::size_t count = stored_floats(array);
  const bool on_host = array.memory == Memory::host;
  Address on_device = on_host ? nullptr : StagingBuffer().in(backend, array);
  const std::size_t width = array.patches ? array.patches->channels : columns;
  std::vector<Interval> ranges(width);
  std::vector<float> downloaded;
  for (std::size_t first = 0, column = 0; first < count; first += piece_size) {
    poll();
    const std::size_t size = std::min(piece_size, count - first);
    if (!on_host) {
      downloaded.resize(size);
      backend.download(on_device, first, downloaded);
    }
    const float* const piece = on_host ? array.data + first : downloaded.data();
    for (std::size_t i = 0; i < size; ++i) {
      const double value = piece[i];
      if (!std::isfinite(value)) {
        fail("{} have {} at {} (counted from 0); training needs numbers that are finite in float32", name,
             std::isnan(value) ? "NaN" : "an infinity", position_in(array, columns, first + i));
      }
      ranges[column] = {std::min(ranges[column].low, value), std::max(ranges[column].high, value)};
      if (++column == width) column = 0;
    }
  }
  return ranges;
}

void check_data(const DeviceBatch& batch, const Samples& samples, const View& inputs, const View& targets,
                const TrainOptions& options) {
  const std::size_t input_count = batch.plan.inputs;
  const std::size_t output_count = batch.plan.outputs.size();
  std::vector<Interval> wanted = require_finite(batch.backend, inputs, input_count, "the inputs");
  if (!samples.mirrored) wanted = require_finite(batch.backend, targets, output_count, "the targets");
  require_finite(batch.backend, options.validation_inputs, input_count, "the validation inputs");
  require_finite(batch.backend, options.validation_targets, output_count, "the validation targets");
  if (samples.targets.count > 0) warn_if_out_of_reach(batch.network, wanted);
}

}  // namespace fascicle::training
