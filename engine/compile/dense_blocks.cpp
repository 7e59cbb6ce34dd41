#include "engine/compile/dense_blocks.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <tuple>

namespace fascicle::engine {
namespace {

// A dense block costs a step of its own, so a small one is cheaper as part of the level's sparse block.
constexpr std::int64_t min_span = 4;
constexpr std::int64_t min_block = 64;

void extend(std::vector<Run>& runs, int slot, int weight) {
  if (!runs.empty() && runs.back().slot + runs.back().count == slot &&
      runs.back().weight + runs.back().count == weight) {
    ++runs.back().count;
  } else {
    runs.push_back({slot, weight, 1});
  }
}

std::int64_t total(const std::vector<Span>& spans) {
  std::int64_t sum = 0;
  for (const Span& span : spans) sum += span.count;
  return sum;
}

void join(const std::vector<Run>& runs, std::vector<Span>& spans) {
  for (const Run& run : runs) {
    if (!spans.empty() && spans.back().first + spans.back().count == run.slot) {
      spans.back().count += run.count;
    } else {
      spans.push_back({run.slot, run.count});
    }
  }
  if (spans.size() > 2 && total(spans) < min_span * std::ssize(spans)) spans.clear();
}

}  // namespace

void DenseBlockFinder::add_dense_entries(int neuron) {
  const int g = graph_.group_of(neuron);
  for (const int e : graph_.dense_into(g)) {
    const ResolvedNetwork::Entry& entry = resolved_.entries[e];
    const ResolvedNetwork::Group& from = resolved_.groups[entry.from];
    if (entry_runs_[e].empty()) {
      const int first = graph_.source(from.first, entry.delay);
      for (int i = 0; i < from.size; ++i) extend(entry_runs_[e], slots_[first + i], entry.weights + i);
    }
    const int row = (neuron - resolved_.groups[g].first) * from.size;
    for (const Run& run : entry_runs_[e]) runs_.push_back({run.slot, run.weight + row, run.count});
  }
}

void DenseBlockFinder::add_sparse(int neuron) {
  for (const DependencyGraph::Link& link : graph_.sparse_into(neuron)) extend(runs_, slots_[link.source], link.weight);
}

const std::vector<Run>& DenseBlockFinder::dense_links(int neuron) {
  runs_.clear();
  add_dense_entries(neuron);
  if (runs_.empty() && !resolved_.groups[graph_.group_of(neuron)].whole) add_sparse(neuron);
  std::ranges::sort(runs_, {}, [](const Run& run) { return std::pair(run.slot, run.weight); });
  return runs_;
}

const std::vector<Run>& DenseBlockFinder::sparse_links(int neuron, bool has_spans) {
  runs_.clear();
  const bool has_dense_entries = !graph_.dense_into(graph_.group_of(neuron)).empty();
  if (!has_spans || has_dense_entries) add_sparse(neuron);
  if (!has_spans && has_dense_entries) {
    add_dense_entries(neuron);
    std::ranges::sort(runs_, {}, &Run::weight);
  }
  return runs_;
}

std::vector<Bundle> DenseBlockFinder::bundle(const std::vector<int>& level) {
  std::map<Bundle::Kind, std::vector<int>> alike;
  Bundle::Kind kind;
  for (const int neuron : level) {
    const int g = graph_.group_of(neuron);
    const ResolvedNetwork::Group& group = resolved_.groups[g];
    const bool has_dense = !graph_.dense_into(g).empty();
    kind.softmax = group.softmax ? g : none;
    kind.whole = group.whole ? g : none;
    kind.op = has_dense || group.whole || !graph_.sparse_into(neuron).empty() ? group.op : CONTRACT_SUM;
    kind.biased = group.biases != none;
    kind.spans.clear();
    // A reduction other than a sum must be one step that takes the links in the network's order. So it is dense only if
    // its links are one dense entry from consecutive slots.
    if (kind.op == CONTRACT_SUM || (has_dense && group.entries == 1 && dense_links(neuron).size() == 1)) {
      join(dense_links(neuron), kind.spans);
    }
    alike[kind].push_back(neuron);
  }

  // Move the neurons of blocks that are too small into the matching sparse bundle. A kind with no spans sorts first in
  // the map, so this loop never visits the moved neurons again.
  for (auto& [found, neurons] : alike) {
    const std::int64_t link_blocks = std::ssize(found.spans);
    const bool whole_level = neurons.size() == level.size() && link_blocks <= 2;
    if (whole_level || std::ssize(neurons) * total(found.spans) >= min_block * link_blocks) continue;
    std::vector<int>& sparse = alike[{found.softmax, found.whole, found.op, found.biased, {}}];
    sparse.insert(sparse.end(), neurons.begin(), neurons.end());
    neurons.clear();
  }

  std::vector<Bundle> bundles;
  for (auto& [found, neurons] : alike) {
    std::ranges::sort(neurons);
    if (!neurons.empty()) bundles.push_back({found, std::move(neurons)});
  }
  std::ranges::sort(bundles, {}, [](const Bundle& one) { return std::pair(one.kind.softmax, one.neurons.front()); });
  return bundles;
}

}  // namespace fascicle::engine
