// The network while it is imported. Each operator adds layers without looking ahead, and `simplify` then merges them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "fascicle/network.hpp"
#include "formats/onnx/file/tensor.hpp"

namespace fascicle::formats::onnx {

using Pair = std::array<std::uint32_t, 2>;

/// Becomes a `Links`.
struct Entry {
  int from = nowhere;
  List<float> weights{};
  List<Pair> pairs{};  ///< empty for dense links and windows
  std::optional<Window> window{};
  Pool pool = Pool::none;
  bool frozen = false;  ///< it copies or adds, and has none of the model's weights
  int origin = 0;       ///< that of the tensor that its weights are from
};

/// Becomes a `Neurons`, unless it is delayed.
struct Layer {
  enum class Kind : std::uint8_t {
    ordinary,
    input,
    delayed  ///< stands for the activations of `source` one step ago
  };

  explicit Layer(std::size_t size, Kind kind = Kind::ordinary) : kind(kind), biases(size) {}

  [[nodiscard]] std::size_t size() const { return biases.size(); }
  [[nodiscard]] bool is_linear() const { return formula.empty() && activation == Activation(); }
  [[nodiscard]] bool has_biases() const { return std::ranges::count(biases, 0.0) < std::ssize(biases); }
  [[nodiscard]] bool is_windowed() const {
    return std::ranges::any_of(entries, [](const Entry& entry) { return entry.window.has_value(); });
  }
  [[nodiscard]] std::size_t channels() const { return grid ? size() / (*grid)[0] / (*grid)[1] : size(); }

  Kind kind;
  List<double> biases;  ///< one for each neuron, even under a window
  std::vector<Entry> entries;
  std::optional<Extent> grid;  ///< none until a window needs one
  Gather gather = Gather::sum;
  Activation activation;
  std::string formula;  ///< reads layer 7 as "{7}"
  std::set<int> reads;  ///< the layers in the formula
  int source = nowhere;
  bool weighted = false;  ///< it is a linear sum of the model's weights, which can take up a later scale and offset
  List<Scale> scaling;    ///< of an input, or of the output
};

/// Apart from a delayed layer's source, a layer reads only earlier ones.
using Layers = List<Layer>;

/// "{7}".
[[nodiscard]] inline std::string reference_to(int layer) { return "{" + std::to_string(layer) + "}"; }
void replace_all(std::string& text, std::string_view old, std::string_view with);

/// How many entries, formulas and delays read each layer, of those that the output depends on. The output has 1 more.
[[nodiscard]] List<int> count_uses(const Layers& layers, int output);
/// Merges each layer that has one use into the layer that uses it, where a single group can do the work of both.
void simplify(Layers& layers, int output);
[[nodiscard]] Network to_network(Layers layers, int output);

}  // namespace fascicle::formats::onnx
