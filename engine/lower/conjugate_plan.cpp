// The conjugate plan: the plan's stages in reverse, with each block transposed and each activation replaced by a
// product with its slope. Each stage *gathers* its errors from the stages that it feeds, so no two threads add to one.
//
// Through time, a first sweep forward remembers only what delayed links read. The sweep back recomputes each step from
// that, so a column never holds more than one step.

#include <algorithm>
#include <bit>
#include <limits>
#include <map>

#include "engine/lower/lowering.hpp"
#include "engine/runtime/fail.hpp"
#include "engine/runtime/samples.hpp"

namespace fascicle::engine {
namespace {

/// The slots [first, first + count), and the links by which errors come back to them.
struct Receiver {
  /// Has an error come back to one of the slots, through a weight or `none`.
  void receive(int slot, int error, int weight) {
    (weight == none ? weightless : weighted).push_back({slot - first, error, weight});
  }

  int first = 0;
  int count = 0;
  std::vector<Fold> dense;  // or windowed
  std::vector<Tables::Link> weighted;
  std::vector<Tables::Link> weightless;
  std::vector<int> columns;  // of the outputs among them
};

/// What is differentiated, and by what.
struct Aim {
  Loss loss = Loss::mse;
  float given = 0;  // if not 0, the targets times this are the derivatives by the outputs
  bool to_inputs = false;
};

class Conjugator {
 public:
  Conjugator(const Plan& plan, Aim aim)
      : plan_(plan),
        aim_(aim),
        first_error_(aim.to_inputs ? 0 : plan.first_tap),
        pass_{.slots = plan.slots, .tables = plan.tables} {
    receivers_.push_back({0, plan.first_tap});
    receivers_.push_back({plan.first_tap, plan.taps});
    for (const Stage& stage : plan.stages) receivers_.push_back({stage.first, stage.count});
    for (int column = 0; column < std::ssize(plan.outputs); ++column) {
      receiver_of(plan.outputs[column].slot)->columns.push_back(column);
    }
  }

  Pass conjugate(const Samples& samples, int tally, int length) && {
    one_ = pass_.take(1);
    pass_.prepare.emplace_back(fill(one_, 1, 1));
    to_errors_ = take_parallel(first_error_);
    int next_share = pass_.take(plan_.unsummed_links);
    pass_.outer_slots = pass_.slots;
    to_signal_shares_ = pass_.take(plan_.unsummed_links) - next_share;
    to_slopes_ = take_parallel(plan_.first_tap + plan_.taps);
    add_tallies(plan_, tally, pass_);

    intake_ = intake(plan_, samples, pass_);

    if (plan_.taps > 0) recall_step(length);
    propagate(plan_, intake_, pass_.backward, to_slopes_);
    note_choices();
    for (std::size_t s = plan_.stages.size(); s-- > 0;) {
      complete(receivers_[s + 2]);
      mute(plan_.stages[s].pins);
      for (const Softmax& softmax : plan_.stages[s].softmaxes) {  // the slopes are its outputs, before any is pinned
        pass_.backward.emplace_back(Softmax{.first = softmax.first + to_slopes_,
                                            .count = softmax.count,
                                            .slopes = none,
                                            .errors = softmax.first + to_errors_});
      }
      for (const Fold& fold : plan_.stages[s].folds) send_back(fold, next_share);
    }
    if (plan_.taps > 0) {
      for (const Fold& fold : gather_errors(receivers_[1])) pass_.backward.emplace_back(fold);
      pass_.backward.emplace_back(remember(tap_errors_, from(plan_.first_tap + to_errors_)));
    }
    if (aim_.to_inputs) {
      store_input_errors();
    } else {
      for (const Compare& step : compared(receivers_[0])) pass_.backward.emplace_back(step);
    }
    return std::move(pass_);
  }

 private:
  /// Takes a slot for each of the plan's from `first` on, aligned alike, and returns how far on they lie.
  int take_parallel(int first) {
    const int alignment = plan_.slots > 256 ? 16 : 4;
    const int distance = round_up(pass_.slots - first, alignment);
    pass_.take(std::int64_t{plan_.slots} + distance - pass_.slots);
    return distance;
  }

  std::vector<Receiver>::iterator receiver_of(int slot) {
    return std::prev(std::ranges::upper_bound(receivers_, slot, {}, &Receiver::first));
  }

  /// Has each max pooling on the way back leave the taps that it took.
  void note_choices() {
    for (Step& step : pass_.backward) {
      auto* const fold = std::get_if<Fold>(&step);
      if (fold == nullptr || fold->fold != POOL_MAX) continue;
      fold->choices = choices_[fold->block.window] = pass_.take(fold->block.targets);
    }
  }

