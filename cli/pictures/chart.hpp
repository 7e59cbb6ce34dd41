#pragma once

#include <string>
#include <vector>

namespace fascicle::cli {

/// Curves and points, with a legend of those that have a name. A value that cannot be drawn leaves a gap.
struct Chart {
  struct Curve {
    std::string name;
    std::size_t colour = 0;
    std::vector<float> y;
    std::vector<float> band_top{};  ///< if given, the area from `y` up to here is shaded
    bool dashed = false;
    bool line = true;
    bool markers = false;    ///< a dot at each point
    std::vector<float> x{};  ///< by default the chart's
  };

  std::string title;
  std::string x_name;
  std::string y_name;
  bool logarithmic = false;
  std::vector<float> x{};
  std::vector<Curve> curves{};
  bool logarithmic_x = false;

  [[nodiscard]] std::string svg() const;
};

}  // namespace fascicle::cli
