// A time step is the network's stages, and then one Pointwise step that moves the world and observes it for the next
// time step. So what the reward and the observation have in common, such as a cosine, is computed once.
#include "engine/lower/episode_pass.hpp"

#include "engine/lower/forward_steps.hpp"

namespace fascicle::engine {
namespace {

using expr::Value;
using Values = std::vector<Value>;

Values read_slots(StepBuilder& each, int first, int count) {
  Values values;
  for (int i = 0; i < count; ++i) values.push_back(each.slots(from(first + i)));
  return values;
}

void store_slots(StepBuilder& each, int first, std::span<const Value> values) {
  for (const Value& value : values) each.store(from(first++), value);
}

/// One column of a table of scalings, which engine/formulas/neurons.h applies to data in the same way.
struct ColumnScale {
  ColumnScale(const Tables& tables, int scaling, int column)
      : centre(tables.read<float>(scaling + column * SCALE_WORDS + SCALE_CENTRE)),
        factor(tables.read<float>(scaling + column * SCALE_WORDS + SCALE_FACTOR)),
        shift(tables.read<float>(scaling + column * SCALE_WORDS + SCALE_SHIFT)),
        flags(tables.read<int>(scaling + column * SCALE_WORDS + SCALE_FLAGS)) {}

  [[nodiscard]] Value scaled(Value value) const {
    if ((flags & SCALE_LOG) != 0) value = select(less(value, 0), -1, 1) * log(1 + abs(value));
    value = (value - centre) * factor + shift;
    return (flags & SCALE_CLAMPS) != 0 ? min(max(value, -1), 1) : value;
  }
  [[nodiscard]] Value unscaled(Value value) const { return (value - shift) / factor + centre; }

  double centre;
  double factor;
  double shift;
  int flags;
};

class EpisodeLowering {
 public:
  EpisodeLowering(const Plan& plan, const World& world, EpisodeRecord record)
      : plan_(plan),
        world_(world),
        record_(record),
        normalises_(record == EpisodeRecord::normalised_fitness),
        ends_(world.step.results.back() != expr::Operand(Value(0))),
        pass_(empty_pass(plan)),
        state_(pass_.take(start_width())),
        return_(pass_.take(1)),
        length_(pass_.take(1)),
        rest_(pass_.take(rest_width())),
        running_(ends_ ? pass_.take(1) : none),
        observed_(changes_inputs() ? pass_.take(plan.inputs) : plan.first_input) {}

  Pass lower() && {
    start();
    add_stuck_outputs(plan_.stuck_inputs, pass_, pass_.forward);
    pass_.forward.insert(pass_.forward.end(), plan_.settle_steps.begin(), plan_.settle_steps.end());
    // With no delay longer than 1 the taps are the whole state, and no history is needed.
    const Ring ring{0, plan_.max_delay, plan_.history_width};
    if (plan_.max_delay > 1) load_taps(plan_, ring, pass_.forward);
    ForwardSteps(plan_, pass_, pass_.forward).add_all({});
    if (plan_.max_delay > 1) {
      pass_.history = plan_.max_delay * plan_.history_width;
      pass_.forward.emplace_back(store_history(ring, plan_.remembered));
    } else if (plan_.max_delay == 1) {
      const Delay& delay = plan_.delays.front();
      add_fill(from(delay.first), delay.count, 0, pass_, pass_.start);
      add_copy(from(delay.first), delay.sources, delay.count, pass_, pass_.forward);
    }
    advance();
    finish();
    // A GPU's threads read the flag between two time steps, which is safe only if a stage comes before its next change.
    if (record_ != EpisodeRecord::trajectories && !plan_.stages.empty()) pass_.running = running_;
    return std::move(pass_);
  }

 private:
  [[nodiscard]] bool gives_fitness() const { return record_ == EpisodeRecord::fitness || normalises_; }
  [[nodiscard]] int rest_width() const { return record_width(world_, record_) - (gives_fitness() ? 1 : 2); }
  [[nodiscard]] int start_width() const { return world_.states() + (normalises_ ? 2 * plan_.inputs : 0); }
  [[nodiscard]] bool changes_inputs() const {
    return normalises_ || plan_.input_scaling != none || plan_.stuck_inputs.count > 0 || !plan_.settle_steps.empty();
  }

  void start() {
    pass_.start.emplace_back(move(MOVE_LOAD_BY_SEQUENCE, start_width(), from(state_)));
    StepBuilder each(pass_, 1);
    store_slots(each, return_, Values(2 + rest_width(), 0));
    if (ends_) each.store(from(running_), 1);
    observe(each, read_slots(each, state_, world_.states()), World::first_observe_site);
    each.emit(pass_.start);
  }

  void observe(StepBuilder& each, const Values& state, World::Site site) {
    Values seen = world_.observe(each.expression, state, site);
    if (changes_inputs()) store_slots(each, observed_, seen);
    for (int i = 0; i < plan_.inputs; ++i) {
      if (normalises_) {
        seen[i] = normalised(each, seen[i], i);
      } else if (plan_.input_scaling != none) {
        seen[i] = ColumnScale(plan_.tables, plan_.input_scaling, i).scaled(seen[i]);
      }
    }
    store_slots(each, plan_.first_input, seen);
  }

