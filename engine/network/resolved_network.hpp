#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "engine/ir/steps.hpp"
#include "fascicle/network.hpp"

namespace fascicle::engine {

/// A network, checked, with its names turned into numbers. Neurons are numbered through the groups in order.
struct ResolvedNetwork {
  struct Group {
    int first = 0;
    int size = 0;
    int biases = none;  ///< the first one's index among the flat parameters
    int bias_count = 0;
    int op = CONTRACT_SUM;
    int entries = 0;  ///< that lead into it
    bool input = false;
    bool softmax = false;
    bool windowed = false;                ///< a window feeds it
    bool whole = false;                   ///< its neurons must lie in order in neighbouring slots
    std::vector<ActivationFn> functions;  ///< one, or one per neuron
  };

  struct Entry {
    int from = 0;
    int to = 0;
    int delay = 0;
    int weights = 0;          ///< the first one's index among the flat parameters
    int count = 0;            ///< of its own weights
    int owner = 0;            ///< the entry that has its weights, which is itself unless it shares them
    bool standalone = false;  ///< it is a block of its own, between whole groups: a window, a pool, or shared
    ConvGeometry geometry{};  ///< of a window
  };

  /// Throws whatever is wrong with the network, cycles apart.
  explicit ResolvedNetwork(const Network& network);

  /// The group and the place in it of the neuron that a Fault numbers so, and back.
  [[nodiscard]] std::pair<int, int> numbered(std::size_t number) const;
  [[nodiscard]] std::uint32_t number(int group, int i) const { return first_numbers[group] + i; }

  std::vector<Group> groups;
  std::vector<int> first_numbers;
  std::vector<Entry> entries;
  std::vector<int> inputs;  ///< groups
  std::vector<int> outputs;
  int neurons = 0;
  int links = 0;
  int weights = 0;
  int parameters = 0;
};

}  // namespace fascicle::engine
