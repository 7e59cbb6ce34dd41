// The unfused schedule, which users know as "groups". The host runs the loops of one update, and launches a kernel for
// each step.

#include <algorithm>
#include <set>
#include <utility>

#include "engine/ir/long_sums.hpp"
#include "gpu/schedules.hpp"
#include "gpu/unfused/blas_products.hpp"
#include "gpu/unfused/fused_layers.hpp"
#include "gpu/unfused/kernel_selector.hpp"
#include "gpu/unfused/step_fusions.hpp"

namespace fascicle::gpu {

using namespace engine;

namespace {

std::vector<LinkBlock> summed_blocks(const Pass& pass) {
  std::vector<LinkBlock> blocks;
  for (const Steps* steps : {&pass.forward, &pass.backward}) {
    for (const Step& step : *steps) {
      const auto* const contraction = std::get_if<Contraction>(&step);
      if (contraction != nullptr && contraction->op == CONTRACT_SUM) blocks.push_back(contraction->links);
    }
  }
  return blocks;
}

void make_room_for_blas(UnfusedPlan& plan, const std::vector<LinkBlock>& summed) {
  const Pass& pass = *plan.pass_op.pass;
  std::set<SlotRange> operands;
  int weight_slots = 0;
  for (const LinkBlock& links : summed) {
    if (!uses_blas(plan.backend, plan.pass_op, links)) continue;
    operands.insert(sources_of(links, pass.tables));
    weight_slots = std::max(weight_slots, rounded_weight_slots(links, plan.launch_info.columns));
  }
  for (const LinkBlock& links : pass.weight_grads) {
    if (uses_blas(plan.backend, plan.pass_op, links))
      operands.insert({sources_of(links, pass.tables), targets_of(links)});
  }
  if (operands.empty()) return;
  plan.workspace = plan.backend.allocate(blas_workspace_floats);
  if (!plan.pass_op.placement.bf16) return;
  int next = 2 * plan.launch_info.slot_count;
  for (const SlotRange range : operands)
    plan.rounded_slots[range] = std::exchange(next, next + range.end - range.first);
  plan.rounded_weights = next;
  plan.launch_info.slot_count = divide_up(next, 2) + weight_slots;
}

}  // namespace

UnfusedPlan::UnfusedPlan(Backend& backend, const PassOp& pass_op, const LaunchInfo& given)
    : backend(backend),
      pass_op(pass_op),
      launch_info(given),
      units(pass_op.placement.units_per_slice(pass_op.args.weights) * pass_op.args.slices) {
  if (has_paired_slots(pass_op.placement)) {
    launch_info.paired_slots = launch_info.slot_count;
    launch_info.slot_count += divide_up(pass_op.pass->weight_grad_slots, 2);
  }
  const std::vector<LinkBlock> summed = summed_blocks(*pass_op.pass);
  make_room_for_blas(*this, summed);
  const std::size_t scratch = backend.tuning().workspace_floats;
  const auto room = static_cast<std::int64_t>(scratch - std::min<Uint64>(launch_info.slots, scratch / 2));
  units_at_once =
      std::clamp<std::int64_t>(room / (std::int64_t{launch_info.slot_count} * launch_info.columns), 1, units);

  if (pass_op.placement.lanes == Lanes::samples) units_at_once = divide_up(units, divide_up(units, units_at_once));

  std::vector<LinkBlock> weight_grads = pass_op.pass->weight_grads;
  for (const Step& step : pass_op.pass->backward) {
    const auto* const contraction = std::get_if<Contraction>(&step);
    if (contraction == nullptr) continue;
    if (const int source = fuse_sgd_into_backward(pass_op, *contraction, weight_grads); source != none)
      learns[contraction] = source;
  }
  Tables words = pass_op.pass->tables;
  for (const std::vector<LinkBlock>& round : engine::weight_grad_rounds(weight_grads)) {
    weight_grad_rounds.emplace_back(backend, pass_op, round, units_at_once, words, product_shapes);
    split_floats = std::max(split_floats, weight_grad_rounds.back().split_floats);
  }
  for (const LinkBlock& links : summed) product_shapes.add(links, words);
  const Pass& pass = *pass_op.pass;
  for (const Steps* steps : {&pass.prepare, &pass.start, &pass.forward, &pass.finish, &pass.backward}) {
    for (const Step& step : *steps) {
      if (const std::optional<Reduce> each = as_elementwise(step)) listed[&step] = words.add_struct(*each);
    }
  }
  launch_info.shared_slots = shared_input_slots(backend, pass_op);
  launch_info.parts = launch_info.slots + units_at_once * launch_info.slot_count * launch_info.columns;
  tables = upload_table(backend, words.words());
}

namespace {

void launch_all(const Launches& launches, const LaunchArgs& now) {
  for (const auto& launch : launches) launch(now);
}

/// `steps` counts the time steps that have added to the gradient, so that a long sum can be carried after each chunk.
void run_microbatch(const Phases& phases, LaunchArgs& now, std::int64_t& steps) {
  now.launch_info.time = 0;
  launch_all(phases.start, now);
  for (int time = 0; time < now.args.sequence_length; ++time) {
    now.launch_info.time = time;
    launch_all(phases.forward, now);
  }
  launch_all(phases.finish, now);
  for (int time = now.args.sequence_length; time-- > 0 && !phases.backward.empty();) {
    now.launch_info.time = time;
    launch_all(phases.backward, now);
    for (const Launches& round : phases.weight_grad_rounds) {
      launch_all(round, now);
      now.launch_info.accumulate = 1;
    }
    if (++steps % steps_per_chunk == 0) launch_all(phases.end_chunk, now);
  }
}

/// One update. The units pass through the scratch buffer `units_at_once` at a time, and fewer at the end.
class Update {
 public:
  explicit Update(const UnfusedPlan& unfused_plan)
      : backend_(unfused_plan.backend),
        pass_op_(unfused_plan.pass_op),
        launch_info_(unfused_plan.launch_info),
        tables_(unfused_plan.tables),
        units_(unfused_plan.units),
        units_at_once_(unfused_plan.units_at_once),
        clear_(backend_.builtin("clear_kernel")),
        full_(launches_for(unfused_plan, units_at_once_)),
        last_(units_ % units_at_once_ == 0 ? Phases() : launches_for(unfused_plan, units_ % units_at_once_)) {
    // The last rule runs in the weight gradients' epilogue. Those before it change only each instance's scalars,
    // which fused layers do themselves.
    for (std::size_t i = 0; i + 1 < pass_op_.update.size() && pass_op_.placement.fused_samples == 0; ++i)
      instance_rules_.push_back(backend_.prepare(RuleOp{pass_op_.update[i], pass_op_.operands}));
  }

