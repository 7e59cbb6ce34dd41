// The thresholds here come from sweeps on an H100: `fascicle-bench --benchmark_filter=^sweep/`.

#include <cmath>
#include <map>
#include <optional>

#include "engine/chooser.hpp"

namespace fascicle::engine {
namespace {

class GpuChooser : Chooser {
 public:
  using Chooser::Chooser;

  [[nodiscard]] Placement choose() const {
    const Lanes lanes = gpu_lanes();
    const bool asked = wishes_.schedule == Wishes::Schedule::fused || wishes_.variant != Wishes::Variant::any;
    if (asked && windows_) fail("the fused schedule has no windows; use auto or groups");
    if (wishes_.schedule == Wishes::Schedule::groups || windows_ || (!asked && !device_.cannot_fuse.empty()))
      return groups(lanes);
    std::optional<Placement> whole = fused(lanes, asked);
    // The gradient over many samples needs all their signals in local memory; one sample at a time needs far less.
    if (asked && !whole && learns_) whole = fused(by_layout(), asked);
    // Where 32 instances' weights do not fit near a warp, a long epoch repays picking out each one's.
    const bool cramped = whole && whole->weights != Home::thread &&
                         (whole->signals != Home::thread || job_.weights.instances < 31 * device_.units);
    if (lanes == Lanes::instances && cramped && learns_ && dense_ && job_.rows >= 32) {
      if (const auto alone = fused_neurons(); alone && alone->weights == Home::local) whole = alone;
    }
    if (asked && !whole) {
      const bool local = variant_for(lanes) == Wishes::Variant::local_weights;
      fail("this network is too large for a fused kernel{} on {}, which has {} bytes of local memory; use {}",
           local ? " with local weights" : "", device_.device.name, device_.local_floats * sizeof(float),
           local ? "the private variant" : "the groups schedule");
    }
    return whole && (asked || repays_fusing(*whole)) ? *whole : groups(lanes);
  }

 private:
  [[nodiscard]] Lanes gpu_lanes() const {
    if (pass_.history > 0 || job_.descends != 0) return by_layout();
    if (windows_) return Lanes::samples;
    // Until the launches of the tiled products are repaid, each sample is better off reading the weights anew.
    const bool tiled = !learns_ && most_summed_links_ == most_dense_links_ && most_dense_links_ > most_fused_links() &&
                       wishes_.variant == Wishes::Variant::any;
    if (tiled && work_ * sequences_ * job_.weights.instances <= Count{32} * device_.launch_cost * device_.units &&
        work_ < Count{32} * device_.launch_cost && job_.weights.interleave == 1)
      return Lanes::neurons;
    // A large network is better off with mostly idle lanes than with its samples one after another.
    const Count least = work_ >= (learns_ ? 500000 : 100000) && job_.weights.instances < device_.units ? 4
                        : learns_                                                                      ? 12
                                                                                                       : 8;
    return sequences_ >= least ? Lanes::samples : by_layout();
  }

  /// Beyond this, tiled products beat a team that reads every weight for each few samples.
  [[nodiscard]] Count most_fused_links() const {
    return learns_ || most_summed_links_ < most_dense_links_ ? 8192 : 24576;
  }

  [[nodiscard]] bool fits(const Placement& placement, bool alone = false) const {
    alone = alone || (placement.lanes == Lanes::neurons && tiles(placement) <= device_.units);
    return local_memory(pass_, job_, placement).floats <=
           std::max(device_.local_floats, alone ? device_.lone_floats : 0);
  }

  void slice_for_gpu(Placement& placement, Count threads_each) const {
    const Count turns = divide_up<Count>(sequences_, placement.turn());
    const Count filling = Count{device_.units} * (learns_ ? 512 : 2048) / (threads_each * tiles(placement));
    // More work-groups than fit at once even out the end, if each is still long.
    const Count wanted = learns_ ? filling : std::clamp(turns / 7, filling, 4 * filling);
    // Cutting an update costs launches and reading the weights again, so a short one stays whole.
    const bool many = 2 * tiles(placement) >= device_.units;
    const Count shortest = many && placement.lanes != Lanes::samples ? 16 : learns_ ? 8 : many ? 2 : 0;
    const bool whole = placement.fused && turns * job_.length <= shortest &&
                       (learns_ || turns * job_.length * work_ < Count{8} * device_.launch_cost);
    slice(placement, whole ? 1 : std::max(std::min<Count>(wanted, 512), turns / 16384), gpu_workspace / 4);
  }

