// Runs one unit of a pass: one slice of each minibatch, for one instance or one packet of interleaved instances.
// A microbatch goes through all the steps of the pass before the next one starts, so that its activations stay in the
// cache. They lie in the thread's workspace as [slot][samples_per_lane][lane], or with lanes across neurons as
// [sample][slot].

#include "cpu/per_target.inl"

HWY_BEFORE_NAMESPACE();
namespace fascicle::cpu::HWY_NAMESPACE {
namespace {

// clang-format off
#include "cpu/epilogue.inl"
#include "cpu/contract.inl"
#include "cpu/weight_grad.inl"
#include "cpu/convolution.inl"
#include "cpu/dispatch.inl"
#include "cpu/dense_layer.inl"
#include "cpu/moves.inl"
// clang-format on

template <Lanes across, int samples_per_lane>
class PassRunner {
  using Moves = SampleSteps<across, samples_per_lane>;
  static constexpr int interleave = Moves::interleave;

 public:
  PassRunner(const PassOp& pass_op, const Call& call, const Unit& unit)
      : pass_op_(pass_op),
        pass_(*pass_op.pass),
        args_(args_for_call(pass_op.args, call)),
        unit_(unit),
        first_instance_(unit.packet * interleave),
        microbatch_(pass_op.placement.microbatch()),
        weights_(static_cast<float*>(pass_op.operands.vectors[0]) + element_at(args_.weights, first_instance_, 0)),
        totals_(has_long_sums(pass_op) ? unit.workspace + totals_offset(pass_op) : nullptr),
        col_{unit.workspace, Moves::columns, weights_, pass_.tables.words().data(),
             static_cast<std::ptrdiff_t>(column_floats(pass_op))},
        moves_(pass_op, args_, call, first_instance_, col_,
               args_.zero_history != 0
                   ? col_.slot(pass_.slots)
                   : static_cast<float*>(pass_op.operands.history) + std::size_t{1} * first_instance_ * args_.history) {
  }

  void run() {
    prefetches_ = args_.weights.broadcast == 0;
    for (int first = args_.first, end = 0; first < args_.end && !stopped_; first = end) {
      end = first + std::min(args_.minibatch, args_.end - first);
      for (int repeat = 0; repeat < args_.repeats && (repeat == 0 || again()); ++repeat) update(first, end);
    }
  }

 private:
  void run(const Columns<across>& col, const Contraction& contraction) {
    if constexpr (across == Lanes::neurons) {
      if (unit_.team.size > 1 && is_dense(contraction.links) && contraction.op == CONTRACT_SUM)
        return team_gemv_layer(col, contraction, prefetches_, unit_.team);
    }
    run_contraction<across, samples_per_lane>(col, contraction, prefetches_);
  }
  void run(const Columns<across>& col, const Move& move) { moves_.run(col, move); }
  void run(const Columns<across>& col, const Pointwise& step) {
    run_elementwise(moves_.microbatch(), col.slots, step, nullptr);
  }
  void run(const Columns<across>& col, const Reduce& step) {
    run_elementwise(moves_.microbatch(), col.slots, step.terms, &step);
  }

  HWY_NOINLINE void run(const Columns<across>& col, const Settle& step) {
    for (int v = 0; v < samples_per_lane; ++v) settle(col.vector(v), step);
  }

  HWY_NOINLINE void run(const Columns<across>& col, const NonSumBackward& non_sum) {
    for (int t = 0; t < non_sum.links.targets; ++t) {
      for (int v = 0; v < samples_per_lane; ++v) non_sum_backward(col.vector(v), non_sum, t);
    }
  }

  void run_steps(const Steps& steps, const Columns<across>& col) {
    for (const Step& step : steps) run_steps(step, col);
  }

  void run_steps(const Step& step, const Columns<across>& col) {
    std::visit([&](const auto& known) HWY_ATTR { run(col, known); }, step);
  }

  /// With lanes across neurons, only the interpreter takes several samples.
  static int samples_at_once(const Step& step) {
    return std::holds_alternative<Pointwise>(step) || std::holds_alternative<Reduce>(step) ? Microbatch::max_samples
                                                                                           : 1;
  }

  /// Several samples with lanes across neurons. The placement allows that only in a pass with no delays, whose
  /// contractions are all dense sums.
  void run_gemm_microbatch(int first, int samples, float scale, float* sums)
    requires(across == Lanes::neurons)
  {
    const DenseTeam threads{unit_.team, unit_.workspace + packed_offset(pass_op_)};
    for (const Step& step : pass_.backward.empty() ? pass_.forward : pass_.backward) {
      if (const auto* const contraction = std::get_if<Contraction>(&step)) {
        gemm_layer(col_, *contraction, samples, threads);
        continue;
      }
      const int at_once = samples_at_once(step);
      for (int s = 0; s < samples; s += at_once) {
        moves_.go_to(first + s, std::min(at_once, samples - s), 0);
        run_steps(step, col_.vector(s));
      }
    }
    for (const LinkBlock& links : pass_.weight_grads) gemm_weight_grad(col_, links, samples, scale, sums, threads);
  }

  void run_weight_grad(const LinkBlock& links, real scale, float* sums) {
    if (args_.distance_grads != 0) return distance_weight_grad(col_, links, scale, sums);
    if constexpr (across == Lanes::neurons) {
      if (unit_.team.size > 1 && is_dense(links))
        return team_gemv_weight_grad(col_, links, hn::GetLane(scale), sums, unit_.team);
    }
    add_weight_grad<across, samples_per_lane>(col_, links, scale, sums);
  }

