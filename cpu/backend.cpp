#include "cpu/backend.hpp"

#include <fmt/format.h>
#include <omp.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "cpu/kernels.hpp"
#include "cpu/memory.hpp"
#include "cpu/placement.hpp"
#include "cpu/selection.hpp"
#include "cpu/threads.hpp"
#include "engine/runtime/host_memory.hpp"

namespace fascicle::cpu {
namespace {

using namespace engine;

/// Adds `slices` arrays that lie `pitch` apart, always in the same order.
void reduce_slices(const float* parts, std::size_t pitch, int slices, float* sums, std::size_t count, int threads) {
  constexpr std::size_t piece = 4096;
  const auto pieces = static_cast<std::int64_t>(divide_up(count, piece));
  in_parallel(threads_for(threads, pieces, slices * piece / 4.0), pieces, [&](std::int64_t task, int, Cancellation&) {
    const std::size_t first = task * piece;
    const std::size_t end = std::min(count, first + piece);
    std::copy(parts + first, parts + end, sums + first);
    for (int slice = 1; slice < slices; ++slice) {
      for (std::size_t i = first; i < end; ++i) sums[i] += parts[slice * pitch + i];
    }
  });
}

/// How many microbatches or time steps take a few milliseconds in all.
int poll_interval_of(const PassOp& pass_op) {
  return 1 + static_cast<int>(4000000 / ((pass_op.pass->work() + 1) * pass_op.placement.samples_per_lane));
}

/// The threads that share each unit of a pass. A team waits at barriers, while threads that take whole units never do.
/// So with several units, the team must have three threads for each unit, or two for each if there are only two units.
Team team_for(const PassOp& pass_op, std::int64_t units, int lanes) {
  const Placement& placement = pass_op.placement;
  if (placement.lanes != Lanes::neurons) return {};
  double max_links = 0;
  for (const Steps* steps : {&pass_op.pass->forward, &pass_op.pass->backward}) {
    for (const Step& step : *steps) {
      const auto* const sum = std::get_if<Contraction>(&step);
      if (sum != nullptr && sum->op == CONTRACT_SUM && is_dense(sum->links))
        max_links = std::max(max_links, 1.0 * sum->links.targets * sum->links.sources);
    }
  }
  const double work = max_links * std::max<double>(placement.samples_per_lane, gemv_work) / lanes;
  const int allowed = allowed_threads(placement.threads);
  const auto size = static_cast<int>(std::clamp<double>(work / Team::min_work, 1, allowed));
  return {units == 1 || (uses_gemm(placement) && size >= units * std::min<std::int64_t>(units, 3)) ? size : 1, allowed};
}

PassArgs args_of_member(const MixedPass& member, PassArgs args) {
  args.weights.length = member.length;
  args.history = args.zero_history != 0 ? member.pass->history : 0;
  return args;
}

class Cpu final : public Backend {
 public:
  explicit Cpu(const Kernels& kernels)
      : kernels_(kernels),
        info_{.device = {"cpu",
                         fmt::format("{} thread{}, {}", omp_get_max_threads(), omp_get_max_threads() == 1 ? "" : "s",
                                     kernels.name),
                         host_memory(), false},
              .detail = kernels.name,
              .lanes = kernels.lanes,
              .cannot_fuse = "only a GPU back end compiles kernels; use auto or groups"} {}

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }
  [[nodiscard]] Memory memory() const override { return Memory::host; }
  [[nodiscard]] bool survives_fork() const override { return true; }
  Buffer allocate(std::size_t floats) override { return cpu::allocate(floats); }
  void wait() override {}

  void upload(std::span<const float> from, Address to, std::size_t offset) override {
    std::ranges::copy(from, static_cast<float*>(to) + offset);
  }

  void download(Address from, std::size_t offset, std::span<float> to) override {
    std::copy_n(static_cast<const float*>(from) + offset, to.size(), to.begin());
  }

  void copy_floats(Address from, Address to, std::size_t count) override {
    std::copy_n(static_cast<const float*>(from), count, static_cast<float*>(to));
  }

  // The results must not depend on how MPI divides the instances, so each shard is placed as the whole batch would be.

  [[nodiscard]] int interleave(const Plan& plan, InstanceCounts instances) const override {
    return choose_interleave(plan, instances.global, info_, tuning_);
  }

