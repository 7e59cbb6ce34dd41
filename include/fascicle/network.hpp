#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "fascicle/window.hpp"

namespace fascicle {

/// A kind of activation and its parameters by name: `"tanh"`, or `Activation("sigmoid", {{"slope", 2}})`.
/// Every kind but softmax also takes `limit`, which first clamps the potential to [-limit, limit].
struct Activation {
  Activation() = default;
  Activation(const char* kind) : kind(kind) {}
  Activation(std::string kind, std::map<std::string, float> parameters = {})
      : kind(std::move(kind)), parameters(std::move(parameters)) {}

  /// The parameter's value, or this kind's default for it.
  [[nodiscard]] float operator[](const std::string& parameter) const;
  bool operator==(const Activation&) const = default;

  std::string kind = "linear";
  std::map<std::string, float> parameters;
};

/// Every kind of activation, with its parameters at their defaults.
[[nodiscard]] std::vector<Activation> activations();

/// How a neuron reduces the terms of its links. `probor` is 1 - product (1 - term), and `distance` has terms of its
/// own: sqrt(sum (signal - weight)^2).
enum class Gather : std::uint8_t { sum, product, min, max, distance, probor };

/// What a link's term is: weight times signal, or the lesser of the two.
enum class Combine : std::uint8_t { product, min };

/// What links with no weights make of their sources. `max` and `mean` take a window, and each channel alone. The others
/// take a whole group and give a place in it, counted from 0: `winner` gives two neurons the place of the first lowest
/// source and its value, and the rest are the defuzzifiers, which give one.
enum class Pool : std::uint8_t { none, max, mean, winner, centroid, bisector, som, mom, lom };

/// A named group of neurons.
struct Neurons {
  std::string name;
  std::size_t size = 0;
  std::vector<Activation> activation{};  ///< none (linear), one for the group, or one per neuron
  Gather gather = Gather::sum;
  bool bias = true;             ///< inputs never have one
  std::vector<float> biases{};  ///< starting values; empty for zeros
  bool frozen = false;          ///< training leaves the biases alone
  Combine combine = Combine::product;
  /// The group as a map: row-major, with size / (rows x columns) channels last. One that a window feeds has a bias for
  /// each channel, and one activation.
  Extent grid{1, 1};
  /// Makes an input group a Hopfield net, which updates its neurons one at a time, in a new random order each round,
  /// until a round changes nothing or so many have passed. It needs a `step` activation and one dense entry to itself,
  /// whose diagonal is not read. It may have biases. Links carry a state less the middle of `low` and `high`, and a
  /// potential of 0 changes nothing.
  std::size_t settles = 0;
  /// An expression that gives each neuron's activation, in place of `activation`, as in "gate * tanh(potential)".
  /// `potential` is the neuron's gathered links plus its bias. A group's name reads that group's neuron of the same
  /// index, or its only neuron, and `name[-k]` reads it k steps ago.
  std::string formula{};

  /// At each place of the grid.
  [[nodiscard]] std::size_t channels() const;
  bool operator==(const Neurons&) const = default;
};

/// The links from one group to another: all of them, those that `pairs` lists, or those within a sliding `window`.
struct Links {
  std::string from;
  std::string to;
  std::size_t delay = 0;                                             ///< in steps
  std::optional<std::vector<std::array<std::uint32_t, 2>>> pairs{};  ///< [source, target] within the groups
  std::vector<float> weights{};  ///< one per pair, or a row per target; those missing or NaN are drawn per instance
  /// A convolution. Its weights are [target channels, rows, columns, source channels], and its padding reads as 0.
  std::optional<Window> window{};
  Pool pool = Pool::none;  ///< the target takes no other links that pool
  /// The number in `links` of an earlier entry of the same form, whose weights these are. They count once.
  std::optional<std::size_t> shares{};
  /// Shared links lead from the other's targets to its sources. A window, which need not share, slides over the
  /// targets, and its weights are [source channels, rows, columns, target channels].
  bool transposed = false;
  bool frozen = false;  ///< training leaves the weights alone

  bool operator==(const Links&) const = default;
};

/// Damage to a neuron or to a link. Neurons are numbered from 1 through the groups in order, inputs first.
/// A fault of a link changes its weight, and so affects all links that share that weight.
struct Fault {
  enum class Kind : std::uint8_t { stuck, remove, add, flip, noise };

  Kind kind = Kind::stuck;
  std::size_t neuron = 0;  ///< or the link's target
  std::size_t source = 0;  ///< of the link; 0 for a fault of the neuron, which can be stuck or removed
  /// What it is stuck at; an added link's first weight; the bit to flip, from 0 for the lowest; the noise's deviation.
  /// An added weight or a bit that is not given is drawn.
  std::optional<float> value{};
  std::optional<std::size_t> instance{};  ///< by default all
  /// If several weights join the two neurons, as at different delays, this selects one of them. They count from 0 in
  /// the order of the parameters. By default the fault affects each of them.
  std::optional<std::size_t> weight{};

