#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "fascicle/array.hpp"

namespace fascicle::formats {

/// Whether these [rows, outputs] are classes, written as in Data.
[[nodiscard]] bool are_classes(View targets);
/// The class that a row of targets or outputs stands for: that of the largest, or whether a single one passes 0.5.
[[nodiscard]] std::size_t class_of(std::span<const float> row);
/// Adds the row of so many outputs that stands for a class.
void append_class(std::size_t index, std::size_t outputs, std::vector<float>& targets);

}  // namespace fascicle::formats
