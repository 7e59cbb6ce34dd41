#include "engine/placement.hpp"

#include <algorithm>
#include <bit>
#include <optional>

#include "engine/fail.hpp"

namespace fascicle::engine {
namespace {

using Count = std::int64_t;

constexpr Count cpu_workspace = Count{10} << 20U;  // floats for each thread
constexpr Count deepest = 64;                      // samples at once, with lanes across neurons
constexpr Count cpu_cache = Count{1} << 18U;       // floats near each core
constexpr Count registers_for_weights = 176;       // of a thread's 255

int within(Count value, Count low, Count high) { return static_cast<int>(std::max(low, std::min(value, high))); }

int power_of_two(Count value, int low, int high) {
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(within(value, std::min(low, high), high))));
}

/// The sizes that a placement is chosen by.
class Chooser {
 public:
  Chooser(const Pass& pass, const Job& job, const DeviceInfo& device, const Wishes& wishes)
      : pass_(pass),
        job_(job),
        device_(device),
        wishes_(wishes),
        work_(pass.work()),
        sequences_(std::min(job.batch, job.end - job.first)),
        learns_(!pass.outer.empty()),
        windows_(pass.has_windows()),
        reuses_(job.rows > 1),
        kept_(Count{job.weights.length} * (learns_ && job.descends == 0 ? 2 : 1)) {
    for (const Steps* steps : {&pass.forward, &pass.backward}) {
      for (const Step& step : *steps) {
        const auto* fold = std::get_if<Fold>(&step);
        if (fold == nullptr) continue;
        most_targets_ = std::max<Count>(most_targets_, fold->block.targets);
        most_links_ = std::max<Count>(most_links_, pass.tables.link_count(fold->block));
        dense_ = dense_ && is_dense(fold->block);
        if (is_dense(fold->block)) most_dense_links_ = std::max(most_dense_links_, pass.tables.link_count(fold->block));
        sums_ = sums_ && fold->fold == FOLD_SUM;
      }
    }
  }

