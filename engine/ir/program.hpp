#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "engine/ir/placement.hpp"
#include "engine/lower/pass.hpp"

namespace fascicle::engine {

/// An address in a device's memory. The host may dereference it only if the device is the CPU.
using Address = void*;

/// The arrays that an operation is bound to.
struct Operands {
  std::array<Address, VECTORS> vectors{};  ///< for a PassOp, the weights and their gradient come first
  Address scalars = nullptr;               ///< [rows, scalar_stride(instances)]
  Address history = nullptr;  ///< the recurrent state that lasts between calls, interleaved like the weights
  Address order = nullptr;    ///< a shuffled order of the sequences, or row lists; see PassArgs
  Address mask = nullptr;     ///< laid out like the weights
};

/// Takes samples through a pass. After each mini-batch it writes the mean loss to the LOSS row (or to the outputs, if
/// there are no scalars) and the mean gradient to the second vector. Then it applies the rules in `update`.
struct PassOp {
  std::shared_ptr<const Pass> pass;
  PassArgs args;
  Placement placement;
  Operands operands;
  std::vector<RuleArgs> update;
};

/// Applies one update rule. See RuleArgs.
struct RuleOp {
  RuleArgs rule_args;
  Operands operands;
  int threads = 0;  ///< as in Placement
};

/// Finds the best members of each swarm. See SelectArgs.
struct SelectOp {
  SelectArgs select_args;
  Operands operands;
};

/// Adds up each swarm's particles, for the evolution strategy. See MomentsArgs.
struct MomentsOp {
  MomentsArgs args;
  Address particles;
  Address scalars;  ///< of the particles
  Address first;
  Address second;
  int threads = 0;  ///< as in Placement
};

/// Keeps a search's best candidate. The fitnesses are the inputs of the Call.
struct BestOp {
  BestArgs args;
  Address candidates;
  Address losses;
  Address status;  ///< STATUS_FLOATS floats
  Address best;    ///< one vector, not interleaved
};

/// One instance of a mixed batch, which has a network of its own.
struct MixedPass {
  std::shared_ptr<const Pass> pass;
  int length = 0;           ///< floats in its vector of weights
  int max_delay = 0;        ///< its longest delay
  std::size_t weights = 0;  ///< its offset in the first vector
  std::size_t history = 0;  ///< its offset in the history
};

/// Like a PassOp without a gradient, but each instance takes its own pass. `args.weights` gives only their number. The
/// second vector has a flag for each instance: if that is 0, the instance first clears its history and sets the flag.
/// On a GPU a set flag is the instance's clock plus 1, so that a captured launch advances the clock too.
struct MixedPassOp {
  std::vector<MixedPass> members;
  PassArgs args;
  Operands operands;
  int threads = 0;
};

struct Loop;

/// Running, the loss, the gradient and every trainer are lowered to a list of these operations.
using Program = std::vector<std::variant<PassOp, RuleOp, SelectOp, MomentsOp, Loop>>;

struct Loop {
  int count;
  Program body;
};

/// What may differ between two launches of a program.
struct Call {
  Address inputs = nullptr;
  Address targets = nullptr;
  Address outputs = nullptr;
  Address scratch = nullptr;
  std::int64_t clock = 0;  ///< as in PassArgs; for a MixedPassOp on the CPU, all time steps so far
  int first = 0;           ///< a PassOp takes the sequences [first, end)
  int end = 0;
  int epoch = 0;                        ///< as in PassArgs
  std::optional<std::uint64_t> seed{};  ///< replaces that of the PassArgs

  bool operator==(const Call&) const = default;
};

/// A prepared operation, ready to be launched. It owns all that it needs, except its operands and its scratch memory.
struct Task {
  std::function<void(const Call&)> launch;
  std::size_t scratch = 0;  ///< the floats that it needs at Call::scratch
};

/// For a PassArgs or a RuleArgs.
template <typename Args>
void set_seed(Args& args, std::uint64_t seed) {
  args.seed_low = static_cast<unsigned>(seed);
  args.seed_high = static_cast<unsigned>(seed >> 32U);
}

/// Returns `args` with the call's range of sequences, clock, epoch and seed.
inline PassArgs args_for_call(PassArgs args, const Call& call) {
  args.first = call.first;
  args.end = call.end;
  args.clock = static_cast<int>(call.clock);
  args.epoch = call.epoch;
  if (call.seed) set_seed(args, *call.seed);
  return args;
}

class Backend;

Task prepare(Backend& backend, const Program& program);

}  // namespace fascicle::engine
