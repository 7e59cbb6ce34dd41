#include "formats/prepare/figure.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "formats/prepare/median.hpp"

namespace fascicle::formats {
namespace {

constexpr float dark_level = 0.25F;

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

  /// How far a pixel lies within the margin, where a scan or a screenshot may have a frame. It is negative in there.
  [[nodiscard]] int depth(int y, int x) const {
    return std::min({y, x, rows - 1 - y, columns - 1 - x}) - std::min(rows, columns) / 32;
  }

  /// The pixels just within the margin.
  [[nodiscard]] std::vector<float> border() const {
    std::vector<float> all;
    for_each_pixel([&](int y, int x, float value) {
      if (depth(y, x) == 0) all.push_back(value);
    });
    return all;
  }

  int rows;
  int columns;
  std::vector<float> values;
};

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

/// Whether nearly all of the border is either one level or ink, as in a drawing. A photograph has shades in between.
bool has_even_ground(const Plane& grey) {
  constexpr float least_shade = 0.03F;
  constexpr float ink_share = 0.7F;
  const std::vector<float> border = grey.border();
  const float ground = median_of(border);
  const auto [low, high] = std::ranges::minmax(grey.values);
  const float ink = ink_share * std::max(ground - low, high - ground);
  const auto is_shade = [&](float value) {
    return std::abs(value - ground) > least_shade && std::abs(value - ground) < ink;
  };
  return std::ranges::count_if(border, is_shade) < std::ssize(border) / 10;
}

/// Whether the pixels that differ most from the ground are darker. Each of `parts` x `parts` areas has its own ground.
bool is_dark_on_light(const Plane& grey, int parts) {
  std::vector<std::vector<float>> areas(std::size_t(parts) * std::size_t(parts));
  grey.for_each_pixel([&](int y, int x, float value) {
    if (grey.depth(y, x) >= 0) areas[y * parts / grey.rows * parts + x * parts / grey.columns].push_back(value);
  });
  double skew = 0;
  for (const std::vector<float>& area : areas) {
    if (area.empty()) continue;
    const float ground = median_of(parts == 1 ? grey.border() : area);
    for (const float value : area) skew += std::pow(value - ground, 3);
  }
  return skew < 0;
}

/// The morphological opening, which clears all that is bright and narrower than a quarter of the picture.
Plane without_strokes(Plane plane) {
  const int reach = std::max(plane.rows, plane.columns) / 8;
  // The minimum along each axis, and then the maximum. The first reaches beyond the edges, so that slopes stay whole.
  for (int pass = 0; pass < 4; ++pass) {
    const int growth = pass < 2 ? reach : -reach;
    Plane turned(plane.columns + 2 * growth, plane.rows);
    turned.for_each_pixel([&](int x, int y, float /*value*/) {
      const int first = std::max(x - growth - reach, 0);
      const std::span near(&plane.at(y, first), std::min(x - growth + reach + 1, plane.columns) - first);
      turned.at(x, y) = pass < 2 ? std::ranges::min(near) : std::ranges::max(near);
    });
    plane = std::move(turned);
  }
  return plane;
}

struct Ink {
  Plane plane;  ///< from 0 to 1
  bool dark;
};

/// Gives nothing if the picture is blank.
std::optional<Ink> ink_in(Plane plane) {
  constexpr float least_contrast = 0.1F;
  constexpr float least_above_noise = 9;  // in median deviations of the border, which is 6 standard deviations

  const bool even = has_even_ground(plane);
  const bool dark = is_dark_on_light(plane, even ? 1 : 3);
  for (float& value : plane.values) value *= dark ? -1 : 1;
  if (!even) std::ranges::transform(plane.values, without_strokes(plane).values, plane.values.begin(), std::minus());
  std::vector<float> noise = plane.border();
  const float ground = median_of(noise);
  for (float& value : noise) value = std::abs(value - ground);
  float contrast = 0;
  plane.for_each_pixel([&](int y, int x, float value) {
    if (plane.depth(y, x) >= 0) contrast = std::max(contrast, value - ground);
  });
  const float noise_level = least_above_noise * median_of(noise);
  if (contrast < std::max(least_contrast, noise_level)) return std::nullopt;
  // The shares of the contrast where ink begins, and where it is full. On a clean ground even faint lines count.
  const std::array ramp{std::clamp(noise_level / contrast, even ? 0.1F : 0.3F, 0.3F), 0.7F};
  for (float& value : plane.values)
    value = std::clamp(((value - ground) / contrast - ramp[0]) / (ramp[1] - ramp[0]), 0.0F, 1.0F);
  return Ink{std::move(plane), dark};
}

/// Clears the connected patches of ink that lie wholly in the margin, or are much smaller than the largest.
void remove_specks(Plane& ink) {
  constexpr double least_share = 0.05;
  using Pixels = std::vector<std::array<int, 2>>;
  Plane unseen = ink;
  std::vector<Pixels> patches;
  std::size_t largest = 0;
  unseen.for_each_pixel([&](int y, int x, float value) {
    if (value == 0 || ink.depth(y, x) < 0) return;
    Pixels& patch = patches.emplace_back(1, std::array{y, x});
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
  Plane kept(ink.rows, ink.columns);
  for (const Pixels& patch : patches) {
    if (double(patch.size()) < least_share * double(largest)) continue;
    for (const auto [y, x] : patch) kept.at(y, x) = ink(y, x);
  }
  ink = std::move(kept);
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
        pixel = radius > 1 ? 1 : std::max(pixel, value);  // a hairline is faint where it lies between two pixels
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
  Plane image(static_cast<int>(grid[0]), static_cast<int>(grid[1]));
  const std::size_t pixels = image.values.size();
  std::vector<float> sides;
  for (std::size_t i = 0; i < std::min(images.size() / pixels, most_images); ++i) {
    std::ranges::copy(images.subspan(i * pixels, pixels), image.values.begin());
    sides.push_back(median_of(image.border()) < dark_level ? float(longer_side(image, dark_level)) : 0);
  }
  return sides.empty() ? 0 : std::size_t(median_of(sides));
}

bool shows_figure(const Columns& columns, std::size_t inputs) {
  const auto [rows, width] = columns.canvas;
  return columns.figure > 0 && columns.figure <= std::max(rows, width) && columns.patch == Extent{} && rows > 0 &&
         inputs % rows == 0 && inputs / rows == width;
}

std::optional<FittedFigure> fit_figure(const Picture& picture, Extent canvas, std::size_t size) {
  const auto [grey, alpha] = grey_and_alpha(picture);
  std::optional<Ink> ink = ink_in(grey);
  if (ink && picture.grid == canvas && median_of(grey.border()) < dark_level) return FittedFigure{};
  const bool white_on_transparent = !ink;
  if (white_on_transparent) ink = ink_in(alpha);
  if (!ink) return std::nullopt;
  remove_specks(ink->plane);
  return FittedFigure{centred_on(canvas, thickened(ink->plane), size), ink->dark || white_on_transparent};
}

}  // namespace fascicle::formats
