// Names the layers that the output depends on, and makes groups and links of them.
#include <cmath>
#include <limits>
#include <map>

#include "engine/runtime/fail.hpp"
#include "formats/onnx/import/layer.hpp"

namespace fascicle::formats::onnx {
namespace {

// About what compiling a network takes.
constexpr std::size_t bytes_per_neuron = 40;
constexpr std::size_t bytes_per_pair = 40;

bool has_own_weights(const Layer& layer) {
  return std::ranges::any_of(layer.entries, [](const Entry& entry) { return !entry.frozen && !entry.weights.empty(); });
}

std::string role_of(const Layer& layer) {
  if (layer.kind == Layer::Kind::input) return "input";
  if (layer.is_windowed()) return has_own_weights(layer) ? "convolution" : "pooling";
  if (has_own_weights(layer) || !layer.is_linear()) return "hidden";
  return layer.entries.empty() ? "constant" : "glue";
}

/// The names are those that the short forms give. None comes from the file, since formulas contain them.
std::map<int, std::string> group_names(const Layers& layers, const List<int>& kept, int output) {
  std::map<std::string, int> totals;
  for (const int number : kept) totals[role_of(layers[number])] += number == output ? 0 : 1;
  std::map<std::string, int> counts;
  std::map<int, std::string> names;
  for (const int number : kept) {
    const std::string role = role_of(layers[number]);
    const bool alone = totals[role] == 1 && (role == "input" || role == "hidden");
    names[number] = number == output ? "output" : alone ? role : role + std::to_string(++counts[role]);
  }
  return names;
}

Neurons group_of(const Layer& layer, const std::string& name) {
  Neurons group{.name = name, .size = layer.size(), .gather = layer.gather, .grid = layer.grid.value_or(Extent{1, 1})};
  if (layer.kind == Layer::Kind::input) return group;
  if (layer.activation != Activation()) group.activation = {layer.activation};
  group.bias = has_own_weights(layer) || layer.has_biases();
  group.frozen = group.bias && !has_own_weights(layer);
  const std::size_t biases = !group.bias ? 0 : layer.is_windowed() ? layer.channels() : layer.size();
  for (std::size_t i = 0; i < biases; ++i) {
    if (std::isnan(layer.biases[i])) engine::fail("a bias is not a number");
    // Masks and paddings use infinities, which our files cannot hold.
    constexpr double largest = std::numeric_limits<float>::max();
    group.biases.push_back(float(std::clamp(layer.biases[i], -largest, largest)));
  }
  return group;
}

Links links_of(const Entry& entry) {
  if (!std::ranges::all_of(entry.weights, [](float weight) { return std::isfinite(weight); })) {
    engine::fail("a weight is not finite");
  }
  Allowance::take(bytes_per_pair * entry.pairs.size() + sizeof(float) * entry.weights.size());
  Links links{.weights = {entry.weights.begin(), entry.weights.end()},
              .window = entry.window,
              .pool = entry.pool,
              .frozen = entry.frozen};
  if (!entry.pairs.empty()) links.pairs.emplace(entry.pairs.begin(), entry.pairs.end());
  return links;
}

/// Entries share their weights if those come from one tensor of the file and are still the same.
class WeightSharing {
 public:
  void consider(Network& network, int origin, std::size_t sources) {
    Links& links = network.links.back();
    if (origin == 0 || links.pairs) return;
    const std::string_view bytes(reinterpret_cast<const char*>(links.weights.data()),
                                 links.weights.size() * sizeof(float));
    const Extent size = links.window ? links.window->size : Extent{};
    const Key key{std::size_t(origin), sources, size[0], size[1], std::hash<std::string_view>()(bytes)};
    const auto [owner, is_new] = owners_.emplace(key, network.links.size() - 1);
    if (is_new || network.links[owner->second].weights != links.weights) return;
    links.shares = owner->second;
    links.weights = {};
  }

 private:
  using Key = std::array<std::size_t, 5>;
  std::map<Key, std::size_t> owners_;
};

}  // namespace

Network to_network(Layers layers, int output) {
  const List<int> uses = count_uses(layers, output);
  List<int> kept;
  for (int number = 0; number < std::ssize(layers); ++number) {
    const Layer::Kind kind = layers[number].kind;
    if (kind == Layer::Kind::input || (kind == Layer::Kind::ordinary && uses[number] > 0)) kept.push_back(number);
  }
  const std::map<int, std::string> names = group_names(layers, kept, output);
  const auto is_delayed = [&](int number) { return layers[number].kind == Layer::Kind::delayed; };
  const auto name_of = [&](int number) { return names.at(is_delayed(number) ? layers[number].source : number); };

  Network network{.outputs = {"output"}};
  WeightSharing sharing;
  for (const int number : kept) {
    Layer& layer = layers[number];
    Allowance::take(bytes_per_neuron * layer.size());
    Neurons& group = network.neurons.emplace_back(group_of(layer, names.at(number)));
    group.formula = layer.formula;
    for (const int read : layer.reads) {
      replace_all(group.formula, reference_to(read), name_of(read) + (is_delayed(read) ? "[-1]" : ""));
    }
    for (Entry& entry : layer.entries) {
      Links& links = network.links.emplace_back(links_of(entry));
      links.from = name_of(entry.from);
      links.to = group.name;
      links.delay = is_delayed(entry.from) ? 1 : 0;
      sharing.consider(network, entry.origin, entry.window ? layers[entry.from].channels() : layers[entry.from].size());
      if (entry.window) network.trainer = "adam";
      entry = {};  // frees its weights
    }
    if (layer.kind != Layer::Kind::input) continue;
    network.inputs.push_back(group.name);
    for (const Scale& scale : layer.scaling) network.input_scaling.push_back(scale.factor == 0 ? Scale() : scale);
  }
  if (std::ranges::count(network.input_scaling, Scale()) == std::ssize(network.input_scaling)) {
    network.input_scaling = {};
  }
  network.output_scaling.assign(layers[output].scaling.begin(), layers[output].scaling.end());
  return network;
}

}  // namespace fascicle::formats::onnx
