#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "fascicle/window.hpp"
#include "formats/io/input_file.hpp"

namespace fascicle::formats {

/// A decoded image, row-major with its channels last.
struct Picture {
  Extent grid{};
  std::size_t channels = 0;  ///< grey, grey and alpha, colour, or colour and alpha
  std::uint16_t white = UINT16_MAX;
  std::vector<std::uint16_t> values{};

  [[nodiscard]] bool has_alpha() const { return channels % 2 == 0; }
  [[nodiscard]] bool has_colour() const { return channels > 2; }
  [[nodiscard]] bool is_anywhere_transparent() const;

  /// Adds a row of pixels, each as `wanted` values from 0 to 1. Where they have no alpha, they lie on white.
  void append_row(std::size_t row, std::size_t wanted, std::vector<float>& to) const;
};

/// PNG, JPEG, BMP, PGM or PPM, whatever the file is called.
[[nodiscard]] Picture read_picture(InputFile& file);

}  // namespace fascicle::formats
