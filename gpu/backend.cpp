#include "gpu/backend.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "engine/ir/long_sums.hpp"
#include "engine/runtime/fail.hpp"
#include "gpu/builtin_list.hpp"
#include "gpu/placement.hpp"
#include "gpu/schedules.hpp"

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

// A GPU is filled best if it is placed for the instances that it has, whatever the other parts of the job have.

int Backend::interleave(const Plan& plan, InstanceCounts instances) const {
  return choose_interleave(plan, instances.here, info(), tuning_);
}

Placement Backend::place(const Pass& pass, const Job& job, int /*instances_in_job*/, const Wishes& wishes) const {
  return choose_placement(pass, job, wishes, info(), tuning_);
}

Path Backend::describe(const Placement& placement) const {
  Path path{info().device.name, placement.fused ? "fused" : "groups", name_of(placement.lanes), info().detail};
  if (placement.fused && placement.lanes == Lanes::samples) {
    if (placement.weights == Home::local || placement.signals == Home::thread) {
      path.detail = placement.weights == Home::local ? "local" : "private";
    }
  }
  if (placement.crew > 1) path.detail = fmt::format("crews of {}", placement.crew);
  if (!info().cannot_fuse.empty()) path.detail = info().cannot_fuse;
  return path;
}

int Backend::threads_for(std::int64_t wanted, int most) const {
  // An OpenCL on the CPU compiles a kernel anew for each size of work-group, and gains nothing by them.
  if (!info().device.gpu) return 64;
  return static_cast<int>(
      std::bit_ceil(static_cast<unsigned>(std::clamp<std::int64_t>(wanted, 32, std::min(most, info().max_threads)))));
}

Kernel Backend::Shelf::get(const std::string& key, const std::function<Kernel()>& make) {
  const std::scoped_lock lock(mutex_);
  auto found = kernels_.find(key);
  if (found == kernels_.end()) found = kernels_.emplace(key, make()).first;
  return found->second;
}

Kernel Backend::builtin(const std::string& name) {
  return builtins_.get(name, [&] {
    const auto listed = std::ranges::find(builtin_names(), name);
    if (listed == builtin_names().end()) fail("the kernel {} is missing from gpu/builtin_list.hpp", name);
    Kernel kernel = find_builtin(name);
    kernel.name = *listed;
    return kernel;
  });
}

Kernel Backend::fused(const std::string& text, std::size_t local_bytes) {
  return compiled_.get(text, [&] { return compile(text, local_bytes); });
}

void Backend::add_slices(const Kernel& adder, Address scratch, Wide first, Wide count, int slices, Address to) {
  const Grid grid{{static_cast<std::int64_t>(divide_up<Wide>(count, 32)), 1, 1}, threads_for(std::int64_t{8} * slices)};
  if (count > 0) launch(adder, grid, scratch, first, count, slices, to);
}

Task Backend::prepare(const Sweep& sweep) {
  const Job& job = sweep.job;
  const Wide slices = job.slices;
  const Wide losses = sweep.pass->tally == TALLY_NOTHING || slices == 1 ? 0 : job.weights.instances;
  const Wide padded = Wide{1} * tile_count(job.weights) * job.weights.interleave;
  const Wide gradient = sweep.pass->outer.empty() || slices == 1 ? 0 : padded * job.weights.length;
  Place place{};
  place.gradients = round_up<Wide>(slices * losses, 32);
  place.totals = round_up<Wide>(place.gradients + slices * gradient, 32);
  place.histories =
      round_up<Wide>(place.totals + (has_long_sums(sweep) ? slices * padded * job.weights.length : 0), 32);
  place.signals = round_up<Wide>(place.histories + (job.fresh != 0 ? slices * padded * job.history : 0), 32);
  place.lanes = kernel_lanes(sweep.placement.lanes);
  place.columns = sweep.placement.columns;
  place.slots = round_up(sweep.pass->slots, 4);

  Task task = sweep.placement.fused ? fused_task(*this, sweep, place) : groups_task(*this, sweep, place);
  if (slices == 1) return task;
  task.launch = [=, this, parts = task.launch, adder = builtin("add_slices_kernel"),
                 operands = sweep.operands](const Call& call) {
    parts(call);
    add_slices(adder, call.scratch, place.losses, losses, job.slices,
               job.scalars > 0 ? operands.scalars : call.outputs);
    add_slices(adder, call.scratch, place.gradients, gradient, job.slices, operands.vectors[GRADIENT]);
  };
  return task;
}

Task Backend::prepare(const Apply& apply) {
  const Map& map = apply.map;
  const std::int64_t elements =
      std::int64_t{is_instance_rule(map.rule) ? 1 : map.layout.length} * map.layout.interleave;
  Grid grid{{tile_count(map.layout), 1, 1}, threads_for(elements)};
  if (map.sums == none)
    grid.groups[1] = std::clamp<std::int64_t>(divide_up<std::int64_t>(elements, grid.threads), 1, 16384);
  return {[=, this, kernel = builtin("map_kernel")](const Call& call) {
    launch(kernel, grid, map, Arrays(apply.operands, call, nullptr));
  }};
}

Task Backend::prepare(const Choose& choose) {
  const Rank rank = choose.rank;
  return {[=, this, kernel = builtin("choose_kernel"), places = builtin("places_kernel")](const Call&) {
    launch(kernel, {{rank.groups, 1, 1}, CHOOSE_THREADS}, rank, choose.operands.scalars);
    if (rank.places > 0)
      launch(places, {{divide_up(rank.groups * rank.group, 64), 1, 1}, 64}, rank, choose.operands.scalars);
  }};
}

void Backend::arrange(const Arrange& how, Address vectors, Address rows, Address positions) {
  const int threads = threads_for(tuning_.block_threads);
  const auto groups = divide_up<std::int64_t>(std::int64_t{how.layout.instances} * how.width, threads);
  launch(builtin("arrange_kernel"), {{groups, 1, 1}, threads}, how, vectors, rows, positions);
}

}  // namespace fascicle::gpu
