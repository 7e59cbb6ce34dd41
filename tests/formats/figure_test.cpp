#include "formats/prepare/figure.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <random>

namespace fascicle::test {
namespace {

using formats::fit_figure;
using formats::Picture;

constexpr Extent canvas{28, 28};

/// A picture in grey and alpha, from a function of the row and the column.
Picture painted(Extent grid, const std::function<std::array<double, 2>(double, double)>& paint) {
  Picture picture{.grid = grid, .channels = 2};
  for (std::size_t y = 0; y < grid[0]; ++y) {
    for (std::size_t x = 0; x < grid[1]; ++x) {
      for (const double value : paint(double(y), double(x)))
        picture.values.push_back(std::uint16_t(std::clamp(value, 0.0, 1.0) * UINT16_MAX));
    }
  }
  return picture;
}

/// The result must be a ring of 20 pixels across, whose stroke is 2.5 wide, around the pixel (14, 14).
void expect_ring(const Picture& picture, bool inverted) {
  const std::optional<formats::FittedFigure> fitted = fit_figure(picture, canvas, 20);
  ASSERT_TRUE(fitted);
  if (!fitted) return;
  EXPECT_EQ(fitted->inverted, inverted);
  for (int y = 0; y < 28; ++y) {
    for (int x = 0; x < 28; ++x) {
      const double off_the_stroke = std::abs(std::hypot(y - 14, x - 14) - 8.75) - 1.25;
      if (std::abs(off_the_stroke) < 0.8) continue;
      EXPECT_NEAR(fitted->pixels[y * 28 + x], off_the_stroke < 0 ? 1 : 0, 0.2) << y << " " << x;
    }
  }
  EXPECT_EQ(formats::figure_size(fitted->pixels, canvas), 21);  // it touches half of the two outer pixels
}

TEST(Figures, AreTheSameWhateverTheirSizePlaceAndColours) {
  std::mt19937 random(1);
  const auto grain = [&] { return std::normal_distribution(0.0, 0.02)(random); };
  const auto ring = [](double y, double x, double radius, double width) {
    return std::abs(std::hypot(y, x) - radius) < width / 2 ? 1.0 : 0.0;
  };
  expect_ring(painted({100, 130}, [&](double y, double x) { return std::array{ring(y - 45, x - 80, 35, 10), 1.0}; }),
              false);
  expect_ring(painted({200, 200}, [&](double y, double x) { return std::array{1.0, ring(y - 90, x - 99, 70, 4)}; }),
              true);
  // A thin pen and a speck, on grainy paper in uneven light.
  const auto photograph = [&](double y, double x) {
    const double ink = ring(y - 250, x - 600, 150, 5) + ring(y - 40, x - 40, 0, 8);
    return std::array{(0.8 - 0.2 * x / 900 + 0.1 * y / 600) * (1 - 0.6 * ink) + grain(), 1.0};
  };
  expect_ring(painted({600, 900}, photograph), true);
  const auto pen = [&](double y, double x) { return 1 - 0.6 * ring(y - 100, x - 110, 50, 6); };
  const std::array<std::function<std::array<double, 2>(double, double)>, 4> surroundings{
      [&](double y, double x) { return std::array{pen(y, x) * (x + y < 150 ? 0.6 : 0.9), 1.0}; },  // a shadow
      [&](double y, double x) {
        return std::array{pen(y, x) * (0.9 - std::pow(std::hypot(y - 100, x - 100) / 230, 2)), 1.0};
      },
      [&](double y, double x) { return std::array{x < 2 || y < 2 || x > 197 || y > 197 ? 0 : pen(y, x), 1.0}; },
      [&](double y, double x) { return std::array{pen(y, x), x < 9 || y < 9 || x > 190 || y > 190 ? 0.0 : 1.0}; }};
  expect_ring(
      painted({80, 80}, [&](double y, double x) { return std::array{1 - ring(y - 39.5, x - 39.5, 35, 10), 1.0}; }),
      true);
  for (const auto& paint : surroundings) expect_ring(painted({200, 200}, paint), true);
  for (const double level : {0.0, 0.6, 1.0})
    EXPECT_FALSE(
        fit_figure(painted({90, 70}, [&](double, double) { return std::array{level + grain(), 1.0}; }), canvas, 20));
  EXPECT_FALSE(fit_figure(painted({1, 1}, [](double, double) { return std::array{0.0, 0.0}; }), canvas, 20));
}

TEST(Figures, ImagesWithALightGroundHaveNone) {
  EXPECT_EQ(formats::figure_size(std::vector(2 * 784, 0.7F), canvas), 0);
}

}  // namespace
}  // namespace fascicle::test
