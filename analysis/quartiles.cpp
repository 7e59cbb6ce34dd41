#include "analysis/quartiles.hpp"

#include <algorithm>
#include <cmath>

namespace fascicle::analysis {

Quartiles quartiles(std::vector<float> errors) {
  std::erase_if(errors, [](float error) { return !std::isfinite(error); });
  if (errors.empty()) return {NAN, NAN, NAN, NAN, NAN};
  std::ranges::sort(errors);
  Quartiles found{};
  for (std::size_t i = 0; i < found.size(); ++i) {
    const std::size_t quarters = i * (errors.size() - 1);
    found.at(i) = std::lerp(errors[quarters / 4], errors[(quarters + 3) / 4], float(quarters % 4) / 4);
  }
  return found;
}

}  // namespace fascicle::analysis
