#pragma once

#include <cstdint>
#include <vector>

#include "engine/network/resolved_network.hpp"
#include "engine/runtime/instance_array.hpp"
#include "engine/runtime/rng.hpp"

namespace fascicle::engine {

/// Fills an instance's vector with the weights and biases that the network gives. Missing weights are drawn uniformly,
/// within Glorot's bound, or He's for a ReLU.
class InitialWeights {
 public:
  InitialWeights(const Network& network, const Plan& plan);

  void fill(Rng rng, StridedSpan elements) const;

 private:
  /// A range of flat parameters: the weights of one entry, or the biases of one group.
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
  std::vector<float> links_in_;  // each neuron's fan-in
  std::vector<float> links_out_;
};

}  // namespace fascicle::engine
