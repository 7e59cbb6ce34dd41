#include "cpu/backend.hpp"

#include <fmt/format.h>
#include <omp.h>

#include <algorithm>
#include <cstring>

#ifdef __SSE__
#include <xmmintrin.h>
#endif

#include "cpu/kernels.hpp"
#include "cpu/memory.hpp"

namespace fascicle::cpu {
namespace {

using namespace engine;

/// Saturated neurons breed subnormal numbers, which x86 takes a hundred times longer over. GPUs flush them too.
class FlushSubnormals {
#ifdef __SSE__
 public:
  FlushSubnormals() { _mm_setcsr(before_ | 0x8040U); }
  ~FlushSubnormals() { _mm_setcsr(before_); }

 private:
  unsigned before_ = _mm_getcsr();
#endif
};

/// How many threads `tasks` of `work` vector operations each repay.
int threads_for(int allowed, std::int64_t tasks, double work) {
  const double repaid = std::min(static_cast<double>(tasks), static_cast<double>(tasks) * work / 20000);
  return static_cast<int>(std::clamp<double>(repaid, 1, allowed > 0 ? allowed : omp_get_max_threads()));
}

/// Calls `body(task, thread)`. No task's result depends on which thread takes it.
template <typename Body>
void in_parallel(int threads, std::int64_t tasks, const Body& body) {
  if (threads == 1) {
    [[maybe_unused]] const FlushSubnormals flushed;
    for (std::int64_t task = 0; task < tasks; ++task) body(task, 0);
    return;
  }
  const std::int64_t chunk = divide_up<std::int64_t>(tasks, std::int64_t{threads} * 32);
#pragma omp parallel num_threads(threads)
  {
    [[maybe_unused]] const FlushSubnormals flushed;
#pragma omp for schedule(dynamic, chunk) nowait
    for (std::int64_t task = 0; task < tasks; ++task) body(task, omp_get_thread_num());
  }
}

/// Adds `slices` arrays that lie `pitch` apart, always in the same order.
void add_slices(const float* parts, std::size_t pitch, int slices, float* sums, std::size_t count, int threads) {
  constexpr std::size_t piece = 4096;
  const auto pieces = static_cast<std::int64_t>(divide_up(count, piece));
  in_parallel(threads_for(threads, pieces, slices * piece / 4.0), pieces, [&](std::int64_t task, int) {
    const std::size_t first = task * piece;
    const std::size_t end = std::min(count, first + piece);
    std::copy(parts + first, parts + end, sums + first);
    for (int slice = 1; slice < slices; ++slice) {
      for (std::size_t i = first; i < end; ++i) sums[i] += parts[slice * pitch + i];
    }
  });
}

class Cpu final : public Backend {
 public:
  explicit Cpu(const Kernels& kernels)
      : kernels_(kernels),
        info_{.device = {"cpu", fmt::format("{} threads, {}", omp_get_max_threads(), kernels.name), physical_memory(),
                         false},
              .detail = kernels.name,
              .lanes = kernels.lanes,
              .cannot_fuse = "only a GPU back end compiles kernels; use auto or groups"} {}

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }
  [[nodiscard]] Memory memory() const override { return Memory::host; }
  Buffer allocate(std::size_t floats) override { return cpu::allocate(floats); }
  void wait() override {}

  void upload(std::span<const float> from, Address to, std::size_t offset) override {
    std::ranges::copy(from, static_cast<float*>(to) + offset);
  }

  void download(Address from, std::size_t offset, std::span<float> to) override {
    std::copy_n(static_cast<const float*>(from) + offset, to.size(), to.begin());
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

    const auto launch = [=, this](const Call& call) {
      const int slices = sweep.job.slices;
      auto* const scratch = static_cast<float*>(call.scratch);
      float* const parts = scratch + threads * workspace;
      auto* const gradients = static_cast<float*>(sweep.operands.vectors[1]);
      auto* const losses = static_cast<float*>(sweep.job.scalars > 0 ? sweep.operands.scalars : call.outputs);
      in_parallel(threads, units, [&](std::int64_t task, int thread) {
        const auto slice = static_cast<int>(task % slices);
        float* const own = parts + slice * part;
        kernels_.sweep(sweep, call,
                       {static_cast<int>(task / slices), slice, scratch + thread * workspace,
                        slices > 1 ? own : gradients, slices > 1 ? own + gradient : losses});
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
    const bool whole = apply.map.sums != none || apply.map.rule > ELEMENT_RULES;
    const int piece = whole ? std::max(layout.length, 1) : 16384;
    const int pieces = std::max(divide_up(layout.length, piece), 1);
    const std::int64_t tasks = std::int64_t{tile_count(layout)} * pieces;
    const double work =
        apply.map.rule > ELEMENT_RULES ? 50 : 8.0 * std::min(piece, layout.length) * layout.interleave / kernels_.lanes;
    return {[=, this, threads = threads_for(apply.threads, tasks, work)](const Call&) {
      in_parallel(threads, tasks, [&](std::int64_t task, int) {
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
      }
    }};
  }

 private:
  const Kernels& kernels_;
  DeviceInfo info_;
};

}  // namespace

std::vector<std::unique_ptr<Backend>> backends() {
  std::vector<std::unique_ptr<Backend>> all;
  for (const Kernels* kernels : supported_kernels()) all.push_back(std::make_unique<Cpu>(*kernels));
  return all;
}

}  // namespace fascicle::cpu
