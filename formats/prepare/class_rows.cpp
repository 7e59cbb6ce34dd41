#include "formats/prepare/class_rows.hpp"

#include <algorithm>

namespace fascicle::formats {

bool are_classes(View targets) {
  const std::span values(targets.data, targets.shape.count());
  const std::size_t width = targets.shape[1];
  const auto count = [](std::span<const float> some, float value) {
    return std::size_t(std::ranges::count(some, value));
  };
  if (width <= 1) return width == 1 && count(values, 0) + count(values, 1) == values.size();
  for (auto rest = values; !rest.empty(); rest = rest.subspan(width)) {
    if (count(rest.first(width), 1) != 1 || count(rest.first(width), 0) != width - 1) return false;
  }
  return true;
}

std::size_t class_of(std::span<const float> row) {
  if (row.size() == 1) return row[0] > 0.5F ? 1 : 0;
  return std::size_t(std::ranges::max_element(row) - row.begin());
}

void append_class(std::size_t index, std::size_t outputs, std::vector<float>& targets) {
  const std::size_t first = outputs == 1 ? 1 : 0;  // one output stands for the second of two classes
  for (std::size_t k = 0; k < outputs; ++k) targets.push_back(first + k == index ? 1 : 0);
}

}  // namespace fascicle::formats
