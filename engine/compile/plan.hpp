#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "engine/ir/steps.hpp"
#include "engine/ir/tables.hpp"
#include "engine/network/formula.hpp"
#include "fascicle/network.hpp"

namespace fascicle::engine {

/// Neurons that are stuck in at least one instance. From `position` on, every instance's vector has a flag for each of
/// them, and then a value for each.
struct StuckNeurons {
  int count = 0;
  Index slots{};
  int position = none;
};

/// The positions of one stuck neuron's flag and value.
struct StuckPositions {
  int flag;
  int value;
};

/// A range of slots.
struct Span {
  int first;
  int count;
  auto operator<=>(const Span&) const = default;
};

/// A formula, and the slots that it reads and writes. It finds the potentials where the contractions leave them.
struct PlacedFormula {
  std::shared_ptr<const Formula> formula;
  Index slots{};             ///< of the group's neurons, in their order
  std::vector<Index> reads;  ///< the slots for each of Formula::reads
};

/// The neurons of a stage that dropout acts on: the hidden ones from which links with weights and no delay leave.
struct DroppedNeurons {
  int count = 0;
  Index slots{};
  bool remembered = false;  ///< some are also read with a delay, which dropout must not affect
};

/// A link group and the neuron group that it completes. The neurons have the slots [first, first + count). A group with
/// a formula is a stage by itself.
struct Stage {
  int first = 0;
  int count = 0;
  std::vector<Contraction> contractions;
  std::vector<Span> softmaxes;
  std::optional<PlacedFormula> formula;
  StuckNeurons stuck;
  DroppedNeurons dropped;
};

/// The taps that have the same delay. They have the slots [first, first + count).
struct Delay {
  int steps = 0;
  int first = 0;
  int count = 0;
  Index sources{};  ///< the slots of the neurons that they delay
  Index columns{};  ///< the indices of those neurons in a row of the history
};

/// `count` consecutive flat parameters lie at position, position + stride, ... of an instance's vector.
struct Segment {
  int flat;
  int position;
  int count;
  int stride;
};

struct Output {
  int slot;
  ActivationFn function;
  bool softmax;
  bool distance;  ///< it is the second neuron of a winner pool, which holds the lowest value
};

/// A compiled network, which is the same for every device. Its slots are the inputs, the taps and each stage's neurons.
struct Plan {
  int first_input = 0;
  int inputs = 0;
  int first_tap = 0;
  int taps = 0;
  int slots = 0;
  StuckNeurons stuck_inputs;
  std::vector<Settle> settle_steps;  ///< they act on the input slots, before the stages
  std::vector<Stage> stages;
  std::int64_t non_sum_links = 0;  ///< links into neurons that do not sum; a gradient pass has two slots for each
  std::vector<Output> outputs;
  bool draws = false;  ///< a formula draws random numbers
  int input_scaling = none;
  int output_scaling = none;

  std::vector<Delay> delays;
  Index remembered{};     ///< the slots that each time step stores in the history
  int history_width = 0;  ///< their number
  int max_delay = 0;      ///< the longest delay, in time steps

  int length = 0;  ///< floats in an instance's vector, including the padding that aligns blocks
  std::vector<Segment> segments;
  std::map<int, StuckPositions> stuck;  ///< by neuron
  Tables tables;
  PlanSummary summary;
};

/// The network must already have the links that its faults add. The seed decides the order in which a Hopfield net
/// updates its neurons.
Plan compile(const Network& network, std::uint64_t seed);

}  // namespace fascicle::engine
