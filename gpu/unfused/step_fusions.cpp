#include "gpu/unfused/step_fusions.hpp"

#include <algorithm>
#include <span>

#include "gpu/unfused/slot_ranges.hpp"
#include "gpu/unfused/weight_grad_plan.hpp"

namespace fascicle::gpu {

using namespace engine;

namespace {

/// Whether a pool's windows are 2 x 2, and cover the larger grid exactly once.
bool is_halving(const ConvGeometry& s) {
  const auto [larger_rows, rows] =
      s.reversed != 0 ? std::pair(s.rows, s.source_rows) : std::pair(s.source_rows, s.rows);
  const auto [larger_columns, columns] =
      s.reversed != 0 ? std::pair(s.columns, s.source_columns) : std::pair(s.source_columns, s.columns);
  return s.height == 2 && s.width == 2 && s.stride_down == 2 && s.stride_across == 2 && s.padding_down == 0 &&
         s.padding_across == 0 && larger_rows == 2 * rows && larger_columns == 2 * columns;
}

}  // namespace

int shared_input_slots(Backend& backend, const PassOp& pass_op) {
  const Pass& pass = *pass_op.pass;
  const Steps& steps = pass.backward.empty() ? pass.forward : pass.backward;
  const auto* const load = steps.empty() ? nullptr : std::get_if<Move>(&steps.front());
  if (pass_op.placement.lanes != Lanes::samples || pass.history > 0 || load == nullptr || load->kind != MOVE_LOAD ||
      load->patches != none || !shares_input_rows(pass_op.args))
    return 0;
  const SlotRange inputs{0, load->slots.first + load->count};
  const auto reads_only_inputs = [&](const LinkBlock& links) {
    return !uses_blas(backend, pass_op, links) && links.target >= inputs.end &&
           sources_of(links, pass.tables).end <= inputs.end;
  };
  for (const Step& step : std::span(steps).subspan(1)) {
    if (!may_touch(step, inputs, pass.tables)) continue;
    const auto* const contraction = std::get_if<Contraction>(&step);
    if (contraction == nullptr || !is_layer_product(*contraction, pass.tables, pass_op.placement, backend.tuning()) ||
        !reads_only_inputs(contraction->links))
      return 0;
  }
  for (const LinkBlock& links : pass.weight_grads) {
    if (may_touch(links, inputs, pass.tables) &&
        !(is_gradient_product(pass_op, links, backend.tuning()) && reads_only_inputs(links)))
      return 0;
  }
  return inputs.end;
}

bool can_pool_in_epilogue(const Contraction& convolution, const Contraction& next, const Tables& tables) {
  if (convolution.op != CONTRACT_SUM || !is_windowed(convolution.links) || convolution.epilogue != EPILOGUE_ACTIVATE ||
      convolution.accumulate != 0 || convolution.derivatives != none || convolution.functions != none ||
      next.op != POOL_MAX || !is_windowed(next.links) || next.links.source != convolution.links.target)
    return false;
  const ConvGeometry maps = tables.geometry(convolution.links);
  const ConvGeometry pool = tables.geometry(next.links);
  return maps.reversed == 0 && pool.reversed == 0 && is_halving(pool) && pool.channels == maps.channels &&
         pool.source_columns == maps.columns && pool.source_rows == maps.rows;
}

bool can_unpool_in_epilogue(const Contraction& product, const Contraction& next, const Pass& pass) {
  return product.epilogue == EPILOGUE_TIMES_DERIVATIVE && product.accumulate == 0 && next.op == POOL_MAX_BACKWARD &&
         next.epilogue == EPILOGUE_NONE && next.accumulate == 0 && next.links.source == product.links.target &&
         next.links.targets == 4 * product.links.targets && is_halving(pass.tables.geometry(next.links)) &&
         !has_other_readers(product, next, pass);
}

bool has_other_readers(const Contraction& writer, const Contraction& reader, const Pass& pass) {
  const auto is_other_reader = [&](const Step& step) {
    const auto* const contraction = std::get_if<Contraction>(&step);
    return contraction != &writer && contraction != &reader && may_touch(step, targets_of(writer.links), pass.tables);
  };
  return std::ranges::any_of(pass.forward, is_other_reader) || std::ranges::any_of(pass.finish, is_other_reader) ||
         std::ranges::any_of(pass.backward, is_other_reader) ||
         std::ranges::any_of(pass.weight_grads, [&](const LinkBlock& links) {
           return may_touch(links, targets_of(writer.links), pass.tables);
         });
}

}  // namespace fascicle::gpu