  Value normalised(StepBuilder& each, Value seen, int i) const {
    const int centre = state_ + world_.states() + i;
    return (seen - each.slots(from(centre))) * each.slots(from(centre + plan_.inputs));
  }

  Values actions(StepBuilder& each) const {
    Values values;
    for (int i = 0; const Output& output : plan_.outputs) {
      const Value value = each.slots(from(output.slot));
      values.push_back(
          plan_.output_scaling == none ? value : ColumnScale(plan_.tables, plan_.output_scaling, i++).unscaled(value));
    }
    return values;
  }

  // An episode that has ended goes on beside those that have not, but nothing of it is recorded any more.
  void advance() {
    StepBuilder each(pass_, 1);
    const int states = world_.states();
    Values arguments = read_slots(each, state_, states);
    // `step` finds in the slots whatever `observe` has computed of this state.
    for (int i = 0; const Value& seen : world_.observe(each.expression, arguments, World::unused_site))
      each.locate(seen, {from(observed_ + i++)});
    std::ranges::copy(actions(each), std::back_inserter(arguments));
    Values state = world_.step(each.expression, arguments, World::step_site);
    const Value reward = state[states];
    const Value ended = state[states + 1];
    state.resize(states);

    const Value running = ends_ ? each.slots(from(running_)) : 1;
    const auto update = [&](int slot, Value value) {
      each.store(from(slot), select(running, value, each.slots(from(slot))));
    };
    const auto add = [&](int slot, Value term) {
      each.store(from(slot), each.slots(from(slot)) + select(running, term, 0));
    };
    add(return_, reward);
    each.store(from(length_), each.slots(from(length_)) + running);
    for (int i = 0; !gives_fitness() && i < states; ++i) update(rest_ + i, state[i]);
    for (int i = 0; normalises_ && i < plan_.inputs; ++i) {
      const Value seen = select(running, normalised(each, each.slots(from(observed_ + i)), i), 0);
      each.store(from(rest_ + i), each.slots(from(rest_ + i)) + seen);
      each.store(from(rest_ + plan_.inputs + i), each.slots(from(rest_ + plan_.inputs + i)) + seen * seen);
    }
    if (record_ == EpisodeRecord::trajectories) {
      arguments.push_back(reward);
      store_slots(each, rest_ + states, arguments);
    }
    if (ends_) each.store(from(running_), select(ended, 0, running));
    store_slots(each, state_, state);
    observe(each, state, World::next_observe_site);
    each.emit(pass_.forward);
  }

  void finish() {
    const int width = record_width(world_, record_);
    if (record_ == EpisodeRecord::trajectories) {
      pass_.forward.emplace_back(move(MOVE_STORE, width, from(return_)));
    } else if (record_ == EpisodeRecord::results) {
      for (const auto& [ahead, count] : {std::pair{0, 1}, {1, 1}, {2, world_.states()}}) {
        Move store = move(MOVE_STORE_BY_SEQUENCE, count, from(return_ + ahead));
        store.others = from(ahead);
        pass_.finish.emplace_back(store);
      }
    } else {
      pass_.finish.emplace_back(move(MOVE_ADD_BY_SEQUENCE, width, from(length_)));
      pass_.loss_sums = pass_.take(1);
      add_fill(from(pass_.loss_sums), 1, 0, pass_, pass_.prepare);
      StepBuilder each(pass_, 1);
      const Value total = each.slots(from(return_));
      // Adding total * 0 turns an infinity into a NaN, which ranks last.
      each.store(from(pass_.loss_sums), each.slots(from(pass_.loss_sums)) + each.if_valid(total + total * 0));
      each.emit(pass_.finish);
    }
  }

  const Plan& plan_;
  const World& world_;
  EpisodeRecord record_;
  bool normalises_;
  bool ends_;  // an episode may end early
  Pass pass_;
  // These are slots, in the order in which they are taken.
  int state_;  // all of a start
  int return_;
  int length_;
  int rest_;  // of the record
  int running_;
  int observed_;  // the observation, before scaling and faults
};

}  // namespace

int record_width(const World& world, EpisodeRecord record) {
  switch (record) {
    case EpisodeRecord::results: return 2 + world.states();
    case EpisodeRecord::trajectories: return 2 + 2 * world.states() + world.actions() + 1;
    case EpisodeRecord::fitness: return 1;
    default: return 1 + 2 * world.observations();
  }
}

Pass reset_pass(const World& world, int appended) {
  Pass pass;
  const int first = pass.take(world.states() + appended);
  StepBuilder state(pass, 1);
  store_slots(state, first, world.reset(state.expression, {}, World::reset_site));
  state.emit(pass.forward);
  StepBuilder rest(pass, appended);
  rest.store(from(first + world.states()), rest.weights(0));
  rest.emit(pass.forward);
  pass.forward.emplace_back(move(MOVE_STORE, world.states() + appended, from(first)));
  return pass;
}

Pass episode_pass(const Plan& plan, const World& world, EpisodeRecord record) {
  return EpisodeLowering(plan, world, record).lower();
}

}  // namespace fascicle::engine
