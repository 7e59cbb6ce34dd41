// The public Array and ranking(), which open a device by its name.
#include "fascicle/array.hpp"

#include "devices/devices.hpp"
#include "engine/runtime/fail.hpp"
#include "engine/runtime/samples.hpp"
#include "fascicle/ranking.hpp"

namespace fascicle {

struct Array::Storage {
  engine::Backend& backend;
  engine::Buffer buffer;
};

Array::Array(Shape shape, const std::string& device) : storage_(new Storage{open_backend(device), {}}) {
  engine::require_memory(storage_->backend, static_cast<double>(shape.count()),
                         "an array of " + engine::to_string(shape));
  storage_->buffer = storage_->backend.allocate(shape.count());
  view_ = {static_cast<float*>(storage_->buffer.get()), shape, storage_->backend.memory()};
}

Array::Array(View values, const std::string& device) : Array(values.shape, device) {
  if (values.memory != Memory::host) engine::fail("an Array is copied from the host, and these values are on a device");
  if (values.patches) engine::fail("an Array is made of images; take their patches afterwards");
  storage_->backend.upload({values.data, values.shape.count()}, view_.data, 0);
}

Array::Array(Array&&) noexcept = default;
Array& Array::operator=(Array&&) noexcept = default;
Array::~Array() = default;

std::vector<float> Array::to_vector() const {
  std::vector<float> values(shape().count());
  storage_->backend.download(view_.data, 0, values);
  return values;
}

std::vector<std::size_t> ranking(View scores, const std::string& device) {
  if (scores.shape.count() == 0) return {};
  engine::Backend& backend = open_backend(device);
  engine::StagingBuffer staging;
  return backend.ranking(staging.in(backend, scores), scores.shape.count());
}

}  // namespace fascicle
