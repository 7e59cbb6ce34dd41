// Instances of different topologies: one launch of one built-in kernel, which reads their passes from the tables.

#include <algorithm>
#include <bit>
#include <cstring>

#include "gpu/schedules.hpp"

namespace fascicle::gpu {
namespace {

using namespace engine;

int kind_of(const Move& move) { return changes(move) ? STEP_CHANGE : STEP_MOVE; }
int kind_of(const Softmax&) { return STEP_SOFTMAX; }
int kind_of(const Compare&) { return STEP_COMPARE; }
int kind_of(const Relax&) { return STEP_RELAX; }
int kind_of(const Share&) { return none; }  // only a gradient has these
int kind_of(const Fold& fold) {
  if (is_windowed(fold.block)) return STEP_WINDOW;
  return is_listed(fold.block) && fold.fold == FOLD_SUM ? STEP_LISTED : STEP_FOLD;
}

/// Appends the member's tables and steps to the words.
Resident housed(const Member& member, std::vector<int>& words) {
  const Pass& pass = *member.pass;
  const std::size_t first = words.size();
  words.insert(words.end(), pass.tables.words().begin(), pass.tables.words().end());
  const auto add = [&](const Steps& steps) {
    const auto begins = static_cast<int>(words.size() - first);
    for (const Step& step : steps) {
      words.resize(words.size() + STEP_WORDS);
      int* const own = &words[words.size() - STEP_WORDS];
      std::visit(
          [&](const auto& known) {
            static_assert(sizeof known <= (STEP_WORDS - 1) * sizeof(int), "STEP_WORDS must hold the largest step");
            own[0] = kind_of(known);
            std::memcpy(own + 1, &known, sizeof known);
          },
          step);
    }
    return begins;
  };
  return {.weights = member.weights,
          .history = member.history,
          .tables = first,
          .depth = member.depth,
          .remembered = pass.history,
          .tallies = pass.tallies,
          .prepare = add(pass.prepare),
          .start = add(pass.start),
          .forward = add(pass.forward),
          .finish = add(pass.finish),
          .end = add({})};
}

}  // namespace

MixedPlacement Backend::place_mixed(std::span<const Member> /*members*/, const Job& job) const {
  // With one sequence a thread block has one column, whose neurons its threads share.
  return {.lanes = job.batch > 1 ? Lanes::samples : Lanes::neurons,
          .slice = mixed_slice(job, tuning_.mixed_units_per_sm * info().units)};
}

Task Backend::prepare(const MixedSweep& mixed) {
  const Job job = mixed.job;
  const std::size_t count = mixed.members.size();
  std::vector<int> words(count * sizeof(Resident) / sizeof(int));
  Place place{};
  int most_history = 0;
  std::int64_t work = 0;
  std::size_t steps = 0;
  for (std::size_t i = 0; const Member& member : mixed.members) {
    const Resident resident = housed(member, words);
    std::memcpy(&words[i++ * sizeof resident / sizeof(int)], &resident, sizeof resident);
    place.slots = std::max(place.slots, member.pass->slots);
    if (job.fresh != 0) most_history = std::max(most_history, member.pass->history);
    work += member.pass->work();
    steps += member.pass->step_count();
  }

  // Samples fill a work-group if there are enough. Otherwise a team shares each step's neurons.
  const int threads = threads_for(
      std::max<std::int64_t>(job.batch, job.batch * work / std::int64_t(tuning_.mixed_links_per_thread * steps)),
      MIXED_THREADS);
  const auto fitting = std::clamp<std::size_t>(tuning_.workspace_floats / 2 / place.slots, 1, threads);
  place.columns =
      static_cast<int>(std::min<std::size_t>(std::bit_ceil(static_cast<unsigned>(job.batch)), std::bit_floor(fitting)));
  place.lanes = ACROSS_SAMPLES;
  place.signals = job.slices * count;
  const auto units = static_cast<int>(job.slices * count);
  const Wide each = Wide{1} * place.slots * place.columns + most_history;
  const auto resident = static_cast<Wide>(std::min(info().units * tuning_.mixed_threads_per_sm / threads, units));
  const Grid grid{{static_cast<std::int64_t>(std::clamp<Wide>(tuning_.workspace_floats / each, 1, resident)), 1, 1},
                  threads};
  const bool adds = job.slices > 1 && mixed.members.front().pass->tally != TALLY_NOTHING;
  return {[=, this, kernel = builtin("mixed_kernel"), adder = builtin("add_slices_kernel"), operands = mixed.operands,
           tables = upload_table(*this, words)](const Call& call) {
            launch(kernel, grid, job, place, units, static_cast<Wide>(call.clock), most_history,
                   Arrays(operands, call, tables.get()));
            if (adds) add_slices(adder, call.scratch, place.losses, count, job.slices, call.outputs);
          },
          place.signals + grid.groups[0] * each};
}

}  // namespace fascicle::gpu
