#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "fascicle/error.hpp"
#include "fascicle/topologies.hpp"

namespace fascicle {
namespace {

struct Topology {
  std::string_view name;
  std::size_t fewest_layers;
  std::string_view hidden_activation;
  std::string_view output_activation;
};

Activation activation_of(std::size_t layer, std::size_t last, const Topology& topology, const LayerOptions& options) {
  if (layer == last && options.output_activation) return *options.output_activation;
  if (options.activation.size() == last) return options.activation[layer - 1];
  const std::string_view usual = layer == last ? topology.output_activation : topology.hidden_activation;
  if (!options.activation.empty() && usual == topology.hidden_activation) return options.activation[0];
  return std::string(usual);
}

/// The groups of a layered network, not yet linked.
Network layers(const Topology& topology, const std::vector<std::size_t>& sizes, const LayerOptions& options) {
  if (sizes.size() < topology.fewest_layers)
    throw Error(fmt::format("{}: got {} layer sizes, but it needs at least {}, from the inputs to the outputs",
                            topology.name, sizes.size(), topology.fewest_layers));
  if (std::ranges::count(sizes, 0) > 0)
    throw Error(fmt::format("{}: a layer has size 0, but each needs at least one neuron", topology.name));
  const std::size_t last = sizes.size() - 1;
  if (options.activation.size() > 1 && options.activation.size() != last)
    throw Error(fmt::format("{}: got {} activations; give one, or one for each of the {} layers after the inputs",
                            topology.name, options.activation.size(), last));

  Network network{.neurons = {{.name = "input", .size = sizes[0]}}, .inputs = {"input"}, .outputs = {"output"}};
  for (std::size_t layer = 1; layer <= last; ++layer) {
    const std::string hidden = last == 2 ? "hidden" : fmt::format("hidden{}", layer);
    network.neurons.push_back({.name = layer == last ? "output" : hidden,
                               .size = sizes[layer],
                               .activation = {activation_of(layer, last, topology, options)}});
  }
  return network;
}

void link(Network& network, std::size_t from, std::size_t to, std::size_t delay = 0) {
  network.links.push_back({.from = network.neurons[from].name, .to = network.neurons[to].name, .delay = delay});
}

Network chained(Network network) {
  for (std::size_t layer = 1; layer < network.neurons.size(); ++layer) link(network, layer - 1, layer);
  return network;
}

}  // namespace

Network mlp(const std::vector<std::size_t>& sizes, const LayerOptions& options) {
  return chained(layers({"mlp", 2, "sigmoid", "sigmoid"}, sizes, options));
}

Network shortcut(const std::vector<std::size_t>& sizes, const LayerOptions& options) {
  Network network = layers({"shortcut", 2, "sigmoid", "sigmoid"}, sizes, options);
  for (std::size_t to = 1; to < sizes.size(); ++to)
    for (std::size_t from = 0; from < to; ++from) link(network, from, to);
  return network;
}

Network rbf(const std::vector<std::size_t>& sizes, const LayerOptions& options) {
  if (sizes.size() != 3)
    throw Error(fmt::format("rbf: got {} layer sizes, but it needs 3: inputs, radial neurons, outputs", sizes.size()));
  Network network = chained(layers({"rbf", 3, "gaussian", "linear"}, sizes, options));
  network.neurons[1].gather = Gather::distance;
  network.neurons[1].bias = false;
  return network;
}

Network elman(const std::vector<std::size_t>& sizes, const LayerOptions& options) {
  Network network = layers({"elman", 3, "tanh", "linear"}, sizes, options);
  for (std::size_t layer = 1; layer < sizes.size(); ++layer) {
    link(network, layer - 1, layer);
    if (layer + 1 < sizes.size()) link(network, layer, layer, 1);
  }
  return network;
}

}  // namespace fascicle
