// A neat-python node gives activation(bias + response * aggregation(weight * signal)). Here the response and a mean's
// divisor are folded into the weights, and the nodes are grouped by the gather that is left.
// The engine has no gather for `median` and `maxabs`, so those are built from further neurons.
#include "formats/models/neat.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <numeric>
#include <ranges>
#include <tuple>
#include <unordered_map>

#include "fascicle/error.hpp"
#include "formats/io/text.hpp"

namespace fascicle::formats {
namespace {

enum class Aggregation : std::uint8_t { sum, product, min, max, mean, median, maxabs };

const std::map<std::string, Aggregation>& neat_aggregations() {
  using enum Aggregation;
  static const std::map<std::string, Aggregation> all{{"sum", sum},      {"product", product}, {"min", min},
                                                      {"max", max},      {"mean", mean},       {"median", median},
                                                      {"maxabs", maxabs}};
  return all;
}

const std::map<std::string, Activation>& neat_activations() {
  static const std::map<std::string, Activation> all{
      {"sigmoid", {"sigmoid", {{"slope", 5}, {"limit", 12}}}},
      {"tanh", {"tanh", {{"slope", 2.5F}}}},
      {"sin", {"sine", {{"slope", 5}, {"limit", 12}}}},
      {"gauss", {"gaussian", {{"width", 0.4472135954999579F}, {"limit", 3.4F}}}},  // 1 / sqrt(5)
      {"relu", "relu"},
      {"elu", "elu"},
      {"lelu", {"leaky_relu", {{"leak", 0.005F}}}},
      {"selu", {"elu", {{"alpha", 1.6732632423543772F}, {"scale", 1.0507009873554805F}}}},
      {"softplus", {"softplus", {{"slope", 5}, {"limit", 12}}}},
      {"identity", "linear"},
      {"clamped", {"linear", {{"limit", 1}}}},
      {"inv", "reciprocal"},
      {"log", {"log", {{"least", 1e-7F}}}},
      {"exp", {"exp", {{"limit", 60}}}},
      {"abs", "abs"},
      {"hat", {"trapezoid", {{"a", -1}, {"b", 0}, {"c", 0}, {"d", 1}}}},
      {"square", "square"},
      {"cube", "cube"}};
  return all;
}

class NeatTranslator {
 public:
  NeatTranslator(const NeatDialect& dialect, std::span<const NeatConnection> connections, const NeatGenes& gene_of)
      : dialect_(dialect), connections_(connections), gene_of_(gene_of) {}

  Network translate() {
    read_connections();
    const std::size_t first_output = dialect_.inputs.size();
    const std::size_t first_hidden = first_output + dialect_.outputs.size();
    if (dialect_.unreached == Unreached::dropped) drop_unreached(first_hidden);
    for (std::size_t n = first_output; n < first_hidden; ++n) trace(n);

    Network network{.neurons = {{.name = "input", .size = first_output}}, .inputs = {"input"}};
    std::map<Gather, std::size_t> hidden;
    for (std::size_t n = first_output; n < nodes_.size(); ++n) {
      Node& node = nodes_[n];
      if (node.visit == Node::unseen) continue;
      Neuron neuron = node.made ? *node.made : fold(node);
      std::vector<Neurons>& groups = network.neurons;
      if (n >= first_hidden) {
        node.group = hidden.try_emplace(neuron.gather, groups.size()).first->second;
      } else {  // the outputs keep their order, so only neighbours share a group
        node.group = groups.size() - (n > first_output && groups.back().gather == neuron.gather ? 1 : 0);
      }
      if (node.group == groups.size()) {
        groups.push_back({fmt::format("{}{}", n < first_hidden ? "output" : "hidden", node.group)});
        groups.back().gather = neuron.gather;
        if (n < first_hidden) network.outputs.push_back(groups.back().name);
      }
      Neurons& group = groups[node.group];
      node.place = group.size++;
      group.activation.push_back(std::move(neuron.activation));
      group.biases.push_back(static_cast<float>(neuron.bias));
    }
    for (Neurons& group : network.neurons) {
      std::vector<Activation>& all = group.activation;
      if (std::ranges::adjacent_find(all, std::not_equal_to()) == all.end() && !all.empty()) all = {all.front()};
    }
    add_links(network);
    return network;
  }

 private:
  struct Connection {
    std::size_t source = 0;  ///< among the nodes
    double weight = 1;
    bool delayed = false;
  };

  /// A node's own part of a group.
  struct Neuron {
    Gather gather = Gather::sum;
    Activation activation{};
    double bias = 0;
  };

  struct Node {
    long key = 0;
    std::vector<Connection> incoming{};  ///< the enabled ones
    enum : std::uint8_t { unseen, open, done } visit = unseen;
    bool silent = false;  ///< neat-python never evaluates it, so it stays 0
    std::size_t group = 0;
    std::uint32_t place = 0;       ///< in its group
    std::optional<Neuron> made{};  ///< if it is a part of another node's aggregation
  };

