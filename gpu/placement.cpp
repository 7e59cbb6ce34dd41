#include "gpu/placement.hpp"

#include <cmath>
#include <map>
#include <optional>
#include <utility>

#include "engine/ir/placement_chooser.hpp"

namespace fascicle::gpu {
namespace {

using namespace engine;

class GpuChooser : Chooser {
 public:
  GpuChooser(const Pass& pass, const Job& job, const Wishes& wishes, const DeviceInfo& device, const Tuning& tuning)
      : Chooser(pass, job, device, wishes), tuning_(tuning) {}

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
                         (whole->signals != Home::thread ||
                          job_.weights.instances < tuning_.least_streaming_instances_per_sm * device_.units);
    if (lanes == Lanes::instances && cramped && learns_ && dense_ && job_.rows >= tuning_.least_rows_to_deinterleave) {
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
    if (tiled &&
        work_ * sequences_ * job_.weights.instances <=
            Count{tuning_.gemv_launches_per_sm} * tuning_.launch_cost * device_.units &&
        work_ < Count{tuning_.gemv_launches_per_sample} * tuning_.launch_cost && job_.weights.interleave == 1)
      return Lanes::neurons;
    // A large network is better off with mostly idle lanes than with its samples one after another.
    const Count least = work_ >= (learns_ ? tuning_.large_training_work : tuning_.large_inference_work) &&
                                job_.weights.instances < device_.units
                            ? tuning_.least_samples_large
                        : learns_ ? tuning_.least_samples_training
                                  : tuning_.least_samples_inference;
    return sequences_ >= least ? Lanes::samples : by_layout();
  }

  /// Beyond this, tiled products beat a team that reads every weight for each few samples.
  [[nodiscard]] Count most_fused_links() const {
    return learns_ || most_summed_links_ < most_dense_links_ ? tuning_.most_fused_links_training
                                                             : tuning_.most_fused_links_inference;
  }

  [[nodiscard]] bool fits(const Placement& placement, bool alone = false) const {
    alone = alone || (placement.lanes == Lanes::neurons && tiles(placement) <= device_.units);
    return local_memory(pass_, job_, placement).floats <=
           std::max(device_.local_floats, alone ? device_.lone_floats : 0);
  }

  void slice_for_gpu(Placement& placement, Count threads_each) const {
    const Count turns = divide_up<Count>(sequences_, placement.turn());
    const Count filling = Count{device_.units} *
                          (learns_ ? tuning_.threads_per_sm_training : tuning_.threads_per_sm_inference) /
                          (threads_each * tiles(placement));
    // More work-groups than fit at once even out the end, if each is still long.
    const Count wanted =
        learns_ ? filling : std::clamp(turns / tuning_.turns_per_split, filling, tuning_.most_waves * filling);
    // Cutting an update costs launches and reading the weights again, so a short one stays whole.
    const bool many = 2 * tiles(placement) >= device_.units;
    const Count shortest = many && placement.lanes != Lanes::samples ? tuning_.unsplit_turns_few_samples
                           : learns_                                 ? tuning_.unsplit_turns_training
                           : many                                    ? tuning_.unsplit_turns_inference
                                                                     : 0;
    const bool whole = placement.fused && turns * job_.length <= shortest &&
                       (learns_ || turns * job_.length * work_ < Count{tuning_.unsplit_launches} * tuning_.launch_cost);
    slice(placement,
          whole ? 1 : std::max(std::min<Count>(wanted, tuning_.most_splits), turns / tuning_.most_turns_per_split),
          tuning_.workspace_floats / tuning_.split_workspace_divisor, pass_.history);
  }

