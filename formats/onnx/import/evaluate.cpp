#include "formats/onnx/import/evaluate.hpp"

#include <ranges>

#include "engine/runtime/fail.hpp"
#include "formats/io/text.hpp"
#include "formats/onnx/operators/operators.hpp"

namespace fascicle::formats::onnx {
namespace {

using engine::fail;

// The work of visiting a node or a name, in the allowance's bytes. Loops within loops can multiply it.
constexpr double work_of_a_visit = 4096;

const Tensor& value_named(const Frame& frame, const std::string& name) {
  const Tensor* const value = frame.find(name);
  if (value == nullptr) fail("it reads {}, which no supported output of an earlier node gives", quote(name));
  return *value;
}

Tensors run_node(const Node& node, const Frame& frame) {
  const Operator run = operator_of(node);
  const auto located = [&](const Error& error) { return fmt::format("{}: {}", node.description(), error.what()); };
  try {
    Call call{frame.builder, node, frame, {}};
    for (const std::string& name : node.inputs) {
      call.inputs.push_back(name.empty() ? std::nullopt : std::optional(value_named(frame, name)));
    }
    return run(call);
  } catch (const MixesRows& error) {
    throw MixesRows(located(error));
  } catch (const TooLarge& error) {
    throw TooLarge(located(error));
  } catch (const Error& error) {
    throw Error(located(error));
  }
}

}  // namespace

const Tensor* Frame::find(const std::string& name) const {
  const auto found = values.find(name);
  return found != values.end() ? &found->second : outer != nullptr ? outer->find(name) : nullptr;
}

const Tensor& Call::operator[](std::size_t input) const {
  if (!has(input)) fail("it lacks its input {}, counted from 0", input);
  return *inputs[input];
}

const Tensor& Call::constant(std::size_t input) const {
  if (!(*this)[input].is_constant()) {
    fail("its input {} must be a constant, but it depends on the model's inputs", quote(node.inputs[input]));
  }
  return (*this)[input];
}

Tensors Call::all() const {
  Tensors tensors{(*this)[0]};
  for (std::size_t input = 1; input < inputs.size(); ++input) tensors.push_back((*this)[input]);
  return tensors;
}

Dims Call::integers(std::size_t input, std::string_view attribute) const {
  if (!has(input) && !attribute.empty()) return node.integers(attribute);
  const List<double>& values = *constant(input).values;
  // These are shapes, axes and the lengths of parts, and the allowance does not count their copies.
  if (values.size() > 1U << 16U) fail("its input {} is too long for a list of sizes", quote(node.inputs[input]));
  Allowance::spend(double(values.size() * sizeof(Int)));
  Dims integers;
  for (const double value : values) integers.push_back(to_integer(value));
  return integers;
}

double Call::number(std::size_t input, std::string_view attribute, double fallback) const {
  if (!has(input)) return node.number(attribute, fallback);
  if (constant(input).size() != 1) fail("its input {} must be one number", quote(node.inputs[input]));
  return constant(input).at(0).offset;
}

std::vector<const Node*> nodes_for(const Graph& graph, const std::vector<std::string>& wanted) {
  std::set<std::string> needed(wanted.begin(), wanted.end());
  std::vector<const Node*> nodes;
  for (const Node& node : std::views::reverse(graph.nodes)) {
    Allowance::spend(work_of_a_visit * double(1 + node.outputs.size()));
    if (std::ranges::none_of(node.outputs, [&](const std::string& name) { return needed.contains(name); })) continue;
    std::set<std::string> reads = node.reads();
    Allowance::spend(work_of_a_visit * double(reads.size() + node.inputs.size()));
    needed.merge(reads);
    nodes.push_back(&node);
  }
  std::ranges::reverse(nodes);
  return nodes;
}

Operator operator_of(const Node& node) {
  static const Operators known = [] {
    Operators all;
    for (const auto family : {elementwise_operators, layout_operators, resize_operators, product_operators,
                              window_operators, reduction_operators, normalisation_operators, recurrent_operators,
                              loop_operators, machine_learning_operators}) {
      all.merge(family());
    }
    return all;
  }();
  const auto found = known.find(node.op);
  if (found == known.end()) fail("{}: this operator is not supported", node.description());
  return found->second;
}

Tensors evaluate(const Graph& graph, Frame frame, const std::vector<std::string>& wanted) {
  Allowance::spend(work_of_a_visit * double(graph.constants.size() + graph.inputs.size() + wanted.size()));
  frame.values.insert(graph.constants.begin(), graph.constants.end());
  const std::vector<const Node*> nodes = nodes_for(graph, wanted);
  std::map<std::string, std::size_t> readers;
  for (const std::string& name : wanted) ++readers[name];
  for (const Node* node : nodes) {
    for (const std::string& name : node->reads()) ++readers[name];
  }
  for (const Node* node : nodes) {
    Tensors results = run_node(*node, frame);
    for (const std::string& name : node->reads()) {
      if (--readers[name] == 0) frame.values.erase(name);
    }
    for (std::size_t k = 0; k < std::min(results.size(), node->outputs.size()); ++k) {
      if (readers.contains(node->outputs[k])) frame.values[node->outputs[k]] = std::move(results[k]);
    }
  }
  Tensors outputs;
  for (const std::string& name : wanted) outputs.push_back(value_named(frame, name));
  return outputs;
}

Tensors evaluate_body(const Call& call, std::string_view attribute, const Tensors& inputs) {
  const Graph& body = call.node.graph(attribute);
  if (body.inputs.size() != inputs.size()) {
    fail("its {} has {}, but gets {}", attribute, counted(body.inputs.size(), "input"), inputs.size());
  }
  Frame frame{call.builder, call.frame.opset, &call.frame};
  for (std::size_t k = 0; k < inputs.size(); ++k) frame.values[body.inputs[k].name] = inputs[k];
  std::vector<std::string> wanted;
  for (const Port& output : body.outputs) wanted.push_back(output.name);
  return evaluate(body, std::move(frame), wanted);
}

}  // namespace fascicle::formats::onnx
