#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "engine/compile/plan.hpp"
#include "fascicle/batch.hpp"

namespace fascicle::engine {

struct Samples;

using Step = std::variant<Move, Contraction, Softmax, NonSumBackward, LossStep, HopfieldStep>;
using Steps = std::vector<Step>;

/// All that happens to a sequence of samples, as steps over the slots of one column.
struct Pass {
  Steps prepare;   ///< once, ahead of an update's sequences
  Steps start;     ///< at a sequence's first time step
  Steps forward;   ///< at each time step
  Steps finish;    ///< at its last
  Steps backward;  ///< at each time step, from the last to the first
  /// After each `backward`, each of these links adds its target slot times its source slot to its weight's gradient.
  std::vector<LinkBlock> weight_grads;

  int slots = 0;
  int weight_grad_slots = 0;  ///< `weight_grads` reads only the slots below this
  int one = none;             ///< the slot that holds 1, and is the source of the biases in `weight_grads`
  int loss_sums = none;       ///< the first of the slots that sum the loss, one for each output
  int metric = METRIC_NONE;
  int loss_terms = 1;  ///< of the tally in each row
  int history = 0;     ///< floats for each instance
  int chain = 0;       ///< floats that each of an update's samples keeps for the next update
  Tables tables;

  /// Takes the next `count` slots.
  int take(std::int64_t count);
  /// Multiply-adds for each sample.
  [[nodiscard]] std::int64_t work() const;
  [[nodiscard]] std::size_t step_count() const;
  [[nodiscard]] bool has_windows() const;
};

/// Outer blocks in parts, none of which has a weight twice. The first has all weights.
std::vector<std::vector<LinkBlock>> weight_grad_rounds(const std::vector<LinkBlock>& weight_grads);

/// Inputs to outputs.
Pass inference_pass(const Plan& plan, const Samples& samples);
/// Inputs and targets to a tally.
Pass loss_pass(const Plan& plan, const Samples& samples, int metric, Loss loss);
/// Inputs and targets to the gradient, for sequences of `length`, by the conjugate plan.
Pass gradient_pass(const Plan& plan, const Samples& samples, int metric, Loss loss, int length);

/// Inputs and derivatives by the outputs, as one sequence, to those by the weights, and if asked to those by the
/// inputs.
Pass backward_pass(const Plan& plan, const Samples& samples, bool to_inputs);

}  // namespace fascicle::engine
