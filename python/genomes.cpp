// Reads neat-python's genomes where they lie, which is much faster than copying them in Python first.
#include "python/genomes.hpp"

#include <fmt/format.h>

#include "formats/models/neat.hpp"
#include "python/calls.hpp"

namespace fascicle::formats {

constexpr std::string_view choices(Unreached) { return "blocking, dropped, evaluated, decided"; }

}  // namespace fascicle::formats

namespace fascicle::python {

/// What a config says of its genomes. The maps take its names for functions to those of neat-python's own.
struct Dialect {
  std::vector<int> inputs;
  std::vector<int> outputs;
  bool recurrent = false;
  formats::Unreached unreached = formats::Unreached::evaluated;
  std::map<std::string, std::string> activations;
  std::map<std::string, std::string> aggregations;
};
FASCICLE_RECORD(Dialect, inputs, outputs, recurrent, unreached, activations, aggregations);

namespace {

class Translator {
 public:
  explicit Translator(nb::handle dialect) { read({dialect, "config"}, dialect_); }

  /// A network that neat-python has made comes in the shape of a genome, with a dialect of its own.
  [[nodiscard]] Network network_of(nb::handle genome) const {
    if (!nb::hasattr(genome, "connections")) Given{genome, "each genome"}.refuse("one of neat-python's");
    std::optional<Dialect> own;
    read({nb::getattr(genome, "_fascicle_dialect", nb::none()), "network"}, own);
    if (!own && !dialect_) throw nb::type_error("a genome needs its neat.Config");
    const Dialect& dialect = own ? *own : *dialect_;
    try {
      return formats::neat_network({dialect.inputs, dialect.outputs, dialect.recurrent, dialect.unreached},
                                   connections_of(genome), [&](long key) { return gene_of(genome, key, dialect); });
    } catch (const Error& error) {
      const nb::str key(nb::getattr(genome, "key", nb::none()));
      throw Error(fmt::format("genome {}: {}", key.c_str(), error.what()));
    }
  }

 private:
  [[nodiscard]] std::vector<formats::NeatConnection> connections_of(nb::handle genome) const {
    std::vector<formats::NeatConnection> connections;
    for (const auto [key, gene] : nb::dict(genome.attr("connections"))) {
      connections.push_back({nb::cast<long>(key[0]), nb::cast<long>(key[1]), nb::cast<double>(gene.attr(weight_)),
                             static_cast<bool>(nb::bool_(gene.attr(enabled_)))});
    }
    return connections;
  }

  [[nodiscard]] std::optional<formats::NeatGene> gene_of(nb::handle genome, long key, const Dialect& dialect) const {
    const nb::object gene = genome.attr(genes_).attr(get_)(key);
    if (gene.is_none()) return std::nullopt;
    const auto named = [&](const nb::str& kind, const std::map<std::string, std::string>& built_in) {
      const std::string name = nb::str(nb::object(gene.attr(kind))).c_str();
      const auto found = built_in.find(name);
      return formats::NeatFunction{name, found == built_in.end() ? "" : found->second};
    };
    return formats::NeatGene{named(activation_, dialect.activations), named(aggregation_, dialect.aggregations),
                             nb::cast<double>(gene.attr(bias_)), nb::cast<double>(gene.attr(response_))};
  }

  std::optional<Dialect> dialect_;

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
  module.def("genome_network", genome_network, nb::arg().none(), nb::arg().none())
      .def("genome_batch", genome_batch, nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace fascicle::python
