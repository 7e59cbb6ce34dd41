#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "engine/ir/steps.hpp"
#include "engine/network/formula.hpp"
#include "fascicle/network.hpp"

namespace fascicle::engine {

/// A network, checked, with its names turned into numbers. Neurons are numbered through the groups in order.
struct ResolvedNetwork {
  struct Group {
    int first = 0;
    int size = 0;
    int biases = none;  ///< the first bias's index among the flat parameters
    int bias_count = 0;
    int op = CONTRACT_SUM;
    int entries = 0;  ///< how many entries lead into it
    bool input = false;
    bool softmax = false;
    bool windowed = false;                ///< a window feeds it
    bool whole = false;                   ///< its neurons must have consecutive slots, in order
    std::vector<ActivationFn> functions;  ///< one, or one per neuron
    /// Null if it has none, or if it is just a built-in activation of the potential, which `functions` then has.
    std::shared_ptr<const Formula> formula;
    bool remembered = false;  ///< a link or a formula reads it with a delay

    [[nodiscard]] std::span<const Formula::Read> reads() const {
      return formula ? std::span<const Formula::Read>(formula->reads) : std::span<const Formula::Read>();
    }
  };

  /// One element of Network::links.
  struct Entry {
    int from = 0;
    int to = 0;
    int delay = 0;
    int weights = 0;          ///< the first weight's index among the flat parameters
    int count = 0;            ///< the weights that it owns
    int owner = 0;            ///< the entry that owns its weights: itself, unless it is tied to another
    bool standalone = false;  ///< it is a block of its own between whole groups: a window, a pool or tied weights
    ConvGeometry geometry{};  ///< of a window
  };

  /// Throws if the network is invalid. Cycles are left for DependencyGraph to find.
  explicit ResolvedNetwork(const Network& network);

  /// Returns the group and the index in it of the neuron that has this number in a Fault. `number` is the inverse.
  [[nodiscard]] std::pair<int, int> numbered(std::size_t number) const;
  [[nodiscard]] std::uint32_t number(int group, int i) const { return first_numbers[group] + i; }

  std::vector<Group> groups;
  std::vector<int> first_numbers;
  std::vector<Entry> entries;
  std::vector<int> inputs;  ///< indices of groups
  std::vector<int> outputs;
  int neurons = 0;
  int links = 0;
  int weights = 0;
  int parameters = 0;
  int max_delay = 0;
};

}  // namespace fascicle::engine
