#include "gpu/unfused/blas_products.hpp"

#include <algorithm>
#include <utility>

namespace fascicle::gpu {
namespace {

using namespace engine;

Matrices slots_from(const LaunchInfo& launch_info, int slot) {
  return {launch_info.slots + Uint64{1} * slot * launch_info.columns,
          Uint64{1} * launch_info.slot_count * launch_info.columns, launch_info.columns, 1};
}

Matrices weights_of(const LaunchArgs& now, const LinkBlock& links, bool own) {
  const Uint64 each = own ? now.args.weights.length : 0;
  return {now.launch_info.first_unit * each + links.weight, each, links.target_stride, links.source_stride};
}

/// The elements from a matrix's first to its last.
Uint64 extent(const Matrices& matrices, int rows, int columns) {
  return Uint64{1} * (rows - 1) * matrices.down + Uint64{1} * (columns - 1) * matrices.across + 1;
}

/// Runs products whose right operand is in the scratch buffer. In bfloat16 it first rounds both operands into the
/// staging slots, since the BLAS takes no float32 for those.
class Multiplier {
 public:
  explicit Multiplier(const UnfusedPlan& unfused_plan)
      : backend_(unfused_plan.backend),
        workspace_(unfused_plan.workspace),
        staging_slot_(unfused_plan.staging_slot),
        bf16_(unfused_plan.pass_op.placement.bf16) {}

  void operator()(const LaunchArgs& now, Gemm gemm, Address a, Address c) const {
    if (bf16_) {
      const Matrices staging = slots_from(now.launch_info, staging_slot_);
      Uint64 next = 2 * staging.first;
      const auto stage = [&](Address from, Matrices& matrices, Uint64 count) {
        const Matrices staged{next, 2 * staging.matrix, matrices.down, matrices.across};
        backend_.round_matrices(from, matrices, now.scratch, staged, count, gemm.count);
        matrices = staged;
        next += round_up<Uint64>(count, 2 * LINE_FLOATS);
      };
      stage(std::exchange(a, now.scratch), gemm.a, extent(gemm.a, gemm.rows, gemm.inner));
      stage(now.scratch, gemm.b, extent(gemm.b, gemm.inner, gemm.columns));
      gemm.bf16 = true;
    }
    backend_.multiply(gemm, a, now.scratch, c, workspace_.get());
  }

 private:
  Backend& backend_;
  Buffer workspace_;
  int staging_slot_;
  bool bf16_;
};

}  // namespace

int staging_slots(const LinkBlock& links, int columns) {
  const Uint64 weights = extent({0, 0, links.target_stride, links.source_stride}, links.targets, links.sources);
  const auto left = std::max(links.targets, static_cast<int>(divide_up<Uint64>(weights, columns)));
  return divide_up(left + links.sources, 2) + 1;  // the last is for the gap between the operands
}

Launch contract_by_blas(const UnfusedPlan& unfused_plan, const Contraction& contraction, std::int64_t units) {
  return [multiply = Multiplier(unfused_plan), links = contraction.links, accumulate = contraction.accumulate, units,
          weights = unfused_plan.pass_op.operands.vectors[WEIGHT]](const LaunchArgs& now) {
    LaunchLog::note(LaunchLog::library_product);
    const Gemm gemm{.a = weights_of(now, links, now.args.weights.broadcast == 0),
                    .b = slots_from(now.launch_info, links.source),
                    .c = slots_from(now.launch_info, links.target),
                    .count = static_cast<int>(units),
                    .rows = links.targets,
                    .columns = now.launch_info.columns,
                    .inner = links.sources,
                    .scale = 1,
                    .accumulate = accumulate};
    multiply(now, gemm, weights, now.scratch);
  };
}

Launch weight_grad_by_blas(const UnfusedPlan& unfused_plan, const LinkBlock& links, std::int64_t units) {
  return [multiply = Multiplier(unfused_plan), links, units,
          gradient = unfused_plan.pass_op.operands.vectors[GRADIENT]](const LaunchArgs& now) {
    Matrices sources = slots_from(now.launch_info, links.source);
    std::swap(sources.down, sources.across);
    LaunchLog::note(LaunchLog::library_weight_gradient);
    const Gemm gemm{.a = slots_from(now.launch_info, links.target),
                    .b = sources,
                    .c = weights_of(now, links, true),
                    .count = static_cast<int>(units),
                    .rows = links.targets,
                    .columns = links.sources,
                    .inner = now.launch_info.columns,
                    .scale = 1.0F / static_cast<float>(rows_between(now.args, now.args.first, now.args.end)),
                    .accumulate = now.launch_info.accumulate};
    multiply(now, gemm, now.scratch, gradient);
  };
}

}  // namespace fascicle::gpu
