#include "analysis/fault_numbering.hpp"

#include <algorithm>

#include "fascicle/error.hpp"

namespace fascicle::analysis {

std::size_t number_of(const Network& network, const std::string& group) {
  return &network.group(group) - network.neurons.data();
}

FaultNumbering::FaultNumbering(const Network& network) : firsts_(network.neurons.size()) {
  const auto count = [&](std::size_t g) {
    if (firsts_[g] != 0) return;
    order_.push_back(g);
    firsts_[g] = neurons_ + 1;
    neurons_ += network.neurons[g].size;
  };
  for (const std::string& input : network.inputs) count(number_of(network, input));
  for (std::size_t g = 0; g < firsts_.size(); ++g) count(g);
}

std::size_t FaultNumbering::group_of(std::size_t neuron) const {
  return *std::prev(std::ranges::upper_bound(order_, neuron, {}, [&](std::size_t g) { return firsts_[g]; }));
}

WeightIndex::WeightIndex(const Network& specimen) {
  const std::vector<std::array<std::uint32_t, 2>> links = specimen.weighted_links();
  for (const Links& entry : specimen.links) {
    for (const float value : entry.weights) weights_.push_back({links.at(weights_.size()), value});
  }
  if (weights_.size() != links.size()) throw Error("a campaign needs a network that has all its weights");
  std::ranges::stable_sort(weights_, {}, &Weight::link);
}

std::span<const WeightIndex::Weight> WeightIndex::of(const Fault& fault) const {
  const std::array link{std::uint32_t(fault.source), std::uint32_t(fault.neuron)};
  return std::ranges::equal_range(weights_, link, {}, &Weight::link);
}

}  // namespace fascicle::analysis