  [[nodiscard]] Placement groups(Lanes lanes) const {
    Placement placement{.lanes = lanes, .columns = job_.weights.interleave};
    if (lanes != Lanes::samples) {
      slice_for_gpu(placement, placement.columns * Count{most_targets_});
      return placement;
    }
    // Even chunks of the samples, as wide as the workspace allows while it holds a fair number of instances.
    const Count room = static_cast<Count>(tuning_.workspace_floats) / pass_.slots /
                       std::min(job_.weights.instances, tuning_.chunk_instances);
    const Count least = divide_up<Count>(sequences_, within(room / 32 * 32, 32, tuning_.most_chunk_samples));
    const auto columns = [&](Count chunks) { return round_up<Count>(divide_up<Count>(sequences_, chunks), 32); };
    // A large product goes in waves of tiles, and the last wave may be mostly idle.
    const auto waves = [&](Count chunks) {
      const Count tiles = job_.weights.instances * divide_up<Count>(most_targets_, tuning_.blas_tile_targets) *
                          divide_up<Count>(columns(chunks), tuning_.blas_tile_samples);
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
    const Count tiles_kept = samples ? outer_tiles(pass_, tuning_).count : 0;
    const Placement base{.lanes = lanes, .fused = true, .columns = 32};

    Placement alone = base;  // a thread takes a whole column
    alone.signals = Home::thread;
    if (samples && learns_) {
      alone.columns =
          power_of_two(2 * tiles_kept - 1, 32, std::min(device_.max_threads, tuning_.most_training_columns));
    } else if (samples) {
      alone.depth = power_of_two(std::min(tuning_.unroll_limit / work_, sequences_ / tuning_.samples_per_depth), 1,
                                 tuning_.most_samples_per_thread);
      alone.columns =
          power_of_two(sequences_ / alone.depth, 32, std::min(device_.max_threads, tuning_.most_inference_columns));
    }
    Placement shared = base;  // a team does
    shared.signals = Home::local;
    shared.team = power_of_two(std::max(most_targets_ / 2, tiles_kept / 32), 2,
                               std::min(device_.max_threads / 32, tuning_.most_warps_per_column));

    std::vector<Placement> choices;
    const auto offer = [&](Placement choice, Home weights, bool lone = false) {
      choice.weights = weights;
      const bool local = weights == Home::local;
      if (variant == Wishes::Variant::local_weights && !local) return;
      if (variant == Wishes::Variant::private_signals && (local || choice.signals != Home::thread)) return;
      if (tiles_kept > Count{tuning_.most_tiles_per_thread} * choice.columns * choice.team ||
          (weights != Home::global && !reuses_))
        return;
      if (fits(choice, lone)) choices.push_back(choice);
    };
    if (!samples && tiles(shared) <= Count{tuning_.few_blocks_per_sm} *
                                         device_.units) {  // a larger team hides more of the memory's latency
      shared.team = power_of_two(
          2 * most_targets_, shared.team,
          std::min(device_.max_threads / 32,
                   tiles(shared) <= device_.units ? tuning_.most_warps_lone_block : tuning_.most_warps_few_blocks));
    }

    if (work_ <= tuning_.unroll_limit) {
      if (!samples && kept_ <= tuning_.most_register_weights) offer(alone, Home::thread);
      offer(alone, Home::local);
      offer(alone, Home::global);
    }
    for (const Home weights : {Home::local, Home::global}) {
      for (shared.depth = samples && !learns_
                              ? power_of_two(sequences_ / tuning_.samples_per_depth, 1, tuning_.most_samples_per_thread)
                              : 1;
           shared.depth > 0; shared.depth /= 2) {
        if (samples || weights == Home::global) offer(shared, weights);
      }
    }
    shared.depth = 1;
    if (samples && learns_) offer(shared, Home::local, true);
    if (asked &&
        pass_.slots <= tuning_.most_spilled_slots) {  // the signals spill to memory, which on a CPU is a thread's stack
      if (pass_.slots > tuning_.most_slots_wide_block) alone.columns = 32;
      offer(alone, Home::local);
      offer(alone, Home::global);
    }
    if (choices.empty()) return std::nullopt;
    slice_for_gpu(choices.front(), Count{choices.front().columns} * choices.front().team);
    return choices.front();
  }

  [[nodiscard]] std::optional<Placement> fused_neurons() const {
    Placement placement{
        .fused = true,
        .team = power_of_two(most_links_ / tuning_.streamed_weights_per_thread, 32, device_.max_threads),
        .signals = Home::local};
    const int holding_team = power_of_two(2 * divide_up<Count>(kept_, tuning_.held_weights_per_thread) - 1, 32, 1024);
    const int busy_team = std::min(device_.max_threads, tuning_.most_busy_threads);
    if (reuses_ && !learns_ && dense_ && sums_ && holding_team <= busy_team) {
      placement.team = holding_team;
      placement.weights = Home::thread;
    } else if (reuses_) {
      Placement local = placement;
      local.weights = Home::local;
      const auto side = static_cast<Count>(std::sqrt(most_links_));
      local.team = power_of_two(std::max(side, most_targets_ / tuning_.targets_per_thread) *
                                    (job_.weights.instances <= tuning_.few_blocks_per_sm * device_.units
                                         ? tuning_.threads_factor_few_blocks
                                         : tuning_.threads_factor_many_blocks),
                                32, busy_team);
      if (fits(local)) placement = local;
    }
    if (!fits(placement)) return std::nullopt;
    slice_for_gpu(placement, placement.team);

    if (placement.weights == Home::global &&
        most_summed_links_ >= tuning_.cluster_links_factor * tuning_.least_cluster_links) {
      placement.crew = power_of_two(device_.units / (tiles(placement) * placement.slices), 1, device_.most_crew);
      if (placement.crew > 1)
        placement.team = power_of_two(most_links_ / tuning_.streamed_weights_per_thread / placement.crew,
                                      tuning_.least_cluster_threads, busy_team);
    }

    return placement;
  }

  [[nodiscard]] bool repays_fusing(const Placement& placement) const {
    const auto steps = static_cast<Count>(pass_.step_count()) + (learns_ ? tuning_.update_steps : 0);
    if (steps > tuning_.most_fused_steps) return false;
    if (placement.lanes == Lanes::samples)
      return most_dense_links_ <= most_fused_links() || (!dense_ && 2 * most_dense_links_ < most_links_);
    if (placement.weights != Home::global || work_ / placement.crew <= tuning_.launch_cost * steps) return true;
    // Long units that are read once must be many, or the last of them leave the memory idle.
    const Count groups = tiles(placement) * placement.slices * placement.crew;
    return reuses_ || placement.lanes == Lanes::instances
               ? 2 * groups >= device_.units
               : groups >= tuning_.least_block_halves_per_sm * device_.units / 2;
  }

  const Tuning& tuning_;
};

}  // namespace

int choose_interleave(const Plan& plan, std::size_t instances, const DeviceInfo& device, const Tuning& tuning) {
  const auto [mostly_listed, widest] = link_mix(plan);
  // A thread with all its weights in registers is faster than a warp even on an idle device. Otherwise the warps must
  // be too many to run at once.
  int least = tuning.least_interleaved_warps * device.lanes;
  if (plan.length > tuning.most_register_weights) {
    least =
        std::max(least, (mostly_listed ? tuning.least_sparse_instances_per_sm : tuning.least_dense_instances_per_sm) *
                            device.units);
  }
  const bool narrow = mostly_listed || std::cmp_less_equal(widest, tuning.most_interleaved_links);
  return narrow && std::cmp_greater_equal(instances, least) ? device.lanes : 1;
}

Placement choose_placement(const Pass& pass, const Job& job, const Wishes& wishes, const DeviceInfo& device,
                           const Tuning& tuning) {
  return GpuChooser(pass, job, wishes, device, tuning).choose();
}

OuterTiles outer_tiles(const Pass& pass, const Tuning& tuning) {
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
  // For each warp that has any: the multiply-adds and the loads.
  const auto cost = [&](const OuterTiles& tiles) {
    return divide_up<Count>(tiles.count, 32) * (4 * tiles.across + tuning.load_cost * (4 + tiles.across));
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

}  // namespace fascicle::gpu
