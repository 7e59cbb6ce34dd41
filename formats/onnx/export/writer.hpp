// Builds an ONNX graph from arithmetic on named values.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "formats/onnx/file/graph.hpp"

namespace fascicle::formats::onnx {

class Writer;

/// A value of the graph, or a number that is written only if a node reads it.
struct Wire {
  Wire(double number = 0) : number(float(number)) {}
  Wire(Writer& writer, std::string name) : writer(&writer), name(std::move(name)) {}

  std::optional<float> number;
  Writer* writer = nullptr;
  std::string name;
};

using Wires = std::vector<Wire>;
using Attributes = decltype(Node::attributes);

/// The names that it makes up start with a slash, which keeps them apart from those of a table's columns.
class Writer {
 public:
  static constexpr Int opset = 13;

  /// Nodes go into `graph` until `write_into` names another. Constants always go into this one.
  explicit Writer(Graph& graph) : top_(graph), current_(&graph) {}
  void write_into(Graph& graph) { current_ = &graph; }

  Wire node(const std::string& op, const Wires& inputs, Attributes attributes = {});
  /// Gives a value the name that a graph's output needs.
  void name_as(const Wire& value, const std::string& name);

  /// Equal constants are stored once.
  Wire constant(const Tensor& tensor);
  Wire integers(const Dims& values) { return constant(integer_tensor(values)); }
  /// For broadcasting: just a number if all the values are the same.
  Wire vector(std::span<const float> values, Dims dims = {});
  /// True where a value is not 0.
  Wire mask(std::span<const float> values, Dims dims = {});

  Wire reshape(const Wire& x, const Dims& dims) { return node("Reshape", {x, integers(dims)}); }
  /// The columns of x, or more columns side by side.
  Wire columns(const Wire& x, Int first, Int count);
  Wire columns(const Wire& x, const Tensor& places) { return node("Gather", {x, constant(places)}, {{"axis", 1}}); }
  Wire concat(const Wires& parts, Int axis = 1);
  /// `op` is one of the Reduce operators.
  Wire reduce(const std::string& op, const Wire& x, Int axis, bool keeps_axis);

 private:
  Graph& top_;
  Graph* current_;
  std::size_t nodes_ = 0;
  std::multimap<std::tuple<Dims, bool, std::size_t>, std::string> constants_;  // by shape, type and hash
};

// These leave out what changes nothing, such as a factor of 1.
[[nodiscard]] Wire operator+(const Wire& a, const Wire& b);
[[nodiscard]] Wire operator-(const Wire& a, const Wire& b);
[[nodiscard]] Wire operator*(const Wire& a, const Wire& b);
[[nodiscard]] Wire operator/(const Wire& a, const Wire& b);

/// Adds a node without attributes. At least one of its inputs must be a value of the graph.
[[nodiscard]] Wire apply(const std::string& op, const Wires& inputs);
/// `yes` where a < b, and `no` elsewhere.
[[nodiscard]] Wire if_less(const Wire& a, const Wire& b, const Wire& yes, const Wire& no);

}  // namespace fascicle::formats::onnx
