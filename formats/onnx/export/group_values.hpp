// The activations of a network's groups as values of a graph, and the three stages that compute them.
#pragma once

#include <optional>
#include <vector>

#include "engine/network/resolved_network.hpp"
#include "formats/onnx/export/writer.hpp"

namespace fascicle::formats::onnx {

/// A group is [rows, neurons], or as an image [rows, channels, grid rows, grid columns]. Each form is written when it
/// is first read. A group whose neurons feed one another is computed in parts.
class GroupValues {
 public:
  /// `inputs` is [rows, anything], and tells the number of rows.
  GroupValues(Writer& writer, const Network& network, const engine::ResolvedNetwork& resolved, Wire inputs)
      : writer(writer), network(network), resolved(resolved), inputs_(std::move(inputs)) {}

  void add_part(int group, const Dims& neurons, const Wire& part);
  void set(int group, int delay, const Wire& flat) { values_[{group, delay}].flat = flat; }
  void set_image(int group, const Wire& image) { values_[{group, 0}].image = image; }

  [[nodiscard]] Wire flat(int group, int delay = 0);
  [[nodiscard]] Wire image(int group, int delay);
  /// [rows, the shape of `neurons`]. Only these need to be computed yet.
  [[nodiscard]] Wire some(int group, int delay, const Tensor& neurons);

  /// An image of this group's shape as [rows, neurons].
  [[nodiscard]] Wire flattened(int group, const Wire& image);
  /// Broadcasts to [rows, columns].
  [[nodiscard]] Wire expanded(const Wire& x, Int columns);

  Writer& writer;
  const Network& network;
  const engine::ResolvedNetwork& resolved;

 private:
  struct Forms {
    std::optional<Wire> flat;
    std::optional<Wire> image;
    Wires parts;
    Dims columns;  // of each neuron, among the parts side by side
    Int filled = 0;
  };

  Wire inputs_;
  std::optional<Wire> rows_;
  std::map<std::pair<int, int>, Forms> values_;  // by group and delay
};

/// The gathered links plus the bias.
struct Potential {
  Wire value;
  bool is_image = false;
};

/// Of some neurons of a group, in ascending order. It is an image if only windows feed the group.
[[nodiscard]] Potential potential_of(GroupValues& values, int group, const Dims& neurons);
[[nodiscard]] Wire activation_of(const engine::ActivationFn& function, const Wire& potential);
/// Of a whole group that has a formula, from its flat potential.
[[nodiscard]] Wire formula_of(GroupValues& values, int group, const Wire& potential);

}  // namespace fascicle::formats::onnx
