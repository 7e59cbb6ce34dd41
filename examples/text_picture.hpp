#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

/// Prints grey pictures of one size side by side. Their pixels go from 0 to 1.
inline void print_pictures(const std::vector<std::span<const float>>& pictures, std::size_t columns) {
  constexpr std::string_view shades = " .:+*#";
  for (std::size_t first = 0; first < pictures.at(0).size(); first += columns) {
    std::string line = "|";
    for (const std::span<const float> picture : pictures) {
      for (const float pixel : picture.subspan(first, columns)) {
        line += shades[std::size_t(std::clamp(pixel, 0.0F, 0.999F) * shades.size())];
      }
      line += '|';
    }
    fmt::print("{}\n", line);
  }
}
