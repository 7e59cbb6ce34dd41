#include "cli/pictures/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string_view>

#include "cli/pictures/svg.hpp"

namespace fascicle::cli {
namespace {

constexpr double left = 80;
constexpr double right = 680;
constexpr double top = 50;
constexpr double bottom = 410;

// Okabe and Ito's colours, which people with colour blindness can tell apart.
constexpr std::array<std::string_view, 7> colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                                  "#e69f00", "#56b4e9", "#000000"};

class Axis {
 public:
  Axis(double from, double to, bool logarithmic) : from_(from), to_(to), logarithmic_(logarithmic) {}

  void include(const std::vector<float>& values) {
    for (const float value : values) {
      if (!std::isfinite(scaled(value))) continue;
      low_ = std::min(low_, scaled(value));
      high_ = std::max(high_, scaled(value));
    }
  }

  /// Widens the range to round values, and returns those.
  std::vector<double> settle() {
    if (low_ > high_) low_ = high_ = 0;
    if (low_ == high_) high_ += std::max(1.0, std::abs(low_) / 10);
    std::vector<double> ticks = logarithmic_ && high_ - low_ > 0.5 ? powers() : multiples(plain(low_), plain(high_));
    low_ = scaled(ticks.front());
    high_ = scaled(ticks.back());
    return ticks;
  }

  [[nodiscard]] double pixel(double value) const {
    return from_ + (to_ - from_) * (scaled(value) - low_) / (high_ - low_);
  }

 private:
  [[nodiscard]] double scaled(double value) const { return logarithmic_ ? std::log10(value) : value; }
  [[nodiscard]] double plain(double value) const { return logarithmic_ ? std::pow(10, value) : value; }

  static std::vector<double> multiples(double low, double high) {
    const double rough = (high - low) / 8;
    const double power = std::pow(10, std::floor(std::log10(rough)));
    const double step = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : 2);
    std::vector<double> ticks{std::floor(low / step) * step};
    while (ticks.back() < high - step / 1000) ticks.push_back((std::floor(low / step) + double(ticks.size())) * step);
    return ticks;
  }

  [[nodiscard]] std::vector<double> powers() const {
    const int decades = int(std::ceil((high_ - low_) / 10));
    const std::vector<double> leads = high_ - low_ < 3 ? std::vector{1.0, 2.0, 5.0} : std::vector{1.0};
    std::vector<double> ticks;
    for (int exponent = int(std::floor(low_));; exponent += decades) {
      for (const double lead : leads) {
        const double tick = lead * std::pow(10, exponent);
        if (scaled(tick) <= low_) ticks.clear();
        ticks.push_back(tick);
        if (scaled(tick) >= high_) return ticks;
      }
    }
  }

  double from_;
  double to_;
  bool logarithmic_;
  double low_ = std::numeric_limits<double>::infinity();
  double high_ = -low_;
};

std::string grid(Axis& across, Axis& up) {
  std::string svg;
  for (const double tick : across.settle()) {
    svg += fmt::format("<path d='M{:.1f} {}V{}' stroke='#e4e4e4'/>", across.pixel(tick), top, bottom);
    svg += text_at(across.pixel(tick), bottom + 20, "text-anchor='middle'", fmt::format("{:.7g}", tick));
  }
  for (const double tick : up.settle()) {
    svg += fmt::format("<path d='M{} {:.1f}H{}' stroke='#e4e4e4'/>", left, up.pixel(tick), right);
    svg += text_at(left - 8, up.pixel(tick) + 4, "text-anchor='end'", fmt::format("{:.6g}", tick));
  }
  return svg;
}

struct Pixel {
  double x;
  double y;
};

// A band's go along its bottom and back along its top.
std::vector<Pixel> pixels_of(const Chart::Curve& curve, const std::vector<float>& x, const Axis& across,
                             const Axis& up) {
  std::vector<Pixel> pixels;
  for (std::size_t i = 0; i < x.size(); ++i) pixels.push_back({across.pixel(x[i]), up.pixel(curve.y.at(i))});
  for (std::size_t i = curve.band_top.size(); i-- > 0;)
    pixels.push_back({across.pixel(x.at(i)), up.pixel(curve.band_top[i])});
  return pixels;
}

std::string path_through(const std::vector<Pixel>& pixels, bool joined, bool over_gaps) {
  std::string path;
  bool pen_down = false;
  for (const auto [x, y] : pixels) {
    const bool visible = std::isfinite(x + y);
    // A step of no length makes a lone point show.
    if (visible) path += fmt::format(fmt::runtime(pen_down ? "L{:.1f} {:.1f}" : "M{:.1f} {:.1f}h0"), x, y);
    pen_down = joined && (visible || (over_gaps && pen_down));
  }
  return path;
}

// `key` is where the legend shows it, if it has a name.
std::string draw(const Chart::Curve& curve, const std::vector<Pixel>& pixels, Pixel key) {
  const std::string_view colour = colours.at(curve.colour % colours.size());
  const auto stroke = [&](double width, bool dashed) {
    return fmt::format("fill='none' stroke='{}' stroke-width='{}' stroke-linecap='round'{}", colour, width,
                       dashed ? " stroke-dasharray='4 4'" : "");
  };
  std::string svg;
  const auto add = [&](const std::string& path, std::string_view sample, const std::string& style) {
    svg += fmt::format("<path d='{}{}' {}/>\n", path,
                       curve.name.empty() ? "" : fmt::format("M{} {}{}", key.x, key.y, sample), style);
  };
  if (!curve.band_top.empty()) {
    add(path_through(pixels, true, true), "m0 -6h26v12h-26z", fmt::format("fill='{}' fill-opacity='0.18'", colour));
  } else if (curve.line) {
    add(path_through(pixels, true, false), "h26", stroke(1.8, curve.dashed));
  }
  if (curve.markers) add(path_through(pixels, false, false), "m13 0h0", stroke(8, false));
  return curve.name.empty() ? svg : svg + text_at(key.x + 34, key.y + 4, "", curve.name);
}

}  // namespace

std::string Chart::svg() const {
  Axis across(left, right, logarithmic_x);
  Axis up(bottom, top, logarithmic);
  across.include(x);
  for (const Curve& curve : curves) {
    across.include(curve.x);
    up.include(curve.y);
    up.include(curve.band_top);
  }
  std::string svg = text_at(left, top - 20, "font-size='16'", title);
  svg += text_at((left + right) / 2, bottom + 44, "text-anchor='middle'", x_name);
  svg += text_at(-(top + bottom) / 2, 20, "text-anchor='middle' transform='rotate(-90)'", y_name);
  svg += grid(across, up);
  Pixel key{right + 20, top + 8};
  for (const Curve& curve : curves) {
    svg += draw(curve, pixels_of(curve, curve.x.empty() ? x : curve.x, across, up), key);
    if (!curve.name.empty()) key.y += 22;
  }
  return svg_page(920, 470, svg);
}

}  // namespace fascicle::cli
