#pragma once

#include <span>
#include <vector>

#include "engine/runtime/backend.hpp"

namespace fascicle::engine {

/// Rows with a float for each instance, on a device: hyperparameters, losses and flags.
class InstanceScalars {
 public:
  /// The rows start as zeros.
  InstanceScalars(Backend& backend, int rows, int instances)
      : backend_(&backend), instances_(instances), buffer_(backend.allocate(start_of(rows))) {}

  [[nodiscard]] std::vector<float> row(int number) const {
    std::vector<float> values(instances_);
    backend_->download(address(), start_of(number), values);
    return values;
  }
  void set_row(int number, std::span<const float> values) { backend_->upload(values, address(), start_of(number)); }
  void fill_row(int number, float value) { set_row(number, std::vector<float>(instances_, value)); }

  [[nodiscard]] Address address() const { return buffer_.get(); }

 private:
  [[nodiscard]] std::size_t start_of(int row) const { return std::size_t{1} * row * scalar_stride(instances_); }

  Backend* backend_;
  int instances_;
  Buffer buffer_;
};

}  // namespace fascicle::engine
