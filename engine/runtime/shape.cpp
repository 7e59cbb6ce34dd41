// The constructor of the public Shape.
#include <algorithm>

#include "engine/runtime/fail.hpp"
#include "engine/runtime/samples.hpp"
#include "fascicle/array.hpp"

namespace fascicle {

Shape::Shape(std::initializer_list<std::size_t> sizes) : rank_(sizes.size()) {
  if (rank_ < 1 || rank_ > sizes_.size()) engine::fail("an array has 1 to 3 dimensions, not {}", rank_);
  std::ranges::copy(sizes, sizes_.begin());
  const double count = static_cast<double>(sizes_[0]) * static_cast<double>(sizes_[1]) * static_cast<double>(sizes_[2]);
  if (count > 0x1p60) engine::fail("no memory holds an array of {}", engine::to_string(*this));
}

}  // namespace fascicle
