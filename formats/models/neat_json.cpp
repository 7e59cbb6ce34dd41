// The JSON that neat-python exports lists the nodes and connections that its network evaluates.
#include <fmt/format.h>

#include <cmath>
#include <map>

#include "fascicle/error.hpp"
#include "formats/io/text.hpp"
#include "formats/models/neat.hpp"

namespace fascicle::formats {
namespace {

int node_key(Json value) {
  constexpr float first_inexact = 0x1p24F;
  const float key = value.number();
  if (key != std::floor(key) || std::abs(key) >= first_inexact) value.fail("a node's key is a whole number below 2^24");
  return int(key);
}

std::vector<int> node_keys(Json list) {
  std::vector<int> keys;
  for (const Json& item : list.items()) keys.push_back(node_key(item));
  return keys;
}

NeatFunction neat_function(Json object) {
  const std::string& name = object["name"].text();
  return {name, object["custom"].boolean() ? "" : name};
}

}  // namespace

bool is_neat_export(Json root) { return root.is_object() && !root.find("fascicle") && root.find("network_type"); }

Network neat_from_json(Json root) {
  if (const Json version = root["format_version"]; !version.text().starts_with("1.")) {
    version.fail(fmt::format("this is version {} of neat-python's format, and this build reads version 1",
                             quote(version.text())));
  }
  const Json type = root["network_type"];
  if (type.text() != "feedforward" && type.text() != "recurrent") {
    type.fail(fmt::format("of neat-python's networks, feedforward and recurrent ones are read, and not {}",
                          quote(type.text())));
  }
  const NeatDialect dialect{node_keys(root["topology"]["input_keys"]), node_keys(root["topology"]["output_keys"]),
                            type.text() == "recurrent", Unreached::decided};
  std::map<long, NeatGene> genes;
  for (const Json& node : root["nodes"].items()) {
    const NeatGene gene{neat_function(node["activation"]), neat_function(node["aggregation"]), node["bias"].number(),
                        node["response"].number()};
    if (!genes.emplace(node_key(node["id"]), gene).second) node.fail("two nodes have this id");
  }
  std::vector<NeatConnection> connections;
  for (const Json& link : root["connections"].items()) {
    connections.push_back(
        {node_key(link["from"]), node_key(link["to"]), link["weight"].number(), link["enabled"].boolean()});
  }
  try {
    return neat_network(dialect, connections,
                        [&](long key) { return genes.contains(key) ? std::optional(genes.at(key)) : std::nullopt; });
  } catch (const Error& error) {
    root["nodes"].fail(error.what());
  }
}

}  // namespace fascicle::formats
