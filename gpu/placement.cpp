#include "gpu/placement.hpp"

#include <cmath>
#include <map>
#include <optional>
#include <utility>

#include "engine/ir/long_sums.hpp"
#include "engine/ir/placement_chooser.hpp"
#include "gpu/fused/tiled_kernel.hpp"
#include "gpu/unfused/block_tiles.hpp"
#include "gpu/unfused/fused_layers.hpp"

namespace fascicle::gpu {
namespace {

using namespace engine;

class GpuChooser : PlacementChooser {
 public:
  GpuChooser(const Pass& pass, const PassArgs& args, const ScheduleRequest& requested, const DeviceInfo& device,
             const Tuning& tuning)
      : PlacementChooser(pass, args, device, requested), tuning_(tuning) {}

  [[nodiscard]] Placement choose() const {
    const Lanes lanes = gpu_lanes();
    const bool asked =
        requested_.schedule == ScheduleRequest::Schedule::fused || requested_.variant != ScheduleRequest::Variant::any;
    if (asked && windows_) fail("the fused schedule has no windows; use auto or groups");
    if (requested_.schedule == ScheduleRequest::Schedule::unfused || windows_ ||
        (!asked && !device_.cannot_fuse.empty()))
      return unfused(lanes);
    if (const auto tiled = lanes == Lanes::samples ? fastest_tiled(asked) : std::nullopt) return *tiled;
    if (const auto narrow = lanes == Lanes::neurons ? streaming_tiled() : std::nullopt) return *narrow;
    std::optional<Placement> whole = fused(lanes, asked);
    // A gradient over many samples needs all their activations in shared memory. One sample at a time needs far less.
    if (asked && !whole && learns_) whole = fused(by_layout(), asked);
    // If the weights of a warp's 32 instances do not fit in registers, a long epoch is faster with a block for each
    // instance, even though that block must first gather its weights from the interleaved layout.
    const bool cramped = whole && whole->weight_space != MemorySpace::registers &&
                         (whole->slot_space != MemorySpace::registers ||
                          args_.weights.instances < tuning_.min_streaming_instances_per_sm * device_.multiprocessors);
    if (lanes == Lanes::instances && cramped && learns_ && dense_ && args_.rows >= tuning_.min_rows_to_deinterleave) {
      if (const auto alone = fused_neurons(); alone && alone->weight_space == MemorySpace::shared) whole = alone;
    }
    if (asked && !whole) {
      const bool in_shared = variant_for(lanes) == ScheduleRequest::Variant::weights_in_shared;
      fail("this network is too large for a fused kernel{} on {}, which has {} bytes of local memory; use {}",
           in_shared ? " with local weights" : "", device_.device.name, device_.shared_floats * sizeof(float),
           in_shared ? "the private variant" : "the groups schedule");
    }
    return whole && (asked || worth_fusing(*whole)) ? *whole : unfused(lanes);
  }

 private:
  [[nodiscard]] Lanes gpu_lanes() const {
    if (args_.sgd_in_place != 0) return by_layout();
    // With lanes across samples, each of a warp's sequences needs a history of its own.
    const bool histories_fit = args_.zero_history != 0 && Count{pass_.history} * args_.weights.instances * 32 <=
                                                              static_cast<Count>(tuning_.workspace_floats);
    if (pass_.history > 0 && (!histories_fit || sequences_ < tuning_.min_samples_training)) return by_layout();
    if (windows_) return Lanes::samples;
    // An episode reads no data, so with a thread's weights in its registers it touches no memory at all.
    if (args_.inputs == 0 && args_.weights.interleave > 1 && kept_ <= tuning_.max_register_weights)
      return Lanes::instances;
    // With little work, a GEMV for each sample costs less than the launches of the tiled products.
    const bool tiled = !learns_ && max_summed_links_ == max_dense_links_ && max_dense_links_ > max_fused_links() &&
                       requested_.variant == ScheduleRequest::Variant::any;
    if (tiled &&
        work_ * sequences_ * args_.weights.instances <=
            Count{tuning_.gemv_launches_per_sm} * tuning_.launch_cost * device_.multiprocessors &&
        work_ < Count{tuning_.gemv_launches_per_sample} * tuning_.launch_cost && args_.weights.interleave == 1)
      return Lanes::neurons;
    // A large network runs faster with mostly idle lanes than with one sample after another.
    const Count least = work_ >= (learns_ ? tuning_.large_training_work : tuning_.large_inference_work) &&
                                args_.weights.instances < device_.multiprocessors
                            ? tuning_.min_samples_large
                        : learns_ ? tuning_.min_samples_training
                                  : tuning_.min_samples_inference;
    return sequences_ >= least ? Lanes::samples : by_layout();
  }

