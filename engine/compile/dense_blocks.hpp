#pragma once

#include <vector>

#include "engine/compile/dependency_graph.hpp"
#include "engine/compile/plan.hpp"

namespace fascicle::engine {

/// Links from consecutive slots whose weights are consecutive flat parameters.
struct Run {
  int slot;
  int weight;
  int count;
};

/// Neurons of one level that can be completed by the same steps.
struct Bundle {
  struct Kind {
    int softmax;  ///< the neurons' group if it has a softmax, or `none`
    int whole;    ///< the neurons' group if it must stay whole, or `none`
    int op;
    bool biased;
    std::vector<Span> spans;  ///< ranges of slots that feed every neuron; each becomes a dense block
    auto operator<=>(const Kind&) const = default;
  };

  Kind kind;
  std::vector<int> neurons;
};

/// Sorts a level's neurons into bundles with the same sources. This finds the dense blocks, whether the user gave them
/// as dense entries or link by link.
class DenseBlockFinder {
 public:
  /// `slots` maps each source to its slot. It must be filled in for all earlier levels before a level is bundled.
  DenseBlockFinder(const ResolvedNetwork& resolved, const DependencyGraph& graph, const std::vector<int>& slots)
      : resolved_(resolved), graph_(graph), slots_(slots), entry_runs_(resolved.entries.size()) {}

  std::vector<Bundle> bundle(const std::vector<int>& level);

  /// Returns the links of a neuron that its bundle's spans cover, in slot order. The result is valid until the next
  /// call.
  const std::vector<Run>& dense_links(int neuron);
  /// Returns the neuron's other links, in the network's order. The result is valid until the next call.
  const std::vector<Run>& sparse_links(int neuron, bool has_spans);

 private:
  void add_dense_entries(int neuron);
  void add_sparse(int neuron);

  const ResolvedNetwork& resolved_;
  const DependencyGraph& graph_;
  const std::vector<int>& slots_;
  std::vector<std::vector<Run>> entry_runs_;  // for each dense entry, the links into its first target
  std::vector<Run> runs_;
};

}  // namespace fascicle::engine
