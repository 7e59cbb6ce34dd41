#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "fascicle/network.hpp"

namespace fascicle::training {

/// The running mean and deviation of each observation.
class ObservationMoments {
 public:
  explicit ObservationMoments(std::size_t observations) : totals(1 + 2 * observations), size_(observations) {}

  /// Takes a row of EpisodeRecord::normalised_fitness that was made with this normalisation.
  void add(std::span<const float> row, std::span<const float> normalisation) {
    const double count = row[0];
    totals[0] += count;
    for (std::size_t i = 0; i < size_; ++i) {
      const double centre = normalisation[i];
      const double factor = normalisation[size_ + i];
      const double sum = row[1 + i] / factor;  // of the distances from the centre
      totals[1 + i] += sum + count * centre;
      totals[1 + size_ + i] += row[1 + size_ + i] / (factor * factor) + centre * (2 * sum + count * centre);
    }
  }

  /// The centres and then the factors that give a mean of 0 and a deviation of 1. A constant is only centred.
  [[nodiscard]] std::vector<float> normalisation() const {
    std::vector<float> values(2 * size_, 1);
    const double count = std::max(totals[0], 1.0);
    for (std::size_t i = 0; i < size_; ++i) {
      const double mean = totals[1 + i] / count;
      const double deviation = std::sqrt(totals[1 + size_ + i] / count - mean * mean);
      values[i] = static_cast<float>(mean);
      if (deviation > 1e-6 * std::abs(mean) + 1e-20) values[size_ + i] = static_cast<float>(1 / deviation);
    }
    return values;
  }

  std::vector<double> totals;  ///< the count, each observation's sum, and the sum of each one's squares

 private:
  std::size_t size_;
};

inline std::vector<Scale> as_scaling(std::span<const float> normalisation) {
  std::vector<Scale> scaling(normalisation.size() / 2);
  for (std::size_t i = 0; i < scaling.size(); ++i) scaling[i] = {normalisation[i], normalisation[scaling.size() + i]};
  return scaling;
}

}  // namespace fascicle::training