  void mute(const Pins& pins) {
    std::vector<int> errors(pins.count);
    for (int i = 0; i < pins.count; ++i) errors[i] = plan_.tables.at(pins.slots, i) + to_errors_;
    if (pins.count > 0)
      pass_.backward.emplace_back(move(MOVE_MUTE, pins.count, pass_.tables.index(errors), from(pins.position)));
  }

  /// Brings back what the taps held at this step, and the errors that their sources cause at later ones.
  void recall_step(int length) {
    const std::int64_t history = std::int64_t{length} * plan_.width + std::int64_t{plan_.depth} * plan_.taps;
    if (history > std::numeric_limits<int>::max()) fail("sequences of {} steps are too long for this network", length);
    pass_.history = static_cast<int>(history);
    const Ring signals{0, length, plan_.width};
    tap_errors_ = {length * plan_.width, plan_.depth, plan_.taps};
    recall_taps(plan_, signals, pass_.forward);
    propagate(plan_, intake_, pass_.forward);
    pass_.forward.emplace_back(remember(signals, plan_.remembered));

    recall_taps(plan_, signals, pass_.backward);
    for (const Delay& delay : plan_.delays) {
      const int echoes = pass_.take(delay.count);
      pass_.backward.emplace_back(
          recall(tap_errors_, -delay.steps, delay.count, from(echoes), from(delay.first - plan_.first_tap)));
      for (int i = 0; i < delay.count; ++i) {
        const int source = plan_.tables.at(delay.sources, i);
        receiver_of(source)->receive(source, echoes + i, none);
      }
    }
  }

  Fold listed_errors(const Receiver& receiver, std::span<const Tables::Link> links, int fold) {
    Fold step = open_sum(pass_.tables.picking(receiver.first + to_errors_, receiver.count, links), true);
    step.fold = fold;
    return step;
  }

  [[nodiscard]] Fold no_links(const Receiver& receiver) const {
    return open_sum(dense_block(receiver.first + to_errors_, receiver.count, 0, 0, 0, 1, receiver.count), true);
  }

  /// Steps that leave in the receiver's error slots the sum of all that comes back to it.
  std::vector<Fold> gather_errors(const Receiver& receiver) {
    std::vector<Fold> folds;
    if (!receiver.weightless.empty()) folds.push_back(listed_errors(receiver, receiver.weightless, FOLD_SIGNALS));
    if (!receiver.weighted.empty()) folds.push_back(listed_errors(receiver, receiver.weighted, FOLD_SUM));
    folds.insert(folds.end(), receiver.dense.begin(), receiver.dense.end());
    if (folds.empty() || folds.front().block.targets != receiver.count) folds.insert(folds.begin(), no_links(receiver));
    folds.front().adds = 0;
    return folds;
  }

  std::vector<Compare> compared(const Receiver& receiver) {
    std::vector<Compare> steps = compare(plan_, intake_, receiver.columns, aim_.loss, pass_);
    for (Compare& step : steps) {
      if (aim_.given != 0) step.loss = LOSS_GIVEN, step.gain = aim_.given;
    }
    return steps;
  }

  void store_input_errors() {
    if (!plan_.relaxations.empty()) fail("a group that settles has no derivative by its inputs");
    for (const Fold& fold : gather_errors(receivers_[0])) pass_.backward.emplace_back(fold);
    for (Compare step : compared(receivers_[0])) {
      step.to_errors = to_errors_;
      step.adds = 1;
      pass_.backward.emplace_back(step);
    }
    mute(plan_.input_pins);
    std::vector<int> scaling;  // a store divides by the factor
    for (int i = 0; i < plan_.inputs; ++i) {
      const auto word = [&](int number) {
        return plan_.tables.words()[plan_.input_scaling + i * SCALE_WORDS + number];
      };
      const bool scales = plan_.input_scaling != none;
      if (scales && word(3) != 0) fail("inputs that are scaled by a logarithm, or clamped, have no derivative here");
      scaling.insert(scaling.end(),
                     {0, std::bit_cast<int>(aim_.given / (scales ? std::bit_cast<float>(word(1)) : 1)), 0, 0});
    }
    pass_.backward.emplace_back(
        move(MOVE_STORE, plan_.inputs, from(plan_.first_input + to_errors_), from(0), pass_.tables.add(scaling)));
  }

  void complete(const Receiver& receiver) {
    const bool only_outputs = std::ssize(receiver.columns) == receiver.count && receiver.dense.empty() &&
                              receiver.weighted.empty() && receiver.weightless.empty();
    if (!only_outputs) {
      std::vector<Fold> folds = gather_errors(receiver);
      if (folds.back().block.targets != receiver.count) folds.push_back(no_links(receiver));
      folds.back().ending = END_TIMES_SLOPE;
      folds.back().slopes = receiver.first + to_slopes_;
      pass_.backward.insert(pass_.backward.end(), folds.begin(), folds.end());
    }
    for (Compare step : compared(receiver)) {
      step.to_errors = to_errors_;
      step.to_slopes = to_slopes_;
      step.adds = only_outputs ? 0 : 1;
      pass_.backward.emplace_back(step);
    }
  }

