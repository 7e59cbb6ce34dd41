#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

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

/// How a neuron reduces weight times signal over its links. `distance` is sqrt(sum (signal - weight)^2).
enum class Gather : std::uint8_t { sum, product, min, max, distance };

/// A named group of neurons.
struct Neurons {
  std::string name;
  std::size_t size = 0;
  std::vector<Activation> activation{};  ///< none (linear), one for the group, or one per neuron
  Gather gather = Gather::sum;
  bool bias = true;             ///< inputs never have one
  std::vector<float> biases{};  ///< starting values; empty for zeros

  bool operator==(const Neurons&) const = default;
};

/// The links from one group to another: all of them, or those that `pairs` lists.
struct Links {
  std::string from;
  std::string to;
  std::size_t delay = 0;                                             ///< in steps
  std::optional<std::vector<std::array<std::uint32_t, 2>>> pairs{};  ///< [source, target] within the groups
  std::vector<float> weights{};  ///< one per pair, or a row per target; empty to draw them for each instance

  bool operator==(const Links&) const = default;
};

/// Takes a value v in the user's units to the network's: (v - centre) * factor + shift.
/// With `log`, which only inputs may have, v is first replaced by sign(v) ln(1 + |v|).
struct Scale {
  float centre = 0;
  float factor = 1;
  float shift = 0;
  bool log = false;

  bool operator==(const Scale&) const = default;
};

/// What a network remembers of the table that it was trained on. The engine never reads it.
struct Columns {
  std::vector<std::string> inputs{};
  std::vector<std::string> targets{};
  std::vector<std::string> classes{};
  std::size_t lags = 0;
  std::size_t horizon = 0;

  bool operator==(const Columns&) const = default;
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

  [[nodiscard]] const Neurons& group(const std::string& name) const;
  [[nodiscard]] std::size_t input_count() const;
  [[nodiscard]] std::size_t output_count() const;
  [[nodiscard]] std::size_t parameter_count() const;

  /// The same network with `parameters` as its starting weights and biases.
  [[nodiscard]] Network with_parameters(const std::vector<float>& parameters) const;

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
