#include "topologies/layers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "engine/network/activation.hpp"
#include "fascicle/error.hpp"

namespace fascicle::topologies {
namespace {

Activation activation_of(std::size_t layer, std::size_t last, const LayeredKind& kind, const LayerOptions& options) {
  if (layer == last && options.output_activation) return *options.output_activation;
  if (options.activation.size() == last) return options.activation[layer - 1];
  const std::string_view usual = layer == last ? kind.output_activation : kind.hidden_activation;
  if (!options.activation.empty() && usual == kind.hidden_activation) return options.activation[0];
  return std::string(usual);
}

}  // namespace

Network layers(const LayeredKind& kind, const std::vector<std::size_t>& sizes, const LayerOptions& options) {
  if (sizes.size() < kind.fewest_layers)
    throw UsageError(fmt::format("{}: got {} layer sizes, but it needs at least {}, from the inputs to the outputs",
                                 kind.name, sizes.size(), kind.fewest_layers));
  if (std::ranges::count(sizes, 0) > 0)
    throw UsageError(fmt::format("{}: a layer has size 0, but each needs at least one neuron", kind.name));
  const std::size_t last = sizes.size() - 1;
  if (options.activation.size() > 1 && options.activation.size() != last)
    throw UsageError(fmt::format("{}: got {} activations; give one, or one for each of the {} layers after the inputs",
                                 kind.name, options.activation.size(), last));

  Network network{.neurons = {{.name = "input", .size = sizes[0]}}, .inputs = {"input"}, .outputs = {"output"}};
  for (std::size_t layer = 1; layer <= last; ++layer) {
    const std::string hidden = last == 2 ? "hidden" : fmt::format("hidden{}", layer);
    network.neurons.push_back({.name = layer == last ? "output" : hidden,
                               .size = sizes[layer],
                               .activation = {activation_of(layer, last, kind, options)}});
  }
  return network;
}

std::string call_of(const Activation& activation, std::string argument) {
  std::ignore = engine::compile(activation);  // its errors name the cause better than a formula's would
  const std::optional<std::vector<std::string>> names = engine::positional_parameters(activation.kind);
  if (!names)
    throw UsageError(
        fmt::format("a gated, normalised or winner-take-all layer cannot have the activation {}", activation.kind));
  if (const float limit = activation["limit"]; std::isfinite(limit))
    argument = fmt::format("clip({0}, -{1}, {1})", argument, limit);
  std::size_t given = names->size();
  while (given > 0 && !activation.parameters.contains((*names)[given - 1])) --given;
  // In a formula these three are the mathematical functions, which have no parameter.
  if (activation.kind == "log") return fmt::format("log(max({}, {}))", argument, activation["least"]);
  if (given > 0 && (activation.kind == "exp" || activation.kind == "abs"))
    return fmt::format("{}({} * ({}))", activation.kind, activation["slope"], argument);
  for (std::size_t i = 0; i < given; ++i) argument += fmt::format(", {}", activation[(*names)[i]]);
  return fmt::format("{}({})", activation.kind, argument);
}

Network normalised(Network network, const LayerOptions& options) {
  // The vectors come last, so that the layers' neurons keep their numbers.
  for (std::size_t g = 1, layers = network.neurons.size(); options.normalise && g + 1 < layers; ++g) {
    Neurons& hidden = network.neurons[g];
    if (hidden.activation.empty()) continue;
    const Neurons gain{.name = hidden.name + "_gain", .size = hidden.size, .biases = std::vector(hidden.size, 1.0F)};
    const Neurons shift{.name = hidden.name + "_shift", .size = hidden.size};
    const std::string standard =
        fmt::format("{} * centred * (mean(centred ** 2) + 1e-5) ** -0.5 + {}", gain.name, shift.name);
    hidden.formula = "centred = potential - mean(potential); " + call_of(hidden.activation.front(), standard);
    hidden.activation.clear();
    network.neurons.insert(network.neurons.end(), {gain, shift});
  }
  return network;
}

}  // namespace fascicle::topologies
