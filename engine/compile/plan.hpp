#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "engine/ir/steps.hpp"
#include "engine/ir/tables.hpp"
#include "fascicle/network.hpp"

namespace fascicle::engine {

/// Neurons that are stuck in some instance. Its vector has a flag for each from `position` on, and then their values.
struct StuckNeurons {
  int count = 0;
  Index slots{};
  int position = none;
};

/// Where one neuron's flag and value are.
struct StuckPositions {
  int flag;
  int value;
};

/// A link group and the neuron group that it completes, which is the slots [first, first + count).
struct Stage {
  int first = 0;
  int count = 0;
  std::vector<Contraction> contractions;
  std::vector<Softmax> softmaxes;
  StuckNeurons stuck;
};

/// The taps that have one delay: the slots [first, first + count).
struct Delay {
  int steps = 0;
  int first = 0;
  int count = 0;
  Index sources{};  ///< the slots that they repeat
  Index columns{};  ///< of those among the remembered neurons
};

/// `count` neighbouring flat parameters lie at position, position + stride, ... of an instance's vector.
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
  bool distance;  ///< a winner's value
};

/// A compiled network; the same for every device. Its slots are the inputs, the taps and each stage's neurons.
struct Plan {
  int first_input = 0;
  int inputs = 0;
  int first_tap = 0;
  int taps = 0;
  int slots = 0;
  StuckNeurons stuck_inputs;
  std::vector<HopfieldStep> hopfield_steps;  ///< of inputs
  std::vector<Stage> stages;
  std::int64_t non_sum_links = 0;  ///< into neurons that gather in another way; the gradient has two slots for each
  std::vector<Output> outputs;
  int input_scaling = none;
  int output_scaling = none;

  std::vector<Delay> delays;
  Index remembered{};     ///< slots
  int history_width = 0;  ///< how many of them
  int max_delay = 0;      ///< the longest delay

  int length = 0;  ///< of an instance's vector, the gaps that align blocks included
  std::vector<Segment> segments;
  std::map<int, StuckPositions> stuck;  ///< by neuron
  Tables tables;
  PlanSummary summary;
};

/// The network has no links left to add. The seed is for the order in which groups settle.
Plan compile(const Network& network, std::uint64_t seed);

}  // namespace fascicle::engine
