#include "engine/compile/dependency_graph.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "engine/runtime/fail.hpp"

namespace fascicle::engine {
namespace {

constexpr int no_more = -2;

}  // namespace

Graph::Graph(const Network& network, const Outline& outline)
    : network_(network),
      outline_(outline),
      starts_(outline.neurons + 2),
      dense_(outline.groups.size()),
      apart_(outline.groups.size()) {
  for (std::size_t g = 0; g < outline.groups.size(); ++g) {
    group_of_.insert(group_of_.end(), outline.groups[g].size, static_cast<int>(g));
  }
  for (std::size_t e = 0; e < outline.entries.size(); ++e) {
    const Outline::Entry& entry = outline.entries[e];
    const Outline::Group& from = outline.groups[entry.from];
    if (const auto& pairs = network.links[e].pairs; pairs && !entry.apart) {
      for (const auto [source, target] : *pairs) {
        ++starts_[outline.groups[entry.to].first + target + 2];
        if (entry.delay > 0) taps_.push_back({entry.delay, from.first + static_cast<int>(source)});
      }
    } else {
      (entry.apart ? apart_ : dense_)[entry.to].push_back(static_cast<int>(e));
      for (int i = 0; entry.delay > 0 && i < from.size; ++i) taps_.push_back({entry.delay, from.first + i});
    }
  }
  std::ranges::sort(taps_);
  taps_.erase(std::unique(taps_.begin(), taps_.end()), taps_.end());

  // A counting sort by target. The counts lie two places on, so that filling leaves each start in its own place.
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  links_.resize(starts_.back());
  for (std::size_t e = 0; e < outline.entries.size(); ++e) {
    const auto& pairs = network.links[e].pairs;
    if (!pairs || outline.entries[e].apart) continue;
    const Outline::Entry& entry = outline.entries[e];
    int weight = entry.weights;
    for (const auto [from, to] : *pairs) {
      const int neuron = outline.groups[entry.from].first + static_cast<int>(from);
      links_[starts_[outline.groups[entry.to].first + to + 1]++] = {source(neuron, entry.delay), weight++};
    }
  }
}

int Graph::source(int neuron, int delay) const {
  if (delay == 0) return neuron;
  return outline_.neurons + static_cast<int>(std::ranges::lower_bound(taps_, Tap{delay, neuron}) - taps_.begin());
}

bool Graph::completes_together(int neuron) const {
  const Outline::Group& group = outline_.groups[group_of_[neuron]];
  return group.softmax || group.whole;
}

// Nodes are the neurons and, after them, the groups: a dense link or a softmax output waits for a whole group.
// Gives the k-th node that `node` waits for, `none` if that link is delayed, or `no_more`.
int Graph::dependency(int node, int k) const {
  const int neurons = outline_.neurons;
  if (node >= neurons) {
    const Outline::Group& group = outline_.groups[node - neurons];
    return k < group.size ? group.first + k : no_more;
  }
  if (outline_.groups[group_of_[node]].input) return no_more;
  const std::span<const Link> listed = listed_into(node);
  if (k < std::ssize(listed)) {
    const int from = listed[k].source;
    if (from >= neurons) return none;
    return completes_together(from) ? neurons + group_of_[from] : from;
  }
  const std::vector<int>& dense = dense_[group_of_[node]];
  const std::vector<int>& apart = apart_[group_of_[node]];
  const std::size_t i = k - listed.size();
  if (i >= dense.size() + apart.size()) return no_more;
  const Outline::Entry& entry = outline_.entries[i < dense.size() ? dense[i] : apart[i - dense.size()]];
  return entry.delay > 0 ? none : neurons + entry.from;
}

void Graph::report_cycle(std::span<const int> nodes) const {
  constexpr std::size_t most_shown = 12;
  std::vector<std::string> names;
  for (std::size_t i = nodes.size(); i-- > 0 && names.size() <= most_shown;) {
    if (nodes[i] >= outline_.neurons) continue;
    const int g = group_of_[nodes[i]];
    names.push_back(fmt::format("{}[{}]", network_.neurons[g].name, nodes[i] - outline_.groups[g].first));
  }
  if (names.size() > most_shown) names.back() = "...";
  fail("the links {} -> {} form a cycle with no delay; give one of them a delay of 1 or more", fmt::join(names, " -> "),
       names.front());
}

std::vector<std::vector<int>> Graph::levels() const {
  constexpr int unseen = -1;
  constexpr int waiting = -2;
  const int neurons = outline_.neurons;
  std::vector<int> level(neurons + outline_.groups.size(), unseen);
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
        level[node] = visit.latest + (node < neurons && !outline_.groups[group_of_[node]].input ? 1 : 0);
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