  [[nodiscard]] Placement place(const Pass& pass, const PassArgs& args, int global_instances,
                                const ScheduleRequest& requested) const override {
    PassArgs whole = args;
    whole.weights.instances = global_instances;
    return choose_placement(pass, whole, requested, info_, tuning_);
  }

  [[nodiscard]] MixedPlacement place_mixed(std::span<const MixedPass> members, const PassArgs& args) const override {
    return {.lanes = place_member(members.front(), args).lanes,
            .slice_size = mixed_slice_size(args, tuning_.wanted_tasks)};
  }

  [[nodiscard]] Path describe(const Placement& placement) const override {
    return {info_.device.name, "groups", name_of(placement.lanes), info_.detail};
  }

  [[nodiscard]] bool runs_updates(const Placement& /*placement*/) const override { return true; }

  [[nodiscard]] bool updates_in_one_microbatch(const Pass& pass, const PassArgs& args, int global_instances,
                                               const ScheduleRequest& requested) const override {
    return args.sequence_length == 1 && place(pass, args, global_instances, requested).microbatch() >= args.minibatch;
  }

  Task prepare(const PassOp& pass_op) override {
    const PassArgs& args = pass_op.args;
    const std::int64_t units = std::int64_t{packet_count(args.weights)} * args.slices;
    const int updates = args.slices > 1 ? 1 : divide_up(args.end - args.first, args.minibatch);
    const double vectors = static_cast<double>(pass_op.pass->work()) * args.sequence_length * args.slice_size *
                           updates / (pass_op.placement.lanes == Lanes::instances ? 1 : kernels_.lanes);
    const Team team = team_for(pass_op, units, kernels_.lanes);
    const Threads threads = team.size > 1 ? Threads() : threads_for(pass_op.placement.threads, units, vectors);
    // The scratch holds each thread's workspace, and then each slice's gradient and losses.
    const std::size_t workspace = workspace_floats(pass_op, team);
    const std::size_t gradient =
        pass_op.pass->weight_grads.empty()
            ? 0
            : element_count({args.weights.instances, args.weights.length, args.weights.interleave, 0});
    const std::size_t part = args.slices == 1 ? 0 : round_up<std::size_t>(gradient + args.weights.instances, 16);

    const int poll_interval = poll_interval_of(pass_op);

    const auto launch = [=, this](const Call& call) {
      const int slices = pass_op.args.slices;
      auto* const scratch = static_cast<float*>(call.scratch);
      float* const parts = scratch + threads.busy * workspace;
      auto* const gradients = static_cast<float*>(pass_op.operands.vectors[GRADIENT]);
      auto* const losses = static_cast<float*>(pass_op.args.scalars > 0 ? pass_op.operands.scalars : call.outputs);
      in_parallel(threads, units, [&](std::int64_t task, int thread, Cancellation& cancellation) {
        const auto slice = static_cast<int>(task % slices);
        float* const own = parts + slice * part;
        kernels_.run_pass(
            pass_op, call,
            {static_cast<int>(task / slices), slice, scratch + thread * workspace, slices > 1 ? own : gradients,
             slices > 1 ? own + gradient : losses, cancellation, poll_interval, team});
      });
      if (slices == 1) return;
      reduce_slices(parts, part, slices, gradients, gradient, pass_op.placement.threads);
      if (pass_op.pass->has_loss())
        reduce_slices(parts + gradient, part, slices, losses, pass_op.args.weights.instances,
                      pass_op.placement.threads);
    };
    return {launch, threads.busy * workspace + args.slices * part};
  }

  Task prepare(const RuleOp& rule_op) override {
    const Layout& layout = rule_op.rule_args.layout;
    const bool whole = !is_divisible(rule_op.rule_args);
    const int piece = whole ? std::max(layout.length, 1) : 16384;
    const int pieces = std::max(divide_up(layout.length, piece), 1);
    const std::int64_t tasks = std::int64_t{packet_count(layout)} * pieces;
    const double work = is_instance_rule(rule_op.rule_args.rule)
                            ? 50
                            : elementwise_work * std::min(piece, layout.length) * layout.interleave / kernels_.lanes;
    return {[=, this, threads = threads_for(rule_op.threads, tasks, work)](const Call&) {
      in_parallel(threads, tasks, [&](std::int64_t task, int, Cancellation&) {
        const int first = static_cast<int>(task % pieces) * piece;
        kernels_.apply_rule(rule_op.rule_args, rule_op.operands, static_cast<int>(task / pieces), first,
                            first + std::min(piece, rule_op.rule_args.layout.length - first));
      });
    }};
  }