  /// If a tiled fused kernel or fused layers can run the pass, the fastest of them and the unfused schedule. A network
  /// that is small enough to unroll gets none, because it is faster with one sample in each thread's registers.
  [[nodiscard]] std::optional<Placement> fastest_tiled(bool must_fuse) const {
    if (requested_.variant == ScheduleRequest::Variant::slots_in_registers) return std::nullopt;
    if (tuning_.forced_tiled_kernel < 0 && work_ <= tuning_.unroll_limit) return std::nullopt;
    if (!must_fuse && std::cmp_greater(pass_.step_count(), tuning_.max_fused_steps)) return std::nullopt;
    const CostModel model(device_, tuning_);
    std::vector<ScoredPlacement> candidates = tiled_candidates(pass_, args_, requested_, model);
    const auto forced = [&](int number) {
      return candidates[std::min<std::size_t>(number, candidates.size() - 1)].placement;
    };
    if (tuning_.forced_tiled_kernel >= 0 && !candidates.empty()) return forced(tuning_.forced_tiled_kernel);
    if (tuning_.forced_fused_layers >= 0) {
      candidates.clear();
    } else if (const auto untiled = candidates.empty() ? fused(Lanes::samples, false) : std::nullopt) {
      if (worth_fusing(*untiled)) return std::nullopt;  // one launch for an epoch beats several for each update
    }
    const Placement separate = unfused(Lanes::samples);
    for (const Placement& placement : with_fused_layers(pass_, args_, separate, requested_, tuning_)) {
      const double clocks = unfused_clocks(pass_, args_, placement, model);
      if (std::isfinite(clocks)) candidates.push_back({placement, clocks});
    }
    if (candidates.empty()) return std::nullopt;
    if (tuning_.forced_fused_layers >= 0) return forced(tuning_.forced_fused_layers);
    if (!must_fuse) candidates.push_back({separate, unfused_clocks(pass_, args_, separate, model)});
    return std::ranges::min(candidates, {}, &ScoredPlacement::clocks).placement;
  }

  /// With too few samples to fill a tile, reading the weights takes most of the time. A tiled kernel can then still
  /// beat a GEMV, which takes one sample after another.
  [[nodiscard]] std::optional<Placement> streaming_tiled() const {
    if (learns_ || args_.sequence_length > 1 || pass_.history > 0 ||
        std::cmp_greater(pass_.step_count(), tuning_.max_fused_steps))
      return std::nullopt;
    const CostModel model(device_, tuning_);
    const std::optional<Placement> gemv = fused_neurons();
    const bool on_chip = gemv && gemv->weight_space != MemorySpace::global;
    const double reads = 1 + static_cast<double>(sequences_ - 1) * (on_chip ? tuning_.gemv_sample_share : 1);
    const int bytes = gemv && gemv->streams_bf16 ? 2 : 4;
    const double by_gemv = model.memory_clocks(reads * bytes * args_.weights.length * args_.weights.instances);
    int passed = 0;
    for (const auto& [placement, clocks] : tiled_candidates(pass_, args_, requested_, model)) {
      if (placement.weight_space != MemorySpace::global) continue;
      if (tuning_.forced_tiled_kernel >= 0 ? passed++ == tuning_.forced_tiled_kernel : clocks < by_gemv)
        return placement;
    }
    return std::nullopt;
  }

  /// The largest dense link block to fuse. Beyond it, a tiled GEMM beats a team that reads all weights again for every
  /// few samples.
  [[nodiscard]] Count max_fused_links() const {
    return learns_ || max_summed_links_ < max_dense_links_ ? tuning_.max_fused_links_training
                                                           : tuning_.max_fused_links_inference;
  }

