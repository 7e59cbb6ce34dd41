#include "cpu/placement.hpp"

#include <algorithm>

#include "engine/ir/placement_chooser.hpp"

namespace fascicle::cpu {
namespace {

using namespace engine;

class CpuChooser : PlacementChooser {
 public:
  CpuChooser(const Pass& pass, const PassArgs& args, const ScheduleRequest& requested, const DeviceInfo& device,
             const Tuning& tuning)
      : PlacementChooser(pass, args, device, requested), tuning_(tuning) {}

  [[nodiscard]] Placement choose() const {
    Placement placement{.lanes = by_layout(), .columns = args_.weights.interleave, .threads = requested_.threads};
    const Count vector_floats = (Count{pass_.slots} + pass_.history) * device_.lanes;
    const bool fills_lanes =
        sequences_ * 2 >= (windows_ ? tuning_.min_sample_lanes : std::max(tuning_.min_sample_lanes, device_.lanes)) &&
        vector_floats < tuning_.workspace_floats;
    if (placement.lanes == Lanes::neurons && prefers_gemm(fills_lanes)) {
      // SGD needs no stored gradient if a whole minibatch is one microbatch, and large weights are costly to read
      // again.
      const bool doubles = args_.sgd_in_place != 0 || max_links_ >= tuning_.min_large_gemm_links;
      const Count most = clamp_to_int(tuning_.workspace_floats / 2 / pass_.slots, 1,
                                      (doubles ? 2 : 1) * Count{tuning_.max_gemm_samples});
      placement.samples_per_lane = static_cast<int>(divide_up(sequences_, divide_up(sequences_, most)));
    } else if (placement.lanes == Lanes::neurons && fills_lanes) {
      placement.lanes = Lanes::samples;
      placement.columns = device_.lanes;
    }
    const Count room = windows_ ? tuning_.cache_floats : tuning_.workspace_floats;
    if (placement.lanes != Lanes::neurons && sequences_ > 2 * placement.microbatch() && 4 * vector_floats < room)
      placement.samples_per_lane = 4;
    if (placement.lanes == Lanes::samples && !learns_ && divide_up<Count>(sequences_, device_.lanes) == 2 &&
        2 * vector_floats < room)
      placement.samples_per_lane = 2;
    // Enough tasks for many threads, each of a few hundred microseconds. Long sums are cut too, for their accuracy.
    const Count microbatches = divide_up<Count>(sequences_, placement.microbatch());
    const Count lanes_used = placement.lanes == Lanes::neurons && dense_ ? device_.lanes / 2 + 1 : 1;
    const Count worthwhile =
        microbatches * args_.sequence_length * work_ * placement.samples_per_lane / lanes_used / tuning_.min_task_work;
    slice(placement,
          std::max(std::min(divide_up<Count>(tuning_.wanted_tasks, units_per_slice(placement)), worthwhile),
                   microbatches / tuning_.max_microbatches_per_slice),
          tuning_.workspace_floats, 0);
    return placement;
  }

 private:
  /// Wide dense layers fill the lanes with their own neurons. As matrix products they need no sums across lanes for the
  /// gradient, and no padding of the samples to whole vectors.
  [[nodiscard]] bool prefers_gemm(bool fills_lanes) const {
    const bool through_time = pass_.history != 0 || !pass_.start.empty();
    if (!dense_ || !sums_ || through_time || max_links_ < tuning_.min_gemm_links) return false;
    const bool pads = !fills_lanes || 4 * sequences_ <= 3 * round_up<Count>(sequences_, device_.lanes);
    const Count per_slot = learns_ || pads ? tuning_.min_gemm_work_per_slot : tuning_.min_inference_gemm_work_per_slot;
    return work_ >= per_slot * pass_.slots;
  }

  const Tuning& tuning_;
};

}  // namespace

int choose_interleave(const Plan& plan, std::size_t instances, const DeviceInfo& device, const Tuning& tuning) {
  const auto [mostly_sparse, widest] = link_mix(plan);
  const auto lanes = static_cast<std::size_t>(device.lanes);
  // A packet of small networks stays in the cache. A large network fills the lanes by itself.
  const bool full = 10 * instances >= tuning.min_lane_tenths * round_up(instances, lanes) ||
                    (instances > lanes && plan.length <= tuning.max_weights_idle_lanes);
  const bool fits = (4 * Count{plan.slots} + 2 * plan.non_sum_links) * device.lanes < tuning.workspace_floats;
  const int max_weights =
      widest <= tuning.max_narrow_links ? tuning.max_interleaved_weights_narrow : tuning.max_interleaved_weights_wide;
  return full && fits && (mostly_sparse || plan.length <= max_weights) ? device.lanes : 1;
}

Placement choose_placement(const Pass& pass, const PassArgs& args, const ScheduleRequest& requested,
                           const DeviceInfo& device, const Tuning& tuning) {
  return CpuChooser(pass, args, requested, device, tuning).choose();
}

}  // namespace fascicle::cpu
