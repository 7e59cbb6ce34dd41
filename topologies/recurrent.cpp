// Recurrent layers of formula neurons. Each topology starts from an Elman net, and gives its hidden layers gates.

#include <fmt/core.h>

#include <cmath>
#include <functional>

#include "fascicle/error.hpp"
#include "fascicle/topologies.hpp"
#include "topologies/layers.hpp"

namespace fascicle {
namespace {

// The longest memory that a layer starts with, in time steps. It is the trainers' default length of a sequence.
constexpr double longest_memory = 64;

/// Biases for a sigmoid gate that keeps a neuron's state. They spread the neurons' memories evenly from 2 time steps to
/// the longest, as in the chrono initialisation of Tallec and Ollivier (2018). A `sign` of -1 gives the gate's
/// complement.
std::vector<float> memory_biases(std::size_t size, double sign = 1) {
  std::vector<float> biases(size);
  for (std::size_t i = 0; i < size; ++i) {
    const double share = (static_cast<double>(i) + 0.5) / static_cast<double>(size);
    biases[i] = static_cast<float>(sign * std::log(1 + (longest_memory - 2) * share));
  }
  return biases;
}

/// A hidden layer that is being added to a network.
struct Layer {
  /// Adds a group that belongs to the layer, and returns its name.
  std::string add(std::string_view part, Neurons group) const {
    group.name = fmt::format("{}_{}", hidden.name, part);
    group.size = hidden.size;
    return network.neurons.emplace_back(std::move(group)).name;
  }
  void feed_from_source(const std::string& to) const { network.links.push_back({.from = source, .to = to}); }
  void feed_from_state(const std::string& to) const {
    network.links.push_back({.from = hidden.name, .to = to, .delay = 1});
  }

  /// Likewise for a group that both of those feed.
  std::string add_gate(std::string_view part, std::vector<float> biases = {}, Activation activation = "sigmoid") const {
    const std::string name = add(part, {.activation = {std::move(activation)}, .biases = std::move(biases)});
    feed_from_source(name);
    feed_from_state(name);
    return name;
  }

  Network& network;
  std::string source;
  Neurons& hidden;
  Activation activation;
};

Network recurrent(std::string_view name, const std::vector<std::size_t>& sizes, const LayerOptions& options,
                  const std::function<void(const Layer&)>& wire) {
  if (options.normalise) throw UsageError(fmt::format("{}: its gated layers take no layer normalisation", name));
  std::vector<Neurons> groups = topologies::layers({name, 3, "tanh", "linear"}, sizes, options).neurons;
  Network network{.neurons = {groups.front()}, .inputs = {"input"}, .outputs = {"output"}, .trainer = "adam"};
  for (std::size_t layer = 1; layer + 1 < groups.size(); ++layer) {
    Neurons& hidden = groups[layer];
    wire({network, groups[layer - 1].name, hidden, std::exchange(hidden.activation, {}).front()});
    network.neurons.push_back(hidden);
  }
  network.links.push_back({.from = network.neurons.back().name, .to = "output"});
  network.neurons.push_back(groups.back());
  return network;
}

}  // namespace

Network gru(const std::vector<std::size_t>& sizes, const LayerOptions& options) {
  return recurrent("gru", sizes, options, [](const Layer& layer) {
    const std::string reset = layer.add_gate("reset");
    const std::string keep = layer.add_gate("keep", memory_biases(layer.hidden.size));
    const std::string recalled = layer.add("recalled", {});
    layer.feed_from_state(recalled);
    layer.feed_from_source(layer.hidden.name);
    const std::string candidate =
        topologies::call_of(layer.activation, fmt::format("potential + {} * {}", reset, recalled));
    layer.hidden.formula = fmt::format("{0} * {1}[-1] + (1 - {0}) * {2}", keep, layer.hidden.name, candidate);
  });
}

Network lstm(const std::vector<std::size_t>& sizes, const LayerOptions& options) {
  return recurrent("lstm", sizes, options, [](const Layer& layer) {
    const std::string write = layer.add_gate("write", memory_biases(layer.hidden.size, -1));
    const std::string keep = layer.add_gate("keep", memory_biases(layer.hidden.size));
    const std::string read = layer.add_gate("read");
    const std::string candidate = layer.add_gate("candidate", {}, layer.activation);
    const std::string cell = layer.add(
        "cell", {.bias = false,
                 .formula = fmt::format("{} * {}_cell[-1] + {} * {}", keep, layer.hidden.name, write, candidate)});
    layer.hidden.bias = false;
    layer.hidden.formula = fmt::format("{} * {}", read, topologies::call_of(layer.activation, cell));
  });
}

Network ctrnn(const std::vector<std::size_t>& sizes, const LayerOptions& options) {
  return recurrent("ctrnn", sizes, options, [](const Layer& layer) {
    // The time constants spread geometrically from 1.25 steps to the longest, so that some neurons react at once.
    std::vector<float> biases(layer.hidden.size);
    for (std::size_t i = 0; i < biases.size(); ++i) {
      const double share = (static_cast<double>(i) + 0.5) / static_cast<double>(biases.size());
      biases[i] = static_cast<float>(-std::log(0.25 * std::pow(4 * (longest_memory - 1), share)));
    }
    const std::string rate = layer.add("rate", {.activation = {"sigmoid"}, .biases = std::move(biases)});
    layer.feed_from_source(layer.hidden.name);
    layer.feed_from_state(layer.hidden.name);
    layer.hidden.formula = fmt::format("{0}[-1] + {1} * ({2} - {0}[-1])", layer.hidden.name, rate,
                                       topologies::call_of(layer.activation, "potential"));
  });
}

}  // namespace fascicle
