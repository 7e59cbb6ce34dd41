#include "engine/runtime/samples.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "engine/network/validate_links.hpp"
#include "engine/runtime/fail.hpp"
#include "engine/runtime/host_memory.hpp"

namespace fascicle::engine {

std::string to_string(const Shape& shape) {
  std::vector<std::size_t> sizes;
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) sizes.push_back(shape[axis]);
  return fmt::format("[{}]", fmt::join(sizes, ", "));
}

void require_shape(const View& array, const Shape& shape, std::string_view name) {
  if (array.shape == shape || (array.shape.rank() == 1 && array.shape.count() == shape.count())) return;
  fail("{} have the shape {}, but must be {}", name, to_string(array.shape), to_string(shape));
}

void require_rows(const View& rows, std::size_t count, std::size_t width, std::string_view name) {
  const Shape& shape = rows.shape;
  const bool shaped = shape.rank() == 1 || (shape.rank() == 2 && shape[1] == width);
  if (!shaped || (shape.count() != width && shape.count() != count * width)) {
    fail("{0} must have the shape [{1}] or [{2}, {1}], not {3}", name, width, count, to_string(shape));
  }
}

std::span<const float> host_rows(const View& rows, std::size_t count, std::size_t width, std::string_view name) {
  if (rows.memory != Memory::host) fail("{} must be given on the host", name);
  require_rows(rows, count, width, name);
  return {rows.data, rows.shape.count()};
}

std::pair<View, MutableView> as_run(const View& inputs, const MutableView& outputs, std::size_t instances,
                                    std::size_t input_count, std::size_t output_count, std::size_t episodes) {
  const auto shape = [&](std::size_t width) {
    return episodes > 0 ? Shape{instances, episodes, width} : Shape{instances, width};
  };
  require_shape(inputs, shape(input_count), "a step's inputs");
  require_shape(outputs, shape(output_count), "a step's outputs");
  if (inputs.patches) fail("a step takes no patches; use run");
  return {View(inputs.data, {instances, std::max<std::size_t>(episodes, 1), input_count}, inputs.memory),
          MutableView(outputs.data, {outputs.shape.count()}, outputs.memory)};
}

std::vector<float> outputs_for(const View& inputs, std::size_t instances, std::size_t input_count,
                               std::size_t output_count) {
  const Rows rows = rows_of(inputs, static_cast<int>(instances), static_cast<int>(input_count), "the inputs");
  const Shape shape{instances, static_cast<std::size_t>(rows.count), output_count};
  require_host_memory(static_cast<double>(shape.count()), "outputs of " + to_string(shape));
  return std::vector<float>(shape.count());
}

int checked_instance(std::size_t instance, std::size_t instances) {
  if (instance >= instances) fail("there is no instance {}; they go from 0 to {}", instance, instances - 1);
  return static_cast<int>(instance);
}

Rows rows_of(const View& array, int instances, int columns, std::string_view name) {
  const Shape& shape = array.shape;
  const std::size_t rank = shape.rank();
  const bool fits = rank == 1 ? shape[0] % columns == 0 : std::cmp_equal(shape[rank - 1], columns);
  if (!fits || (rank == 3 && std::cmp_not_equal(shape[0], instances))) {
    fail("{0} have the shape {1}, but must be [samples, {2}] or [{3}, samples, {2}]", name, to_string(shape), columns,
         instances);
  }
  const std::size_t rows = rank == 1 ? shape[0] / columns : shape[rank - 2];
  constexpr std::size_t most = std::size_t{1} << 30U;
  if (rows > most) fail("{} have {} samples; the limit for one call is {}", name, rows, most);
  return {static_cast<int>(rows), rank == 3, array.patches};
}

std::size_t stored_floats(const View& array) {
  if (!array.patches) return array.shape.count();
  const auto& [grid, channels, window, repeats_edges] = *array.patches;
  const Extent places = window.places(grid);
  const std::size_t of_each_image = places[0] * places[1] * window.size[0] * window.size[1] * channels;
  return array.shape.count() / of_each_image * grid[0] * grid[1] * channels;
}

PatchGeometry patch_geometry_of(const Rows& rows) {
  const auto& [grid, channels, window, repeats_edges] = rows.patches.value();
  const ConvGeometry geometry = geometry_of(window, grid, channels, 1);
  if (rows.count % (geometry.rows * geometry.columns) != 0)
    fail("{} patches are not those of whole images", rows.count);
  return {geometry, repeats_edges ? 1 : 0, rows.own ? rows.count : 0, none};
}

Samples samples_of(const Plan& plan, int instances, const View& inputs, const View& targets) {
  const Rows rows = rows_of(inputs, instances, plan.inputs, "the inputs");
  const auto outputs = static_cast<int>(plan.outputs.size());
  const Rows target_rows = rows_of(targets, instances, outputs, "the targets");
  if (rows.count == 0 && target_rows.count == 0) fail("there are no samples");
  if (target_rows.count == 0 && targets.data == nullptr) {
    if (std::ranges::any_of(plan.outputs, &Output::distance)) return {rows, {}};
    if (outputs == plan.inputs) return {rows, rows, true};
  }
  if (rows.count != target_rows.count) {
    fail("there are {} samples of inputs, but {} of targets", rows.count, target_rows.count);
  }
  return {rows, target_rows, targets.data == inputs.data && target_rows == rows && outputs == plan.inputs};
}

Address StagingBuffer::out(Backend& backend, const View& array, bool once) {
  if (array.memory == backend.memory()) return const_cast<float*>(array.data);
  if (array.memory != Memory::host) {
    fail("an array is on {}, but the batch is on {}; give one on that device or on the host",
         array.memory == Memory::cuda ? "cuda" : "opencl", backend.info().device.name);
  }
  require_no_capture(backend);
  constexpr std::size_t max_mapped = std::size_t{1} << 18U;
  const std::size_t floats = stored_floats(array);
  once = once && floats <= max_mapped;
  if (capacity_ < floats || once != wants_mapped_) {
    require_memory(backend, static_cast<double>(floats), "an array of " + to_string(array.shape));
    *this = {};
    if (once) copy_ = backend.allocate_mapped(floats);
    mapped_ = copy_ != nullptr;
    if (!mapped_) copy_ = backend.allocate(floats);
    wants_mapped_ = once;
    capacity_ = floats;
  }
  return copy_.get();
}

Address StagingBuffer::in(Backend& backend, const View& array, bool once) {
  Address address = out(backend, array, once);
  if (array.memory == backend.memory()) return address;
  if (mapped_) {
    backend.wait();  // an earlier call may still be reading the buffer
    std::copy_n(array.data, stored_floats(array), static_cast<float*>(address));
  } else {
    backend.upload({array.data, stored_floats(array)}, address, 0);
  }
  return address;
}

void StagingBuffer::back(Backend& backend, const MutableView& array) const {
  if (array.memory == backend.memory()) return;
  if (!mapped_) return backend.download(copy_.get(), 0, {array.data, array.shape.count()});
  backend.wait();
  std::copy_n(static_cast<const float*>(copy_.get()), array.shape.count(), array.data);
}

Call SampleStaging::in(Backend& backend, const Samples& samples, const View& given_inputs, const View& given_targets) {
  Address first = inputs.in(backend, given_inputs);
  return {first, samples.mirrored || samples.targets.count == 0 ? first : targets.in(backend, given_targets)};
}

}  // namespace fascicle::engine
