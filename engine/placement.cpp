#include "engine/placement.hpp"

#include <algorithm>

#include "engine/chooser.hpp"

namespace fascicle::engine {
namespace {

constexpr Count cpu_workspace = Count{10} << 20U;  // floats for each thread
constexpr Count deepest = 64;                      // samples at once, with lanes across neurons
constexpr Count cpu_cache = Count{1} << 18U;       // floats near each core

class CpuChooser : Chooser {
 public:
  using Chooser::Chooser;

  [[nodiscard]] Placement choose() const {
    Placement placement{.lanes = by_layout(), .columns = job_.weights.interleave, .threads = wishes_.threads};
    const Count vector_floats = (Count{pass_.slots} + pass_.history) * device_.lanes;
    const bool fills_lanes =
        sequences_ * 2 >= (windows_ ? 4 : std::max(4, device_.lanes)) && vector_floats < cpu_workspace;
    // Wide blocks fill the lanes themselves, and their gradient then needs no sums across lanes.
    const bool wide = dense_ && sums_ && pass_.history == 0 && most_links_ >= 8192 && work_ >= Count{16} * pass_.slots;
    if (placement.lanes == Lanes::neurons && wide && (learns_ || !fills_lanes)) {
      // An update in one turn needs no stored gradient.
      const Count most = within(cpu_workspace / 2 / pass_.slots, 1, job_.descends != 0 ? 2 * deepest : deepest);
      placement.depth = static_cast<int>(divide_up(sequences_, divide_up(sequences_, most)));
    } else if (placement.lanes == Lanes::neurons && fills_lanes) {
      placement.lanes = Lanes::samples;
      placement.columns = device_.lanes;
    }
    const Count room = windows_ ? cpu_cache : cpu_workspace;
    if (placement.lanes != Lanes::neurons && sequences_ > 2 * placement.turn() && 4 * vector_floats < room)
      placement.depth = 4;
    // Enough tasks for many threads, each of a few hundred microseconds. Long sums are cut too, for their accuracy.
    const Count turns = divide_up<Count>(sequences_, placement.turn());
    const Count lanes_used = placement.lanes == Lanes::neurons && dense_ ? device_.lanes / 2 + 1 : 1;
    const Count worthwhile = turns * job_.length * work_ * placement.depth / lanes_used / 200000;
    slice(placement, std::max(std::min(divide_up<Count>(64, tiles(placement)), worthwhile), turns / 16384),
          cpu_workspace);
    return placement;
  }
};

}  // namespace

int interleave(const Plan& plan, std::size_t instances, const DeviceInfo& device) {
  std::size_t dense = 0;
  std::size_t widest = 0;
  for (const LinkGroup& group : plan.summary.groups) {
    dense += group.dense_links;
    widest = std::max(widest, group.dense_links);
  }
  const bool mostly_listed = 2 * dense < plan.summary.links;
  const auto lanes = static_cast<std::size_t>(device.lanes);
  if (device.kernels) {
    // A thread with all its weights in registers is faster than a warp even on an idle device. Otherwise the warps
    // must be too many to run at once.
    const std::size_t least =
        plan.length <= registers_for_weights
            ? 2 * lanes
            : std::max(2 * lanes, (mostly_listed ? 15 : 62) * static_cast<std::size_t>(device.units));
    return instances >= least && (mostly_listed || widest <= 512) ? device.lanes : 1;
  }
  // A tile of a small network stays in the cache; a large one fills the lanes by itself.
  const bool full = 10 * instances >= 7 * round_up(instances, lanes) || (instances > lanes && plan.length <= 1024);
  const bool fits = (4 * Count{plan.slots} + 2 * plan.unsummed_links) * device.lanes < cpu_workspace;
  return full && fits && (mostly_listed || plan.length <= (widest <= 1024 ? 16384 : 4096)) ? device.lanes : 1;
}

Placement place(const Pass& pass, const Job& job, const DeviceInfo& device, const Wishes& wishes) {
  return device.kernels ? place_on_gpu(pass, job, device, wishes) : CpuChooser(pass, job, device, wishes).choose();
}

Path describe(const Placement& placement, const DeviceInfo& device) {
  Path path{device.device.name, placement.fused ? "fused" : "groups", "neurons", device.detail};
  if (placement.lanes != Lanes::neurons) path.lanes = placement.lanes == Lanes::samples ? "samples" : "instances";
  if (placement.fused && placement.lanes == Lanes::samples) {
    if (placement.weights == Home::local || placement.signals == Home::thread) {
      path.detail = placement.weights == Home::local ? "local" : "private";
    }
  }
  if (placement.crew > 1) path.detail = fmt::format("crews of {}", placement.crew);
  if (device.kernels && !device.cannot_fuse.empty()) path.detail = device.cannot_fuse;
  return path;
}

}  // namespace fascicle::engine
