#include "tests/support/random_graphs.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <random>
#include <string>

namespace fascicle::test {
namespace {

using Pairs = std::vector<std::array<std::uint32_t, 2>>;

class GraphMaker {
 public:
  explicit GraphMaker(const GraphOptions& options) : options_(options), random_(options.seed), kinds_(activations()) {
    std::erase_if(kinds_, [&](const Activation& a) {
      // The unbounded and the steep ones would make a deep graph too ill-conditioned to compare.
      const std::array wild{"elu", "softplus", "reciprocal", "log", "exp", "abs", "square", "cube"};
      return a.kind == "softmax" || std::ranges::count(wild, a.kind) > 0 ||
             ((a.kind == "step" || a.kind == "cutoff") && !options.steps);
    });
  }

  Network make() {
    const bool odd = options_.seed % 2 == 1;
    network_.neurons = {{.name = "x", .size = between(2, 5)}, {.name = "z", .size = between(1, 3)}};
    network_.neurons.push_back({.name = "constant", .size = 2, .activation = {"tanh"}});
    add_fed({.name = "radial", .size = between(1, 5), .activation = {"gaussian"}, .bias = false},
            odd ? Gather::distance : Gather::sum);
    std::array gathers{Gather::sum, Gather::product, Gather::min, Gather::max};
    std::ranges::shuffle(gathers, random_);
    for (const Gather gather : gathers) {
      Activation activation = varied(kinds_[between(0, kinds_.size() - 1)]);
      if (gather == Gather::product) activation.parameters["limit"] = 1.5F;  // or a loop through it explodes
      add_fed(
          {.name = "g" + std::to_string(network_.neurons.size()), .size = between(1, 6), .activation = {activation}},
          odd ? gather : Gather::sum);
    }
    if (options_.small) {
      for (const char* name : {"mixed", "left", "right"}) add_fed({.name = name, .size = 2, .activation = {"tanh"}});
    } else {
      add_every_kind();
      add_tangle();
    }
    add_fed({.name = "soft", .size = between(2, 5), .activation = {"softmax"}});
    add_output();
    add_fed({.name = "unread", .size = 2});
    if (options_.delays) add_delays();

    network_.inputs = {"z", "x"};
    network_.outputs = {"soft", "y", "z", network_.neurons[between(3, 10)].name};
    if (odd) add_scaling();
    std::ranges::shuffle(network_.neurons, random_);
    std::ranges::shuffle(network_.links, random_);
    return network_;
  }

 private:
  std::size_t between(std::size_t low, std::size_t high) { return std::uniform_int_distribution(low, high)(random_); }
  float real(float low, float high) { return std::uniform_real_distribution(low, high)(random_); }
  bool one_in(std::size_t count) { return between(1, count) == 1; }

  Activation varied(const Activation& usual) {
    Activation activation(usual.kind);
    for (const auto& [name, value] : usual.parameters)
      if (std::isfinite(value) && !one_in(4)) activation.parameters[name] = value + real(-0.4F, 0.4F);
    if (usual.kind == "step" && one_in(2)) activation.parameters["radius"] = real(0.1F, 0.5F);
    if (one_in(3)) activation.parameters["limit"] = real(0.6F, 1.5F);
    return activation;
  }

  void link(const Neurons& from, const Neurons& to, std::size_t delay = 0) {
    Links links{.from = from.name, .to = to.name, .delay = delay};
    if (one_in(2) || (to.gather == Gather::product && from.size > 2)) {
      Pairs& pairs = links.pairs.emplace(between(1, 2 * to.size));
      for (auto& [source, target] : pairs) {
        source = between(0, from.size - 1);
        target = between(0, to.size - 1);
      }
      pairs.push_back(pairs.front());
    }
    network_.links.push_back(links);
  }

  /// Adds a group that one or two of the groups so far feed.
  void add_fed(Neurons group, Gather gather = Gather::sum) {
    group.gather = gather;
    link(network_.neurons[between(0, 1)], group);
    if (!one_in(4)) link(network_.neurons[between(2, network_.neurons.size() - 1)], group);
    network_.neurons.push_back(group);
  }

  void add_every_kind() {
    Neurons group{.name = "mixed", .size = kinds_.size()};
    for (const Activation& kind : kinds_) group.activation.push_back(varied(kind));
    std::ranges::shuffle(group.activation, random_);
    add_fed(group);
  }

