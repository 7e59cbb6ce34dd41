// Checks faults against a network, prints them, and adds the links that they add. batch/fixed_parameters.cpp applies
// them to the weights.

#include "engine/network/faults.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "engine/compile/dependency_graph.hpp"
#include "engine/network/fault_numbering.hpp"
#include "engine/runtime/fail.hpp"

namespace fascicle {
namespace engine {
namespace {

using Kind = Fault::Kind;

/// Checks faults in their order, so that one may name a link that an earlier one has added.
class FaultChecker {
 public:
  explicit FaultChecker(const Network& network) : resolved(network), numbering_(network, resolved) {}

  void check(const Fault& fault) {
    try {
      check_value(fault);
      fault.source == 0 ? check_neuron(fault) : check_link(fault);
    } catch (const Error& error) {
      fail("the fault \"{}\": {}", to_string(fault), error.what());
    }
  }

  ResolvedNetwork resolved;
  std::vector<std::array<std::size_t, 2>> added;

 private:
  static void check_value(const Fault& fault) {
    const float value = fault.value.value_or(0);
    if (!fault.value && fault.kind == Kind::stuck) fail("it needs the value to be stuck at");
    if (fault.kind == Kind::noise && !(fault.value && value >= 0)) fail("it needs a deviation of 0 or more");
    if (fault.kind == Kind::flip && !(value >= 0 && value < 32 && value == std::floor(value))) {
      fail("the bits go from 0 to 31");
    }
  }

  void check_neuron(const Fault& fault) const {
    std::ignore = resolved.numbered(fault.neuron);
    if (fault.weight) fail("only a fault of a link can select a weight");
    if (fault.kind != Kind::stuck && fault.kind != Kind::remove) fail("a neuron can only be stuck or removed");
  }

  void check_link(const Fault& fault) {
    const FaultNumbering::Found found = numbering_.links_between(fault.source, fault.neuron);
    if (fault.kind != Kind::add) {
      const std::size_t weights = found.weights.size() + known_.count({fault.source, fault.neuron});
      if (fault.weight.value_or(0) < weights) return;
      if (weights > 0) fail("the weights between these neurons are numbered from 0 to {}", weights - 1);
      if (found.pooled) fail("that link belongs to a pool, and has no weight");
      fail("there is no link from neuron {} to neuron {}", fault.source, fault.neuron);
    }
    if (!found.weights.empty()) fail("that link is there already");
    if (fault.weight) fail("a new link has one weight, so there is none to select");
    const ResolvedNetwork::Group& target = resolved.groups[resolved.numbered(fault.neuron).first];
    if (target.input) fail("no link may lead into an input");
    if (fault.instance && target.op != CONTRACT_SUM)
      fail("a neuron that does not sum must gain a link in all instances");
    if (known_.insert({fault.source, fault.neuron}).second) added.push_back({fault.source, fault.neuron});
  }

  FaultNumbering numbering_;
  std::set<std::array<std::size_t, 2>> known_;
};

}  // namespace

Network with_added_links(Network network) {
  if (network.faults.empty()) return network;
  FaultChecker checker(network);
  for (const Fault& fault : network.faults) checker.check(fault);
  if (checker.added.empty()) return network;

  const ResolvedNetwork& resolved = checker.resolved;
  std::vector<int> level(resolved.neurons);
  for (int next = 1; const std::vector<int>& neurons : DependencyGraph(network, resolved).levels()) {
    for (const int neuron : neurons) level[neuron] = next;
    ++next;
  }
  std::map<std::tuple<int, int, bool>, std::vector<std::array<std::uint32_t, 2>>> entries;
  for (const auto [source, target] : checker.added) {
    const auto [from, i] = resolved.numbered(source);
    const auto [to, j] = resolved.numbered(target);
    const bool goes_back = level[resolved.groups[to].first + j] <= level[resolved.groups[from].first + i];
    entries[{from, to, goes_back}].push_back({static_cast<std::uint32_t>(i), static_cast<std::uint32_t>(j)});
  }
  for (auto& [key, pairs] : entries) {
    const auto [from, to, goes_back] = key;
    network.links.push_back(
        {network.neurons[from].name, network.neurons[to].name, goes_back ? 1U : 0U, std::move(pairs)});
  }
  return network;
}

}  // namespace engine

std::string to_string(const Fault& fault) {
  constexpr std::array words{"stuck", "remove", "add", "flip", "noise"};
  std::string name =
      fault.source == 0 ? fmt::format("n{}", fault.neuron) : fmt::format("w{},{}", fault.source, fault.neuron);
  if (fault.weight) name += fmt::format("[{}]", *fault.weight);
  const bool valued = fault.value && fault.kind != Fault::Kind::remove;
  return fmt::format("{} {}{}", words.at(static_cast<std::size_t>(fault.kind)), name,
                     valued ? fmt::format(" = {}", *fault.value) : "");
}

void Network::check(const Fault& fault) const {
  engine::FaultChecker checker(*this);
  for (const Fault& earlier : faults) {
    if (earlier.kind == Fault::Kind::add) checker.check(earlier);
  }
  checker.check(fault);
}

std::vector<std::array<std::uint32_t, 2>> Network::weighted_links() const {
  const engine::ResolvedNetwork resolved(*this);
  return engine::FaultNumbering(*this, resolved).weighted_links();
}

Network Network::of_instance(std::size_t instance) const {
  Network one = *this;
  std::erase_if(one.faults, [&](const Fault& fault) { return fault.instance.value_or(instance) != instance; });
  for (Fault& fault : one.faults) fault.instance.reset();
  return one;
}

}  // namespace fascicle
