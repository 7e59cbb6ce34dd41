// Runs a Batch's calls on the reference, one instance after another.
#include <algorithm>
#include <optional>

#include "engine/batch/batch_impl.hpp"
#include "engine/reference/reference.hpp"
#include "engine/runtime/fail.hpp"

namespace fascicle::engine {
namespace {

void require_host(const View& array) {
  if (array.memory != Memory::host) fail("the reference takes only arrays on the host");
}

/// Copies out the patches [part * count, (part + 1) * count) as rows.
std::vector<float> patches_written_out(const float* images, const Patches& patches, std::size_t count,
                                       std::size_t part) {
  const Window& window = patches.window;
  const Extent places = window.places(patches.grid);
  const auto along = [&](int axis, std::size_t place, std::size_t tap) -> std::optional<std::size_t> {
    const std::size_t padded = place * window.stride[axis] + tap;
    const std::size_t nearest = std::clamp(padded, window.padding[axis], window.padding[axis] + patches.grid[axis] - 1);
    if (nearest != padded && !patches.repeats_edges) return std::nullopt;
    return nearest - window.padding[axis];
  };
  std::vector<float> values;
  for (std::size_t patch = part * count; patch < (part + 1) * count; ++patch) {
    const std::size_t image = patch / places[1] / places[0];
    for (std::size_t tap = 0; tap < window.size[0] * window.size[1]; ++tap) {
      const auto row = along(0, patch / places[1] % places[0], tap / window.size[1]);
      const auto column = along(1, patch % places[1], tap % window.size[1]);
      for (std::size_t c = 0; c < patches.channels; ++c) {
        values.push_back(
            row && column
                ? images[((image * patches.grid[0] + *row) * patches.grid[1] + *column) * patches.channels + c]
                : 0);
      }
    }
  }
  return values;
}

std::vector<float> part_of(const View& array, Rows rows, const Batch& batch, std::size_t instance) {
  require_host(array);
  if (array.patches) return patches_written_out(array.data, *array.patches, rows.count, rows.own ? instance : 0);
  const std::size_t size = array.shape.count() / (rows.own ? batch.instances() : 1);
  const float* first = array.data + (rows.own ? instance * size : 0);
  return {first, first + size};
}

template <typename To, typename From>
std::vector<To> as(const std::vector<From>& values) {
  return {values.begin(), values.end()};
}

}  // namespace

void run_reference(Batch& batch, const View& inputs, Rows rows, const MutableView& outputs, DrawKey key) {
  require_host(outputs);
  for (std::size_t i = 0; i < batch.instances(); ++i) {
    Reference reference(batch.network(), key.seed, i);
    reference.draw_as(key.instance + static_cast<int>(i), key.epoch);
    std::vector<double> state = as<double>(batch.state(i));
    const std::vector<double> result =
        reference.run(as<double>(batch.parameters(i)), part_of(inputs, rows, batch, i), state);
    std::ranges::copy(as<float>(result), outputs.data + i * result.size());
    batch.set_state(i, as<float>(state));
  }
}

void reference_loss(const Batch& batch, const View& inputs, const View& targets, const Samples& samples,
                    const MutableView& errors, DrawKey key) {
  require_host(errors);
  for (std::size_t i = 0; i < batch.instances(); ++i) {
    Reference reference(batch.network(), key.seed, i);
    reference.draw_as(key.instance + static_cast<int>(i), key.epoch);
    errors.data[i] =
        static_cast<float>(reference.mse(as<double>(batch.parameters(i)), part_of(inputs, samples.inputs, batch, i),
                                         part_of(targets, samples.targets, batch, i)));
  }
}

std::vector<float> reference_gradient(const Batch& batch, const View& inputs, const View& targets,
                                      const Samples& samples, const Objective& objective, DrawKey key) {
  std::vector<double> rows;
  for (std::size_t i = 0; i < batch.instances(); ++i) {
    Reference reference(batch.network(), key.seed, i);
    reference.draw_as(key.instance + static_cast<int>(i), key.epoch);
    const std::vector<double> row =
        reference.gradient(as<double>(batch.parameters(i)), part_of(inputs, samples.inputs, batch, i),
                           part_of(targets, samples.targets, batch, i), objective.loss, objective.quantile);
    rows.insert(rows.end(), row.begin(), row.end());
  }
  return as<float>(rows);
}

void reference_backward(const Batch& batch, const View& inputs, const View& by_outputs, const Samples& samples,
                        const MutableView& by_parameters, const MutableView& by_inputs, DrawKey key) {
  require_host(by_parameters);
  require_host(by_inputs);
  for (std::size_t i = 0; i < batch.instances(); ++i) {
    Reference reference(batch.network(), key.seed, i);
    reference.draw_as(key.instance + static_cast<int>(i), key.epoch);
    const Reference::Derivatives found =
        reference.backward(as<double>(batch.parameters(i)), part_of(inputs, samples.inputs, batch, i),
                           part_of(by_outputs, samples.targets, batch, i));
    std::ranges::copy(as<float>(found.by_parameters), by_parameters.data + i * found.by_parameters.size());
    if (by_inputs.data != nullptr)
      std::ranges::copy(as<float>(found.by_inputs), by_inputs.data + i * found.by_inputs.size());
  }
}

}  // namespace fascicle::engine
