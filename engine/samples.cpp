#include "engine/samples.hpp"

#include <limits>
#include <utility>

#include "engine/fail.hpp"

namespace fascicle::engine {

std::string to_string(const Shape& shape) {
  std::vector<std::size_t> sizes;
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) sizes.push_back(shape[axis]);
  return fmt::format("[{}]", fmt::join(sizes, ", "));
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
  return {static_cast<int>(rows), rank == 3};
}

Samples samples_of(const Plan& plan, int instances, const View& inputs, const View& targets) {
  const Samples samples{rows_of(inputs, instances, plan.inputs, "the inputs"),
                        rows_of(targets, instances, static_cast<int>(plan.outputs.size()), "the targets")};
  if (samples.inputs.count != samples.targets.count) {
    fail("there are {} samples of inputs, but {} of targets", samples.inputs.count, samples.targets.count);
  }
  if (samples.inputs.count == 0) fail("there are no samples");
  return samples;
}

Address Stand::out(Backend& backend, const View& array) {
  if (array.memory == backend.memory()) return const_cast<float*>(array.data);
  if (array.memory != Memory::host) {
    fail("an array is on {}, but the batch is on {}; give one on that device or on the host",
         array.memory == Memory::cuda ? "cuda" : "opencl", backend.info().device.name);
  }
  if (capacity_ < array.shape.count()) {
    require_memory(backend, static_cast<double>(array.shape.count()), "an array of " + to_string(array.shape));
    *this = {};
    copy_ = backend.allocate(array.shape.count());
    capacity_ = array.shape.count();
  }
  return copy_.get();
}

Address Stand::in(Backend& backend, const View& array) {
  Address address = out(backend, array);
  if (array.memory != backend.memory()) backend.upload({array.data, array.shape.count()}, address, 0);
  return address;
}

void Stand::back(Backend& backend, const MutableView& array) const {
  if (array.memory != backend.memory()) backend.download(copy_.get(), 0, {array.data, array.shape.count()});
}

}  // namespace fascicle::engine
