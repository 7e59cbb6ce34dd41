// RNN, GRU and LSTM, each as the equations of one step.
#include "engine/runtime/fail.hpp"
#include "formats/io/text.hpp"
#include "formats/onnx/operators/operators.hpp"

namespace fascicle::formats::onnx {
namespace {

using engine::fail;

/// The activations of all directions. Each takes the next of the node's alphas and betas if it has a use for one.
std::vector<Activation> cell_activations(const Node& node, std::vector<std::string> usual, std::size_t directions) {
  const std::size_t count = usual.size() * directions;
  std::vector<std::string> names = node["activations"].texts;
  for (std::size_t k = 0; node["activations"].texts.empty() && k < count; ++k) names.push_back(usual[k % usual.size()]);
  if (names.size() < count) fail("it names {}, but needs {}", counted(names.size(), "activation"), count);
  std::span<const double> alphas = node["activation_alpha"].numbers;
  std::span<const double> betas = node["activation_beta"].numbers;
  const auto next = [](std::span<const double>& values, bool wanted) -> std::optional<double> {
    if (!wanted || values.empty()) return std::nullopt;
    return std::exchange(values, values.subspan(1))[0];
  };
  std::vector<Activation> activations;
  for (const std::string& name : names) {
    // Runtimes take these names in any letter case.
    static const std::map<std::string, std::string> known{
        {"relu", "Relu"},         {"tanh", "Tanh"},           {"sigmoid", "Sigmoid"},         {"softsign", "Softsign"},
        {"softplus", "Softplus"}, {"leakyrelu", "LeakyRelu"}, {"hardsigmoid", "HardSigmoid"}, {"elu", "Elu"},
        {"affine", "Affine"}};
    const auto found = known.find(lower_case(name));
    if (found == known.end()) fail("the activation {} is not supported", quote(name));
    const std::string& op = found->second;
    const bool takes_both = op == "HardSigmoid" || op == "Affine";
    const auto alpha = next(alphas, takes_both || op == "LeakyRelu" || op == "Elu");
    const auto beta = next(betas, takes_both);
    if (op == "Affine" && beta.value_or(0) != 0) fail("an Affine activation with a beta is not supported");
    activations.push_back(
        activation_named(op, alpha, beta).value_or(Activation("linear", {{"slope", float(alpha.value_or(1))}})));
  }
  return activations;
}

/// One direction of a node. Its weights are the gates' matrices, one after another.
class Cell {
 public:
  Cell(const Call& call, Int gates, Int direction, std::span<const Activation> activations)
      : builder_(call.builder), node_(call.node), activations_(activations) {
    const Int size = call.constant(2).dims[2];
    const auto cut = [&](const Tensor& all, Int parts) {
      const Tensor own = part_at(all, direction);
      if (own.rank() == 0 || own.dims[0] != parts * size) fail("its weights of {} do not fit", text_of(all.dims));
      Tensors cuts;
      for (Int k = 0; k < parts; ++k) cuts.push_back(sliced(own, 0, k * size, size));
      return cuts;
    };
    weights_ = cut(call.constant(1), gates);
    recurrent_weights_ = cut(call.constant(2), gates);
    biases_ = call.has(3) ? cut(call.constant(3), 2 * gates) : Tensors(2 * gates, Tensor(0.0));
    if (call.has(7)) peepholes_ = cut(call.constant(7), 3);
  }

  /// These give the next states, and then the output.
  [[nodiscard]] Tensors plain(const Tensor& x, const Tensor& h) const {
    const Tensor next = squashed(potential(0, x, h), 0);
    return {next, next};
  }

  [[nodiscard]] Tensors gated(const Tensor& x, const Tensor& h) const {
    const Tensor keep = squashed(potential(0, x, h), 0);
    const Tensor reset = squashed(potential(1, x, h), 0);
    Tensor sum;
    if (node_.integer("linear_before_reset", 0) != 0) {
      const Tensor recalled = multiply(builder_, reset, from_state(2, h));
      sum = add(builder_, from_input(2, x), recalled);
    } else {
      sum = potential(2, x, multiply(builder_, reset, h));
    }
    const Tensor next = computed(builder_, {keep, h, squashed(sum, 1)}, "#0 * #1 + (1 - #0) * #2");
    return {next, next};
  }

