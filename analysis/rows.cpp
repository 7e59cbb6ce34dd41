#include "analysis/rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "fascicle/error.hpp"

namespace fascicle::analysis {
namespace {

void append_patch(const Data& data, std::size_t sample, Extent places, std::vector<float>& values) {
  const auto& [grid, channels, window, repeats_edges] = *data.patches;
  const Extent place{sample / places[1] % places[0], sample % places[1]};
  const float* const image = data.inputs.data() + sample / (places[0] * places[1]) * grid[0] * grid[1] * channels;
  for (std::size_t cell = 0; cell < window.size[0] * window.size[1]; ++cell) {
    const Extent within{cell / window.size[1], cell % window.size[1]};
    Extent pixel{};
    bool inside = true;
    for (const std::size_t axis : {0, 1}) {
      const std::size_t padded = place[axis] * window.stride[axis] + within[axis];
      pixel[axis] =
          std::clamp(padded, window.padding[axis], window.padding[axis] + grid[axis] - 1) - window.padding[axis];
      inside &= pixel[axis] + window.padding[axis] == padded;
    }
    for (std::size_t k = 0; k < channels; ++k) {
      values.push_back(inside || repeats_edges ? image[(pixel[0] * grid[1] + pixel[1]) * channels + k] : 0);
    }
  }
}

}  // namespace

void check_samples(const Network& network, const Data& data) {
  if (data.inputs.empty()) throw Error("there are no samples");
  const std::size_t inputs = network.input_count();
  if (data.widths.inputs != inputs || data.input_view().shape[1] != inputs) {
    throw Error(fmt::format("the network has {} inputs, but the samples have {}", inputs, data.widths.inputs));
  }
  if (!data.patches && data.inputs.size() % inputs != 0) {
    throw Error(fmt::format("{} values are no whole rows of {} inputs", data.inputs.size(), inputs));
  }
  if (data.targets.empty() && network.unsupervised) return;
  const std::size_t outputs = network.output_count();
  if (data.widths.outputs != outputs || data.targets.size() != data.rows() * outputs) {
    throw Error(fmt::format("the network needs {} rows of {} targets, but the samples have {} values in rows of {}",
                            data.rows(), outputs, data.targets.size(), data.widths.outputs));
  }
}

Data some_rows(const Data& data, std::size_t first, std::size_t count, std::size_t step) {
  const auto [inputs, outputs] = data.widths;
  const Extent places = data.patches ? data.patches->window.places(data.patches->grid) : Extent{};
  Data some{data.widths};
  some.inputs.reserve(count * inputs);
  for (std::size_t row = first; row < first + count * step; row += step) {
    if (data.patches) {
      append_patch(data, row, places, some.inputs);
    } else {
      std::copy_n(data.inputs.data() + row * inputs, inputs, std::back_inserter(some.inputs));
    }
    if (data.targets.empty()) continue;
    std::copy_n(data.targets.data() + row * outputs, outputs, std::back_inserter(some.targets));
  }
  return some;
}

std::vector<float> in_network_units(const Network& network, std::vector<float> inputs) {
  for (std::size_t i = 0; !network.input_scaling.empty() && i < inputs.size(); ++i) {
    const Scale& scale = network.input_scaling[i % network.input_scaling.size()];
    float& value = inputs[i];
    if (scale.log) value = std::copysign(std::log1p(std::abs(value)), value);
    value = (value - scale.centre) * scale.factor + scale.shift;
    if (scale.clamps) value = std::clamp(value, -1.0F, 1.0F);
  }
  return inputs;
}

}  // namespace fascicle::analysis