  [[nodiscard]] Placement on_cpu() const {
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

  [[nodiscard]] Placement on_gpu() const {
    // A large network is better off with mostly idle lanes than with its samples one after another.
    const Count least_samples = windows_ ? 1 : work_ >= 100000 && job_.weights.instances < device_.units ? 4 : 16;
    const bool samples = pass_.history == 0 && job_.descends == 0 && sequences_ >= least_samples;
    const Lanes lanes = samples ? Lanes::samples : by_layout();
    const bool asked = wishes_.schedule == Wishes::Schedule::fused || wishes_.variant != Wishes::Variant::any;
    if (asked && windows_) fail("the fused schedule has no windows; use auto or groups");
    if (wishes_.schedule == Wishes::Schedule::groups || windows_ || (!asked && !device_.cannot_fuse.empty()))
      return groups(lanes);
    std::optional<Placement> whole = fused(lanes, asked);
    // The gradient over many samples needs all their signals in local memory; one sample at a time needs far less.
    if (asked && !whole && learns_) whole = fused(by_layout(), asked);
    if (asked && !whole) {
      const bool local = variant_for(lanes) == Wishes::Variant::local_weights;
      fail("this network is too large for a fused kernel{} on {}, which has {} bytes of local memory; use {}",
           local ? " with local weights" : "", device_.device.name, device_.local_floats * sizeof(float),
           local ? "the private variant" : "the groups schedule");
    }
    return whole && (asked || repays_fusing(*whole)) ? *whole : groups(lanes);
  }

 private:
  [[nodiscard]] Lanes by_layout() const { return job_.weights.interleave > 1 ? Lanes::instances : Lanes::neurons; }

  [[nodiscard]] Count tiles(const Placement& placement) const { return placement.tiles(job_.weights); }

  [[nodiscard]] bool fits(const Placement& placement) const {
    return local_memory(pass_, job_, placement).floats <= device_.local_floats;
  }

  /// Each slice has a gradient and a history of its own, and all of these must fit in `room`.
  void slice(Placement& placement, Count wanted, Count room) const {
    const Count each = Count{tile_count(job_.weights)} * job_.weights.interleave *
                       (1 + (learns_ ? job_.weights.length : 0) + (device_.kernels ? pass_.history : 0));
    const Count turns = divide_up<Count>(sequences_, placement.turn());
    const Count slices = within(std::min(wanted, room / each), 1, turns);
    placement.slices = static_cast<int>(divide_up(turns, divide_up(turns, slices)));
  }

  void slice_for_gpu(Placement& placement, Count threads_each) const {
    const Count turns = divide_up<Count>(sequences_, placement.turn());
    const Count wanted = Count{device_.units} * (learns_ ? 512 : 2048) / (threads_each * tiles(placement));
    // Cutting an update costs launches, so a short one stays whole.
    const bool short_update = learns_ && placement.fused && turns * job_.length <= 8;
    slice(placement, short_update ? 1 : std::max(std::min<Count>(wanted, 512), turns / 16384), gpu_workspace / 4);
  }

  [[nodiscard]] Placement groups(Lanes lanes) const {
    Placement placement{.lanes = lanes, .columns = job_.weights.interleave};
    if (lanes != Lanes::samples) {
      slice_for_gpu(placement, placement.columns * Count{most_targets_});
      return placement;
    }
    // Even chunks of the samples, as wide as the workspace allows while it holds a fair number of instances.
    const Count room = static_cast<Count>(gpu_workspace) / pass_.slots / std::min(job_.weights.instances, 64);
    const Count chunks = divide_up<Count>(sequences_, within(room / 32 * 32, 32, 65536));
    placement.columns = static_cast<int>(round_up<Count>(divide_up<Count>(sequences_, chunks), 32));
    return placement;
  }

  [[nodiscard]] Wishes::Variant variant_for(Lanes lanes) const {
    return lanes == Lanes::samples && !learns_ ? wishes_.variant : Wishes::Variant::any;
  }

  [[nodiscard]] std::optional<Placement> fused(Lanes lanes, bool asked) const {
    return lanes == Lanes::neurons ? fused_neurons() : fused_columns(lanes, asked);
  }

  /// Lanes across instances or samples.
  [[nodiscard]] std::optional<Placement> fused_columns(Lanes lanes, bool asked) const {
    const bool samples = lanes == Lanes::samples;
    const Wishes::Variant variant = variant_for(lanes);
    if (samples && pass_.outer_rounds().size() > 1) return std::nullopt;  // a tile owns its weights
    const Count tiles_kept = samples ? outer_tiles(pass_) : 0;
    const Placement base{.lanes = lanes, .fused = true, .columns = 32};

    Placement alone = base;  // a thread takes a whole column
    alone.signals = Home::thread;
    if (samples && learns_) {
      alone.columns = power_of_two(2 * tiles_kept - 1, 32, std::min(device_.max_threads, 256));
    } else if (samples) {
      alone.depth = power_of_two(std::min(unroll_limit / work_, sequences_ / 64), 1, 4);
      alone.columns = power_of_two(sequences_ / alone.depth, 32, std::min(device_.max_threads, 128));
    }
    Placement shared = base;  // a team does
    shared.signals = Home::local;
    shared.team = power_of_two(std::max(most_targets_ / 2, tiles_kept / 32), 2, std::min(device_.max_threads / 32, 8));

    std::vector<Placement> choices;
    const auto offer = [&](Placement choice, Home weights) {
      choice.weights = weights;
      const bool local = weights == Home::local;
      if (variant == Wishes::Variant::local_weights && !local) return;
      if (variant == Wishes::Variant::private_signals && (local || choice.signals != Home::thread)) return;
      if (tiles_kept > Count{4} * choice.columns * choice.team || (weights != Home::global && !reuses_)) return;
      if (fits(choice)) choices.push_back(choice);
    };
    if (work_ <= unroll_limit) {
      if (!samples && kept_ <= registers_for_weights) offer(alone, Home::thread);
      offer(alone, Home::local);
      offer(alone, Home::global);
    }
    for (const Home weights : {Home::local, Home::global}) {
      for (shared.depth = samples && !learns_ ? power_of_two(sequences_ / 64, 1, 4) : 1; shared.depth > 0;
           shared.depth /= 2) {
        if (samples || weights == Home::global) offer(shared, weights);
      }
    }
    if (asked && pass_.slots <= 8192) {  // the signals spill to memory, which on a CPU is a thread's stack
      if (pass_.slots > 2048) alone.columns = 32;
      offer(alone, Home::local);
      offer(alone, Home::global);
    }
    if (choices.empty()) return std::nullopt;
    slice_for_gpu(choices.front(), Count{choices.front().columns} * choices.front().team);
    return choices.front();
  }

  [[nodiscard]] std::optional<Placement> fused_neurons() const {
    // 16 weights a thread keep enough loads in flight to stream them.
    Placement placement{
        .fused = true, .team = power_of_two(most_links_ / 16, 32, device_.max_threads), .signals = Home::local};
    const int holding_team = power_of_two(2 * divide_up<Count>(kept_, 56) - 1, 32, 1024);
    if (reuses_ && !learns_ && dense_ && sums_ && holding_team <= std::min(device_.max_threads, 512)) {
      placement.team = holding_team;
      placement.weights = Home::thread;
    } else if (reuses_) {
      placement.weights = Home::local;
      if (!fits(placement)) placement.weights = Home::global;
    }
    if (!fits(placement)) return std::nullopt;
    slice_for_gpu(placement, placement.team);
    return placement;
  }

  [[nodiscard]] bool repays_fusing(const Placement& placement) const {
    const auto steps = static_cast<Count>(pass_.step_count());
    if (steps > 128) return false;  // too slow to compile
    // Beyond this, tiled products beat a team that reads every weight for each few samples.
    if (placement.lanes == Lanes::samples)
      return most_dense_links_ <= 8192 || (!dense_ && 2 * most_dense_links_ < most_links_);

    return tiles(placement) * placement.slices * 2 >= device_.units || work_ <= device_.launch_cost * steps;
  }

  const Pass& pass_;
  const Job& job_;
  const DeviceInfo& device_;
  const Wishes& wishes_;
  Count work_;
  Count sequences_;  // in an update
  bool learns_;
  bool windows_;
  bool reuses_;  // each weight is read more than once
  Count kept_;   // weights and gradient
  Count most_targets_ = 1;
  Count most_links_ = 1;
  Count most_dense_links_ = 0;
  bool dense_ = true;
  bool sums_ = true;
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
    // A thread with all its weights in registers is faster than a warp even on an idle device.
    const std::size_t least = plan.length <= registers_for_weights ? 2 * lanes : 2048;
    return instances >= least && (mostly_listed || widest <= 512) ? device.lanes : 1;
  }
  // A tile of a small network stays in the cache; a large one fills the lanes by itself.
  const bool full = 10 * instances >= 7 * round_up(instances, lanes) || (instances > lanes && plan.length <= 1024);
  const bool fits = (4 * Count{plan.slots} + 2 * plan.unsummed_links) * device.lanes < cpu_workspace;
  return full && fits && (mostly_listed || plan.length <= 4096) ? device.lanes : 1;
}

