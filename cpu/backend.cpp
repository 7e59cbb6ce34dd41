#include "cpu/backend.hpp"

#include <fmt/format.h>
#include <omp.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "cpu/kernels.hpp"
#include "cpu/memory.hpp"
#include "cpu/placement.hpp"
#include "cpu/threads.hpp"
#include "engine/runtime/host_memory.hpp"
#include "engine/runtime/ranking.hpp"

namespace fascicle::cpu {
namespace {

using namespace engine;

/// Adds `slices` arrays that lie `pitch` apart, always in the same order.
void add_slices(const float* parts, std::size_t pitch, int slices, float* sums, std::size_t count, int threads) {
  constexpr std::size_t piece = 4096;
  const auto pieces = static_cast<std::int64_t>(divide_up(count, piece));
  in_parallel(threads_for(threads, pieces, slices * piece / 4.0), pieces, [&](std::int64_t task, int, Watch&) {
    const std::size_t first = task * piece;
    const std::size_t end = std::min(count, first + piece);
    std::copy(parts + first, parts + end, sums + first);
    for (int slice = 1; slice < slices; ++slice) {
      for (std::size_t i = first; i < end; ++i) sums[i] += parts[slice * pitch + i];
    }
  });
}

/// Turns that take some milliseconds in all.
int patience_of(const Sweep& sweep) {
  return 1 + static_cast<int>(4000000 / ((sweep.pass->work() + 1) * sweep.placement.depth));
}

/// As Rank::places has them.
void find_places(std::span<const float> losses, float* places) {
  const std::vector<std::size_t> order = rank_on_host(losses);
  for (std::size_t first = 0, end = 0; first < order.size(); first = end) {
    while (end < order.size() && !is_ahead(losses[order[first]], losses[order[end]])) ++end;
    for (std::size_t i = first; i < end; ++i) places[order[i]] = static_cast<float>(first + end - 1) / 2;
  }
}

Job job_of_member(const Member& member, Job job) {
  job.weights.length = member.length;
  job.history = job.fresh != 0 ? member.pass->history : 0;
  return job;
}

class Cpu final : public Backend {
 public:
  explicit Cpu(const Kernels& kernels)
      : kernels_(kernels),
        info_{
            .device = {"cpu", fmt::format("{} threads, {}", omp_get_max_threads(), kernels.name), host_memory(), false},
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

  // The CPU's sums must not depend on how a job is cut into parts, so each part is placed as the whole job would be.

  [[nodiscard]] int interleave(const Plan& plan, InstanceCounts instances) const override {
    return choose_interleave(plan, instances.in_job, info_, tuning_);
  }

  [[nodiscard]] Placement place(const Pass& pass, const Job& job, int instances_in_job,
                                const Wishes& wishes) const override {
    Job whole = job;
    whole.weights.instances = instances_in_job;
    return choose_placement(pass, whole, wishes, info_, tuning_);
  }

  [[nodiscard]] MixedPlacement place_mixed(std::span<const Member> members, const Job& job) const override {
    return {.lanes = place_member(members.front(), job).lanes, .slice = mixed_slice(job, tuning_.wanted_tasks)};
  }

  [[nodiscard]] Path describe(const Placement& placement) const override {
    return {info_.device.name, "groups", name_of(placement.lanes), info_.detail};
  }

  [[nodiscard]] bool runs_updates(const Placement& /*placement*/) const override { return true; }

  [[nodiscard]] bool descends_in_one_turn(const Pass& pass, const Job& job, int instances_in_job,
                                          const Wishes& wishes) const override {
    return job.length == 1 && place(pass, job, instances_in_job, wishes).turn() >= job.batch;
  }

  Task prepare(const Sweep& sweep) override {
    const Job& job = sweep.job;
    const std::int64_t units = std::int64_t{tile_count(job.weights)} * job.slices;
    const int updates = job.slices > 1 ? 1 : divide_up(job.end - job.first, job.batch);
    const double vectors = static_cast<double>(sweep.pass->work()) * job.length * job.slice * updates /
                           (sweep.placement.lanes == Lanes::instances ? 1 : kernels_.lanes);
    const int threads = threads_for(sweep.placement.threads, units, vectors);
    // The scratch holds each thread's workspace, and then each slice's gradient and losses.
    const std::size_t workspace = workspace_floats(sweep);
    const std::size_t gradient =
        sweep.pass->outer.empty()
            ? 0
            : element_count({job.weights.instances, job.weights.length, job.weights.interleave, 0});
    const std::size_t part = job.slices == 1 ? 0 : round_up<std::size_t>(gradient + job.weights.instances, 16);

    const int patience = patience_of(sweep);

    const auto launch = [=, this](const Call& call) {
      const int slices = sweep.job.slices;
      auto* const scratch = static_cast<float*>(call.scratch);
      float* const parts = scratch + threads * workspace;
      auto* const gradients = static_cast<float*>(sweep.operands.vectors[GRADIENT]);
      auto* const losses = static_cast<float*>(sweep.job.scalars > 0 ? sweep.operands.scalars : call.outputs);
      in_parallel(threads, units, [&](std::int64_t task, int thread, Watch& watch) {
        const auto slice = static_cast<int>(task % slices);
        float* const own = parts + slice * part;
        kernels_.sweep(sweep, call,
                       {static_cast<int>(task / slices), slice, scratch + thread * workspace,
                        slices > 1 ? own : gradients, slices > 1 ? own + gradient : losses, watch, patience});
      });
      if (slices == 1) return;
      add_slices(parts, part, slices, gradients, gradient, threads);
      if (sweep.pass->tally != TALLY_NOTHING)
        add_slices(parts + gradient, part, slices, losses, sweep.job.weights.instances, threads);
    };
    return {launch, threads * workspace + job.slices * part};
  }

  Task prepare(const Apply& apply) override {
    const Layout& layout = apply.map.layout;
    const bool whole = apply.map.sums != none || is_instance_rule(apply.map.rule);
    const int piece = whole ? std::max(layout.length, 1) : 16384;
    const int pieces = std::max(divide_up(layout.length, piece), 1);
    const std::int64_t tasks = std::int64_t{tile_count(layout)} * pieces;
    const double work = is_instance_rule(apply.map.rule)
                            ? 50
                            : 8.0 * std::min(piece, layout.length) * layout.interleave / kernels_.lanes;
    return {[=, this, threads = threads_for(apply.threads, tasks, work)](const Call&) {
      in_parallel(threads, tasks, [&](std::int64_t task, int, Watch&) {
        const int first = static_cast<int>(task % pieces) * piece;
        kernels_.map(apply.map, apply.operands, static_cast<int>(task / pieces), first,
                     first + std::min(piece, apply.map.layout.length - first));
      });
    }};
  }

  Task prepare(const Choose& choose) override {
    return {[rank = choose.rank, scalars = static_cast<float*>(choose.operands.scalars)](const Call&) {
      const auto row = [&](int number, int group) {
        return scalars + std::ptrdiff_t{number} * rank.stride + std::ptrdiff_t{group} * rank.group;
      };
      for (int group = 0; group < rank.groups; ++group) {
        float* const records = row(RECORD, group);
        for (int i = 0; i < rank.group; ++i) {
          records[i] = std::min(records[i], row(LOSS, group)[i]);
          row(CLOCK, group)[i] += 1;
        }
        row(LEADER, 0)[group] = static_cast<float>(std::min_element(records, records + rank.group) - records);
        if (rank.places > 0)
          find_places({row(LOSS, group), static_cast<std::size_t>(rank.group)}, row(rank.places, group));
      }
    }};
  }

  /// Each member is an ordinary sweep, in which the other instances take no room.
  Task prepare(const MixedSweep& mixed) override {
    struct Own {
      Sweep sweep;
      int depth;
      int patience;
    };
    auto members = std::make_shared<std::vector<Own>>();
    std::size_t workspace = 0;
    double work = 0;
    for (const Member& member : mixed.members) {
      const Job job = job_of_member(member, mixed.job);
      const Sweep sweep{member.pass,
                        job,
                        place_member(member, mixed.job),
                        {.vectors = {static_cast<float*>(mixed.operands.vectors[0]) + member.weights},
                         .history = static_cast<float*>(mixed.operands.history) + member.history}};
      members->push_back({sweep, member.depth, patience_of(sweep)});
      workspace = std::max(workspace, workspace_floats(sweep));
      work += static_cast<double>(member.pass->work()) * divide_up(job.rows, sweep.placement.columns);
    }
    const int slices = mixed.job.slices;
    const std::int64_t count = std::ssize(*members);
    const int threads = threads_for(mixed.threads, count * slices, work / static_cast<double>(count * slices));
    const auto launch = [=, this, awake = static_cast<float*>(mixed.operands.vectors[1])](const Call& call) {
      auto* const scratch = static_cast<float*>(call.scratch);
      auto* const losses = static_cast<float*>(call.outputs);
      float* const parts = scratch + threads * workspace;
      in_parallel(threads, count * slices, [&](std::int64_t task, int thread, Watch& watch) {
        const auto instance = static_cast<int>(task / slices);
        const auto slice = static_cast<int>(task % slices);
        const auto& [sweep, depth, patience] = (*members)[instance];
        if (sweep.job.fresh == 0 && depth > 0 && std::exchange(awake[instance], 1) == 0) {
          std::fill_n(static_cast<float*>(sweep.operands.history), sweep.pass->history, 0.0F);
        }
        Call own = call;
        own.end = sweep.job.end;
        own.clock %= std::max(depth, 1);
        kernels_.sweep(sweep, own,
                       {instance, slice, scratch + thread * workspace, nullptr,
                        slices > 1 ? parts + slice * count : losses, watch, patience});
      });
      const bool tallies = members->front().sweep.pass->tally != TALLY_NOTHING;
      if (slices > 1 && tallies) add_slices(parts, count, slices, losses, count, threads);
    };
    return {launch, threads * workspace + slices * count};
  }

 private:
  [[nodiscard]] Placement place_member(const Member& member, const Job& job) const {
    return choose_placement(*member.pass, job_of_member(member, job), {}, info_, tuning_);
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