  std::size_t node_of(long key) {
    const auto [found, added] = numbers_.try_emplace(key, nodes_.size());
    if (added) nodes_.push_back({key});
    return found->second;
  }

  /// In a recurrent network a node reads this step's inputs, and the last step's nodes.
  void read_connections() {
    for (const int key : dialect_.inputs) {
      const std::size_t n = node_of(key);
      nodes_[n] = {.key = key, .visit = Node::done, .place = static_cast<std::uint32_t>(n)};
    }
    for (const int key : dialect_.outputs) node_of(key);
    if (nodes_.size() != dialect_.inputs.size() + dialect_.outputs.size())
      throw Error("the inputs and outputs repeat a key");
    for (const NeatConnection& connection : connections_) {
      if (!connection.enabled) continue;
      const std::size_t source = node_of(connection.source);
      const bool delayed = dialect_.recurrent && source >= dialect_.inputs.size();
      nodes_[node_of(connection.target)].incoming.push_back({source, connection.weight, delayed});
    }
  }

  /// For a recurrent network neat-python 1.0 follows disabled connections too.
  std::vector<bool> reached_from_inputs() {
    std::unordered_multimap<std::size_t, std::size_t> targets;
    for (const NeatConnection& connection : connections_) {
      if (dialect_.recurrent || connection.enabled)
        targets.emplace(node_of(connection.source), node_of(connection.target));
    }
    std::vector<bool> reached(nodes_.size());
    std::vector<std::size_t> stack(dialect_.inputs.size());
    std::iota(stack.begin(), stack.end(), 0);
    while (!stack.empty()) {
      const std::size_t n = stack.back();
      stack.pop_back();
      if (reached[n]) continue;
      reached[n] = true;
      for (auto [next, end] = targets.equal_range(n); next != end; ++next) stack.push_back(next->second);
    }
    return reached;
  }

  /// Removes the connections that neat-python 1.0 ignores: those from a hidden node that no input reaches, and in a
  /// recurrent network only those between two such nodes.
  void drop_unreached(std::size_t first_hidden) {
    const std::vector<bool> reached = reached_from_inputs();
    const auto dropped = [&](std::size_t n) { return n >= first_hidden && !reached[n]; };
    for (std::size_t n = 0; n < nodes_.size(); ++n) {
      if (dialect_.recurrent && !dropped(n)) continue;
      std::erase_if(nodes_[n].incoming, [&](Connection c) { return dropped(c.source); });
    }
  }

  /// Visits all that an output depends on. A feed-forward network skips the nodes on a cycle, and those after a node
  /// that it skips. Nodes with no connections are skipped by a recurrent network, and before 1.1 by any.
  void trace(std::size_t output) {
    std::vector<std::pair<std::size_t, std::size_t>> stack;  // a node, and how many of its sources are visited
    if (nodes_[output].visit == Node::unseen) stack.emplace_back(output, 0);
    while (!stack.empty()) {
      auto& [n, visited] = stack.back();
      Node& node = nodes_[n];
      node.visit = Node::open;
      if (visited < node.incoming.size()) {
        const std::size_t source = node.incoming[visited++].source;
        if (nodes_[source].visit == Node::unseen) stack.emplace_back(source, 0);
        continue;
      }
      node.silent = is_silent(node);
      node.visit = Node::done;
      stack.pop_back();
    }
  }

  [[nodiscard]] bool is_silent(const Node& node) const {
    if (dialect_.unreached == Unreached::decided) return !gene_of_(node.key);
    const auto waits = [&](Connection c) { return nodes_[c.source].visit == Node::open || nodes_[c.source].silent; };
    return node.incoming.empty() ? dialect_.recurrent || dialect_.unreached != Unreached::evaluated
                                 : !dialect_.recurrent && std::ranges::any_of(node.incoming, waits);
  }

  template <typename Function>
  static Function named(const std::map<std::string, Function>& known, const Node& node, const NeatFunction& function,
                        std::string_view kind) {
    if (const auto found = known.find(function.built_in); found != known.end()) return found->second;
    throw Error(
        fmt::format("node {} has the {} {}; of neat-python's own, and not one that replaces them, fascicle has {}",
                    node.key, kind, quote(function.name), fmt::join(std::views::keys(known), ", ")));
  }

  /// Returns a connection of weight 1 from the new neuron.
  Connection add_neuron(Gather gather, Activation activation, std::vector<Connection> incoming) {
    nodes_.push_back(
        {.incoming = std::move(incoming), .visit = Node::done, .made = Neuron{gather, std::move(activation)}});
    return {nodes_.size() - 1};
  }

