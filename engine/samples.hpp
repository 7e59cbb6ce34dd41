#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "engine/backend.hpp"
#include "fascicle/array.hpp"

namespace fascicle::engine {

std::string to_string(const Shape& shape);

/// How many rows an array of inputs or targets has, and whether each instance has its own.
struct Rows {
  int count = 0;
  bool own = false;
  auto operator<=>(const Rows&) const = default;
};

Rows rows_of(const View& array, int instances, int columns, std::string_view name);

/// Inputs with their targets, if any.
struct Samples {
  Rows inputs;
  Rows targets;
  auto operator<=>(const Samples&) const = default;
};

Samples samples_of(const Plan& plan, int instances, const View& inputs, const View& targets);

/// Lends the device a caller's array: the array itself if it is there already, or else a copy that is reused.
class Stand {
 public:
  Address in(Backend& backend, const View& array);
  Address out(Backend& backend, const View& array);
  /// Brings back what the device wrote to `out`.
  void back(Backend& backend, const MutableView& array) const;

 private:
  Buffer copy_;
  std::size_t capacity_ = 0;
};

}  // namespace fascicle::engine
