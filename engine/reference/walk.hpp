#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/reference/reference.hpp"
#include "engine/reference/tape.hpp"
#include "engine/reference/wiring.hpp"
#include "engine/runtime/rng.hpp"

namespace fascicle::reference {

/// The values of one time step. The reverse pass keeps its derivatives in the same layout.
struct Frame {
  explicit Frame(const Wiring& wiring);

  [[nodiscard]] std::span<double> state() { return std::span(signals).subspan(potentials.size()); }

  std::vector<double> signals;     ///< each neuron's output, then the state that delayed links read
  std::vector<double> potentials;  ///< each neuron's pre-activation
  int row = 0;                     ///< of the data, which selects the random numbers
};

/// Takes one instance through a time step, forward (forward.cpp) or in reverse (reverse.cpp).
/// Everything is in the network's units.
class Walk {
 public:
  Walk(const Wiring& wiring, std::span<const double> parameters, engine::DrawKey key, Reference::Operands operands);

  /// Computes the frame's neurons from the inputs and its state.
  void forward(std::span<const double> inputs, Frame& frame);
  /// Moves the frame's outputs into its state, for the next step.
  void advance(Frame& frame) const;

  /// The reverse of `forward`. On entry `by` holds the derivatives of a loss that reads the frame's values directly,
  /// and on return the total derivatives. Those by the parameters are added to `by_parameters`.
  void reverse(const Frame& frame, Frame& by, std::span<double> by_parameters);
  /// The reverse of `advance`: turns one step's total derivatives into what they contribute to the step before.
  void retreat(Frame& by) const;

 private:
  /// Whether the fan is a dot product, and so makes one term of its target's sum.
  [[nodiscard]] static bool is_product(const Group& group, const Fan& fan) {
    return group.sums_products() && !fan.pools;
  }
  [[nodiscard]] bool rounds(const Group& group) const {
    return !rounded_.empty() && group.has_matrix && group.sums_products();
  }
  [[nodiscard]] bool rounds(const Group& group, const Fan& fan) const { return rounds(group) && fan.matrix; }
  [[nodiscard]] double signal(const Frame& frame, const Fan& fan, std::size_t k) const {
    return fan.first ? frame.signals[wiring_.source_of(fan) + k] : 0;
  }
  [[nodiscard]] double bias(const Group& group, std::size_t i) const {
    return group.biases == 0 ? 0 : parameters_[group.first_bias + i % group.biases];
  }

  void emit(Frame& frame, std::size_t neuron, double output) const;
  [[nodiscard]] double dot(const Frame& frame, const Group& group, const Fan& fan) const;
  void list_terms(const Frame& frame, std::size_t neuron);
  void fire(Frame& frame, std::size_t neuron);
  /// A formula's results, and the tape's numbers for what it has read, by their index among the signals.
  struct FormulaRun {
    Tape tape;
    std::vector<Tape::Number> potentials;
    std::map<std::size_t, Tape::Number> signals;
    std::vector<Tape::Number> results;
  };
  [[nodiscard]] FormulaRun run_formula(const Frame& frame, const Group& group) const;
  void complete(Frame& frame, const Group& group) const;
  [[nodiscard]] bool changes_in(Frame& frame, const Group& group, int round) const;

  void reverse_softmax(const Frame& frame, const Group& group, Frame& by) const;
  void reverse_formula(const Frame& frame, const Group& group, Frame& by) const;
  void reverse_fire(const Frame& frame, std::size_t neuron, Frame& by, std::span<double> by_parameters);
  void reverse_dot(const Frame& frame, const Group& group, const Fan& fan, double delta, Frame& by,
                   std::span<double> by_parameters) const;

  const Wiring& wiring_;
  engine::DrawKey key_;
  std::vector<double> parameters_;  ///< with the stuck weights at their values
  std::vector<double> rounded_;     ///< the same in bfloat16; empty if the operands are exact
  std::vector<double> terms_;       ///< of the current neuron; a pool's result is the last
  std::vector<double> pooled_;      ///< the sources of that pool
};

}  // namespace fascicle::reference
