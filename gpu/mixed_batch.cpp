// Launches a batch whose instances have different topologies. One built-in kernel interprets their passes, which are
// stored in the tables; see gpu/kernels/mixed_batch_kernel.h.

#include <algorithm>
#include <bit>
#include <cstring>

#include "gpu/schedules.hpp"

namespace fascicle::gpu {
namespace {

using namespace engine;

int kind_of(const Move&) { return STEP_MOVE; }
int kind_of(const Pointwise&) { return none; }  // it is stored as a Reduce
int kind_of(const Reduce&) { return STEP_ELEMENTWISE; }
int kind_of(const Settle&) { return STEP_SETTLE; }
int kind_of(const NonSumBackward&) { return none; }  // only backward passes have it
int kind_of(const Contraction& contraction) {
  if (is_windowed(contraction.links)) return STEP_WINDOW;
  return is_sparse(contraction.links) && contraction.op == CONTRACT_SUM ? STEP_SPARSE : STEP_CONTRACTION;
}

/// Appends the instance's tables and steps to `words`, and returns where they are.
MixedInstanceInfo append_instance(const MixedPass& member, std::vector<int>& words) {
  const Pass& pass = *member.pass;
  const std::size_t first = words.size();
  words.insert(words.end(), pass.tables.words().begin(), pass.tables.words().end());
  const auto add = [&](const Steps& steps) {
    const auto begins = static_cast<int>(words.size() - first);
    for (const Step& step : steps) {
      words.resize(words.size() + STEP_WORDS);
      int* const own = &words[words.size() - STEP_WORDS];
      std::visit(
          [&](const auto& known) {
            static_assert(sizeof known <= (STEP_WORDS - 1) * sizeof(int), "STEP_WORDS must hold the largest step");
            own[0] = kind_of(known);
            std::memcpy(own + 1, &known, sizeof known);
          },
          as_elementwise(step) ? Step(*as_elementwise(step)) : step);
    }
    return begins;
  };
  return {.weights = member.weights,
          .history = member.history,
          .tables = first,
          .max_delay = member.max_delay,
          .remembered = pass.history,
          .loss_sums = pass.loss_sums,
          .running = pass.running,
          .prepare = add(pass.prepare),
          .start = add(pass.start),
          .forward = add(pass.forward),
          .finish = add(pass.finish),
          .end = add({})};
}

}  // namespace

MixedPlacement Backend::place_mixed(std::span<const MixedPass> /*members*/, const PassArgs& args) const {
  // With one sequence a thread block has one column, whose neurons its threads share.
  return {.lanes = args.minibatch > 1 ? Lanes::samples : Lanes::neurons,
          .slice_size = mixed_slice_size(args, tuning_.mixed_units_per_sm * info().multiprocessors)};
}

Task Backend::prepare(const MixedPassOp& mixed) {
  const PassArgs args = mixed.args;
  const std::size_t count = mixed.members.size();
  std::vector<int> words(count * sizeof(MixedInstanceInfo) / sizeof(int));
  LaunchInfo launch_info{};
  int max_history = 0;
  std::int64_t work = 0;
  std::size_t steps = 0;
  for (std::size_t i = 0; const MixedPass& member : mixed.members) {
    const MixedInstanceInfo resident = append_instance(member, words);
    std::memcpy(&words[i++ * sizeof resident / sizeof(int)], &resident, sizeof resident);
    launch_info.slot_count = std::max(launch_info.slot_count, member.pass->slots);
    if (args.zero_history != 0) max_history = std::max(max_history, member.pass->history);
    work += member.pass->work();
    steps += member.pass->step_count();
  }

  // With enough samples, each thread of a block takes one. Otherwise a team shares each sample's neurons.
  const int threads =
      threads_for(std::max<std::int64_t>(args.minibatch,
                                         args.minibatch * work / std::int64_t(tuning_.mixed_links_per_thread * steps)),
                  MIXED_THREADS);
  const auto fitting =
      std::clamp<std::size_t>(tuning_.workspace_floats / 2 / (launch_info.slot_count + max_history), 1, threads);
  launch_info.columns = static_cast<int>(
      std::min<std::size_t>(std::bit_ceil(static_cast<unsigned>(args.minibatch)), std::bit_floor(fitting)));
  launch_info.lanes = ACROSS_SAMPLES;
  launch_info.slots = args.slices * count;
  const auto units = static_cast<int>(args.slices * count);
  const Uint64 each = (Uint64{1} * launch_info.slot_count + max_history) * launch_info.columns;
  const auto resident =
      static_cast<Uint64>(std::min(info().multiprocessors * tuning_.mixed_threads_per_sm / threads, units));
  const Grid grid{{static_cast<std::int64_t>(std::clamp<Uint64>(tuning_.workspace_floats / each, 1, resident)), 1, 1},
                  threads};
  const bool accumulate = args.slices > 1 && mixed.members.front().pass->has_loss();
  return {[=, this, kernel = builtin("mixed_kernel"), adder = builtin("reduce_slices_kernel"),
           operands = mixed.operands, tables = upload_table(*this, words)](const Call& call) {
            PassArgs now = args;
            now.epoch = call.epoch;
            if (call.seed) set_seed(now, *call.seed);
            launch(kernel, grid, now, launch_info, units, max_history, Arrays(operands, call, tables.get()));
            if (accumulate) reduce_slices(adder, call.scratch, launch_info.losses, count, args.slices, call.outputs);
          },
          launch_info.slots + grid.blocks[0] * each};
}

}  // namespace fascicle::gpu
