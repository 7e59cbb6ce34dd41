#include "topologies/wiring.hpp"

#include <algorithm>
#include <functional>

namespace fascicle::topologies {

std::uint32_t Wiring::group(Neurons neurons) {
  const auto [found, is_new] = groups_.emplace(neurons.name, network_.neurons.size());
  if (is_new) network_.neurons.push_back(std::move(neurons));
  return found->second;
}

Wiring::Neuron Wiring::add(Neurons kind, const std::vector<Link>& links, Activation activation, float bias) {
  const std::uint32_t number = group(std::move(kind));
  Neurons& target = network_.neurons[number];
  Neuron added{number, static_cast<std::uint32_t>(target.size++), 1};
  target.activation.push_back(std::move(activation));
  target.biases.push_back(bias);
  for (const auto& [source, weight] : links) {
    const auto [found, is_new] = entries_.emplace(std::pair(source.group, number), network_.links.size());
    if (is_new) network_.links.emplace_back(Links{group_of(source).name, target.name}).pairs.emplace();
    Links& entry = network_.links[found->second];
    entry.pairs->push_back({source.index, added.index});
    entry.weights.push_back(weight);
    added.depth = std::max(added.depth, source.depth + 1);
  }
  return added;
}

void Wiring::connect(Links links) { network_.links.push_back(std::move(links)); }

Network Wiring::finish() && {
  for (Neurons& group : network_.neurons) {
    group.frozen = group.bias = std::ranges::any_of(group.biases, [](float bias) { return bias != 0; });
    if (!group.bias) group.biases.clear();
    const bool alike = std::ranges::adjacent_find(group.activation, std::not_equal_to()) == group.activation.end();
    if (alike && !group.activation.empty()) group.activation.resize(1);
  }
  for (Links& entry : network_.links) entry.frozen = !entry.weights.empty();
  return std::move(network_);
}

}  // namespace fascicle::topologies
