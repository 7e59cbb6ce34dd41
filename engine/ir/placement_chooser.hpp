#pragma once

#include <algorithm>
#include <bit>

#include "engine/ir/placement.hpp"
#include "engine/runtime/fail.hpp"

namespace fascicle::engine {

using Count = std::int64_t;

inline int clamp_to_int(Count value, Count low, Count high) {
  return static_cast<int>(std::max(low, std::min(value, high)));
}

inline int power_of_two(Count value, int low, int high) {
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(clamp_to_int(value, std::min(low, high), high))));
}

/// The base of each back end's chooser. It measures the sizes of a pass on which the choice of a placement depends.
class PlacementChooser {
 public:
  PlacementChooser(const Pass& pass, const PassArgs& args, const DeviceInfo& device, const ScheduleRequest& requested)
      : pass_(pass),
        args_(args),
        device_(device),
        requested_(requested),
        work_(pass.work()),
        sequences_(std::min(args.minibatch, args.end - args.first)),
        learns_(!pass.weight_grads.empty()),
        windows_(pass.has_windows()),
        reuses_(args.rows > 1),
        kept_(Count{args.weights.length} * (learns_ && args.sgd_in_place == 0 ? 2 : 1)) {
    for (const Steps* steps : {&pass.forward, &pass.backward}) {
      for (const Step& step : *steps) {
        const auto* contraction = std::get_if<Contraction>(&step);
        if (contraction == nullptr) continue;
        max_targets_ = std::max<Count>(max_targets_, contraction->links.targets);
        max_links_ = std::max<Count>(max_links_, pass.tables.link_count(contraction->links));
        dense_ = dense_ && is_dense(contraction->links);
        if (is_dense(contraction->links))
          max_dense_links_ = std::max(max_dense_links_, pass.tables.link_count(contraction->links));
        sums_ = sums_ && contraction->op == CONTRACT_SUM;
        if (is_dense(contraction->links) && contraction->op == CONTRACT_SUM)
          max_summed_links_ = std::max(max_summed_links_, pass.tables.link_count(contraction->links));
      }
    }
  }

 protected:
  [[nodiscard]] Lanes by_layout() const { return args_.weights.interleave > 1 ? Lanes::instances : Lanes::neurons; }

  [[nodiscard]] Count units_per_slice(const Placement& placement) const {
    return placement.units_per_slice(args_.weights);
  }

  /// Cuts the mini-batch into at most `wanted` slices. Each slice needs its own gradient, loss and `history` floats for
  /// each instance, and all slices together must fit in `room` floats.
  void slice(Placement& placement, Count wanted, Count room, int history) const {
    const Count each = Count{packet_count(args_.weights)} * args_.weights.interleave *
                       (1 + (learns_ ? args_.weights.length : 0) + history);
    const Count microbatches = divide_up<Count>(sequences_, placement.microbatch());
    const Count slices = clamp_to_int(std::min(wanted, room / each), 1, microbatches);
    placement.slices = static_cast<int>(divide_up(microbatches, divide_up(microbatches, slices)));
  }

  const Pass& pass_;
  const PassArgs& args_;
  const DeviceInfo& device_;
  const ScheduleRequest& requested_;
  Count work_;
  Count sequences_;  // in a mini-batch
  bool learns_;
  bool windows_;
  bool reuses_;  // each weight is read more than once
  Count kept_;   // floats of an instance's weights and stored gradient
  Count max_targets_ = 1;
  Count max_links_ = 1;
  Count max_dense_links_ = 0;
  Count max_summed_links_ = 0;  // in the largest dense block that is a sum
  bool dense_ = true;
  bool sums_ = true;
};

}  // namespace fascicle::engine
