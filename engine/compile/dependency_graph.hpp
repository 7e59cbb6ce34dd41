#pragma once

#include <span>
#include <vector>

#include "engine/network/resolved_network.hpp"

namespace fascicle::engine {

/// The sources of each neuron. Dense and standalone entries are not expanded into links. A delayed link reads a *tap*,
/// which holds an earlier activation of its source. Sources are numbered with the neurons first and the taps after
/// them.
class DependencyGraph {
 public:
  struct Link {
    int source;
    int weight;  ///< its index among the flat parameters
  };

  struct Tap {
    int delay;
    int neuron;
    auto operator<=>(const Tap&) const = default;
  };

  DependencyGraph(const Network& network, const ResolvedNetwork& resolved);

  [[nodiscard]] std::span<const Link> sparse_into(int neuron) const {
    return {links_.data() + starts_[neuron], links_.data() + starts_[neuron + 1]};
  }
  [[nodiscard]] const std::vector<int>& dense_into(int group) const { return dense_[group]; }
  [[nodiscard]] const std::vector<int>& standalone_into(int group) const { return standalone_[group]; }
  [[nodiscard]] int group_of(int neuron) const { return group_of_[neuron]; }
  [[nodiscard]] const std::vector<Tap>& taps() const { return taps_; }
  /// Returns the source number of a neuron, or of its tap if `delay` is not 0.
  [[nodiscard]] int source(int neuron, int delay) const;

  /// Returns the neurons of each level. A neuron is in the earliest level that its links without delay allow. Throws if
  /// those links form a cycle.
  [[nodiscard]] std::vector<std::vector<int>> levels() const;

 private:
  [[nodiscard]] bool completes_together(int neuron) const;
  [[nodiscard]] int dependency(int node, int k) const;
  [[noreturn]] void report_cycle(std::span<const int> nodes) const;

  const Network& network_;
  const ResolvedNetwork& resolved_;
  std::vector<int> group_of_;
  std::vector<Tap> taps_;
  std::vector<int> starts_;
  std::vector<Link> links_;
  std::vector<std::vector<int>> dense_;
  std::vector<std::vector<int>> standalone_;
};

}  // namespace fascicle::engine