  /// The middle term or the middle two, from Batcher's odd-even merge sort.
  std::vector<Connection> middle_terms(std::vector<Connection> terms) {
    const std::size_t n = terms.size();
    for (std::size_t run = 1; run < n; run *= 2) {
      for (std::size_t gap = run; gap > 0; gap /= 2) {
        for (std::size_t start = gap % run; start + gap < n; start += 2 * gap) {
          for (std::size_t i = start; i < std::min(start + gap, n - gap); ++i) {
            if (i / (2 * run) != (i + gap) / (2 * run)) continue;
            const std::vector pair{terms[i], terms[i + gap]};
            terms[i] = add_neuron(Gather::min, "linear", pair);
            terms[i + gap] = add_neuron(Gather::max, "linear", pair);
          }
        }
      }
    }
    return {terms.begin() + std::ptrdiff_t((n - 1) / 2), terms.begin() + std::ptrdiff_t(n / 2 + 1)};
  }

  /// The term that is furthest from 0, and of equals the first, as Python's `max` takes it.
  Connection largest_term(std::span<const Connection> terms) {
    if (terms.size() == 1) return terms[0];
    const Connection left = largest_term(terms.first(terms.size() / 2));
    const Connection right = largest_term(terms.subspan(terms.size() / 2));
    const std::vector<Connection> lead{add_neuron(Gather::sum, "abs", {left}),
                                       {add_neuron(Gather::sum, "abs", {right}).source, -1}};
    const Connection left_wins = add_neuron(Gather::sum, "step", lead);
    const Connection right_wins = add_neuron(Gather::sum, {"step", {{"low", 1}, {"high", 0}}}, lead);
    return add_neuron(Gather::sum, "linear",
                      {add_neuron(Gather::product, "linear", {left, left_wins}),
                       add_neuron(Gather::product, "linear", {right, right_wins})});
  }

  Neuron fold(Node& node) {
    std::vector<Connection>& incoming = node.incoming;
    if (node.silent) {
      incoming.clear();
      return {};
    }
    const std::optional<NeatGene> gene = gene_of_(node.key);
    if (!gene) throw Error(fmt::format("node {} is needed for an output, but is not among its nodes", node.key));
    const Aggregation aggregation = named(neat_aggregations(), node, gene->aggregation, "aggregation");
    const double response = gene->response;
    Neuron neuron{Gather::sum, named(neat_activations(), node, gene->activation, "activation"), gene->bias};

    if (aggregation == Aggregation::median && incoming.size() > 2) incoming = middle_terms(incoming);
    if (aggregation == Aggregation::maxabs && incoming.size() > 1) incoming = {largest_term(incoming)};
    if (aggregation == Aggregation::product) {
      if (incoming.empty()) neuron.bias += response;  // a product of nothing is 1
      if (!incoming.empty()) incoming.front().weight *= response;
      neuron.gather = Gather::product;
    } else {
      const bool averages = aggregation == Aggregation::mean || aggregation == Aggregation::median;
      const double factor = averages ? response / static_cast<double>(incoming.size()) : response;
      for (Connection& connection : incoming) connection.weight *= factor;
    }
    if (aggregation == Aggregation::min || aggregation == Aggregation::max) {
      neuron.gather = (aggregation == Aggregation::min) == (response >= 0) ? Gather::min : Gather::max;
    }
    if (incoming.size() < 2) neuron.gather = Gather::sum;
    return neuron;
  }

  void add_links(Network& network) const {
    std::map<std::tuple<std::size_t, std::size_t, bool>, Links> entries;
    for (const Node& node : nodes_ | std::views::drop(dialect_.inputs.size())) {
      if (node.visit == Node::unseen) continue;
      for (const auto& [n, weight, delayed] : node.incoming) {
        Links& entry = entries[{node.group, nodes_[n].group, delayed}];
        if (!entry.pairs) entry.pairs.emplace();
        entry.pairs->push_back({nodes_[n].place, node.place});
        entry.weights.push_back(static_cast<float>(weight));
      }
    }
    for (auto& [key, entry] : entries) {
      const auto [to, from, delayed] = key;
      entry.to = network.neurons[to].name;
      entry.from = network.neurons[from].name;
      entry.delay = delayed ? 1 : 0;
      network.links.push_back(entry);  // a copy has no spare capacity
    }
  }

  const NeatDialect& dialect_;
  std::span<const NeatConnection> connections_;
  const NeatGenes& gene_of_;
  std::deque<Node> nodes_;  ///< the inputs, the outputs, and the rest. They stay in place when more are added
  std::unordered_map<long, std::size_t> numbers_;
};

}  // namespace

Network neat_network(const NeatDialect& dialect, std::span<const NeatConnection> connections,
                     const NeatGenes& gene_of) {
  return NeatTranslator(dialect, connections, gene_of).translate();
}

}  // namespace fascicle::formats
