#include "formats/prepare/figure.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace fascicle::formats {
namespace {

/// One value for each pixel, and 0 all around.
struct Plane {
  Plane(int height, int width) : rows(height), columns(width), values(std::size_t(height) * std::size_t(width)) {}

  [[nodiscard]] bool has(int y, int x) const { return y >= 0 && y < rows && x >= 0 && x < columns; }
  [[nodiscard]] float operator()(int y, int x) const { return has(y, x) ? values[y * columns + x] : 0; }
  float& at(int y, int x) { return values[y * columns + x]; }

  void for_each_pixel(const auto& visit) const {
    for (int y = 0; y < rows; ++y) {
      for (int x = 0; x < columns; ++x) visit(y, x, (*this)(y, x));
    }
  }

  /// The top, the bottom, the left and the right.
  [[nodiscard]] std::array<std::vector<float>, 4> edges() const {
    std::array<std::vector<float>, 4> all;
    for_each_pixel([&](int y, int x, float value) {
      const std::array is_on{y == 0, y == rows - 1, x == 0, x == columns - 1};
      for (std::size_t edge = 0; edge < all.size(); ++edge) {
        if (is_on.at(edge)) all.at(edge).push_back(value);
      }
    });
    return all;
  }

  [[nodiscard]] std::vector<float> border() const {
    std::vector<float> all;
    for (const std::vector<float>& edge : edges()) all.insert(all.end(), edge.begin(), edge.end());
    return all;
  }

