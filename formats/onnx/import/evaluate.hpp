// Runs a graph once on tensors of constants and neurons. Shape arithmetic folds away, and the rest leaves layers.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/onnx/file/graph.hpp"
#include "formats/onnx/import/builder.hpp"

namespace fascicle::formats::onnx {

using Tensors = std::vector<Tensor>;

/// The named values of one graph.
struct Frame {
  Builder& builder;
  Int opset;
  const Frame* outer = nullptr;  ///< of the graph whose node holds this one
  std::map<std::string, Tensor> values{};

  [[nodiscard]] const Tensor* find(const std::string& name) const;
};

/// A node with the values of its inputs.
struct Call {
  Builder& builder;
  const Node& node;
  const Frame& frame;
  std::vector<std::optional<Tensor>> inputs;

  [[nodiscard]] bool has(std::size_t input) const { return input < inputs.size() && inputs[input]; }
  /// These throw if the input is missing, or is not of the form.
  [[nodiscard]] const Tensor& operator[](std::size_t input) const;
  [[nodiscard]] const Tensor& constant(std::size_t input) const;
  [[nodiscard]] Tensors all() const;

  /// Many attributes became inputs in later operator sets. These read whichever the node has.
  [[nodiscard]] Dims integers(std::size_t input, std::string_view attribute = "") const;
  [[nodiscard]] double number(std::size_t input, std::string_view attribute, double fallback) const;
};

/// An operator may leave out its last outputs, which is an error only if something reads them.
using Operator = Tensors (*)(const Call&);
using Operators = std::map<std::string_view, Operator>;

/// Those of a graph's nodes that the named values depend on, in order.
[[nodiscard]] std::vector<const Node*> nodes_for(const Graph& graph, const std::vector<std::string>& wanted);
/// Throws if the operator is not supported.
[[nodiscard]] Operator operator_of(const Node& node);
/// `frame` must have the graph's inputs.
[[nodiscard]] Tensors evaluate(const Graph& graph, Frame frame, const std::vector<std::string>& wanted);
/// Evaluates all outputs of a graph that is an attribute of the call's node.
[[nodiscard]] Tensors evaluate_body(const Call& call, std::string_view attribute, const Tensors& inputs);

}  // namespace fascicle::formats::onnx
