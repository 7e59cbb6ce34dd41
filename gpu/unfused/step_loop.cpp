// The groups schedule: the host walks the loops of one update, and launches each step alone.

#include <algorithm>

#include "engine/ir/long_sums.hpp"
#include "gpu/schedules.hpp"
#include "gpu/unfused/kernel_selector.hpp"

namespace fascicle::gpu {

using namespace engine;

Groundwork::Groundwork(Backend& backend, const Sweep& sweep, const Place& given)
    : backend(backend), sweep(sweep), place(given), units(sweep.placement.tiles(sweep.job.weights) * sweep.job.slices) {
  const std::size_t scratch = backend.tuning().workspace_floats;
  const auto room = static_cast<std::int64_t>(scratch - std::min<Wide>(place.signals, scratch / 2));
  units_at_once = std::clamp<std::int64_t>(room / (std::int64_t{place.slots} * place.columns), 1, units);

  std::vector<Block> outer = sweep.pass->outer;
  for (const Step& step : sweep.pass->backward) {
    const auto* const fold = std::get_if<Fold>(&step);
    if (fold == nullptr) continue;
    if (const int source = take_over_outer(sweep, *fold, outer); source != none) learns[fold] = source;
  }
  Tables words = sweep.pass->tables;
  for (const std::vector<Block>& round : engine::outer_rounds(outer)) {
    outer_rounds.emplace_back(backend, sweep, round, units_at_once, words);
    place.parts_each = std::max(place.parts_each, outer_rounds.back().parts);
  }
  place.parts = place.signals + units_at_once * place.slots * place.columns;
  tables = upload_table(backend, words.words());

  const auto product = [&](const Step& step) {
    const auto* const fold = std::get_if<Fold>(&step);
    return fold != nullptr && is_product(backend, sweep, fold->block, units_at_once);
  };
  if (std::ranges::any_of(sweep.pass->forward, product) || std::ranges::any_of(sweep.pass->backward, product))
    workspace = backend.allocate(library_workspace);
}

namespace {

void take(const Launches& launches, const Moment& now) {
  for (const auto& launch : launches) launch(now);
}

/// `steps` counts those that have added to the gradient.
void take_turn(const Phases& phases, Moment& now, std::int64_t& steps) {
  now.place.time = 0;
  take(phases.start, now);
  for (int time = 0; time < now.job.length; ++time) {
    now.place.time = time;
    take(phases.forward, now);
  }
  take(phases.finish, now);
  for (int time = now.job.length; time-- > 0 && !phases.backward.empty();) {
    now.place.time = time;
    take(phases.backward, now);
    for (const Launches& round : phases.outer_rounds) {
      take(round, now);
      now.place.adds = 1;
    }
    if (++steps % steps_in_a_block == 0) take(phases.end_block, now);
  }
}

/// The units go through the scratch so many at a time, and the last of them may be fewer.
class Update {
 public:
  explicit Update(const Groundwork& ground)
      : backend_(ground.backend),
        sweep_(ground.sweep),
        place_(ground.place),
        tables_(ground.tables),
        units_(ground.units),
        units_at_once_(ground.units_at_once),
        clear_(backend_.builtin("clear_kernel")),
        full_(launches_for(ground, units_at_once_)),
        last_(units_ % units_at_once_ == 0 ? Phases() : launches_for(ground, units_ % units_at_once_)) {}

  void run(const Call& call) const {
    Moment now{job_for(sweep_.job, call), place_, Arrays(sweep_.operands, call, tables_.get()), call.scratch};
    // The gaps between blocks are added up too, and no step writes them. The totals start at 0 as well.
    if (const Wide count = place_.histories - place_.gradients; count > 0) {
      const auto groups = static_cast<std::int64_t>(divide_up<Wide>(count, 256));
      backend_.launch(clear_, {{groups, 1, 1}, 256}, call.scratch, place_.gradients, count);
    }
    const int sequences = std::min(now.job.slice, now.job.end - now.job.first);
    for (std::int64_t first = 0; first < units_; first += units_at_once_) {
      const Phases& phases = first + units_at_once_ <= units_ ? full_ : last_;
      now.place.first_unit = static_cast<int>(first);
      now.place.sequence = now.place.adds = 0;
      if (now.job.first == sweep_.job.first || !phases.tally.empty()) take(phases.prepare, now);
      for (std::int64_t steps = 0; now.place.sequence < sequences; now.place.sequence += sweep_.placement.turn())
        take_turn(phases, now, steps);
      take(phases.end_sum, now);
      take(phases.tally, now);
    }
  }

 private:
  Backend& backend_;
  Sweep sweep_;
  Place place_;
  Buffer tables_;
  std::int64_t units_;
  std::int64_t units_at_once_;
  Kernel clear_;
  Phases full_;
  Phases last_;
};

}  // namespace

Task groups_task(Backend& backend, const Sweep& sweep, const Place& place) {
  const Groundwork ground(backend, sweep, place);
  return {[update = std::make_shared<const Update>(ground)](const Call& call) { update->run(call); },
          ground.place.parts + ground.units_at_once * ground.place.parts_each * SHEET * SHEET};
}

}  // namespace fascicle::gpu
