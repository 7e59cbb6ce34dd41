#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "engine/compile/plan.hpp"
#include "fascicle/batch.hpp"

namespace fascicle::engine {

struct Samples;

using Step = std::variant<Move, Contraction, Pointwise, Reduce, NonSumBackward, Settle>;
using Steps = std::vector<Step>;

/// Returns a Reduce as it is, a Pointwise as a Reduce that reduces nothing, and nothing for another step.
std::optional<Reduce> as_elementwise(const Step& step);

/// All that happens to a sequence of samples, as steps over the slots of one column.
struct Pass {
  Steps prepare;   ///< once, before the sequences of a mini-batch
  Steps start;     ///< at a sequence's first time step
  Steps forward;   ///< at each time step
  Steps finish;    ///< at a sequence's last time step
  Steps backward;  ///< at each time step, from the last to the first
  /// After each `backward`, each link of these blocks adds its target slot (a delta) times its source slot (an
  /// activation) to its weight's gradient.
  std::vector<LinkBlock> weight_grads;
  /// Those links take (weight - source) in place of the source, which is the gradient of half a squared distance. The
  /// pass must take one sample at a time.
  bool distance_grads = false;

  int slots = 0;
  int weight_grad_slots = 0;  ///< `weight_grads` reads only the slots below this
  int one = none;             ///< the slot that holds 1, and is the source of the biases in `weight_grads`
  int loss_sums = none;       ///< the first of the slots that sum the loss, one for each output
  int loss_terms = 1;         ///< terms that each row adds to the loss sums
  int running = none;         ///< a slot that turns 0 once the rest of its sequence's time steps may be skipped
  int history = 0;            ///< floats of history for each instance
  int persistent = 0;         ///< floats that each sample of a mini-batch keeps for the next mini-batch
  int registers = 0;          ///< the virtual registers that its instructions use
  bool draws = false;         ///< an instruction draws random numbers
  Tables tables;

  /// Allocates the next `count` slots, and returns the first.
  int take(std::int64_t count);
  /// Estimates the multiply-adds for one sample.
  [[nodiscard]] std::int64_t work() const;
  [[nodiscard]] std::size_t step_count() const;
  [[nodiscard]] bool has_windows() const;
  [[nodiscard]] bool has_loss() const { return loss_sums != none; }
};

/// Splits the blocks into rounds in which no weight occurs twice, so that tied blocks never write the same gradient at
/// once. The first round covers every weight.
std::vector<std::vector<LinkBlock>> weight_grad_rounds(const std::vector<LinkBlock>& weight_grads);

/// What a pass adds up: nothing, the squared error in the user's units, or the loss that is trained.
enum class Metric : std::uint8_t { none, mse, loss };

/// The rows of scalars that dropout reads.
struct DropoutRows {
  int rate;
  int scale;  ///< 1 / (1 - rate)
  int epoch;
  auto operator<=>(const DropoutRows&) const = default;
};

/// What training does to each sample's inputs.
struct InputNoise {
  int epoch = none;                    ///< the row of scalars that counts the epochs
  std::optional<Patches> distorted{};  ///< a window over the whole image, which is turned, zoomed and shifted
  double corruption = 0;               ///< the chance that an input is set to 0
  auto operator<=>(const InputNoise&) const = default;
};

/// The function that training minimises.
struct Objective {
  Loss loss = Loss::mse;
  double quantile = 0.5;
  std::optional<DropoutRows> dropout{};
  InputNoise noise{};
  auto operator<=>(const Objective&) const = default;
};

void check_objective(const Objective& objective);

/// Computes the outputs from the inputs.
Pass inference_pass(const Plan& plan, const Samples& samples);
/// Likewise for one time step of many sequences, each a sample. A sample keeps its state as persistent values, in the
/// order of Batch::state.
Pass stepping_pass(const Plan& plan, const Samples& samples);
/// Computes the metric from the inputs and targets.
Pass loss_pass(const Plan& plan, const Samples& samples, Metric metric = Metric::mse, const Objective& objective = {});
/// Computes the weight gradient by the conjugate plan, for sequences of `length` time steps.
Pass gradient_pass(const Plan& plan, const Samples& samples, Metric metric, const Objective& objective, int length);

/// The vector-Jacobian product of Batch::backward. From the inputs and the derivatives by the outputs, taken as one
/// sequence, it computes the derivatives by the weights, and with `to_inputs` those by the inputs.
Pass backward_pass(const Plan& plan, const Samples& samples, bool to_inputs);

}  // namespace fascicle::engine