  [[nodiscard]] Placement groups(Lanes lanes) const {
    Placement placement{.lanes = lanes, .columns = job_.weights.interleave};
    if (lanes != Lanes::samples) {
      slice_for_gpu(placement, placement.columns * Count{most_targets_});
      return placement;
    }
    // Even chunks of the samples, as wide as the workspace allows while it holds a fair number of instances.
    const Count room = static_cast<Count>(gpu_workspace) / pass_.slots / std::min(job_.weights.instances, 64);
    const Count least = divide_up<Count>(sequences_, within(room / 32 * 32, 32, 65536));
    const auto columns = [&](Count chunks) { return round_up<Count>(divide_up<Count>(sequences_, chunks), 32); };
    // A large product goes in waves of tiles, about 256 targets by 128 columns each, and the last wave may be mostly
    // idle.
    const auto waves = [&](Count chunks) {
      const Count tiles =
          job_.weights.instances * divide_up<Count>(most_targets_, 256) * divide_up<Count>(columns(chunks), 128);
      return chunks * divide_up<Count>(tiles, device_.units);
    };
    placement.columns = static_cast<int>(columns(least > 1 && waves(least + 1) < waves(least) ? least + 1 : least));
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
    if (samples && outer_rounds(pass_.outer).size() > 1) return std::nullopt;  // a tile owns its weights
    const Count tiles_kept = samples ? outer_tiles(pass_).count : 0;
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
    const auto offer = [&](Placement choice, Home weights, bool lone = false) {
      choice.weights = weights;
      const bool local = weights == Home::local;
      if (variant == Wishes::Variant::local_weights && !local) return;
      if (variant == Wishes::Variant::private_signals && (local || choice.signals != Home::thread)) return;
      if (tiles_kept > Count{4} * choice.columns * choice.team || (weights != Home::global && !reuses_)) return;
      if (fits(choice, lone)) choices.push_back(choice);
    };
    if (!samples && tiles(shared) <= Count{2} * device_.units) {  // a larger team hides more of the memory's latency
      shared.team = power_of_two(2 * most_targets_, shared.team,
                                 std::min(device_.max_threads / 32, tiles(shared) <= device_.units ? 32 : 16));
    }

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
    shared.depth = 1;
    if (samples && learns_) offer(shared, Home::local, true);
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
    const int busy_team = std::min(device_.max_threads, 512);  // every warp pays for every step, however small
    if (reuses_ && !learns_ && dense_ && sums_ && holding_team <= busy_team) {
      placement.team = holding_team;
      placement.weights = Home::thread;
    } else if (reuses_) {
      Placement local = placement;
      local.weights = Home::local;
      const auto side = static_cast<Count>(std::sqrt(most_links_));
      local.team = power_of_two(
          std::max(side, most_targets_ / 8) * (job_.weights.instances <= 2 * device_.units ? 4 : 2), 32, busy_team);
      if (fits(local)) placement = local;
    }
    if (!fits(placement)) return std::nullopt;
    slice_for_gpu(placement, placement.team);

    if (placement.weights == Home::global && most_summed_links_ >= 4 * least_for_crew) {
      placement.crew = power_of_two(device_.units / (tiles(placement) * placement.slices), 1, device_.most_crew);
      if (placement.crew > 1) placement.team = power_of_two(most_links_ / 16 / placement.crew, 256, busy_team);
    }

    return placement;
  }

  [[nodiscard]] bool repays_fusing(const Placement& placement) const {
    const auto steps = static_cast<Count>(pass_.step_count()) + (learns_ ? 2 : 0);
    if (steps > 128) return false;  // too slow to compile
    if (placement.lanes == Lanes::samples)
      return most_dense_links_ <= most_fused_links() || (!dense_ && 2 * most_dense_links_ < most_links_);
    if (placement.weights != Home::global || work_ / placement.crew <= device_.launch_cost * steps) return true;
    // Long units that are read once must be many, or the last of them leave the memory idle.
    const Count groups = tiles(placement) * placement.slices * placement.crew;
    return reuses_ || placement.lanes == Lanes::instances ? 2 * groups >= device_.units
                                                          : groups >= 3 * device_.units / 2;
  }
};

}  // namespace

Placement place_on_gpu(const Pass& pass, const Job& job, const DeviceInfo& device, const Wishes& wishes) {
  return GpuChooser(pass, job, device, wishes).choose();
}

OuterTiles outer_tiles(const Pass& pass) {
  std::map<std::pair<int, int>, Count> sources;  // of the dense blocks that have the same targets
  for (const Block& block : pass.outer) {
    if (is_dense(block)) sources[{block.target, block.targets}] += block.sources;
  }
  const auto tiles_of = [&](int across) {
    Count tiles = 0;
    for (const auto& [targets, count] : sources)
      tiles += divide_up(targets.second, 4) * divide_up<Count>(count, across);
    for (const Block& block : pass.outer) {
      for (int t = 0; is_listed(block) && t < block.targets; ++t) {
        tiles += divide_up(pass.tables.first_link(block, t + 1) - pass.tables.first_link(block, t), across);
      }
    }
    return OuterTiles{tiles, across};
  };
  // For each warp that has any: the multiply-adds, and the loads at three times their price.
  const auto cost = [](const OuterTiles& tiles) {
    return divide_up<Count>(tiles.count, 32) * (4 * tiles.across + 3 * (4 + tiles.across));
  };
  return std::ranges::min({tiles_of(4), tiles_of(3), tiles_of(2), tiles_of(5)}, {}, cost);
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

}  // namespace fascicle::engine
