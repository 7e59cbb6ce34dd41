// A neat-python node gives activation(bias + response * aggregation(weight * signal)). Here the response and a mean's
// divisor are folded into the weights, and the nodes are grouped by the gather that is left.
#include "python/genomes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <span>
#include <unordered_map>

#include "python/calls.hpp"

namespace fascicle::python {

enum class Aggregation : std::uint8_t { sum, product, min, max, mean };
constexpr std::string_view choices(Aggregation) { return "sum, product, min, max, mean"; }

/// What a version of neat-python does with a node that no input reaches, in a feed-forward network.
enum class Unreached : std::uint8_t {
  blocking,  ///< 0.92 evaluates neither it nor any node after it
  dropped,   ///< 1.0 leaves out its connections, unless it is an output, which blocks
  evaluated  ///< from 1.1 on it responds to its bias
};
constexpr std::string_view choices(Unreached) { return "blocking, dropped, evaluated"; }

/// What a config says of its genomes. It has only those functions that we have too, by the config's names for them.
struct Dialect {
  std::vector<int> inputs;
  std::vector<int> outputs;
  bool recurrent = false;
  Unreached unreached = Unreached::evaluated;
  std::map<std::string, Activation> activations;
  std::map<std::string, Aggregation> aggregations;
};
FASCICLE_RECORD(Dialect, inputs, outputs, recurrent, unreached, activations, aggregations);

namespace {

struct Connection {
  std::size_t source = 0;  ///< among the nodes
  double weight = 0;
};

struct Node {
  long key = 0;
  std::vector<Connection> incoming{};  ///< the enabled ones
  enum : std::uint8_t { unseen, open, done } visit = unseen;
  bool silent = false;  ///< neat-python never evaluates it, so it stays 0
  std::size_t group = 0;
  std::uint32_t place = 0;  ///< in its group
};

/// A node's own part of a group.
struct Neuron {
  Gather gather = Gather::sum;
  Activation activation{};
  double bias = 0;
};

class Translator {
 public:
  explicit Translator(nb::handle dialect) { read({dialect, "config"}, dialect_); }

