#pragma once

#include <span>
#include <vector>

#include "engine/network/resolved_network.hpp"

namespace fascicle::engine {

/// Who feeds whom. Dense entries, and those that are apart, stay whole. A delayed link reads a *tap*, a copy of its
/// source as it was; sources are numbered with the neurons first and the taps after them.
class DependencyGraph {
 public:
  struct Link {
    int source;
    int weight;  ///< among the flat parameters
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
  /// The source number of a neuron as seen through a delay.
  [[nodiscard]] int source(int neuron, int delay) const;

  /// The neurons that can be completed together, in order: each as early as its links with no delay allow.
  /// Throws if these form a cycle.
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
