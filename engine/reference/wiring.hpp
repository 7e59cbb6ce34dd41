#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/expression/syntax.hpp"
#include "engine/reference/formulas.hpp"
#include "fascicle/network.hpp"

namespace fascicle::reference {

/// Links into one neuron from `count` consecutive neurons of a group, whose weights are evenly spaced.
struct Fan {
  std::size_t group = 0;
  std::optional<std::size_t> first;  ///< within the group; none in a window's padding
  std::size_t count = 1;
  std::size_t delay = 0;
  std::size_t first_weight = 0;
  std::size_t weight_step = 1;
  bool pools = false;   ///< it is part of a pool, and has no weights
  bool matrix = false;  ///< it is part of a dense entry or a convolution

  [[nodiscard]] std::size_t weight(std::size_t k) const { return first_weight + k * weight_step; }
};

struct Group {
  const Neurons* neurons = nullptr;
  std::size_t first = 0;       ///< among all neurons
  std::size_t first_bias = 0;  ///< among the parameters
  std::size_t biases = 0;      ///< their number; a convolution repeats them at each pixel
  std::size_t remembered = 0;  ///< its offset in one time step of the state
  bool input = false;
  bool softmax = false;
  bool windowed = false;
  bool has_matrix = false;  ///< a dense entry or a convolution feeds it
  Pool pool = Pool::none;
  std::vector<Curve> curves;
  engine::expr::Block formula;
  std::vector<Fan> reads;  ///< the groups that the formula reads, with their delays

  /// Whether its outputs are computed together, after all its potentials.
  [[nodiscard]] bool completes_together() const { return softmax || !formula.empty(); }
  [[nodiscard]] const Curve& curve(std::size_t i) const { return curves[i % curves.size()]; }
  [[nodiscard]] bool sums_products() const {
    return neurons->gather == Gather::sum && neurons->combine == Combine::product;
  }
  /// Returns this group's range of an array that has a value for each neuron.
  [[nodiscard]] std::span<const double> part_of(std::span<const double> all) const {
    return all.subspan(first, neurons->size);
  }
};

/// One instance of a network, expanded into the links of each neuron.
struct Wiring {
  Wiring(const Network& network, std::size_t instance);

  /// Where a fan's first source lies among a Frame's signals. The fan must not lie in a window's padding.
  [[nodiscard]] std::size_t source_of(const Fan& fan) const {
    const Group& from = groups[fan.group];
    const std::size_t first = fan.first.value_or(0);
    if (fan.delay == 0) return from.first + first;
    return group_of.size() + (fan.delay - 1) * remembered.size() + from.remembered + first;
  }

  std::vector<Group> groups;
  std::map<std::string, std::size_t> index;  ///< of each group, by its name
  std::vector<std::size_t> group_of;         ///< by neuron
  std::vector<std::vector<Fan>> fans;        ///< by target neuron
  std::vector<std::size_t> inputs, outputs, remembered;
  std::size_t longest_delay = 0;
  /// The nodes in topological order. Node n is neuron n. After a group's last neuron comes a node for the whole group,
  /// which is numbered as the count of neurons plus the group's index.
  std::vector<std::size_t> order;

  std::vector<bool> frozen;                         ///< by parameter
  std::map<std::size_t, double> stuck_weights;      ///< by parameter
  std::vector<std::optional<double>> stuck_output;  ///< by neuron
};

}  // namespace fascicle::reference