  Network network_of(nb::handle genome) {
    genome_ = genome;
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
      Neuron neuron = fold(node);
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
  std::size_t node_of(long key) {
    const auto [found, added] = numbers_.try_emplace(key, nodes_.size());
    if (added) nodes_.push_back({key});
    return found->second;
  }

  void read_connections() {
    nodes_.clear();
    numbers_.clear();
    for (const int key : dialect_.inputs) {
      const std::size_t n = node_of(key);
      nodes_[n] = {.key = key, .visit = Node::done, .place = static_cast<std::uint32_t>(n)};
    }
    for (const int key : dialect_.outputs) node_of(key);
    if (nodes_.size() != dialect_.inputs.size() + dialect_.outputs.size()) throw Error("the config repeats a key");
    if (!nb::hasattr(genome_, "connections")) Given{genome_, "each genome"}.refuse("one of neat-python's");
    for (const auto [key, gene] : nb::dict(genome_.attr("connections"))) {
      if (!nb::bool_(gene.attr(enabled_))) continue;
      const std::size_t source = node_of(nb::cast<long>(key[0]));
      const std::size_t target = node_of(nb::cast<long>(key[1]));
      nodes_[target].incoming.push_back({source, nb::cast<double>(gene.attr(weight_))});
    }
  }

  /// For a recurrent network neat-python 1.0 follows disabled connections too.
  std::vector<bool> reached_from_inputs() {
    std::unordered_multimap<std::size_t, std::size_t> targets;
    for (const auto [key, gene] : nb::dict(genome_.attr("connections"))) {
      if (!dialect_.recurrent && !nb::bool_(gene.attr(enabled_))) continue;
      targets.emplace(node_of(nb::cast<long>(key[0])), node_of(nb::cast<long>(key[1])));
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
      const auto waits = [&](Connection c) { return nodes_[c.source].visit == Node::open || nodes_[c.source].silent; };
      node.silent = node.incoming.empty() ? dialect_.recurrent || dialect_.unreached != Unreached::evaluated
                                          : !dialect_.recurrent && std::ranges::any_of(node.incoming, waits);
      node.visit = Node::done;
      stack.pop_back();
    }
  }

  template <typename Function>
  const Function& named(const std::map<std::string, Function>& known, const Node& node, nb::handle gene,
                        const nb::str& kind) const {
    const nb::str name(nb::object(gene.attr(kind)));
    if (const auto found = known.find(name.c_str()); found != known.end()) return found->second;
    std::vector<std::string_view> names;
    for (const auto& entry : known) names.push_back(entry.first);
    fail(node, fmt::format("has the {} \"{}\"; of neat-python's own, and not one that replaces them, fascicle has {}",
                           kind.c_str(), name.c_str(), fmt::join(names, ", ")));
  }

  [[noreturn]] void fail(const Node& node, const std::string& problem) const {
    const nb::str key(nb::getattr(genome_, "key", nb::none()));
    throw Error(fmt::format("genome {}: node {} {}", key.c_str(), node.key, problem));
  }

  Neuron fold(Node& node) const {
    std::vector<Connection>& incoming = node.incoming;
    if (node.silent) {
      incoming.clear();
      return {};
    }
    const nb::object gene = genome_.attr(genes_).attr(get_)(node.key);
    if (gene.is_none()) fail(node, "is needed for an output, but is not among its nodes");
    const Aggregation aggregation = named(dialect_.aggregations, node, gene, aggregation_);
    const auto response = nb::cast<double>(gene.attr(response_));
    Neuron neuron{Gather::sum, named(dialect_.activations, node, gene, activation_),
                  nb::cast<double>(gene.attr(bias_))};

    if (aggregation == Aggregation::product) {
      if (incoming.empty()) neuron.bias += response;  // a product of nothing is 1
      if (!incoming.empty()) incoming.front().weight *= response;
      neuron.gather = Gather::product;
    } else {
      const double factor =
          aggregation == Aggregation::mean ? response / static_cast<double>(incoming.size()) : response;
      for (Connection& connection : incoming) connection.weight *= factor;
    }
    if (aggregation == Aggregation::min || aggregation == Aggregation::max) {
      neuron.gather = (aggregation == Aggregation::min) == (response >= 0) ? Gather::min : Gather::max;
    }
    if (incoming.size() < 2) neuron.gather = Gather::sum;
    return neuron;
  }

  /// In a recurrent network a node reads this step's inputs, and the last step's nodes.
  void add_links(Network& network) const {
    std::map<std::pair<std::size_t, std::size_t>, Links> entries;
    for (const Node& node : std::span(nodes_).subspan(dialect_.inputs.size())) {
      if (node.visit == Node::unseen) continue;
      for (const auto& [n, weight] : node.incoming) {
        Links& entry = entries[{node.group, nodes_[n].group}];
        if (!entry.pairs) entry.pairs.emplace();
        entry.pairs->push_back({nodes_[n].place, node.place});
        entry.weights.push_back(static_cast<float>(weight));
      }
    }
    for (auto& [ends, entry] : entries) {
      entry.to = network.neurons[ends.first].name;
      entry.from = network.neurons[ends.second].name;
      entry.delay = dialect_.recurrent && ends.second != 0 ? 1 : 0;
      network.links.push_back(entry);  // a copy has no spare capacity
    }
  }

  Dialect dialect_;
  nb::handle genome_;
  std::vector<Node> nodes_;  ///< the inputs, the outputs, and the rest
  std::unordered_map<long, std::size_t> numbers_;

  static nb::str interned(const char* name) { return nb::steal<nb::str>(PyUnicode_InternFromString(name)); }
  const nb::str enabled_ = interned("enabled"), weight_ = interned("weight"), genes_ = interned("nodes"),
                get_ = interned("get"), bias_ = interned("bias"), response_ = interned("response"),
                activation_ = interned("activation"), aggregation_ = interned("aggregation");
};

nb::object genome_network(nb::handle genome, nb::handle dialect) {
  Network network = Translator(dialect).network_of(genome);
  return made(network);
}

MixedBatch genome_batch(nb::handle genomes, nb::handle dialect, nb::handle given) {
  const InCall in_call;
  BatchOptions options;
  read({given, "options"}, options);
  Translator translator(dialect);
  std::vector<Network> networks;
  for (const nb::handle genome : genomes) networks.push_back(translator.network_of(genome));
  return released(0, [&] { return MixedBatch(std::move(networks), options); });
}

}  // namespace

void define_genomes(nb::module_& module) {
  module.def("genome_network", genome_network, nb::arg().none(), nb::arg()).def("genome_batch", genome_batch);
}

}  // namespace fascicle::python
