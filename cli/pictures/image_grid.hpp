#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/report.hpp"

namespace fascicle::cli {

/// Rows, columns and channels.
using PictureShape = std::array<std::size_t, 3>;

/// Small pictures of one shape, side by side. Unless they have three channels, each channel is a grey picture.
struct ImageGrid {
  PictureShape shape;
  std::vector<float> values;
  /// The values of black and of white. Without, 0 is grey, and each picture has all the contrast that it can.
  std::optional<std::array<float, 2>> range{};
  std::size_t across = 0;  ///< pictures in a line; by default as many as there are lines

  /// NAME.png, and NAME.csv with a row for each picture. Of very many, it takes the first.
  void write(const Report& report, const std::string& name) const;
};

/// The lowest and the highest.
[[nodiscard]] std::array<float, 2> range_of(std::span<const float> values);

/// A line for each of `lines`, with its first few pictures, in the range of the first line.
[[nodiscard]] ImageGrid compared(PictureShape shape, std::initializer_list<std::span<const float>> lines);

}  // namespace fascicle::cli
