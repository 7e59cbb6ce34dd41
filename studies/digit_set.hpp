#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "fascicle/data.hpp"

namespace fascicle::studies {

/// Labelled images, in a part to train on and a part to test on.
struct DigitSet {
  std::array<std::size_t, 3> image{};  ///< rows, columns, channels
  std::vector<std::string> classes;
  Data training;
  Data test;
};

/// Reads a folder in MNIST's layout: four IDX files, with "train" and "t10k" or "test", and "images" and "labels", in
/// their names.
[[nodiscard]] DigitSet read_digit_set(const std::filesystem::path& folder);

/// The class of each row of targets or outputs.
[[nodiscard]] std::vector<std::size_t> classes_in(const DigitSet& set, const std::vector<float>& rows);
/// Counts the training images of the class that has the fewest.
[[nodiscard]] std::size_t smallest_class(const DigitSet& set);
/// The first `labels` / classes training images of each class, or all that it has. Throws if `labels` is more than the
/// images or fewer than the classes.
[[nodiscard]] Data first_of_each_class(const DigitSet& set, std::size_t labels);

/// At most so many of the first rows.
[[nodiscard]] Data first_rows(const Data& data, std::size_t most);

}  // namespace fascicle::studies
