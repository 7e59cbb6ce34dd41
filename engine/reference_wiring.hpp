#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <vector>

#include "engine/reference_formulas.hpp"
#include "fascicle/network.hpp"

namespace fascicle::reference {

/// Links into one neuron from `count` neighbouring neurons of a group, whose weights are evenly spaced.
struct Fan {
  std::size_t group = 0;
  std::optional<std::size_t> first;  ///< within the group; none in a window's padding
  std::size_t count = 1;
  std::size_t delay = 0;
  std::size_t first_weight = 0;
  std::size_t weight_step = 1;
  bool pools = false;  ///< and so has no weights
};

struct Group {
  const Neurons* neurons = nullptr;
  std::size_t first = 0;       ///< among all neurons
  std::size_t first_bias = 0;  ///< among the parameters
  std::size_t biases = 0;      ///< which repeat, if the neurons are more
  std::size_t remembered = 0;  ///< where it starts in one step of the state
  bool input = false;
  bool softmax = false;
  bool windowed = false;
  Pool pool = Pool::none;
  std::vector<Curve> curves;
};

/// One instance of a network, neuron by neuron.
struct Wiring {
  Wiring(const Network& network, std::size_t instance);

  std::vector<Group> groups;
  std::vector<std::size_t> group_of;   ///< by neuron
  std::vector<std::vector<Fan>> fans;  ///< by target neuron
  std::vector<std::size_t> inputs, outputs, remembered;
  std::size_t longest_delay = 0;
  /// The neurons in an order that can run, and after the last of each group the number of neurons plus its index.
  std::vector<std::size_t> order;

  std::vector<bool> frozen;                         ///< by parameter
  std::map<std::size_t, double> stuck_weights;      ///< by parameter
  std::vector<std::optional<double>> stuck_output;  ///< by neuron
};

}  // namespace fascicle::reference
