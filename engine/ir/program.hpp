#pragma once

#include <array>
#include <functional>
#include <memory>
#include <variant>
#include <vector>

#include "engine/ir/placement.hpp"
#include "engine/lower/pass.hpp"

namespace fascicle::engine {

/// Of memory on a device; the host may follow it only if the device is the CPU.
using Address = void*;

/// The arrays that an operation is bound to.
struct Operands {
  std::array<Address, VECTORS> vectors{};  ///< in a sweep, the weights and their gradient come first
  Address scalars = nullptr;               ///< [rows, scalar_stride(instances)]
  Address history = nullptr;               ///< the lasting state, laid out like the weights
  Address order = nullptr;
  Address mask = nullptr;  ///< laid out like the weights
};

/// Takes samples through a pass. After each update's worth it leaves the mean tally in the LOSS row (with no scalars,
/// in the outputs) and the mean gradient in the second vector, and applies the maps.
struct PassOp {
  std::shared_ptr<const Pass> pass;
  PassArgs args;
  Placement placement;
  Operands operands;
  std::vector<RuleArgs> update;
};

struct RuleOp {
  RuleArgs rule_args;
  Operands operands;
  int threads = 0;  ///< as in Placement
};

struct SelectOp {
  SelectArgs select_args;
  Operands operands;
};

struct MomentsOp {
  MomentsArgs args;
  Address particles;
  Address scalars;  ///< of the particles
  Address first;
  Address second;
  int threads = 0;  ///< as in Placement
};

/// The fitnesses are the inputs of the Call.
struct BestOp {
  BestArgs args;
  Address candidates;
  Address losses;
  Address status;  ///< STATUS_FLOATS floats
  Address best;    ///< one vector, not interleaved
};

/// An instance that has a network of its own.
struct MixedPass {
  std::shared_ptr<const Pass> pass;
  int length = 0;           ///< of its weights
  int max_delay = 0;        ///< its longest delay
  std::size_t weights = 0;  ///< where they begin in the first vector
  std::size_t history = 0;  ///< likewise
};

/// A sweep with no gradient, in which each instance takes its own pass. The job's layout only counts them. An instance
/// whose float in the second vector is 0 first forgets its history, and sets that float. On a GPU the float
/// is then 1 more than the instance's clock, so that a captured launch advances it too.
struct MixedPassOp {
  std::vector<MixedPass> members;
  PassArgs args;
  Operands operands;
  int threads = 0;
};

struct Loop;

/// All that running, the loss, the gradient and every trainer come down to.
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
  std::int64_t clock = 0;  ///< as in PassArgs; for a MixedPassOp on the CPU, all steps so far
  int first = 0;           ///< the sequences that a sweep takes
  int end = 0;

  bool operator==(const Call&) const = default;
};

/// Something that is ready to be launched. It holds whatever it needs but its operands and its scratch.
struct Task {
  std::function<void(const Call&)> launch;
  std::size_t scratch = 0;  ///< floats
};

/// The job's sizes for a call.
inline PassArgs args_for_call(PassArgs args, const Call& call) {
  args.first = call.first;
  args.end = call.end;
  args.clock = static_cast<int>(call.clock);
  return args;
}

class Backend;

Task prepare(Backend& backend, const Program& program);

}  // namespace fascicle::engine