  // Whether its shared memory fits. A block that is `alone` on its SM may have more than the usual limit.
  [[nodiscard]] bool fits(const Placement& placement, bool alone = false) const {
    alone = alone || (placement.lanes == Lanes::neurons && units_per_slice(placement) <= device_.multiprocessors);
    return shared_memory(pass_, args_, placement).floats <=
           std::max(device_.shared_floats, alone ? device_.max_shared_floats : 0);
  }

  // Splits the mini-batch into enough slices to fill the device.
  void slice_for_gpu(Placement& placement, Count threads_each) const {
    const Count microbatches = divide_up<Count>(sequences_, placement.microbatch());
    const Count filling = Count{device_.multiprocessors} *
                          (learns_ ? tuning_.threads_per_sm_training : tuning_.threads_per_sm_inference) /
                          (threads_each * units_per_slice(placement));
    // In inference, several waves of blocks shorten the tail, as long as each block still has enough work.
    const Count wanted =
        learns_ ? filling
                : std::clamp(microbatches / tuning_.microbatches_per_slice, filling, tuning_.max_waves * filling);
    // Slicing costs further launches and further reads of the weights, so a short update is not sliced.
    const bool many = 2 * units_per_slice(placement) >= device_.multiprocessors;
    const Count shortest = many && placement.lanes != Lanes::samples ? tuning_.unsliced_microbatches_few_samples
                           : learns_                                 ? tuning_.unsliced_microbatches_training
                           : many                                    ? tuning_.unsliced_microbatches_inference
                                                                     : 0;
    const bool whole = placement.fused && microbatches * args_.sequence_length <= shortest &&
                       (learns_ || microbatches * args_.sequence_length * work_ <
                                       Count{tuning_.unsliced_launches} * tuning_.launch_cost);
    slice(placement,
          whole ? 1
                : std::max(std::min<Count>(wanted, tuning_.max_slices),
                           microbatches / tuning_.max_microbatches_per_slice),
          tuning_.workspace_floats / tuning_.slice_workspace_divisor,
          pass_.history * (placement.lanes == Lanes::samples ? placement.microbatch() : 1));
  }

  [[nodiscard]] Placement unfused(Lanes lanes) const {
    Placement placement{.lanes = lanes, .columns = args_.weights.interleave};
    if (lanes != Lanes::samples) {
      slice_for_gpu(placement, placement.columns * Count{max_targets_});
      return placement;
    }
    // The samples go in chunks of equal size, as large as the workspace allows while it holds several instances.
    placement.bf16 = requested_.bf16 && tuning_.has_bf16;
    placement.compiles_convolutions =
        requested_.schedule != ScheduleRequest::Schedule::unfused && device_.cannot_fuse.empty();
    const Count instances =
        std::min(args_.weights.instances, learns_ ? tuning_.chunk_instances_training : tuning_.chunk_instances);
    // Copies in bfloat16 add half as many slots, and at least one instance must fit with them.
    const Count with_rounded_copies = placement.bf16 ? Count{pass_.slots} * 3 / 2 : 0;
    const Count room =
        static_cast<Count>(tuning_.workspace_floats) /
        (std::max(pass_.slots * instances, with_rounded_copies) + Count{pass_.history} * args_.weights.instances);
    const Count least = divide_up<Count>(sequences_, clamp_to_int(room / 32 * 32, 32, tuning_.max_chunk_samples));
    const auto columns = [&](Count chunks) { return round_up<Count>(divide_up<Count>(sequences_, chunks), 32); };
    // A large product runs in waves of tiles. One more chunk may avoid a last wave that is mostly idle. In bfloat16 the
    // waves are too short for that to pay.
    const auto waves = [&](Count chunks) {
      const Count tiles = args_.weights.instances * divide_up<Count>(max_targets_, tuning_.blas_tile_targets) *
                          divide_up<Count>(columns(chunks), tuning_.blas_tile_samples);
      return chunks * divide_up<Count>(tiles, device_.multiprocessors);
    };
    const bool one_more = !placement.bf16 && least > 1 && waves(least + 1) < waves(least);
    placement.columns = static_cast<int>(columns(one_more ? least + 1 : least));
    return placement;
  }

