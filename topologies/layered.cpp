#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "engine/runtime/host_memory.hpp"
#include "fascicle/error.hpp"
#include "fascicle/topologies.hpp"
#include "topologies/layers.hpp"

namespace fascicle {
namespace {

using topologies::layers;
using topologies::normalised;

void link(Network& network, std::size_t from, std::size_t to, std::size_t delay = 0) {
  network.links.push_back({.from = network.neurons[from].name, .to = network.neurons[to].name, .delay = delay});
}

std::size_t map_size(Extent grid, std::size_t channels) {
  const double size = static_cast<double>(grid[0]) * static_cast<double>(grid[1]) * static_cast<double>(channels);
  if (size < 1 || size > 1e15)
    throw UsageError(fmt::format("there can be no map of {}x{}x{}", grid[0], grid[1], channels));
  return grid[0] * grid[1] * channels;
}

Network chained(Network network) {
  for (std::size_t layer = 1; layer < network.neurons.size(); ++layer) link(network, layer - 1, layer);
  return network;
}

}  // namespace

Network mlp(const std::vector<std::size_t>& sizes, const LayerOptions& options) {
  return normalised(chained(layers({"mlp", 2, "sigmoid", "sigmoid"}, sizes, options)), options);
}

Network shortcut(const std::vector<std::size_t>& sizes, const LayerOptions& options) {
  const double entries = static_cast<double>(sizes.size()) * static_cast<double>(sizes.size()) / 2;
  engine::require_host_memory(entries * sizeof(Links) / sizeof(float),
                              fmt::format("linking each of {} layers to all later ones", sizes.size()));
  Network network = layers({"shortcut", 2, "sigmoid", "sigmoid"}, sizes, options);
  for (std::size_t to = 1; to < sizes.size(); ++to)
    for (std::size_t from = 0; from < to; ++from) link(network, from, to);
  return normalised(std::move(network), options);
}

Network rbf(const std::vector<std::size_t>& sizes, const LayerOptions& options) {
  if (sizes.size() != 3)
    throw UsageError(
        fmt::format("rbf: got {} layer sizes, but it needs 3: inputs, radial neurons, outputs", sizes.size()));
  if (options.normalise) throw UsageError("rbf: radial neurons take no layer normalisation");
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
  return normalised(std::move(network), options);
}

Network autoencoder(const std::vector<std::size_t>& sizes, const LayerOptions& options, bool tied) {
  if (sizes.size() < 2) throw UsageError("autoencoder: it needs at least two sizes, from the inputs to the code");
  std::vector<std::size_t> both_ways = sizes;
  both_ways.insert(both_ways.end(), sizes.rbegin() + 1, sizes.rend());
  Network network = chained(layers({"autoencoder", 3, "sigmoid", "sigmoid"}, both_ways, options));
  for (std::size_t e = 0; tied && e + 1 < sizes.size(); ++e) {
    Links& back = network.links[network.links.size() - 1 - e];
    back.shares = e;
    back.transposed = true;
  }
  network.unsupervised = true;
  return normalised(std::move(network), options);
}

Network cnn(std::array<std::size_t, 3> image, const std::vector<MapLayer>& maps, const std::vector<std::size_t>& sizes,
            const LayerOptions& options) {
  const auto convolutions = static_cast<std::size_t>(std::ranges::count(maps, Pool::none, &MapLayer::pool));
  std::vector<std::size_t> weighted(1 + convolutions, 1);
  weighted.insert(weighted.end(), sizes.begin(), sizes.end());
  const std::string_view last = sizes.empty() ? "relu" : sizes.back() == 1 ? "sigmoid" : "softmax";
  const std::vector<Neurons> activated = layers({"cnn", 2, "relu", last}, weighted, options).neurons;

  Extent grid{image[0], image[1]};
  std::size_t channels = image[2];
  Network network{.neurons = {{.name = "input", .size = map_size(grid, channels), .grid = grid}}, .trainer = "adam"};
  std::size_t layer = 0;
  for (const MapLayer& map : maps) {
    const bool pools = map.pool != Pool::none;
    Neurons group = pools ? Neurons{.bias = false} : activated[++layer];
    group.name = pools ? fmt::format("pooling{}", network.neurons.size() - layer) : fmt::format("convolution{}", layer);
    try {
      group.grid = grid = map.window.places(grid);
      group.size = map_size(grid, channels = pools ? channels : map.channels);
    } catch (const Error& error) {
      throw UsageError(fmt::format("cnn: {}: {}", group.name, error.what()));
    }
    network.links.push_back(
        {.from = network.neurons.back().name, .to = group.name, .window = map.window, .pool = map.pool});
    network.neurons.push_back(std::move(group));
  }
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    network.neurons.push_back(activated[++layer]);
    if (i + 1 < sizes.size())
      network.neurons.back().name = sizes.size() == 2 ? "hidden" : fmt::format("hidden{}", i + 1);
    link(network, network.neurons.size() - 2, network.neurons.size() - 1);
  }
  network.inputs = {"input"};
  network.outputs = {network.neurons.back().name};
  return normalised(std::move(network), options);
}

Network conv_autoencoder(std::array<std::size_t, 3> image, const std::vector<MapLayer>& maps,
                         const LayerOptions& options, CodeOptions code) {
  if (maps.empty() || std::ranges::any_of(maps, [](const MapLayer& map) { return map.pool != Pool::none; }))
    throw UsageError("autoencoder: it needs convolutions, and cannot undo a pooling; shrink a map with a stride");
  Network network = cnn(image, maps, {});
  for (std::size_t e = maps.size(); e-- > 0;) {
    Neurons group = network.neurons[e];
    group.name = e == 0 ? "output" : fmt::format("decoded{}", e);
    Links back{.from = network.neurons.back().name, .to = group.name, .window = maps[e].window, .transposed = true};
    if (code.tied) back.shares = e;
    network.links.push_back(std::move(back));
    network.neurons.push_back(std::move(group));
  }
  const std::vector<std::size_t> ones(network.neurons.size(), 1);
  const std::vector<Neurons> activated = layers({"autoencoder", 3, "relu", "linear"}, ones, options).neurons;
  for (std::size_t g = 1; g < activated.size(); ++g) network.neurons[g].activation = activated[g].activation;
  if (code.winners) {
    Neurons& middle = network.neurons[maps.size()];
    middle.formula = fmt::format("code = {}; code if code == map_max(code) else 0",
                                 topologies::call_of(middle.activation.front(), "potential"));
    middle.activation.clear();
  }
  network.outputs = {"output"};
  network.unsupervised = true;
  return normalised(std::move(network), options);
}

}  // namespace fascicle
