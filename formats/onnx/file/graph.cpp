#include "formats/onnx/file/graph.hpp"

#include "engine/runtime/fail.hpp"
#include "formats/io/text.hpp"

namespace fascicle::formats::onnx {

const Attribute& Node::operator[](std::string_view attribute) const {
  static const Attribute missing;
  const auto found = attributes.find(attribute);
  return found == attributes.end() ? missing : found->second;
}

double Node::number(std::string_view attribute, double fallback) const {
  if (!has(attribute)) return fallback;
  const List<double>& numbers = (*this)[attribute].numbers;
  if (numbers.size() != 1) engine::fail("its attribute {} must be one number", attribute);
  return numbers[0];
}

Int Node::integer(std::string_view attribute, Int fallback) const {
  return to_integer(number(attribute, double(fallback)));
}

Dims Node::integers(std::string_view attribute) const {
  Dims values;
  for (const double value : (*this)[attribute].numbers) values.push_back(to_integer(value));
  return values;
}

std::string Node::text(std::string_view attribute, std::string_view fallback) const {
  const std::vector<std::string>& texts = (*this)[attribute].texts;
  return texts.empty() ? std::string(fallback) : texts[0];
}

const Graph& Node::graph(std::string_view attribute) const {
  if (!(*this)[attribute].graph) engine::fail("it lacks the graph {}", attribute);
  return *(*this)[attribute].graph;
}

std::set<std::string> Node::reads() const {
  std::set<std::string> names(inputs.begin(), inputs.end());
  for (const auto& [key, attribute] : attributes) {
    if (!attribute.graph) continue;
    for (const Node& node : attribute.graph->nodes) names.merge(node.reads());
    for (const Port& output : attribute.graph->outputs) names.insert(output.name);
  }
  names.erase("");
  return names;
}

std::string Node::description() const {
  const std::string kind = quote(op);
  const std::string_view bare = std::string_view(kind).substr(1, kind.size() - 2);
  if (!name.empty()) return fmt::format("node {} ({})", quote(name), bare);
  return fmt::format("the node that gives {} ({})", quote(outputs.empty() ? "" : outputs[0]), bare);
}

}  // namespace fascicle::formats::onnx