  [[nodiscard]] ScheduleRequest::Variant variant_for(Lanes lanes) const {
    return lanes == Lanes::samples && !learns_ ? requested_.variant : ScheduleRequest::Variant::any;
  }

  [[nodiscard]] std::optional<Placement> fused(Lanes lanes, bool asked) const {
    return lanes == Lanes::neurons ? fused_neurons() : fused_columns(lanes, asked);
  }

  /// A fused kernel with lanes across instances or samples. The first candidate that fits is taken.
  [[nodiscard]] std::optional<Placement> fused_columns(Lanes lanes, bool asked) const {
    const bool samples = lanes == Lanes::samples;
    const ScheduleRequest::Variant variant = variant_for(lanes);
    if (samples && weight_grad_rounds(pass_.weight_grads).size() > 1)
      return std::nullopt;  // tiles cannot share weights
    const Count tiles_kept = samples ? weight_grad_tiles(pass_, tuning_).count : 0;
    const Placement base{.lanes = lanes, .fused = true, .columns = 32};
    const auto histories_fit = [&](const Placement& choice) {
      return !samples || Count{pass_.history} * args_.weights.instances * choice.microbatch() <=
                             static_cast<Count>(tuning_.workspace_floats);
    };

    Placement alone = base;  // one thread computes a whole column
    alone.slot_space = MemorySpace::registers;
    if (samples && learns_) {
      alone.columns = power_of_two(2 * tiles_kept - 1, 32, std::min(device_.max_threads, tuning_.max_training_columns));
    } else if (samples) {
      alone.samples_per_lane =
          power_of_two(std::min(tuning_.unroll_limit / work_, sequences_ / tuning_.samples_per_lane_divisor), 1,
                       tuning_.max_samples_per_thread);
      alone.columns = power_of_two(sequences_ / alone.samples_per_lane, 32,
                                   std::min(device_.max_threads, tuning_.max_inference_columns));
    }
    Placement teamed = base;  // a team of threads shares each column
    teamed.slot_space = MemorySpace::shared;
    teamed.threads_per_column = power_of_two(std::max(max_targets_ / 2, tiles_kept / 32), 2,
                                             std::min(device_.max_threads / 32, tuning_.max_warps_per_column));

    std::vector<Placement> choices;
    const auto offer = [&](Placement choice, MemorySpace weight_space, bool whole_multiprocessor = false) {
      choice.weight_space = weight_space;
      const bool in_shared = weight_space == MemorySpace::shared;
      if (variant == ScheduleRequest::Variant::weights_in_shared && !in_shared) return;
      if (variant == ScheduleRequest::Variant::slots_in_registers &&
          (in_shared || choice.slot_space != MemorySpace::registers))
        return;
      if (tiles_kept > Count{tuning_.max_tiles_per_thread} * choice.columns * choice.threads_per_column ||
          (weight_space != MemorySpace::global && !reuses_))
        return;
      if (fits(choice, whole_multiprocessor) && histories_fit(choice)) choices.push_back(choice);
    };
    if (!samples && units_per_slice(teamed) <= Count{tuning_.few_blocks_per_sm} *
                                                   device_.multiprocessors) {  // larger teams hide more memory latency
      teamed.threads_per_column =
          power_of_two(2 * max_targets_, teamed.threads_per_column,
                       std::min(device_.max_threads / 32, units_per_slice(teamed) <= device_.multiprocessors
                                                              ? tuning_.max_warps_lone_block
                                                              : tuning_.max_warps_few_blocks));
    }

    if (work_ <= tuning_.unroll_limit) {
      if (!samples && kept_ <= tuning_.max_register_weights) offer(alone, MemorySpace::registers);
      offer(alone, MemorySpace::shared);
      offer(alone, MemorySpace::global);
    }
    for (const MemorySpace weight_space : {MemorySpace::shared, MemorySpace::global}) {
      for (teamed.samples_per_lane = samples && !learns_ ? power_of_two(sequences_ / tuning_.samples_per_lane_divisor,
                                                                        1, tuning_.max_samples_per_thread)
                                                         : 1;
           teamed.samples_per_lane > 0; teamed.samples_per_lane /= 2) {
        if (samples || weight_space == MemorySpace::global) offer(teamed, weight_space);
      }
    }
    teamed.samples_per_lane = 1;
    if (samples && learns_) offer(teamed, MemorySpace::shared, true);
    if (asked && pass_.slots <= tuning_.max_spilled_slots) {  // the slots spill from registers; on a CPU, to the stack
      if (pass_.slots > tuning_.max_slots_wide_block) alone.columns = 32;
      offer(alone, MemorySpace::shared);
      offer(alone, MemorySpace::global);
    }
    if (choices.empty()) return std::nullopt;
    Placement& choice = choices.front();
    slice_for_gpu(choice, Count{choice.columns} * choice.threads_per_column);
    // The gradient tiles are plain sums in registers, which would lose accuracy over a very long sequence.
    const Count steps =
        divide_up<Count>(sequences_, Count{choice.slices} * choice.microbatch()) * args_.sequence_length;
    if (samples && pass_.history > 0 && steps > max_plain_steps) return std::nullopt;
    return choice;
  }

