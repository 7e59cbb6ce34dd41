// neat-python's genomes and networks as a Network. The Python package and the reader of exported JSON share this.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fascicle/network.hpp"
#include "formats/io/json.hpp"

namespace fascicle::formats {

/// What a version of neat-python does with a node that no input reaches, in a feed-forward network.
enum class Unreached : std::uint8_t {
  blocking,   ///< 0.92 evaluates neither it nor any node after it
  dropped,    ///< 1.0 leaves out its connections, unless it is an output, which blocks
  evaluated,  ///< from 1.1 on it responds to its bias
  decided     ///< neat-python has made the network already, and evaluates just the nodes that it lists
};

struct NeatDialect {
  std::vector<int> inputs;
  std::vector<int> outputs;
  bool recurrent = false;
  Unreached unreached = Unreached::evaluated;
};

struct NeatConnection {
  long source = 0;
  long target = 0;
  double weight = 0;
  bool enabled = true;
};

struct NeatFunction {
  std::string name;      ///< the user's
  std::string built_in;  ///< the name of neat-python's own function that it is; empty for any other
};

struct NeatGene {
  NeatFunction activation;
  NeatFunction aggregation;
  double bias = 0;
  double response = 1;
};

/// Gives nothing for a node that is not listed.
using NeatGenes = std::function<std::optional<NeatGene>(long key)>;

/// Has only the nodes that an output depends on, and asks for no other's gene.
[[nodiscard]] Network neat_network(const NeatDialect& dialect, std::span<const NeatConnection> connections,
                                   const NeatGenes& gene_of);

/// Whether this is what `neat.export.export_network_json` writes.
[[nodiscard]] bool is_neat_export(Json root);
[[nodiscard]] Network neat_from_json(Json root);

}  // namespace fascicle::formats