  bool operator==(const Fault&) const = default;
};

/// "remove n5", "stuck w1,3 = 0.2", or with a `weight` "stuck w1,3[1] = 0.2".
[[nodiscard]] std::string to_string(const Fault& fault);

/// Takes a value v in the user's units to the network's: (v - centre) * factor + shift.
/// With `log`, which only inputs may have, v is first replaced by sign(v) ln(1 + |v|).
struct Scale {
  float centre = 0;
  float factor = 1;
  float shift = 0;
  bool log = false;
  bool clamps = false;  ///< an input's result to [-1, 1]

  bool operator==(const Scale&) const = default;
};

/// How a column of a table becomes inputs: its number, or an indicator for each of its categories.
struct Encoding {
  std::vector<std::string> categories{};  ///< empty for numbers and booleans. Any other word sets no indicator
  float median = 0;                       ///< stands in for a missing number
  bool marks_missing = false;             ///< one more input, the last, is 1 where the cell is missing

  /// The number of inputs.
  [[nodiscard]] std::size_t width() const {
    return (categories.empty() ? 1 : categories.size()) + (marks_missing ? 1 : 0);
  }
  bool operator==(const Encoding&) const = default;
};

/// What a network remembers of the table that it was trained on. The engine never reads it.
struct Columns {
  std::vector<std::string> inputs{};
  std::vector<std::string> targets{};
  std::vector<std::string> classes{};
  std::size_t lags = 0;
  std::size_t horizon = 0;
  Extent patch{0, 0};  ///< the neighbourhood of a pixel that its inputs are, if it is a filter
  /// One for each of `inputs`. Without them, each column is one input and must have a number in every row.
  std::vector<Encoding> encodings{};
  /// If `figure` is not 0, the inputs are a grey picture of the size `canvas`, with a light figure on a dark ground
  /// whose longer side has so many pixels. An image file of another size, or dark on light, is made to look so.
  Extent canvas{0, 0};
  std::size_t figure = 0;

  bool operator==(const Columns&) const = default;
};

/// A named run of the flat parameters, which is a row-major array of this shape.
struct ParameterView {
  std::string
      name;  ///< such as "input->hidden", "hidden[-1]->hidden" or "hidden.bias"; a repeat ends in "#2", "#3", ...
  std::size_t first = 0;
  std::vector<std::size_t> shape;
};

/// A network of any topology, in the words of its JSON form. It is checked when it is compiled.
/// An instance's parameters are each `links` entry's weights in order, then each group's biases in order.
struct Network {
  std::vector<Neurons> neurons{};
  std::vector<Links> links{};
  std::vector<std::string> inputs{};
  std::vector<std::string> outputs{};
  std::vector<Scale> input_scaling{};   ///< empty, or one per input neuron
  std::vector<Scale> output_scaling{};  ///< empty, or one per output neuron; outputs go through its inverse
  Columns columns{};
  /// Of two on the same thing the later wins. A batch makes them in its own copy of the network: an added link becomes
  /// a last entry of `links`, removed in the instances that lack it, and a flip or noise a weight stuck at the result.
  std::vector<Fault> faults{};
  std::string trainer{};      ///< its own, if that is not rprop
  bool unsupervised = false;  ///< its data has no targets

  [[nodiscard]] const Neurons& group(const std::string& name) const;
  [[nodiscard]] std::size_t input_count() const;
  [[nodiscard]] std::size_t output_count() const;
  [[nodiscard]] std::size_t parameter_count() const;
  /// Of its links and formulas, in time steps. If it is not 0, the rows of data are a series.
  [[nodiscard]] std::size_t longest_delay() const;

  /// The weights of each entry and the biases of each group, in the order of the parameters.
  [[nodiscard]] std::vector<ParameterView> views() const;
  /// For each parameter, whether it is not frozen.
  [[nodiscard]] std::vector<bool> free_parameters() const;

  /// The same network with `parameters` as its starting weights and biases.
  [[nodiscard]] Network with_parameters(const std::vector<float>& parameters) const;

  /// For each weight in the order of the parameters, a link that has it: [source, target], numbered as in a Fault.
  /// Both are 0 for a weight that no link reads.
  [[nodiscard]] std::vector<std::array<std::uint32_t, 2>> weighted_links() const;
  /// Throws if the fault cannot follow those in `faults`.
  void check(const Fault& fault) const;
  /// With only the faults that this instance has, for a batch whose instances all stem from it.
  [[nodiscard]] Network of_instance(std::size_t instance) const;

  bool operator==(const Network&) const = default;
};

/// Links that can run at the same time, and the neurons that they complete.
struct LinkGroup {
  std::size_t links = 0;
  std::size_t neurons = 0;
  std::size_t dense_links = 0;    ///< those of `links` that run as dense blocks
  std::vector<std::string> from;  ///< the neuron groups read
  std::vector<std::string> to;    ///< the neuron groups written, whole or in part
};

struct PlanSummary {
  std::size_t neurons = 0;  ///< inputs included
  std::size_t links = 0;    ///< biases not included
  std::size_t parameters = 0;
  std::vector<LinkGroup> groups;
};

/// Checks and compiles a network, and describes the result.
[[nodiscard]] PlanSummary plan(const Network& network);

}  // namespace fascicle
