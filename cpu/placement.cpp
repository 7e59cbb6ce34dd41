#include "cpu/placement.hpp"

#include <algorithm>

#include "engine/ir/placement_chooser.hpp"

namespace fascicle::cpu {
namespace {

using namespace engine;

class CpuChooser : Chooser {
 public:
  CpuChooser(const Pass& pass, const Job& job, const Wishes& wishes, const DeviceInfo& device, const Tuning& tuning)
      : Chooser(pass, job, device, wishes), tuning_(tuning) {}

  [[nodiscard]] Placement choose() const {
    Placement placement{.lanes = by_layout(), .columns = job_.weights.interleave, .threads = wishes_.threads};
    const Count vector_floats = (Count{pass_.slots} + pass_.history) * device_.lanes;
    const bool fills_lanes = sequences_ * 2 >= (windows_ ? tuning_.least_sample_lanes
                                                         : std::max(tuning_.least_sample_lanes, device_.lanes)) &&
                             vector_floats < tuning_.workspace_floats;
    // Wide blocks fill the lanes themselves, and their gradient then needs no sums across lanes.
    const bool wide = dense_ && sums_ && pass_.history == 0 && most_links_ >= tuning_.least_wide_links &&
                      work_ >= Count{tuning_.least_wide_work_per_slot} * pass_.slots;
    if (placement.lanes == Lanes::neurons && wide && (learns_ || !fills_lanes)) {
      // An update in one turn needs no stored gradient.
      const Count most = within(tuning_.workspace_floats / 2 / pass_.slots, 1,
                                (job_.descends != 0 ? 2 : 1) * Count{tuning_.most_wide_samples});
      placement.depth = static_cast<int>(divide_up(sequences_, divide_up(sequences_, most)));
    } else if (placement.lanes == Lanes::neurons && fills_lanes) {
      placement.lanes = Lanes::samples;
      placement.columns = device_.lanes;
    }
    const Count room = windows_ ? tuning_.cache_floats : tuning_.workspace_floats;
    if (placement.lanes != Lanes::neurons && sequences_ > 2 * placement.turn() && 4 * vector_floats < room)
      placement.depth = 4;
    // Enough tasks for many threads, each of a few hundred microseconds. Long sums are cut too, for their accuracy.
    const Count turns = divide_up<Count>(sequences_, placement.turn());
    const Count lanes_used = placement.lanes == Lanes::neurons && dense_ ? device_.lanes / 2 + 1 : 1;
    const Count worthwhile = turns * job_.length * work_ * placement.depth / lanes_used / tuning_.least_task_work;
    slice(placement,
          std::max(std::min(divide_up<Count>(tuning_.wanted_tasks, tiles(placement)), worthwhile),
                   turns / tuning_.most_turns_per_split),
          tuning_.workspace_floats, 0);
    return placement;
  }

 private:
  const Tuning& tuning_;
};

}  // namespace

int choose_interleave(const Plan& plan, std::size_t instances, const DeviceInfo& device, const Tuning& tuning) {
  const auto [mostly_listed, widest] = link_mix(plan);
  const auto lanes = static_cast<std::size_t>(device.lanes);
  // A tile of a small network stays in the cache; a large one fills the lanes by itself.
  const bool full = 10 * instances >= tuning.least_lane_tenths * round_up(instances, lanes) ||
                    (instances > lanes && plan.length <= tuning.most_weights_idle_lanes);
  const bool fits = (4 * Count{plan.slots} + 2 * plan.unsummed_links) * device.lanes < tuning.workspace_floats;
  const int most_weights = widest <= tuning.most_narrow_links ? tuning.most_interleaved_weights_narrow
                                                              : tuning.most_interleaved_weights_wide;
  return full && fits && (mostly_listed || plan.length <= most_weights) ? device.lanes : 1;
}

Placement choose_placement(const Pass& pass, const Job& job, const Wishes& wishes, const DeviceInfo& device,
                           const Tuning& tuning) {
  return CpuChooser(pass, job, wishes, device, tuning).choose();
}

}  // namespace fascicle::cpu
