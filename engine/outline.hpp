#pragma once

#include <vector>

#include "engine/steps.hpp"
#include "fascicle/network.hpp"

namespace fascicle::engine {

/// A network, checked, with its names turned into numbers. Neurons are numbered through the groups in order.
struct Outline {
  struct Group {
    int first = 0;
    int size = 0;
    int biases = none;  ///< the first one's index among the flat parameters
    bool input = false;
    bool softmax = false;
    std::vector<Function> functions;  ///< one, or one per neuron
  };

  struct Entry {
    int from = 0;
    int to = 0;
    int delay = 0;
    int weights = 0;  ///< the first one's index among the flat parameters
    int count = 0;
  };

  /// Throws whatever is wrong with the network, cycles apart.
  explicit Outline(const Network& network);

  std::vector<Group> groups;
  std::vector<Entry> entries;
  std::vector<int> inputs;  ///< groups
  std::vector<int> outputs;
  int neurons = 0;
  int links = 0;
  int parameters = 0;
};

}  // namespace fascicle::engine