Placement place(const Pass& pass, const Job& job, const DeviceInfo& device, const Wishes& wishes) {
  const Chooser chooser(pass, job, device, wishes);
  return device.kernels ? chooser.on_gpu() : chooser.on_cpu();
}

std::int64_t outer_tiles(const Pass& pass) {
  Count tiles = 0;
  for (const Block& block : pass.outer) {
    if (!is_dense(block)) {
      for (int t = 0; t < block.targets; ++t) {
        tiles += divide_up(pass.tables.first_link(block, t + 1) - pass.tables.first_link(block, t), 4);
      }
    } else {
      tiles += Count{divide_up(block.targets, 4)} * divide_up(block.sources, 4);
    }
  }
  return tiles;
}

LocalMemory local_memory(const Pass& pass, const Job& job, const Placement& placement) {
  const bool learns = !pass.outer.empty();
  const bool samples = placement.lanes == Lanes::samples;
  // With lanes across samples, 4 spare floats a slot put neighbouring slots in different banks.
  const Count pitch = Count{placement.columns} * placement.depth + (samples && learns ? 4 : 0);
  const Count slots = placement.signals == Home::local ? pass.slots : samples && learns ? pass.outer_slots : 0;
  const Count vectors = placement.weights != Home::local ? 0 : learns && job.descends == 0 ? 2 : 1;
  const Count vector = round_up<Count>(job.weights.length, 4) * (samples ? 1 : placement.columns);
  const auto signals = round_up<Count>(slots * pitch, 4);
  return {pitch, signals, signals + vectors * vector + Count{placement.columns} * placement.team};
}

Path describe(const Placement& placement, const DeviceInfo& device) {
  Path path{device.device.name, placement.fused ? "fused" : "groups", "neurons", device.detail};
  if (placement.lanes != Lanes::neurons) path.lanes = placement.lanes == Lanes::samples ? "samples" : "instances";
  if (placement.fused && placement.lanes == Lanes::samples) {
    if (placement.weights == Home::local || placement.signals == Home::thread) {
      path.detail = placement.weights == Home::local ? "local" : "private";
    }
  }
  if (device.kernels && !device.cannot_fuse.empty()) path.detail = device.cannot_fuse;
  return path;
}

}  // namespace fascicle::engine