  int rows;
  int columns;
  std::vector<float> values;
};

float median_of(std::vector<float> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

/// Of the box around the pixels that are above `level`, or 0 if none is.
int longer_side(const Plane& plane, float level) {
  std::array low{plane.rows, plane.columns};
  std::array high{0, 0};
  plane.for_each_pixel([&](int y, int x, float value) {
    if (value <= level) return;
    low = {std::min(low[0], y), std::min(low[1], x)};
    high = {std::max(high[0], y + 1), std::max(high[1], x + 1)};
  });
  return std::max({high[0] - low[0], high[1] - low[1], 0});
}

/// The picture in grey and its opacity. A large one is averaged over squares, which bounds the work and the noise.
std::array<Plane, 2> grey_and_alpha(const Picture& picture) {
  constexpr std::size_t longest = 512;
  const std::size_t step = (std::ranges::max(picture.grid) + longest - 1) / longest;
  Plane counts(int((picture.grid[0] + step - 1) / step), int((picture.grid[1] + step - 1) / step));
  std::array planes{counts, counts};
  std::vector<float> row;
  for (std::size_t y = 0; y < picture.grid[0]; ++y) {
    row.clear();
    picture.append_row(y, 2, row);
    for (std::size_t x = 0; x < picture.grid[1]; ++x) {
      const std::size_t square = y / step * std::size_t(counts.columns) + x / step;
      const float alpha = row[2 * x + 1];
      planes[0].values[square] += alpha * row[2 * x] + 1 - alpha;
      planes[1].values[square] += alpha;
      ++counts.values[square];
    }
  }
  for (Plane& plane : planes) std::ranges::transform(plane.values, counts.values, plane.values.begin(), std::divides());
  return planes;
}

/// The difference from the ground, whose brightness may slope from edge to edge as in a photograph.
Plane less_its_ground(Plane grey) {
  constexpr float most_slope = 0.15F;  // beyond this, the figure itself lies along an edge
  const float level = median_of(grey.border());
  std::array<float, 4> edge{};
  std::ranges::transform(grey.edges(), edge.begin(), [&](const std::vector<float>& values) {
    return std::clamp(median_of(values) - level, -most_slope, most_slope);
  });
  grey.for_each_pixel([&](int y, int x, float value) {
    grey.at(y, x) = value - level - std::lerp(edge[0], edge[1], (float(y) + 0.5F) / float(grey.rows)) -
                    std::lerp(edge[2], edge[3], (float(x) + 0.5F) / float(grey.columns));
  });
  return grey;
}

/// Clears the connected patches of ink that are much smaller than the largest.
void remove_specks(Plane& ink) {
  constexpr float least_share = 0.05F;
  Plane unseen = ink;
  std::vector<std::vector<std::array<int, 2>>> patches;
  std::size_t largest = 0;
  unseen.for_each_pixel([&](int y, int x, float value) {
    if (value == 0) return;
    auto& patch = patches.emplace_back(1, std::array{y, x});
    unseen.at(y, x) = 0;
    for (std::size_t next = 0; next < patch.size(); ++next) {
      for (int neighbour = 0; neighbour < 9; ++neighbour) {
        const std::array to{patch[next][0] + neighbour / 3 - 1, patch[next][1] + neighbour % 3 - 1};
        if (unseen(to[0], to[1]) == 0) continue;
        unseen.at(to[0], to[1]) = 0;
        patch.push_back(to);
      }
    }
    largest = std::max(largest, patch.size());
  });
  for (const auto& patch : patches) {
    if (float(patch.size()) >= least_share * float(largest)) continue;
    for (const auto [y, x] : patch) ink.at(y, x) = 0;
  }
}

/// Widens a pen's thin strokes to those of MNIST, which would otherwise fade as the picture shrinks.
Plane thickened(const Plane& ink) {
  constexpr float usual_width = 0.125F;  // of the figure's longer side
  float area = 0;
  float outline = 0;
  ink.for_each_pixel([&](int y, int x, float value) {
    area += value;
    outline += std::hypot(ink(y + 1, x) - value, ink(y, x + 1) - value);
  });
  const float width = 2 * area / outline;
  const int radius = std::max(int((usual_width * float(longer_side(ink, 0)) - width) / 2), 0);
  Plane wide(ink.rows + 2 * radius, ink.columns + 2 * radius);
  ink.for_each_pixel([&](int y, int x, float value) {
    for (int down = -radius; value > 0 && down <= radius; ++down) {
      const auto reach = int(std::sqrt(radius * radius - down * down));
      for (int across = -reach; across <= reach; ++across) {
        float& pixel = wide.at(y + radius + down, x + radius + across);
        pixel = std::max(pixel, value);
      }
    }
  });
  return wide;
}

std::vector<float> centred_on(Extent canvas, const Plane& ink, std::size_t size) {
  double mass = 0;
  std::array<double, 2> moment{};
  ink.for_each_pixel([&](int y, int x, float value) {
    mass += value;
    moment = {moment[0] + value * (y + 0.5), moment[1] + value * (x + 0.5)};
  });
  const double scale = longer_side(ink, 0) / double(size);
  // Each pixel of the canvas is the mean of so many points along each axis.
  const std::size_t points = std::max<std::size_t>(std::size_t(2 * scale), 4);
  const auto source = [&](std::size_t axis, std::size_t point) {
    // As in MNIST, the centre of mass falls on the first pixel past the middle.
    const std::size_t middle = canvas.at(axis) / 2;
    const double from_centre = (double(point) + 0.5) / double(points) - (double(middle) + 0.5);
    return int(std::floor(moment.at(axis) / mass + scale * from_centre));
  };
  std::vector<float> pixels(canvas[0] * canvas[1]);
  for (std::size_t y = 0; y < canvas[0] * points; ++y) {
    for (std::size_t x = 0; x < canvas[1] * points; ++x)
      pixels[y / points * canvas[1] + x / points] += ink(source(0, y), source(1, x));
  }
  const float brightest = std::max(std::ranges::max(pixels), 1.0F);
  for (float& pixel : pixels) pixel /= brightest;
  return pixels;
}

}  // namespace

std::size_t figure_size(std::span<const float> images, Extent grid) {
  constexpr std::size_t most_images = 1000;
  constexpr float dark = 0.25F;
  Plane image(static_cast<int>(grid[0]), static_cast<int>(grid[1]));
  const std::size_t pixels = image.values.size();
  std::vector<float> sides;
  for (std::size_t i = 0; i < std::min(images.size() / pixels, most_images); ++i) {
    std::ranges::copy(images.subspan(i * pixels, pixels), image.values.begin());
    sides.push_back(median_of(image.border()) < dark ? float(longer_side(image, dark)) : 0);
  }
  return sides.empty() ? 0 : std::size_t(median_of(sides));
}

bool shows_figure(const Columns& columns, std::size_t inputs) {
  const auto [rows, width] = columns.canvas;
  return columns.figure > 0 && columns.figure <= std::max(rows, width) && columns.patch == Extent{} && rows > 0 &&
         inputs % rows == 0 && inputs / rows == width;
}

std::optional<FittedFigure> fit_figure(const Picture& picture, Extent canvas, std::size_t size) {
  constexpr float least_contrast = 0.1F;
  constexpr float least_above_noise = 9;  // in median deviations of the border, which is 6 standard deviations
  constexpr std::array ramp{0.3F, 0.7F};  // the shares of the contrast where ink begins, and where it is full

  // On a transparent ground, whatever is opaque is the figure.
  auto [grey, alpha] = grey_and_alpha(picture);
  const bool transparent = median_of(alpha.border()) < 0.5F;
  Plane ink = less_its_ground(std::move(transparent ? alpha : grey));
  const auto cubed = [](double value) { return value * value * value; };
  const bool dark = std::transform_reduce(ink.values.begin(), ink.values.end(), 0.0, std::plus(), cubed) < 0;
  for (float& value : ink.values) value *= dark ? -1 : 1;

  std::vector<float> noise = ink.border();
  for (float& value : noise) value = std::abs(value);
  const float contrast = std::ranges::max(ink.values);
  if (contrast < std::max(least_contrast, least_above_noise * median_of(noise))) return std::nullopt;
  for (float& value : ink.values) value = std::clamp((value / contrast - ramp[0]) / (ramp[1] - ramp[0]), 0.0F, 1.0F);
  remove_specks(ink);
  return FittedFigure{centred_on(canvas, thickened(ink), size), dark || transparent};
}

}  // namespace fascicle::formats