  [[nodiscard]] Tensors long_short_term(const Tensor& x, const Tensor& h, const Tensor& c) const {
    // ONNX orders the gates as input, output, forget and cell, and the peepholes likewise.
    const auto gate = [&](Int k, const Tensor& cell) {
      const Tensor sum = potential(k, x, h);
      return squashed(peepholes_.empty() ? sum : add(builder_, sum, multiply(builder_, cell, peepholes_[k])), 0);
    };
    const Tensor admit = gate(0, c);
    const Tensor keep = node_.integer("input_forget", 0) != 0 ? affine(builder_, admit, -1, 1) : gate(2, c);
    const Tensor cell = computed(builder_, {keep, c, admit, squashed(potential(3, x, h), 1)}, "#0 * #1 + #2 * #3");
    const Tensor shown = gate(1, cell);
    const Tensor next = multiply(builder_, shown, activated(builder_, cell, activations_[2]));
    return {next, cell, next};
  }

 private:
  [[nodiscard]] Tensor from_input(Int gate, const Tensor& x) const {
    return add(builder_, dense(builder_, x, weights_[gate]), biases_[gate]);
  }

  [[nodiscard]] Tensor from_state(Int gate, const Tensor& h) const {
    return add(builder_, dense(builder_, h, recurrent_weights_[gate]), biases_[weights_.size() + gate]);
  }

  [[nodiscard]] Tensor potential(Int gate, const Tensor& x, const Tensor& h) const {
    const Tensor fed = from_input(gate, x);
    return add(builder_, fed, from_state(gate, h));
  }

  [[nodiscard]] Tensor squashed(const Tensor& sum, std::size_t activation) const {
    const double limit = node_.number("clip", INFINITY);
    return activated(builder_, clipped(builder_, sum, -limit, limit), activations_[activation]);
  }

  Builder& builder_;
  const Node& node_;
  std::span<const Activation> activations_;
  Tensors weights_;
  Tensors recurrent_weights_;
  Tensors biases_;
  Tensors peepholes_;
};

Tensors recurrent(const Call& call) {
  const Node& node = call.node;
  const bool lstm = node.op == "LSTM";
  const bool gru = node.op == "GRU";
  if (call[0].rank() != 3 || call[1].rank() != 3 || call[2].rank() != 3) fail("its X, W and R must have 3 axes");
  const std::string direction = node.text("direction", "forward");
  const Int directions = direction == "bidirectional" ? 2 : 1;
  if (direction != "forward" && call.builder.rows().in_time) throw MixesRows("it runs backwards in time");
  const bool batch_first = node.integer("layout", 0) != 0;
  const auto time_first = [&](const Tensor& x) { return batch_first ? moved_axis(x, 1, 0) : x; };
  const Tensor x = time_first(call[0]);
  if (call.has(4) && uniform_value(call.constant(4)) != double(x.dims[0])) {
    fail("sequences of different lengths are not supported");
  }

  std::vector<std::string> usual{"Sigmoid", "Tanh", "Tanh"};
  usual.resize(lstm ? 3 : 2);
  if (!lstm && !gru) usual = {"Tanh"};
  const std::vector<Activation> activations = cell_activations(node, usual, directions);
  const std::size_t state_count = lstm ? 2 : 1;
  std::vector<Tensors> by_direction(state_count + 1);
  for (Int d = 0; d < directions; ++d) {
    const Cell cell(call, lstm ? 4 : gru ? 3 : 1, d, std::span(activations).subspan(d * usual.size()));
    Tensors states;
    for (std::size_t k = 5; k < 5 + state_count; ++k) {
      states.push_back(
          broadcast(call.has(k) ? part_at(time_first(call[k]), d) : Tensor(0.0), {x.dims[1], call[2].dims[2]}));
    }
    const Tensors results = looped(call.builder, states, {x}, d == 1 || direction == "reverse",
                                   [&](const Tensors& last, const Tensors& now) {
                                     if (lstm) return cell.long_short_term(now[0], last[0], last[1]);
                                     return gru ? cell.gated(now[0], last[0]) : cell.plain(now[0], last[0]);
                                   });
    for (std::size_t k = 0; k < results.size(); ++k) by_direction[k].push_back(results[k]);
  }

  const Tensor all_steps = stacked(by_direction.back(), 1);
  Tensors outputs{batch_first ? moved_axis(all_steps, 2, 0) : all_steps};
  for (std::size_t k = 0; k < state_count; ++k) outputs.push_back(stacked(by_direction[k], batch_first ? 1 : 0));
  return outputs;
}

}  // namespace

Operators recurrent_operators() { return {{"RNN", recurrent}, {"GRU", recurrent}, {"LSTM", recurrent}}; }

}  // namespace fascicle::formats::onnx
