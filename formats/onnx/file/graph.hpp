// What an ONNX file holds, as plain structs. Only protobuf_read.cpp and protobuf_write.cpp see protobuf's headers.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "formats/onnx/file/tensor.hpp"

namespace fascicle::formats::onnx {

struct Graph;

struct Attribute {
  enum class Kind : std::uint8_t { integer, integers, texts, graph, other };  // the kinds that are written

  Attribute() = default;
  Attribute(Int value) : kind(Kind::integer), numbers{double(value)} {}
  Attribute(const Dims& values) : kind(Kind::integers), numbers(values.begin(), values.end()) {}
  explicit Attribute(std::vector<std::string> texts) : kind(Kind::texts), texts(std::move(texts)) {}
  Attribute(std::shared_ptr<const Graph> graph) : kind(Kind::graph), graph(std::move(graph)) {}

  Kind kind = Kind::other;
  List<double> numbers;  ///< its integers or floats
  std::vector<std::string> texts;
  std::optional<Tensor> tensor;
  std::shared_ptr<const Graph> graph;
};

struct Node {
  std::string op;  ///< with its domain in front unless that is the default one, as in "ai.onnx.ml.Scaler"
  std::vector<std::string> inputs{};  ///< an empty name leaves out an optional one
  std::vector<std::string> outputs{};
  std::map<std::string, Attribute, std::less<>> attributes{};
  std::string name{};

  /// An attribute's values. These are empty, or the fallback, if the node lacks it.
  [[nodiscard]] const Attribute& operator[](std::string_view attribute) const;
  [[nodiscard]] bool has(std::string_view attribute) const { return attributes.contains(attribute); }
  [[nodiscard]] double number(std::string_view attribute, double fallback) const;
  [[nodiscard]] Int integer(std::string_view attribute, Int fallback) const;
  [[nodiscard]] Dims integers(std::string_view attribute) const;
  [[nodiscard]] std::string text(std::string_view attribute, std::string_view fallback) const;
  /// Throws if the node lacks it.
  [[nodiscard]] const Graph& graph(std::string_view attribute) const;

  /// The names that it reads, with all those that are read within its graphs.
  [[nodiscard]] std::set<std::string> reads() const;
  /// For messages: `node "dense1" (Gemm)`.
  [[nodiscard]] std::string description() const;
};

/// A graph's input or output.
struct Port {
  enum class Type : std::uint8_t { real, integer, text, other };
  static constexpr Int open = -1;  ///< a size that the file does not fix

  std::string name;
  std::optional<Dims> dims{};
  Type type = Type::real;
};

struct Graph {
  std::vector<Node> nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::map<std::string, Tensor> constants;
  std::map<std::string, std::vector<std::string>> texts;  ///< constants that are strings
};

struct Document {
  Graph graph;
  Int opset = 0;  ///< the version of the default domain's operators
  std::map<std::string, std::string> metadata{};
};

/// `folder` is where external data may lie.
[[nodiscard]] Document parse(std::string_view bytes, const std::filesystem::path& folder);
[[nodiscard]] std::string serialise(const Document& document);

/// What one of ONNX's codes for an element type stands for.
[[nodiscard]] Port::Type type_of(Int code);
[[nodiscard]] bool is_boolean(Int code);

}  // namespace fascicle::formats::onnx
