#pragma once

// Writes the part of a fused kernel that depends on the network: macros for the sizes, calls into gpu/kernels/ with
// constant arguments, and the instructions of element-wise steps. gpu/kernels/generated.h shows an example. No text
// from the user gets into the source.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "gpu/backend.hpp"
#include "gpu/placement.hpp"

namespace fascicle::gpu {

/// What the generators of both kinds of fused kernel share. Each adds its own way to compute a dense block.
class StepWriter {
 public:
  virtual ~StepWriter() = default;

 protected:
  /// The macros that do not follow from the placement.
  struct Sizes {
    engine::MemorySpace weight_space;
    int vector_floats;
    SharedMemory memory{};
    int blocks_per_sm = 1;
    bool unrolled = false;
    bool knows_tables = false;
    bool warpgroups = false;
    bool prefers_fma = false;
    bool reads_weights_once = false;
    int max_targets = 1;
    int register_weights = 0;
    int gradient_sums = 0;
    int rule_batch = 1;
    WeightGradTiles gradient_tiles{0, 4};
  };

  explicit StepWriter(const engine::PassOp& pass_op);

  virtual std::string dense_call(const Contraction& step) = 0;
  [[nodiscard]] virtual std::string barrier_after(const engine::Step& step) const = 0;

  /// A block that declares the constant `s`, and runs the statement.
  static std::string call(std::string_view type, const std::string& value, std::string_view statement);
  static std::string call(const Contraction& s, std::string_view statement);

  /// Defines `NAME_steps`.
  std::string function(std::string_view name, std::span<const engine::Step> steps);
  /// Defines `apply_rules`.
  [[nodiscard]] std::string rules(std::string_view barrier) const;
  /// Defines the function that replaces arguments by constants. The counts of instances and samples stay variable, so
  /// that one kernel serves many calls.
  [[nodiscard]] std::string constant_args() const;
  /// Call it after all the steps are written.
  [[nodiscard]] std::string macros() const;
  [[nodiscard]] int threads() const { return placement_.columns * placement_.threads_per_column; }

  const engine::PassOp& pass_op_;
  const engine::Pass& pass_;
  const engine::PassArgs& args_;
  const engine::Placement& placement_;
  Sizes sizes_;

 private:
  [[nodiscard]] std::string step_call(const engine::Move& step) const;
  std::string step_call(const engine::Pointwise& step);
  std::string step_call(const engine::Reduce& step);
  static std::string step_call(const engine::NonSumBackward& step);
  static std::string step_call(const engine::Settle& step);
  std::string step_call(const Contraction& step);
  std::string element_function(std::string_view result, std::string_view type, const engine::Reduce& step);

  std::uint64_t activation_kinds_ = 0;
  std::string elements_;  // the functions that the current phase calls
  int element_count_ = 0;
};

}  // namespace fascicle::gpu