  void add_bias(const Fold& fold) {
    const Sliding s = plan_.tables.sliding(fold.block);
    Block block = from_constant(fold.block.target + to_errors_, fold.block.targets, one_, fold.bias);
    // A window that stands still on the constant.
    if (is_windowed(fold.block)) {
      const Sliding still{.rows = s.rows,
                          .columns = s.columns,
                          .channels = s.channels,
                          .source_rows = 1,
                          .source_columns = 1,
                          .source_channels = 1,
                          .height = 1,
                          .width = 1,
                          .stride_down = 0,
                          .stride_across = 0};
      block.window = pass_.tables.add_struct(still);
    }
    pass_.outer.push_back(block);
  }

  void send_through_window(const Fold& fold) {
    const Block& block = fold.block;
    if (fold.fold == FOLD_SUM) {
      pass_.outer.push_back(block);
      pass_.outer.back().target += to_errors_;
    }
    Fold back = open_sum(pass_.tables.reversed(block, block.source + to_errors_, block.target + to_errors_), true);
    back.fold = fold.fold == POOL_MAX ? POOL_CHOSEN : fold.fold;
    if (fold.fold == POOL_MAX) back.choices = choices_.at(block.window);
    receiver_of(block.source)->dense.push_back(back);
  }

  void send_back(const Fold& fold, int& next_share) {
    const Block& block = fold.block;
    const int errors = block.target + to_errors_;
    const auto links = static_cast<int>(plan_.tables.link_count(block));
    if (fold.bias != none) add_bias(fold);
    if (is_windowed(block)) return send_through_window(fold);
    if (is_pool(fold)) fail("a winner or a defuzzifier has no gradient; train with kohonen or pso");
    if (links == 0) return;
    if (fold.fold != FOLD_SUM) {
      const int by_weight = std::exchange(next_share, next_share + links);
      pass_.backward.emplace_back(Share{.block = block,
                                        .fold = fold.fold,
                                        .errors = errors,
                                        .by_signal = by_weight + to_signal_shares_,
                                        .by_weight = by_weight});
      pass_.outer.push_back(from_constant(by_weight, links, one_, block.weight));
      for (int j = 0; j < links; ++j) {
        const int source = plan_.tables.source_of(block, j);
        receiver_of(source)->receive(source, by_weight + to_signal_shares_ + j, none);
      }
      return;
    }
    pass_.outer.push_back(block);
    pass_.outer.back().target = errors;
    if (is_dense(block)) return transpose(block);
    std::vector<int> owners;
    for (int t = 0; t < block.targets; ++t) {
      for (int j = plan_.tables.first_link(block, t); j < plan_.tables.first_link(block, t + 1); ++j) {
        owners.push_back(t);
        const int source = plan_.tables.source_of(block, j);
        if (source >= first_error_) receiver_of(source)->receive(source, errors + t, plan_.tables.weight_of(block, j));
      }
    }
    pass_.outer.back().owners = pass_.tables.add(owners);
  }

  void transpose(const Block& block) {
    const int end = block.source + block.sources;
    for (auto to = receiver_of(block.source); to != receivers_.end() && to->first < end; ++to) {
      const int first = std::max(to->first, block.source);
      const int count = std::min(to->first + to->count, end) - first;
      const int weight = block.weight + (first - block.source) * block.source_stride;
      to->dense.push_back(open_sum(dense_block(first + to_errors_, count, block.target + to_errors_, block.targets,
                                               weight, block.source_stride, block.target_stride),
                                   true));
    }
  }

  const Plan& plan_;
  Aim aim_;
  int first_error_;  // the first slot that has one
  Pass pass_;
  std::vector<Receiver> receivers_;  // the inputs, the taps, each stage
  Intake intake_;
  std::map<int, int> choices_;  // by window
  int one_ = none;
  int to_errors_ = 0;
  int to_slopes_ = 0;
  int to_signal_shares_ = 0;
  Ring tap_errors_{};
};

}  // namespace

Pass gradient_pass(const Plan& plan, const Samples& samples, int tally, Loss loss, int length) {
  return Conjugator(plan, {loss}).conjugate(samples, tally, length);
}

Pass backward_pass(const Plan& plan, const Samples& samples, bool to_inputs) {
  // A sweep takes the mean over the samples, where the chain rule wants their sum.
  const int rows = samples.inputs.count;
  return Conjugator(plan, {.given = static_cast<float>(rows), .to_inputs = to_inputs})
      .conjugate(samples, TALLY_NOTHING, rows);
}

}  // namespace fascicle::engine
