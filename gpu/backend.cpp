#include "gpu/backend.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "engine/ir/long_sums.hpp"
#include "engine/runtime/fail.hpp"
#include "gpu/builtin_list.hpp"
#include "gpu/placement.hpp"
#include "gpu/schedules.hpp"
#include "gpu/unfused/weight_grad_plan.hpp"

namespace fascicle::gpu {

using namespace engine;

std::span<const std::string_view> builtin_names() {
#define FASCICLE_KERNEL_NAME(kernel) std::string_view(#kernel),
  static constexpr std::array names{FASCICLE_BUILTIN_KERNELS(FASCICLE_KERNEL_NAME)};
#undef FASCICLE_KERNEL_NAME
  return names;
}

Arrays::Arrays(const Operands& operands, const Call& call, Address tables)
    : addresses{call.inputs,      call.targets,   call.outputs, call.scratch, operands.history,
                operands.scalars, operands.order, tables,       operands.mask} {
  std::ranges::copy(operands.vectors, addresses.end() - VECTORS);
}

// A GPU's placement depends only on the instances that it holds, and not on how many other MPI ranks hold.

int Backend::interleave(const Plan& plan, InstanceCounts instances) const {
  return choose_interleave(plan, instances.here, info(), tuning_);
}

Placement Backend::place(const Pass& pass, const PassArgs& args, int /*global_instances*/,
                         const ScheduleRequest& requested) const {
  return choose_placement(pass, args, requested, info(), tuning_);
}

Path Backend::describe(const Placement& placement) const {
  const bool fused = placement.fused || placement.fused_samples > 0;
  Path path{info().device.name, fused ? "fused" : "groups", name_of(placement.lanes), info().detail};
  if (placement.fused_samples > 0) path.detail = "layers";
  if (placement.fused && placement.lanes == Lanes::samples) {
    if (placement.weight_space == MemorySpace::shared || placement.slot_space == MemorySpace::registers) {
      path.detail = placement.weight_space == MemorySpace::shared ? "local" : "private";
    }
  }
  if (placement.bf16) path.precision = "bf16";
  if (placement.cluster_size > 1) path.detail = fmt::format("crews of {}", placement.cluster_size);
  if (!info().cannot_fuse.empty()) path.detail = info().cannot_fuse;
  return path;
}

int Backend::threads_for(std::int64_t wanted, int most) const {
  // OpenCL on a CPU compiles a kernel again for each block size, and gains nothing from the choice.
  if (!info().device.gpu) return 64;
  return static_cast<int>(
      std::bit_ceil(static_cast<unsigned>(std::clamp<std::int64_t>(wanted, 32, std::min(most, info().max_threads)))));
}

Kernel Backend::KernelCache::get(const std::string& key, const std::function<Kernel()>& make) {
  const std::scoped_lock lock(mutex_);
  auto found = kernels_.find(key);
  if (found == kernels_.end()) found = kernels_.emplace(key, make()).first;
  return found->second;
}

Kernel Backend::builtin(const std::string& name, std::size_t shared_bytes) {
  return builtins_.get(name, [&] {
    const auto listed = std::ranges::find(builtin_names(), name);
    if (listed == builtin_names().end()) fail("the kernel {} is missing from gpu/builtin_list.hpp", name);
    Kernel kernel = find_builtin(name, shared_bytes);
    kernel.name = *listed;
    return kernel;
  });
}

Kernel Backend::fused(const std::string& text, std::size_t shared_bytes) {
  return compiled_.get(text, [&] { return compile(text, shared_bytes); });
}

void Backend::reduce_slices(const Kernel& adder, Address scratch, Uint64 first, Uint64 count, int slices, Address to) {
  const Grid grid{{static_cast<std::int64_t>(divide_up<Uint64>(count, 32)), 1, 1},
                  threads_for(std::int64_t{8} * slices)};
  if (count > 0) launch(adder, grid, scratch, first, count, slices, to);
}

bool Backend::applies_rules(const PassOp& pass_op) { return updates_in_epilogue(*this, pass_op); }

Task Backend::prepare(const PassOp& pass_op) {
  const PassArgs& args = pass_op.args;
  const Uint64 slices = args.slices;
  const Uint64 losses = !pass_op.pass->has_loss() || slices == 1 ? 0 : args.weights.instances;
  const Uint64 padded = Uint64{1} * packet_count(args.weights) * args.weights.interleave;
  const Uint64 gradient = pass_op.pass->weight_grads.empty() || slices == 1 ? 0 : padded * args.weights.length;
  LaunchInfo launch_info{};
  launch_info.gradients = round_up<Uint64>(slices * losses, 32);
  launch_info.totals = round_up<Uint64>(launch_info.gradients + slices * gradient, 32);
  launch_info.histories =
      round_up<Uint64>(launch_info.totals + (has_long_sums(pass_op) ? slices * padded * args.weights.length : 0), 32);
  const Uint64 sequences =  // whose histories are stored at the same time
      pass_op.placement.lanes == Lanes::samples ? Uint64{1} * args.weights.instances * pass_op.placement.microbatch()
                                                : padded;
  launch_info.slots =
      round_up<Uint64>(launch_info.histories + (args.zero_history != 0 ? slices * sequences * args.history : 0), 32);
  launch_info.lanes = kernel_lanes(pass_op.placement.lanes);
  launch_info.columns = pass_op.placement.columns;
  launch_info.slot_count = round_up(pass_op.pass->slots, 4);

  Task task =
      pass_op.placement.fused ? fused_task(*this, pass_op, launch_info) : unfused_task(*this, pass_op, launch_info);
  if (slices == 1) return task;
  task.launch = [=, this, parts = task.launch, adder = builtin("reduce_slices_kernel"),
                 operands = pass_op.operands](const Call& call) {
    parts(call);
    reduce_slices(adder, call.scratch, launch_info.losses, losses, args.slices,
                  args.scalars > 0 ? operands.scalars : call.outputs);
    reduce_slices(adder, call.scratch, launch_info.gradients, gradient, args.slices, operands.vectors[GRADIENT]);
  };
  return task;
}

Task Backend::prepare(const RuleOp& rule_op) {
  const RuleArgs& rule_args = rule_op.rule_args;
  const std::int64_t elements =
      std::int64_t{is_instance_rule(rule_args.rule) ? 1 : rule_args.layout.length} * rule_args.layout.interleave;
  Grid grid{{packet_count(rule_args.layout), 1, 1}, threads_for(elements)};
  if (rule_args.sums == none)
    grid.blocks[1] = std::clamp<std::int64_t>(divide_up<std::int64_t>(elements, grid.threads), 1, 16384);
  if (rule_args.rule == es_draw_rule) {
    // Arithmetic bounds this rule, not memory. Fewer blocks share a thread's set-up among more elements.
    const std::int64_t enough = std::int64_t{tuning_.draw_blocks_per_sm} * info().multiprocessors;
    grid.blocks[1] = std::min(grid.blocks[1], divide_up(enough, grid.blocks[0]));
  }
  return {[=, this, kernel = builtin("rule_kernel")](const Call& call) {
    launch(kernel, grid, rule_args, Arrays(rule_op.operands, call, nullptr));
  }};
}

void Backend::copy_floats(Address from, Address to, std::size_t count) {
  const int threads = threads_for(tuning_.block_threads);
  const auto blocks = static_cast<std::int64_t>(divide_up<std::size_t>(count, std::size_t{4} * threads));
  if (count > 0) launch(builtin("copy_kernel"), {{blocks, 1, 1}, threads}, from, to, Uint64{count});
}

void Backend::round_to_bf16(Address floats, Address rounded, std::size_t count) {
  round_matrices(floats, {}, rounded, {}, count, 1);
}

void Backend::round_matrices(Address floats, const Matrices& from, Address rounded, const Matrices& to, Uint64 extent,
                             int count) {
  const int threads = threads_for(tuning_.block_threads);
  const auto blocks = static_cast<std::int64_t>(divide_up<Uint64>(extent, 4 * threads));
  launch(builtin("round_kernel"), {{blocks, count, 1}, threads}, floats, from.first, from.matrix, rounded, to.first,
         to.matrix, extent);
}

void Backend::mean_of_rows(Address matrix, std::size_t width, Address chosen, int count, Address mean) {
  const Grid grid{{static_cast<std::int64_t>(divide_up<std::size_t>(width, 32)), 1, 1},
                  threads_for(std::int64_t{8} * count)};
  launch(builtin("mean_of_rows_kernel"), grid, matrix, Uint64{width}, chosen, count, mean);
}

void Backend::pack(const PackArgs& how, Address vectors, Address rows, Address positions) {
  const int threads = threads_for(tuning_.block_threads);
  const auto blocks = divide_up<std::int64_t>(std::int64_t{how.layout.instances} * how.width, threads);
  launch(builtin("pack_kernel"), {{blocks, 1, 1}, threads}, how, vectors, rows, positions);
}

}  // namespace fascicle::gpu
