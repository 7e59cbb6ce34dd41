#pragma once

#include <cstdint>
#include <vector>

#include "engine/outline.hpp"
#include "engine/vectors.hpp"

namespace fascicle::engine {

/// One instance's random numbers for one purpose. The i-th depends on nothing else but the seed.
class Draws {
 public:
  Draws(std::uint64_t seed, int stream, int instance, int time = 0)
      : seed_(seed), stream_(stream), instance_(instance), time_(time) {}

  unsigned word(int i) {
    if (i / 4 != block_) {
      block_ = i / 4;
      words_ =
          draw(static_cast<unsigned>(seed_), static_cast<unsigned>(seed_ >> 32U), stream_, instance_, time_, block_);
    }
    return words_.word[i % 4];
  }
  float between(int i, float low, float high) { return low + (high - low) * unit_interval(word(i)); }
  int below(int i, int count) { return static_cast<int>(high_product(word(i), count)); }

 private:
  std::uint64_t seed_;
  int stream_;
  int instance_;
  int time_;
  int block_ = none;
  Philox words_{};
};

/// Gives an instance the network's weights and biases, and draws the weights that it lacks.
class StartingWeights {
 public:
  StartingWeights(const Network& network, const Plan& plan);

  void fill(Draws draws, Lane lane) const;

 private:
  /// Flat parameters that come from one links entry, or are one group's biases.
  struct Part {
    int first;
    int count;
    const std::vector<float>* given;
    int entry;
  };

  [[nodiscard]] float bound(int source, int target, bool rectified) const;
  void draw_weights(const Part& part, int first, int count, Draws& draws, Lane to) const;

  const Network& network_;
  const Plan& plan_;
  Outline outline_;
  std::vector<Part> parts_;
  std::vector<float> links_in_;  // of each neuron
  std::vector<float> links_out_;
};

}  // namespace fascicle::engine
