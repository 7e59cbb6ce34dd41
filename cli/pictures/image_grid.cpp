#include "cli/pictures/image_grid.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cli/output.hpp"
#include "fascicle/data.hpp"

namespace fascicle::cli {
namespace {

constexpr std::size_t most_pictures = 4096;
constexpr std::size_t most_compared = 16;
constexpr std::size_t least_gap = 3;
constexpr std::array<float, 3> backdrop{0.80F, 0.86F, 0.93F};

bool needs_parting(const PictureShape& shape) { return shape[2] != 1 && shape[2] != 3; }

/// From [pictures, pixels, channels] to [pictures, channels, pixels].
std::vector<float> channel_by_channel(std::span<const float> values, const PictureShape& shape) {
  const std::size_t pixels = shape[0] * shape[1];
  std::vector<float> planes(values.size());
  for (std::size_t i = 0; i < planes.size(); ++i) {
    const std::size_t plane = i / pixels;
    planes[i] = values[(plane / shape[2] * pixels + i % pixels) * shape[2] + plane % shape[2]];
  }
  return planes;
}

std::array<float, 2> around_zero(std::span<const float> values) {
  const auto [low, high] = range_of(values);
  const float reach = std::max(-low, high);
  return {-reach, reach};
}

void write_sheet_numbers(const std::filesystem::path& file, const PictureShape& shape, std::span<const float> values) {
  std::vector<TableWriter::Column> columns;
  for (std::size_t pixel = 0; pixel < shape[0] * shape[1]; ++pixel) {
    const std::string name = fmt::format("row{}_column{}", pixel / shape[1], pixel % shape[1]);
    for (std::size_t k = 0; k < shape[2]; ++k) columns.push_back({shape[2] == 1 ? name : name + '_' + "rgb"[k]});
  }
  TableWriter table(file, columns);
  table.write(values);
  table.commit();
}

}  // namespace

void ImageGrid::write(const Report& report, const std::string& name) const {
  if (needs_parting(shape)) {
    return ImageGrid{{shape[0], shape[1], 1}, channel_by_channel(values, shape), range, across}.write(report, name);
  }
  const auto [rows, columns, channels] = shape;
  const std::size_t size = rows * columns * channels;
  const std::size_t count = std::min(values.size() / size, most_pictures);
  const std::size_t in_line = std::min(across > 0 ? across : std::size_t(std::ceil(std::sqrt(double(count)))), count);
  const std::size_t lines = (count + in_line - 1) / in_line;
  constexpr std::size_t wanted_pixels = 900;
  const std::size_t zoom = std::max<std::size_t>(wanted_pixels / std::max(in_line * columns, lines * rows), 1);
  const std::size_t gap = std::max(least_gap, zoom * 2 / 3);  // a kernel's large pixels would hide a thin line
  const Extent pitch{rows * zoom + gap, columns * zoom + gap};
  const Extent whole{lines * pitch[0] + gap, in_line * pitch[1] + gap};

  std::vector<float> pixels(whole[0] * whole[1] * 3);
  for (std::size_t i = 0; i < pixels.size(); ++i) pixels[i] = backdrop[i % 3];
  for (std::size_t number = 0; number < count; ++number) {
    const std::span<const float> picture = std::span(values).subspan(number * size, size);
    const auto [black, white] = range ? *range : around_zero(picture);
    for (std::size_t y = 0; y < rows * zoom; ++y) {
      float* const line =
          &pixels[((number / in_line * pitch[0] + gap + y) * whole[1] + number % in_line * pitch[1] + gap) * 3];
      for (std::size_t i = 0; i < columns * zoom * 3; ++i) {
        const float value = picture[(y / zoom * columns + i / 3 / zoom) * channels + i % channels];
        line[i] = white > black ? std::clamp((value - black) / (white - black), 0.0F, 1.0F) : 0.5F;
      }
    }
  }
  write_image(report / (name + ".png"), {pixels.data(), {whole[0], whole[1], 3}});
  write_sheet_numbers(report / (name + ".csv"), shape, std::span(values).first(count * size));
}

std::array<float, 2> range_of(std::span<const float> values) {
  const auto [low, high] = std::ranges::minmax(values);
  return {low, high};
}

ImageGrid compared(PictureShape shape, std::initializer_list<std::span<const float>> lines) {
  ImageGrid sheet{{shape[0], shape[1], needs_parting(shape) ? 1 : shape[2]}, {}};
  const std::size_t size = shape[0] * shape[1] * sheet.shape[2];
  sheet.across = std::min(lines.begin()->size() / size, most_compared);
  for (const std::span<const float> line : lines) {
    const std::vector<float> planes = needs_parting(shape) ? channel_by_channel(line, shape) : std::vector<float>();
    std::copy_n(planes.empty() ? line.data() : planes.data(), sheet.across * size, std::back_inserter(sheet.values));
    if (!sheet.range) sheet.range = range_of(sheet.values);
  }
  return sheet;
}

}  // namespace fascicle::cli
