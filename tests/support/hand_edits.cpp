#include "tests/support/hand_edits.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "fascicle/error.hpp"
#include "tests/support/random_graphs.hpp"

namespace fascicle::test {
namespace {

void relay(Network& network, const std::string& name, const std::map<std::size_t, float>& held) {
  const Neurons& group = network.group(name);
  Neurons relayed{.name = name + " relayed", .size = group.size, .biases = std::vector(group.size, 0.0F)};
  relayed.grid = group.grid;
  Links copies{name, relayed.name};
  copies.pairs.emplace();
  for (std::uint32_t i = 0; i < group.size; ++i) {
    if (held.contains(i)) {
      relayed.biases[i] = held.at(i);
    } else {
      copies.pairs->push_back({i, i});
      copies.weights.push_back(1);
    }
  }
  for (Links& links : network.links) {
    if (links.from == name) links.from = relayed.name;
  }
  std::ranges::replace(network.outputs, name, relayed.name);
  network.neurons.push_back(relayed);
  network.links.push_back(copies);
}

}  // namespace

Network with_random_weights(const Network& network) {
  return network.with_parameters(uniform(network.parameter_count(), 7));
}

std::pair<const Neurons*, std::size_t> place_of(const Network& network, std::size_t neuron) {
  const Neurons* group = network.neurons.data();
  for (; neuron > group->size; ++group) neuron -= group->size;
  return {group, neuron - 1};
}

float& weight_in(Network& network, std::size_t source, std::size_t target) {
  const auto [from, i] = place_of(network, source);
  const auto [to, j] = place_of(network, target);
  for (Links& links : network.links) {
    if (links.from == from->name && links.to == to->name) return links.weights.at(j * from->size + i);
  }
  throw Error("no dense entry has that link");
}

Network edited_by_hand(Network network, const std::vector<Fault>& faults) {
  std::map<std::string, std::map<std::size_t, float>> held;
  for (const Fault& fault : faults) {
    const auto [to, j] = place_of(network, fault.neuron);
    if (fault.source == 0) {
      held[to->name][j] = fault.value.value_or(0);
    } else if (fault.kind == Fault::Kind::add) {
      const auto [from, i] = place_of(network, fault.source);
      network.links.push_back({from->name, to->name, from < to ? 0U : 1U, {}, {fault.value.value()}});
      network.links.back().pairs.emplace().push_back({std::uint32_t(i), std::uint32_t(j)});
    } else if (float& weight = weight_in(network, fault.source, fault.neuron); fault.kind == Fault::Kind::flip) {
      weight = std::bit_cast<float>(std::bit_cast<std::uint32_t>(weight) ^ (1U << unsigned(fault.value.value())));
    } else {
      weight = fault.value.value_or(0);
    }
  }
  for (const auto& [name, outputs] : held) relay(network, name, outputs);
  return network;
}

}  // namespace fascicle::test