  void run(const Call& call) const {
    LaunchArgs now{args_for_call(pass_op_.args, call), launch_info_, Arrays(pass_op_.operands, call, tables_.get()),
                   call.scratch};
    for (const Task& rule : instance_rules_) rule.launch(call);
    // The slices' gradients are added up whole, but no step writes the gaps between link blocks, so they are cleared.
    // So are the totals of long sums.
    if (const Uint64 count = launch_info_.histories - launch_info_.gradients; count > 0) {
      const auto blocks = static_cast<std::int64_t>(divide_up<Uint64>(count, 256));
      backend_.launch(clear_, {{blocks, 1, 1}, 256}, call.scratch, launch_info_.gradients, count);
    }
    const int sequences = std::min(now.args.slice_size, now.args.end - now.args.first);
    for (std::int64_t first = 0; first < units_; first += units_at_once_) {
      const Phases& phases = first + units_at_once_ <= units_ ? full_ : last_;
      now.launch_info.first_unit = static_cast<int>(first);
      now.launch_info.sequence = now.launch_info.accumulate = 0;
      if (now.args.first == pass_op_.args.first || !phases.reduce_loss.empty()) launch_all(phases.prepare, now);
      for (std::int64_t steps = 0; now.launch_info.sequence < sequences;
           now.launch_info.sequence += pass_op_.placement.microbatch())
        run_microbatch(phases, now, steps);
      launch_all(phases.end_sum, now);
      launch_all(phases.reduce_loss, now);
    }
  }

 private:
  Backend& backend_;
  PassOp pass_op_;
  LaunchInfo launch_info_;
  Buffer tables_;
  std::int64_t units_;
  std::int64_t units_at_once_;
  Kernel clear_;
  Phases full_;
  Phases last_;
  std::vector<Task> instance_rules_;
};

}  // namespace

Task unfused_task(Backend& backend, const PassOp& pass_op, const LaunchInfo& launch_info) {
  const UnfusedPlan unfused_plan(backend, pass_op, launch_info);
  return {[update = std::make_shared<const Update>(unfused_plan)](const Call& call) { update->run(call); },
          unfused_plan.launch_info.parts + unfused_plan.units_at_once * unfused_plan.split_floats};
}

}  // namespace fascicle::gpu
