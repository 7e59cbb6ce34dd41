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

Matrices half_slots_from(const LaunchInfo& launch_info, int half_slot) {
  const Matrices floats = slots_from(launch_info, 0);
  return {2 * floats.first + Uint64{1} * half_slot * launch_info.columns, 2 * floats.matrix, floats.down,
          floats.across};
}

/// The slots from `slot` on, or their rounded copy if there is one.
Matrices operand_from(const LaunchInfo& launch_info, int slot, int rounded) {
  return rounded == 0 ? slots_from(launch_info, slot) : half_slots_from(launch_info, rounded);
}

Matrices weights_of(const LaunchArgs& now, const LinkBlock& links, bool own) {
  const Uint64 each = own ? now.args.weights.length : 0;
  return {now.launch_info.first_unit * each + links.weight, each, links.target_stride, links.source_stride};
}

/// The elements from a block's first weight to its last.
Uint64 weight_extent(const LinkBlock& links) {
  return Uint64{1} * (links.targets - 1) * links.target_stride + Uint64{1} * (links.sources - 1) * links.source_stride +
         1;
}

}  // namespace

int rounded_weight_slots(const LinkBlock& links, int columns) {
  return static_cast<int>(divide_up<Uint64>(weight_extent(links), Uint64{2} * columns));
}

void BlasProducts::contract(const Contraction& contraction, Launches& selected) {
  const int sources = rounded(sources_of(contraction.links, unfused_plan_.pass_op.pass->tables), selected);
  selected.emplace_back([&backend = unfused_plan_.backend, workspace = unfused_plan_.workspace, contraction, sources,
                         rounded_weights = unfused_plan_.rounded_weights, units = static_cast<int>(units_),
                         weights = unfused_plan_.pass_op.operands.vectors[WEIGHT]](const LaunchArgs& now) {
    const LinkBlock& links = contraction.links;
    Gemm gemm{.a = weights_of(now, links, now.args.weights.broadcast == 0),
              .b = operand_from(now.launch_info, links.source, sources),
              .c = slots_from(now.launch_info, links.target),
              .count = units,
              .rows = links.targets,
              .columns = now.launch_info.columns,
              .inner = links.sources,
              .scale = 1,
              .accumulate = contraction.accumulate,
              .bf16 = sources > 0};
    if (gemm.bf16) {
      const Matrices place = half_slots_from(now.launch_info, rounded_weights);
      const Matrices copy{place.first, place.matrix, gemm.a.down, gemm.a.across};
      backend.round_matrices(weights, std::exchange(gemm.a, copy), now.scratch, copy, weight_extent(links), units);
    }
    LaunchLog::note(LaunchLog::library_product);
    backend.multiply(gemm, gemm.bf16 ? now.scratch : weights, now.scratch, now.scratch, workspace.get());
  });
}

void BlasProducts::weight_grad(const LinkBlock& links, Launches& selected) {
  const int deltas = rounded(targets_of(links), selected);
  const int sources = rounded(sources_of(links, unfused_plan_.pass_op.pass->tables), selected);
  selected.emplace_back([&backend = unfused_plan_.backend, workspace = unfused_plan_.workspace, links, deltas, sources,
                         units = static_cast<int>(units_),
                         gradient = unfused_plan_.pass_op.operands.vectors[GRADIENT]](const LaunchArgs& now) {
    Matrices transposed = operand_from(now.launch_info, links.source, sources);
    std::swap(transposed.down, transposed.across);
    const Gemm gemm{.a = operand_from(now.launch_info, links.target, deltas),
                    .b = transposed,
                    .c = weights_of(now, links, true),
                    .count = units,
                    .rows = links.targets,
                    .columns = links.sources,
                    .inner = now.launch_info.columns,
                    .scale = 1.0F / static_cast<float>(rows_between(now.args, now.args.first, now.args.end)),
                    .accumulate = now.launch_info.accumulate,
                    .bf16 = sources > 0};
    LaunchLog::note(LaunchLog::library_weight_gradient);
    backend.multiply(gemm, now.scratch, now.scratch, gradient, workspace.get());
  });
}

void BlasProducts::forget_written(const Step& step) {
  const auto* const contraction = std::get_if<Contraction>(&step);
  std::erase_if(up_to_date_, [&](SlotRange range) {
    if (contraction == nullptr) return may_touch(step, range, unfused_plan_.pass_op.pass->tables);
    return range.overlaps(targets_of(contraction->links)) ||
           (contraction->epilogue == EPILOGUE_ACTIVATE && range.overlaps(derivatives_of(*contraction)));
  });
}

int BlasProducts::claim_rounded(SlotRange range) {
  const auto found = unfused_plan_.rounded_slots.find(range);
  if (found == unfused_plan_.rounded_slots.end()) return 0;
  up_to_date_.insert(range);
  return found->second;
}

int BlasProducts::rounded(SlotRange range, Launches& selected) {
  const bool is_stale = !up_to_date_.contains(range);
  const int place = claim_rounded(range);
  if (place == 0 || !is_stale) return place;
  selected.emplace_back(
      [&backend = unfused_plan_.backend, range, place, units = static_cast<int>(units_)](const LaunchArgs& now) {
        backend.round_matrices(now.scratch, slots_from(now.launch_info, range.first), now.scratch,
                               half_slots_from(now.launch_info, place),
                               Uint64{1} * (range.end - range.first) * now.launch_info.columns, units);
      });
  return place;
}

}  // namespace fascicle::gpu