  void run_rule(const RuleArgs& rule_args) {
    const int length = args_.weights.length;
    unit_.team.divide(length, 1024, is_divisible(rule_args) ? elementwise_work * length / lanes : 0,
                      [&](int first, int end, int)
                          HWY_ATTR { apply_rule(rule_args, pass_op_.operands, unit_.packet, first, end); });
  }

  void run_microbatch(int first, int sequences, real scale, float* sums) {
    if constexpr (across == Lanes::neurons) {
      if (sequences > 1) return run_gemm_microbatch(first, sequences, hn::GetLane(scale), sums);
    }
    for (int time = 0; time < args_.sequence_length && !pass_.forward.empty() && keep_going(); ++time) {
      moves_.go_to(first, sequences, time);
      if (time == 0) run_steps(pass_.start, col_);
      run_steps(pass_.forward, col_);
      prefetches_ = prefetches_ && outgrows_cache();
      if (pass_.running != none && !any_running()) break;
    }
    run_steps(pass_.finish, col_);
    for (int time = args_.sequence_length; time-- > 0 && !pass_.backward.empty() && keep_going();) {
      moves_.go_to(first, sequences, time);
      run_steps(pass_.backward, col_);
      for (const LinkBlock& links : pass_.weight_grads) run_weight_grad(links, scale, sums);
      if (totals_ != nullptr && ++steps_in_chunk_ == steps_per_chunk) end_chunk(sums);
      prefetches_ = prefetches_ && outgrows_cache();
    }
  }

  [[nodiscard]] bool any_running() const {
    real running = lit(0);
    for (int v = 0; v < samples_per_lane; ++v) running = running + slot_at(col_.vector(v), pass_.running);
    return !hn::AllTrue(floats, is_equal(running, lit(0)));
  }

  [[nodiscard]] std::ptrdiff_t vector_floats() const { return std::ptrdiff_t{args_.weights.length} * interleave; }

  /// Adds the gradient to its totals and keeps the rounding error, as engine/ir/long_sums.hpp describes.
  HWY_NOINLINE void end_chunk(float* sums) {
    steps_in_chunk_ = 0;
    for (std::ptrdiff_t i = 0, count = vector_floats(); i < count; ++i) {
      const float total = totals_[i] + sums[i];
      sums[i] -= total - totals_[i];
      totals_[i] = total;
    }
  }

  [[nodiscard]] bool keep_going() {
    if (++since_poll_ < unit_.poll_interval) return !stopped_;
    since_poll_ = 0;
    stopped_ = !unit_.cancellation.keep_going();
    return !stopped_;
  }

  [[nodiscard]] bool outgrows_cache() const { return vector_floats() > 1 << 20; }
  /// Whether a rule has asked for the same minibatch once more, as a line search does.
  [[nodiscard]] bool again() const { return !hn::AllTrue(floats, is_equal(moves_.scalar(AGAIN), lit(0))); }

  /// Takes this unit's slice of the minibatch [first, end) through the pass, stores its loss, and applies the rules.
  void update(int first, int end) {
    const auto rows = static_cast<float>(rows_between(args_, first, end));
    const int separate_columns = across == Lanes::neurons ? microbatch_ : 1;
    float* sums = weights_;
    if (args_.sgd_in_place == 0 && !pass_.weight_grads.empty()) {
      sums = unit_.gradients + element_at({0, args_.weights.length, interleave, 0}, first_instance_, 0);
      std::fill_n(sums, vector_floats(), 0.0F);
      if (totals_ != nullptr) std::fill_n(totals_, vector_floats(), 0.0F);
      steps_in_chunk_ = 0;
    }
    const real scale =
        (args_.sgd_in_place != 0 ? negated(moves_.scalar(RATE)) : lit(1)) * lit(rows == 1 ? 1 : 1 / rows);
    for (int c = 0; c < separate_columns && (first == args_.first || pass_.has_loss()); c += Microbatch::max_samples) {
      moves_.cover(std::min(separate_columns - c, Microbatch::max_samples));
      run_steps(pass_.prepare, col_.vector(c));
    }
    const int own = first + unit_.slice * args_.slice_size;
    for (int sequence = own, last = std::min(end, own + args_.slice_size); sequence < last && keep_going();
         sequence += microbatch_) {
      run_microbatch(sequence, std::min(microbatch_, last - sequence), scale, sums);
    }
    if (stopped_) return;
    if (totals_ != nullptr) std::transform(sums, sums + vector_floats(), totals_, sums, std::plus());
    if (pass_.has_loss()) {
      real total = lit(0);
      for (int c = 0; c < separate_columns; ++c) {
        by_vectors(std::ptrdiff_t{args_.outputs} * Moves::columns, [&](std::ptrdiff_t i, int count) INLINE_LAMBDA {
          total = total + load(col_.vector(c).slot(pass_.loss_sums) + i, count);
        });
      }
      if (across != Lanes::instances) total = hn::SumOfLanes(floats, total);
      store(total / lit(rows * static_cast<float>(args_.loss_terms)), unit_.losses + first_instance_,
            moves_.instances());
    }
    for (const RuleArgs& rule_args : pass_op_.update) run_rule(rule_args);
  }

  const PassOp& pass_op_;
  const Pass& pass_;
  PassArgs args_;
  const Unit& unit_;
  int first_instance_;
  int microbatch_;
  float* weights_;
  float* totals_;  // null unless the sums are long
  Columns<across> col_;
  Moves moves_;
  bool prefetches_ = false;  // the weights are not in the cache
  int steps_in_chunk_ = 0;
  int since_poll_ = 0;
  bool stopped_ = false;
};

}  // namespace

template <Lanes across, int samples_per_lane>
void run_unit(const PassOp& pass_op, const Call& call, const Unit& unit) {
  PassRunner<across, samples_per_lane>(pass_op, call, unit).run();
}

}  // namespace fascicle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