  // A fused kernel with lanes across neurons. Weights that are used more than once go to registers or shared memory if
  // they fit. Otherwise they are streamed from global memory, for a large network by a cluster.
  [[nodiscard]] std::optional<Placement> fused_neurons() const {
    Placement placement{
        .fused = true,
        .threads_per_column = power_of_two(max_links_ / tuning_.streamed_weights_per_thread, 32, device_.max_threads),
        .slot_space = MemorySpace::shared};
    const int holding_team =
        power_of_two(2 * divide_up<Count>(kept_, tuning_.register_weights_per_thread) - 1, 32, 1024);
    const int busy_team = std::min(device_.max_threads, tuning_.max_busy_threads);
    if (reuses_ && !learns_ && dense_ && sums_ && holding_team <= busy_team) {
      placement.threads_per_column = holding_team;
      placement.weight_space = MemorySpace::registers;
    } else if (reuses_) {
      Placement in_shared = placement;
      in_shared.weight_space = MemorySpace::shared;
      const auto side = static_cast<Count>(std::sqrt(max_links_));
      in_shared.threads_per_column =
          power_of_two(std::max(side, max_targets_ / tuning_.targets_per_thread) *
                           (args_.weights.instances <= tuning_.few_blocks_per_sm * device_.multiprocessors
                                ? tuning_.threads_factor_few_blocks
                                : tuning_.threads_factor_many_blocks),
                       32, busy_team);
      if (fits(in_shared)) placement = in_shared;
    }
    if (!fits(placement)) return std::nullopt;
    slice_for_gpu(placement, placement.threads_per_column);

    if (placement.weight_space == MemorySpace::global &&
        max_summed_links_ >= tuning_.cluster_links_factor * tuning_.min_cluster_links) {
      placement.cluster_size = power_of_two(device_.multiprocessors / (units_per_slice(placement) * placement.slices),
                                            1, device_.max_cluster_size);
      if (placement.cluster_size > 1)
        placement.threads_per_column =
            power_of_two(max_links_ / tuning_.streamed_weights_per_thread / placement.cluster_size,
                         tuning_.min_cluster_threads, busy_team);
    }
    // Two blocks on an SM keep more loads in flight with half the threads and twice the registers.
    if (!learns_ && placement.weight_space == MemorySpace::global &&
        divide_up<Count>(units_per_slice(placement) * placement.slices, device_.multiprocessors) == 2)
      placement.threads_per_column = std::min(placement.threads_per_column, busy_team);
    if (requested_.bf16 && tuning_.has_bf16 && requested_.keeps_rounded_weights && dense_ && sums_ &&
        placement.weight_space == MemorySpace::global && placement.cluster_size == 1 &&
        Count{args_.weights.length} * args_.weights.instances >= tuning_.min_rounded_weights) {
      placement.bf16 = placement.streams_bf16 = true;
      placement.threads_per_column = power_of_two(max_links_ / tuning_.rounded_weights_per_thread, 32, busy_team);
    }
    return placement;
  }

