#pragma once

// The steps that take a sample forward through a plan, from which all passes are put together.

#include <memory>
#include <optional>
#include <vector>

#include "engine/lower/pass.hpp"
#include "engine/lower/step_builder.hpp"

namespace fascicle::engine {

inline Pass empty_pass(const Plan& plan) { return {.slots = plan.slots, .tables = plan.tables}; }

/// A ring buffer in the history: `ring_length` time steps of `width` values, from the offset `first` on.
struct Ring {
  int first;
  int ring_length;
  int width;
};

inline Move move(int kind, int count, Index slots, int scaling = none) {
  return {.kind = kind,
          .count = count,
          .slots = slots,
          .others = from(0),
          .scaling = scaling,
          .patches = none,
          .ring_length = 1};
}

inline Move on_ring(Move step, Ring ring, int delay, Index columns) {
  step.others = columns;
  step.ring = ring.first;
  step.ring_length = ring.ring_length;
  step.width = ring.width;
  step.delay = delay;
  return step;
}

inline Move load_history(Ring ring, int delay, int count, int first_slot, Index columns) {
  return on_ring(move(MOVE_LOAD_HISTORY, count, from(first_slot)), ring, delay, columns);
}

inline Move store_history(Ring ring, Index slots) {
  return on_ring(move(MOVE_STORE_HISTORY, ring.width, slots), ring, 0, from(0));
}

/// Returns a block for Pass::weight_grads whose weights act as links from the slot that holds 1, as biases do.
inline LinkBlock from_constant(int slot, int count, int one, int weight) {
  return dense_block(slot, count, one, 1, weight, 1, count);
}

void load_taps(const Plan& plan, Ring ring, Steps& steps);

/// Appends a step that overwrites the activations of stuck neurons, if there are any.
void add_stuck_outputs(const StuckNeurons& stuck, Pass& pass, Steps& steps);

/// The steps that load a sample. If they put its targets in slots, `given` is the first of those.
struct InputSteps {
  Steps steps;
  int given = none;
};

InputSteps make_input_steps(const Plan& plan, const Samples& samples, Pass& pass, const InputNoise& noise = {});

/// Where a gradient pass keeps derivatives: for each neuron from the slot `first` on, so many slots after its
/// activation.
struct DerivativeSlots {
  int distance;
  int first;
};

/// Appends the stages of one time step, and remembers what the steps backward need to know of them.
class ForwardSteps {
 public:
  struct Lowered {
    std::unique_ptr<StepBuilder> formula;  ///< it knows the slots of the formula's values
    /// If dropout acts on remembered neurons, the first of the slots that have what it overwrote: their derivatives in
    /// a gradient pass, and otherwise their activations. They are in the order of Stage::dropped.
    int undropped = none;
  };

  ForwardSteps(const Plan& plan, Pass& pass, Steps& steps, std::optional<DropoutRows> dropout = {},
               std::optional<DerivativeSlots> derivatives = {})
      : plan_(plan), pass_(pass), steps_(steps), dropout_(dropout), derivatives_(derivatives) {}

  void add_stage(const Stage& stage);
  /// Appends the input steps and all the stages.
  void add_all(const InputSteps& input_steps);

  /// The slots that have the same values as these would without dropout.
  [[nodiscard]] Index before_dropout(Index slots, int count);
  [[nodiscard]] bool drops(const Stage& stage) const { return dropout_ && stage.dropped.count > 0; }

  std::vector<Lowered> stages;

 private:
  void add_formula(const Stage& stage, const PlacedFormula& placed, int to_potentials);
  void add_softmax(Span group);
  void add_dropout(const Stage& stage, DropoutRows rows);

  const Plan& plan_;
  Pass& pass_;
  Steps& steps_;
  std::optional<DropoutRows> dropout_;
  std::optional<DerivativeSlots> derivatives_;
  std::map<int, int> undropped_;  // by the slot that dropout overwrites
};

}  // namespace fascicle::engine
