#pragma once

#include <string>
#include <vector>

namespace fascicle::cli {

/// Heights over an even grid, seen from above one corner. A value that is not finite leaves a hole.
struct Surface {
  std::string title;
  std::string x_name;
  std::string y_name;
  std::string z_name;
  std::vector<float> x;
  std::vector<float> y;
  std::vector<float> z{};  ///< [y, x]

  [[nodiscard]] std::string svg() const;
};

}  // namespace fascicle::cli