  /// Two groups that feed themselves and each other with no delay, and yet hold no cycle.
  void add_tangle() {
    const std::array<std::string, 2> names{"left", "right"};
    std::vector<std::array<std::uint32_t, 2>> order;  // [group, neuron]
    for (std::uint32_t group = 0; group < 2; ++group) {
      add_fed({.name = names[group], .size = between(2, 5), .activation = {group == 0 ? "tanh" : "elliot"}});
      for (std::uint32_t neuron = 0; neuron < network_.neurons.back().size; ++neuron) order.push_back({group, neuron});
    }
    std::erase_if(network_.links, [](const Links& links) { return links.from == "left"; });
    std::ranges::shuffle(order, random_);
    std::map<std::array<std::uint32_t, 2>, Pairs> by_groups;
    for (std::size_t later = 1; later < order.size(); ++later) {
      for (std::size_t count = between(1, 2); count > 0; --count) {
        const auto [group, neuron] = order[between(0, later - 1)];
        by_groups[{group, order[later][0]}].push_back({neuron, order[later][1]});
      }
    }
    for (const auto& [ends, pairs] : by_groups)
      network_.links.push_back({.from = names[ends[0]], .to = names[ends[1]], .pairs = pairs});
  }

  /// Every neuron so far reaches the output, so that no fault can hide.
  void add_output() {
    const Neurons output{.name = "y", .size = between(1, 3)};
    for (const Neurons& group : network_.neurons) network_.links.push_back({.from = group.name, .to = output.name});
    network_.neurons.push_back(output);
  }

  void add_delays() {
    const std::vector<Neurons>& groups = network_.neurons;
    for (const std::size_t delay : {std::size_t{1}, std::size_t{1}, std::size_t{2}, between(1, 4)})
      link(groups[between(0, groups.size() - 2)], groups[between(3, groups.size() - 2)], delay);
    link(network_.group("left"), network_.group("left"), 1);
  }

  void add_scaling() {
    const auto scale = [&](bool log) { return Scale{real(-0.5F, 0.5F), real(0.5F, 1.5F), real(-0.3F, 0.3F), log}; };
    for (std::size_t i = 0; i < network_.input_count(); ++i) network_.input_scaling.push_back(scale(one_in(3)));
    for (std::size_t i = 0; i < network_.output_count(); ++i) network_.output_scaling.push_back(scale(false));
  }

  GraphOptions options_;
  std::mt19937_64 random_;
  std::vector<Activation> kinds_;
  Network network_;
};

}  // namespace

Network random_graph(const GraphOptions& options) { return GraphMaker(options).make(); }

Network as_bare_list(const Network& layered, std::uint64_t seed) {
  const std::vector<Neurons>& layers = layered.neurons;
  Neurons rest{.name = "rest", .activation = layers.back().activation};
  std::map<std::string, std::pair<std::string, std::size_t>> place;  // a layer's group, and where it starts there
  for (const Neurons& layer : layers) {
    const bool kept = &layer == &layers.front() || &layer == &layers.back();
    place[layer.name] = kept ? std::pair(layer.name, std::size_t{0}) : std::pair(rest.name, rest.size);
    if (!kept) rest.size += layer.size;
  }
  std::map<std::pair<std::string, std::string>, Pairs> by_groups;
  for (const Links& links : layered.links) {
    const auto& [from, first_source] = place[links.from];
    const auto& [to, first_target] = place[links.to];
    for (std::uint32_t source = first_source; source < first_source + layered.group(links.from).size; ++source)
      for (std::uint32_t target = first_target; target < first_target + layered.group(links.to).size; ++target)
        by_groups[{from, to}].push_back({source, target});
  }
  Network bare{.neurons = {layers.front(), rest, layers.back()}, .inputs = layered.inputs, .outputs = layered.outputs};
  std::mt19937_64 random(seed);
  for (auto& [ends, pairs] : by_groups) {
    std::ranges::shuffle(pairs, random);
    bare.links.push_back({.from = ends.first, .to = ends.second, .pairs = pairs});
  }
  return bare;
}

std::vector<float> uniform(std::size_t count, std::uint64_t seed, float low, float high) {
  std::mt19937_64 random(seed);
  std::vector<float> values(count);
  std::ranges::generate(values, [&] { return std::uniform_real_distribution(low, high)(random); });
  return values;
}

std::vector<float> random_parameters(const Network& network, std::size_t instances, std::uint64_t seed) {
  const auto count = [&](const Links& links) -> std::size_t {
    const Neurons& from = network.group(links.from);
    const Neurons& to = network.group(links.to);
    if (links.shares || links.pool != Pool::none) return 0;
    if (links.window) return to.channels() * links.window->size[0] * links.window->size[1] * from.channels();
    return links.pairs ? links.pairs->size() : from.size * to.size;
  };
  std::map<std::string, float> fan_in;
  for (const Links& links : network.links) {
    const Neurons& to = network.group(links.to);
    if (to.gather == Gather::sum)
      fan_in[to.name] += float(count(links)) / float(links.window ? to.channels() : to.size);
  }
  std::vector<float> ranges;
  for (const Links& links : network.links)
    ranges.insert(ranges.end(), count(links), 1.5F / std::sqrt(std::max(1.0F, fan_in[links.to])));
  ranges.resize(network.parameter_count(), 0.5F);

  std::vector<float> parameters = uniform(instances * ranges.size(), seed);
  for (std::size_t i = 0; i < parameters.size(); ++i) parameters[i] *= ranges[i % ranges.size()];
  return parameters;
}

}  // namespace fascicle::test
