#pragma once

#include <vector>

#include "engine/compile/dependency_graph.hpp"

namespace fascicle::engine {

/// Links from neighbouring slots whose weights are neighbours among the flat parameters.
struct Run {
  int slot;
  int weight;
  int count;
};

struct Span {
  int first;
  int count;
  auto operator<=>(const Span&) const = default;
};

/// Neurons of one level that can be completed by the same steps.
struct Bundle {
  struct Kind {
    int softmax;  ///< the group, or none
    int whole;    ///< likewise
    int op;
    bool biased;
    std::vector<Span> spans;  ///< slots that feed all of them: a dense block each
    auto operator<=>(const Kind&) const = default;
  };

  Kind kind;
  std::vector<int> neurons;
};

/// Sorts a level's neurons into bundles, and so finds the dense blocks, whether they were given as such or link by
/// link.
class DenseBlockFinder {
 public:
  /// `slots` has each source's slot, and must be filled in up to the level that is asked about.
  DenseBlockFinder(const ResolvedNetwork& resolved, const DependencyGraph& graph, const std::vector<int>& slots)
      : resolved_(resolved), graph_(graph), slots_(slots), entry_runs_(resolved.entries.size()) {}

  std::vector<Bundle> bundle(const std::vector<int>& level);

  /// The links of a neuron that its bundle's spans stand for, in their order. Valid until the next call.
  const std::vector<Run>& dense_links(int neuron);
  /// Its other links, in the network's order. Valid until the next call.
  const std::vector<Run>& sparse_links(int neuron, bool has_spans);

 private:
  void add_dense_entries(int neuron);
  void add_sparse(int neuron);

  const ResolvedNetwork& resolved_;
  const DependencyGraph& graph_;
  const std::vector<int>& slots_;
  std::vector<std::vector<Run>> entry_runs_;  // of each dense entry's first target
  std::vector<Run> runs_;
};

}  // namespace fascicle::engine
