#include "engine/compile/dependency_graph.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "engine/runtime/fail.hpp"

namespace fascicle::engine {
namespace {

constexpr int no_more = -2;

}  // namespace

DependencyGraph::DependencyGraph(const Network& network, const ResolvedNetwork& resolved)
    : network_(network),
      resolved_(resolved),
      starts_(resolved.neurons + 2),
      dense_(resolved.groups.size()),
      standalone_(resolved.groups.size()) {
  for (std::size_t g = 0; g < resolved.groups.size(); ++g) {
    group_of_.insert(group_of_.end(), resolved.groups[g].size, static_cast<int>(g));
  }
  for (std::size_t e = 0; e < resolved.entries.size(); ++e) {
    const ResolvedNetwork::Entry& entry = resolved.entries[e];
    const ResolvedNetwork::Group& from = resolved.groups[entry.from];
    if (const auto& pairs = network.links[e].pairs; pairs && !entry.standalone) {
      for (const auto [source, target] : *pairs) {
        ++starts_[resolved.groups[entry.to].first + target + 2];
        if (entry.delay > 0) taps_.push_back({entry.delay, from.first + static_cast<int>(source)});
      }
    } else {
      (entry.standalone ? standalone_ : dense_)[entry.to].push_back(static_cast<int>(e));
      for (int i = 0; entry.delay > 0 && i < from.size; ++i) taps_.push_back({entry.delay, from.first + i});
    }
  }
  for (const ResolvedNetwork::Group& group : resolved.groups) {
    for (const Formula::Read& read : group.reads()) {
      const ResolvedNetwork::Group& from = resolved.groups[read.group];
      for (int i = 0; read.delay > 0 && i < from.size; ++i) taps_.push_back({read.delay, from.first + i});
    }
  }
  std::ranges::sort(taps_);
  taps_.erase(std::unique(taps_.begin(), taps_.end()), taps_.end());

  // A counting sort by target. Target t is counted at index t + 2 and filled through index t + 1, which leaves its
  // start at index t.
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  links_.resize(starts_.back());
  for (std::size_t e = 0; e < resolved.entries.size(); ++e) {
    const auto& pairs = network.links[e].pairs;
    if (!pairs || resolved.entries[e].standalone) continue;
    const ResolvedNetwork::Entry& entry = resolved.entries[e];
    int weight = entry.weights;
    for (const auto [from, to] : *pairs) {
      const int neuron = resolved.groups[entry.from].first + static_cast<int>(from);
      links_[starts_[resolved.groups[entry.to].first + to + 1]++] = {source(neuron, entry.delay), weight++};
    }
  }
}

int DependencyGraph::source(int neuron, int delay) const {
  if (delay == 0) return neuron;
  return resolved_.neurons + static_cast<int>(std::ranges::lower_bound(taps_, Tap{delay, neuron}) - taps_.begin());
}

bool DependencyGraph::completes_together(int neuron) const {
  const ResolvedNetwork::Group& group = resolved_.groups[group_of_[neuron]];
  return group.softmax || group.whole || group.formula;
}

// The nodes are the neurons, followed by the groups, because a dense entry, a softmax or a formula depends on whole
// groups. Returns the k-th node that `node` depends on, `none` if that link is delayed, or `no_more` after the last.
int DependencyGraph::dependency(int node, int k) const {
  const int neurons = resolved_.neurons;
  if (node >= neurons) {
    const ResolvedNetwork::Group& group = resolved_.groups[node - neurons];
    return k < group.size ? group.first + k : no_more;
  }
  if (resolved_.groups[group_of_[node]].input) return no_more;
  const std::span<const Link> sparse = sparse_into(node);
  if (k < std::ssize(sparse)) {
    const int from = sparse[k].source;
    if (from >= neurons) return none;
    return completes_together(from) ? neurons + group_of_[from] : from;
  }
  const std::vector<int>& dense = dense_[group_of_[node]];
  const std::vector<int>& standalone = standalone_[group_of_[node]];
  const std::size_t i = k - sparse.size();
  if (const std::size_t entries = dense.size() + standalone.size(); i >= entries) {
    const std::span<const Formula::Read> reads = resolved_.groups[group_of_[node]].reads();
    if (i - entries >= reads.size()) return no_more;
    return reads[i - entries].delay > 0 ? none : neurons + reads[i - entries].group;
  }
  const ResolvedNetwork::Entry& entry = resolved_.entries[i < dense.size() ? dense[i] : standalone[i - dense.size()]];
  return entry.delay > 0 ? none : neurons + entry.from;
}

void DependencyGraph::report_cycle(std::span<const int> nodes) const {
  constexpr std::size_t max_shown = 12;
  std::vector<std::string> names;
  for (std::size_t i = nodes.size(); i-- > 0 && names.size() <= max_shown;) {
    if (nodes[i] >= resolved_.neurons) continue;
    const int g = group_of_[nodes[i]];
    names.push_back(fmt::format("{}[{}]", network_.neurons[g].name, nodes[i] - resolved_.groups[g].first));
  }
  if (names.size() > max_shown) names.back() = "...";
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i] >= resolved_.neurons) continue;
    const int g = group_of_[nodes[i]];
    for (const Formula::Read& read : resolved_.groups[g].reads()) {
      if (read.delay > 0 || resolved_.neurons + read.group != nodes[(i + 1) % nodes.size()]) continue;
      fail(
          "neuron group \"{0}\": its formula, line {1}, column {2}: reading {3} closes the cycle {4} -> {5}, which has "
          "no "
          "delay; {3}[-1] is its value one step ago",
          network_.neurons[g].name, read.at.line, read.at.column, network_.neurons[read.group].name,
          fmt::join(names, " -> "), names.front());
    }
  }
  fail("the links {} -> {} form a cycle with no delay; give one of them a delay of 1 or more", fmt::join(names, " -> "),
       names.front());
}

/// A depth-first search. It keeps its own stack, because a long chain of neurons would overflow the call stack.
std::vector<std::vector<int>> DependencyGraph::levels() const {
  constexpr int unseen = -1;
  constexpr int waiting = -2;
  const int neurons = resolved_.neurons;
  std::vector<int> level(neurons + resolved_.groups.size(), unseen);
  struct Visit {
    int next = 0;
    int latest = 0;
  };
  std::vector<int> path;
  std::vector<Visit> visits;
  const auto enter = [&](int node) {
    level[node] = waiting;
    path.push_back(node);
    visits.emplace_back();
  };

  for (int root = neurons; root < std::ssize(level); ++root) {
    if (level[root] == unseen) enter(root);
    while (!path.empty()) {
      const int node = path.back();
      Visit& visit = visits.back();
      const int needed = dependency(node, visit.next);
      if (needed == no_more) {
        level[node] = visit.latest + (node < neurons && !resolved_.groups[group_of_[node]].input ? 1 : 0);
        path.pop_back();
        visits.pop_back();
      } else if (needed != none && level[needed] == unseen) {
        enter(needed);
      } else if (needed != none && level[needed] == waiting) {
        report_cycle({std::ranges::find(path, needed), path.end()});
      } else {
        if (needed != none) visit.latest = std::max(visit.latest, level[needed]);
        ++visit.next;
      }
    }
  }

  std::vector<std::vector<int>> members(std::ranges::max(level));
  for (int neuron = 0; neuron < neurons; ++neuron) {
    const int own = level[completes_together(neuron) ? neurons + group_of_[neuron] : neuron];
    if (own > 0) members[own - 1].push_back(neuron);
  }
  return members;
}

}  // namespace fascicle::engine