  Task prepare(const SelectOp& select_op) override {
    return {[select_op](const Call&) { select_leaders(select_op); }};
  }

  Task prepare(const MomentsOp& moments_op) override {
    const MomentsArgs& args = moments_op.args;
    const int pieces = divide_up(args.swarms.length, moments_piece);
    const std::int64_t tasks = std::int64_t{args.swarms.instances} * pieces;
    const double work = 1.0 * args.swarm_size * std::min(args.swarms.length, moments_piece);
    return {[=, threads = threads_for(moments_op.threads, tasks, work)](const Call&) {
      in_parallel(threads, tasks, [&](std::int64_t task, int, Cancellation&) {
        add_up_moments(moments_op, static_cast<int>(task / pieces), static_cast<int>(task % pieces) * moments_piece);
      });
    }};
  }

  Task prepare(const BestOp& best_op) override {
    return {[best_op](const Call& call) { keep_best(best_op, static_cast<const float*>(call.inputs)); }};
  }

  /// Each member of a mixed batch runs as an ordinary pass of one instance, with its own placement.
  Task prepare(const MixedPassOp& mixed) override {
    struct Own {
      PassOp pass_op;
      int max_delay;
      int poll_interval;
    };
    auto members = std::make_shared<std::vector<Own>>();
    std::size_t workspace = 0;
    double work = 0;
    for (const MixedPass& member : mixed.members) {
      const PassArgs args = args_of_member(member, mixed.args);
      const PassOp pass_op{member.pass,
                           args,
                           place_member(member, mixed.args),
                           {.vectors = {static_cast<float*>(mixed.operands.vectors[0]) + member.weights},
                            .history = static_cast<float*>(mixed.operands.history) + member.history}};
      members->push_back({pass_op, member.max_delay, poll_interval_of(pass_op)});
      workspace = std::max(workspace, workspace_floats(pass_op));
      work += static_cast<double>(member.pass->work()) * divide_up(args.rows, pass_op.placement.columns);
    }
    const int slices = mixed.args.slices;
    const std::int64_t count = std::ssize(*members);
    const Threads threads = threads_for(mixed.threads, count * slices, work / static_cast<double>(count * slices));
    const auto launch = [=, this, awake = static_cast<float*>(mixed.operands.vectors[1])](const Call& call) {
      auto* const scratch = static_cast<float*>(call.scratch);
      auto* const losses = static_cast<float*>(call.outputs);
      float* const parts = scratch + threads.busy * workspace;
      in_parallel(threads, count * slices, [&](std::int64_t task, int thread, Cancellation& cancellation) {
        const auto instance = static_cast<int>(task / slices);
        const auto slice = static_cast<int>(task % slices);
        const auto& [pass_op, max_delay, poll_interval] = (*members)[instance];
        if (pass_op.args.zero_history == 0 && max_delay > 0 && std::exchange(awake[instance], 1) == 0) {
          std::fill_n(static_cast<float*>(pass_op.operands.history), pass_op.pass->history, 0.0F);
        }
        Call own = call;
        own.end = pass_op.args.end;
        own.clock %= std::max(max_delay, 1);
        kernels_.run_pass(pass_op, own,
                          {instance, slice, scratch + thread * workspace, nullptr,
                           slices > 1 ? parts + slice * count : losses, cancellation, poll_interval});
      });
      const bool has_metric = members->front().pass_op.pass->has_loss();
      if (slices > 1 && has_metric) reduce_slices(parts, count, slices, losses, count, threads.allowed);
    };
    return {launch, threads.busy * workspace + slices * count};
  }

 private:
  [[nodiscard]] Placement place_member(const MixedPass& member, const PassArgs& args) const {
    return choose_placement(*member.pass, args_of_member(member, args), {}, info_, tuning_);
  }

  const Kernels& kernels_;
  Tuning tuning_;
  DeviceInfo info_;
};

}  // namespace

std::vector<std::unique_ptr<Backend>> backends() {
  std::vector<std::unique_ptr<Backend>> all;
  for (const Kernels* kernels : supported_kernels()) all.push_back(std::make_unique<Cpu>(*kernels));
  return all;
}

}  // namespace fascicle::cpu
