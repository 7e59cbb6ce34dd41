#include "cli/pictures/surface.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>
#include <utility>

#include "cli/pictures/svg.hpp"

namespace fascicle::cli {
namespace {

/// A point of the unit cube on the page. The nearest corner is x = y = 0.
struct Projected {
  Projected(double x, double y, double z) : across(400 + 380 * x - 280 * y), down(520 - 90 * x - 120 * y - 240 * z) {}

  [[nodiscard]] std::string path() const { return fmt::format("{:.1f} {:.1f}", across, down); }
  [[nodiscard]] std::string label(double right, double below, std::string_view attributes,
                                  std::string_view text) const {
    return text_at(across + right, down + below, attributes, text);
  }

  double across;
  double down;
};

// From dark blue through green to yellow, so that height also shows in grey.
std::string colour_of_height(double height) {
  constexpr std::array<std::array<double, 3>, 3> stops{{{50, 50, 130}, {40, 160, 135}, {250, 230, 60}}};
  const std::size_t stop = height < 0.5 ? 0 : 1;
  std::string colour = "#";
  for (std::size_t i = 0; i < 3; ++i) {
    colour += fmt::format("{:02x}", int(std::lerp(stops[stop][i], stops[stop + 1][i], 2 * height - double(stop))));
  }
  return colour;
}

std::array<double, 2> finite_range(std::vector<float> values) {
  std::erase_if(values, [](float value) { return !std::isfinite(value); });
  if (values.empty()) return {0, 1};
  const auto [low, high] = std::ranges::minmax(values);
  return {low, high > low ? high : low + std::max(1.0, std::abs(low) / 10.0)};
}

std::string floor_and_walls(const Surface& surface, double low, double high) {
  std::string svg;
  for (const double at : {0.0, 0.25, 0.5, 0.75, 1.0}) {
    svg += fmt::format("<path d='M{}L{}L{}M{}L{}L{}M{}L{}L{}' fill='none' stroke='#d8d8d8'/>\n",
                       Projected(at, 0, 0).path(), Projected(at, 1, 0).path(), Projected(at, 1, 1).path(),
                       Projected(0, at, 0).path(), Projected(1, at, 0).path(), Projected(1, at, 1).path(),
                       Projected(0, 1, at).path(), Projected(1, 1, at).path(), Projected(1, 0, at).path());
    const auto tick = [&](double from, double to) { return fmt::format("{:.4g}", std::lerp(from, to, at)); };
    svg += Projected(at, 0, 0).label(6, 18, "", tick(surface.x.front(), surface.x.back()));
    svg += Projected(0, at, 0).label(-6, 18, "text-anchor='end'", tick(surface.y.front(), surface.y.back()));
    svg += Projected(0, 1, at).label(-8, 2, "text-anchor='end'", tick(low, high));
  }
  return svg + Projected(0.5, 0, 0).label(30, 46, "", surface.x_name) +
         Projected(0, 0.5, 0).label(-30, 46, "text-anchor='end'", surface.y_name) +
         text_at(-Projected(0, 1, 0.5).down, 40, "text-anchor='middle' transform='rotate(-90)'", surface.z_name);
}

}  // namespace

std::string Surface::svg() const {
  const auto [low, high] = finite_range(z);
  std::string svg = text_at(40, 30, "font-size='16'", title) + floor_and_walls(*this, low, high);
  svg += "<g stroke='#222' stroke-opacity='0.35' stroke-width='0.5'>\n";
  // Far tiles come first, and near ones cover them.
  for (std::size_t row = y.size() - 1; row-- > 0;) {
    for (std::size_t column = x.size() - 1; column-- > 0;) {
      std::vector<std::string> corners;
      double mean = 0;
      for (const auto& [i, j] : {std::pair(column, row), {column + 1, row}, {column + 1, row + 1}, {column, row + 1}}) {
        const double height = (z[j * x.size() + i] - low) / (high - low);
        corners.push_back(Projected(double(i) / double(x.size() - 1), double(j) / double(y.size() - 1), height).path());
        mean += height / 4;
      }
      if (std::isfinite(mean))
        svg += fmt::format("<path d='M{}z' fill='{}'/>\n", fmt::join(corners, "L"), colour_of_height(mean));
    }
  }
  return svg_page(860, 570, svg + "</g>\n");
}

}  // namespace fascicle::cli
