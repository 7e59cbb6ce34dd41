#include <fmt/format.h>
#include <stb/stb_image_write.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "engine/runtime/samples.hpp"
#include "fascicle/data.hpp"
#include "fascicle/error.hpp"
#include "formats/io/output_file.hpp"

namespace fascicle {

void write_image(const std::filesystem::path& file, View pixels) {
  constexpr std::size_t most_values = std::size_t{3} << 27;
  const Shape& shape = pixels.shape;
  if (pixels.memory != Memory::host || pixels.patches || shape.rank() < 2 || (shape[2] != 1 && shape[2] != 3) ||
      shape.count() == 0 || shape.count() > most_values) {
    throw Error(fmt::format("{}: an image is [rows, columns, 1 or 3] on the host, with 1 to {} values, but this is {}",
                            file.string(), most_values, engine::to_string(shape)));
  }
  formats::OutputFile output(file);
  std::vector<std::uint8_t> bytes(shape.count());
  std::transform(pixels.data, pixels.data + shape.count(), bytes.begin(),
                 [](float value) { return value > 0 ? std::uint8_t(std::lround(std::min(value, 1.0F) * 255)) : 0; });
  std::string png;
  const auto keep = [](void* to, void* data, int size) {
    static_cast<std::string*>(to)->append(static_cast<const char*>(data), std::size_t(size));
  };
  if (stbi_write_png_to_func(keep, &png, int(shape[1]), int(shape[0]), int(shape[2]), bytes.data(), 0) == 0) {
    throw Error(fmt::format("{}: there is too little memory to pack the image", file.string()));
  }
  output.write(png);
  output.commit();
}

}  // namespace fascicle
