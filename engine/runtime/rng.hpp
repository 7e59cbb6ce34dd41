#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <utility>
#include <vector>

#include "engine/ir/steps.hpp"

namespace fascicle::engine {

/// What the random numbers of an instance's formulas depend on, apart from the row and the neuron.
struct DrawKey {
  std::uint64_t seed = 1;
  int instance = 0;  ///< among those of all MPI ranks
  int epoch = 0;
};

/// One instance's random numbers for one purpose, on the host. They are counter-based, so they can be read in any
/// order.
class Rng {
 public:
  Rng(std::uint64_t seed, int stream, int instance, int time = 0)
      : seed_(seed), stream_(stream), instance_(instance), time_(time) {}

  unsigned word(int i) {
    if (i / 4 != counter_index_) {
      counter_index_ = i / 4;
      words_ = draw(static_cast<unsigned>(seed_), static_cast<unsigned>(seed_ >> 32U), stream_, instance_, time_,
                    counter_index_);
    }
    return words_.word[i % 4];
  }
  float between(int i, float low, float high) { return low + (high - low) * unit_interval(word(i)); }
  int integer_below(int i, int count) { return static_cast<int>(umul_hi(word(i), count)); }

  /// A standard normal number, by the Box-Muller method. Numbers 2n and 2n + 1 are the cosine and sine of one angle.
  float normal(int i) {
    const float radius = std::sqrt(-2 * std::log(1 - unit_interval(word(i / 2 * 2))));
    const float angle = 2 * std::numbers::pi_v<float> * unit_interval(word(i / 2 * 2 + 1));
    return radius * (i % 2 == 0 ? std::cos(angle) : std::sin(angle));
  }

  /// Returns a random permutation of 0 to count - 1.
  std::vector<int> order(int count) {
    std::vector<int> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    for (int i = 1; i < count; ++i) std::swap(numbers[i], numbers[integer_below(i, i + 1)]);
    return numbers;
  }

 private:
  std::uint64_t seed_;
  int stream_;
  int instance_;
  int time_;
  int counter_index_ = none;
  Philox words_{};
};

/// The order in which a Hopfield net updates its neurons in one round. It is the same for all instances and samples.
inline std::vector<int> settling_order(std::uint64_t seed, int round, int size) {
  return Rng(seed, STREAM_ORDER, 1, round).order(size);
}

}  // namespace fascicle::engine
