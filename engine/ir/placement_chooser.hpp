#pragma once

#include <algorithm>
#include <bit>

#include "engine/ir/placement.hpp"
#include "engine/runtime/fail.hpp"

namespace fascicle::engine {

using Count = std::int64_t;

inline int within(Count value, Count low, Count high) { return static_cast<int>(std::max(low, std::min(value, high))); }

inline int power_of_two(Count value, int low, int high) {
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
        if (is_dense(fold->block) && fold->fold == FOLD_SUM)
          most_summed_links_ = std::max(most_summed_links_, pass.tables.link_count(fold->block));
      }
    }
  }

 protected:
  [[nodiscard]] Lanes by_layout() const { return job_.weights.interleave > 1 ? Lanes::instances : Lanes::neurons; }

  [[nodiscard]] Count tiles(const Placement& placement) const { return placement.tiles(job_.weights); }

  /// Each slice has a gradient and `history` more floats for each instance, and all of these must fit in `room`.
  void slice(Placement& placement, Count wanted, Count room, int history) const {
    const Count each =
        Count{tile_count(job_.weights)} * job_.weights.interleave * (1 + (learns_ ? job_.weights.length : 0) + history);
    const Count turns = divide_up<Count>(sequences_, placement.turn());
    const Count slices = within(std::min(wanted, room / each), 1, turns);
    placement.slices = static_cast<int>(divide_up(turns, divide_up(turns, slices)));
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
  Count most_summed_links_ = 0;  // of those
  bool dense_ = true;
  bool sums_ = true;
};

}  // namespace fascicle::engine