  [[nodiscard]] bool worth_fusing(const Placement& placement) const {
    const auto steps = static_cast<Count>(pass_.step_count()) + (learns_ ? tuning_.update_steps : 0);
    if (steps > tuning_.max_fused_steps) return false;
    if (placement.lanes == Lanes::samples)
      return max_dense_links_ <= max_fused_links() || (!dense_ && 2 * max_dense_links_ < max_links_);
    if (placement.weight_space != MemorySpace::global || work_ / placement.cluster_size <= tuning_.launch_cost * steps)
      return true;
    // A kernel that streams its weights needs enough blocks to keep the memory busy, also during its last wave.
    const Count blocks = units_per_slice(placement) * placement.slices * placement.cluster_size;
    return reuses_ || placement.lanes == Lanes::instances
               ? 2 * blocks >= device_.multiprocessors
               : blocks >= tuning_.min_block_halves_per_sm * device_.multiprocessors / 2;
  }

  const Tuning& tuning_;
};

}  // namespace

int choose_interleave(const Plan& plan, std::size_t instances, const DeviceInfo& device, const Tuning& tuning) {
  const auto [mostly_sparse, widest] = link_mix(plan);
  // If a thread can keep all its weights in registers, a thread for each instance beats a warp for each, even on an
  // idle device. Otherwise it wins only when there are too many instances for their warps to be resident at once.
  int least = tuning.min_interleaved_warps * device.lanes;
  if (plan.length > tuning.max_register_weights) {
    least = std::max(least, (mostly_sparse ? tuning.min_sparse_instances_per_sm : tuning.min_dense_instances_per_sm) *
                                device.multiprocessors);
  }
  const bool narrow = mostly_sparse || std::cmp_less_equal(widest, tuning.max_interleaved_links);
  return narrow && std::cmp_greater_equal(instances, least) ? device.lanes : 1;
}

Placement choose_placement(const Pass& pass, const PassArgs& args, const ScheduleRequest& requested,
                           const DeviceInfo& device, const Tuning& tuning) {
  return GpuChooser(pass, args, requested, device, tuning).choose();
}

WeightGradTiles weight_grad_tiles(const Pass& pass, const Tuning& tuning) {
  std::map<std::pair<int, int>, Count> sources;  // summed over the dense link blocks with the same targets
  for (const LinkBlock& links : pass.weight_grads) {
    if (is_dense(links)) sources[{links.target, links.targets}] += links.sources;
  }
  const auto tiles_of = [&](int across) {
    Count tiles = 0;
    for (const auto& [targets, count] : sources)
      tiles += divide_up(targets.second, 4) * divide_up<Count>(count, across);
    for (const LinkBlock& links : pass.weight_grads) {
      for (int t = 0; is_sparse(links) && t < links.targets; ++t) {
        tiles += divide_up(pass.tables.first_link(links, t + 1) - pass.tables.first_link(links, t), across);
      }
    }
    return WeightGradTiles{tiles, across};
  };
  // The multiply-adds and loads of one tile, times the warps that the tiles occupy.
  const auto cost = [&](const WeightGradTiles& tiles) {
    return divide_up<Count>(tiles.count, 32) * (4 * tiles.across + tuning.load_cost * (4 + tiles.across));
  };
  return std::ranges::min({tiles_of(4), tiles_of(3), tiles_of(2), tiles_of(5)}, {}, cost);
}

SharedMemory shared_memory(const Pass& pass, const PassArgs& args, const Placement& placement) {
  const bool learns = !pass.weight_grads.empty();
  const bool samples = placement.lanes == Lanes::samples;
  // With lanes across samples, 4 floats of padding put consecutive slots in different shared-memory banks.
  const Count pitch = Count{placement.columns} * placement.samples_per_lane + (samples && learns ? 4 : 0);
  const Count slots = placement.slot_space == MemorySpace::shared ? pass.slots
                      : samples && learns                         ? pass.weight_grad_slots
                                                                  : 0;
  const Count vectors = placement.weight_space != MemorySpace::shared ? 0 : learns && args.sgd_in_place == 0 ? 2 : 1;
  const Count vector = round_up<Count>(args.weights.length, 4) * (samples ? 1 : placement.columns);
  const auto slot_floats = round_up<Count>(slots * pitch, 4);
  return {pitch, slot_floats, slot_floats + vectors * vector + Count{placement.columns} * placement.threads_per_column};
}

}  // namespace fascicle::gpu
