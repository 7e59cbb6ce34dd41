#pragma once

#include <cstdint>
#include <vector>

#include "engine/network/resolved_network.hpp"
#include "engine/runtime/instance_array.hpp"
#include "engine/runtime/rng.hpp"

namespace fascicle::engine {

/// Gives an instance the network's weights and biases, and draws the weights that it lacks.
class InitialWeights {
 public:
  InitialWeights(const Network& network, const Plan& plan);

  void fill(Rng rng, StridedSpan elements) const;

 private:
  /// Flat parameters that come from one links entry, or are one group's biases.
  struct Part {
    int first;
    int count;
    const std::vector<float>* given;
    int entry;
  };

  [[nodiscard]] float bound(int source, int target, bool rectified) const;
  void draw_weights(const Part& part, int first, int count, Rng& rng, StridedSpan to) const;

  const Network& network_;
  const Plan& plan_;
  ResolvedNetwork resolved_;
  std::vector<Part> parts_;
  std::vector<float> links_in_;  // of each neuron
  std::vector<float> links_out_;
};

}  // namespace fascicle::engine
