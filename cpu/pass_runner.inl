// One unit of a sweep. A *turn* takes as many sequences as the columns hold through the whole pass, so that its signals
// stay in the cache. The workspace is [slot][depth][lanes], or with lanes across neurons [depth][slot].

template <Lanes across, int depth>
class Sweeper {
  using Moves = Mover<across, depth>;
  static constexpr int interleave = Moves::interleave;

 public:
  Sweeper(const Sweep& sweep, const Call& call, const Unit& unit)
      : sweep_(sweep),
        pass_(*sweep.pass),
        job_(job_for(sweep.job, call)),
        unit_(unit),
        first_instance_(unit.tile * interleave),
        turn_(sweep.placement.turn()),
        weights_(static_cast<float*>(sweep.operands.vectors[0]) + element_at(job_.weights, first_instance_, 0)),
        totals_(has_long_sums(sweep) ? unit.workspace + totals_offset(sweep) : nullptr),
        at_{unit.workspace, Moves::columns, weights_, pass_.tables.words().data(),
            static_cast<std::ptrdiff_t>(column_floats(sweep))},
        moves_(sweep, job_, call, first_instance_,
               job_.fresh != 0
                   ? at_.slot(pass_.slots)
                   : static_cast<float*>(sweep.operands.history) + std::size_t{1} * first_instance_ * job_.history) {}

  void run() {
    streams_ = job_.weights.shared == 0;
    for (int first = job_.first, end = 0; first < job_.end && !stopped_; first = end) {
      end = first + std::min(job_.batch, job_.end - first);
      for (int repeat = 0; repeat < job_.repeats && (repeat == 0 || again()); ++repeat) update(first, end);
    }
  }

 private:
  void run(Columns<across> at, const Fold& fold) { run_fold<across, depth>(at, fold, streams_); }
  void run(Columns<across> at, const Move& move) { moves_.run(at, move); }
  void run(Columns<across> at, const Compare& compare) { moves_.run(at, compare); }

  void run(Columns<across> at, const Softmax& softmax) {
    for (int v = 0; v < depth; ++v) normalise(at.vector(v), softmax);
  }

  HWY_NOINLINE void run(Columns<across> at, const Relax& relax) {
    for (int v = 0; v < depth; ++v) settle(at.vector(v), relax);
  }

  HWY_NOINLINE void run(Columns<across> at, const Share& share) {
    for (int t = 0; t < share.block.targets; ++t) {
      for (int v = 0; v < depth; ++v) share_links(at.vector(v), share, t);
    }
  }

  void take(const Steps& steps, Columns<across> at) {
    for (const Step& step : steps) take(step, at);
  }

  void take(const Step& step, Columns<across> at) {
    std::visit([&](const auto& known) HWY_ATTR { run(at, known); }, step);
  }

  /// Several samples with lanes across neurons, which have no delays and only dense sums. Those take them together.
  void take_wide_turn(int first, int samples, real scale, float* sums)
    requires(across == Lanes::neurons)
  {
    for (const Step& step : pass_.backward.empty() ? pass_.forward : pass_.backward) {
      const auto* const fold = std::get_if<Fold>(&step);
      if (fold != nullptr) wide_sum(at_, *fold, samples);
      for (int s = 0; s < samples; ++s) {
        moves_.go_to(first + s, 1, 0);
        fold != nullptr ? end_fold(at_.vector(s), *fold) : take(step, at_.vector(s));
      }
    }
    for (auto block = pass_.outer.begin(), end = block; block != pass_.outer.end(); block = end) {
      while (end != pass_.outer.end() && end->weight == block->weight) ++end;
      wide_outer(at_, {block, end}, samples, scale, sums + block->weight);
    }
  }

  void take_turn(int first, int sequences, real scale, float* sums) {
    if constexpr (across == Lanes::neurons) {
      if (sequences > 1) return take_wide_turn(first, sequences, scale, sums);
    }
    for (int time = 0; time < job_.length && !pass_.forward.empty() && goes_on(); ++time) {
      moves_.go_to(first, sequences, time);
      if (time == 0) take(pass_.start, at_);
      take(pass_.forward, at_);
      streams_ = streams_ && outgrows_cache();
    }
    take(pass_.finish, at_);
    for (int time = job_.length; time-- > 0 && !pass_.backward.empty() && goes_on();) {
      moves_.go_to(first, sequences, time);
      take(pass_.backward, at_);
      for (const Block& block : pass_.outer) {
        job_.pulls != 0 ? pull(at_, block, scale, sums) : add_outer<across, depth>(at_, block, scale, sums);
      }
      if (totals_ != nullptr && ++steps_in_block_ == steps_in_a_block) end_block(sums);
      streams_ = streams_ && outgrows_cache();
    }
  }

  [[nodiscard]] std::ptrdiff_t vector_floats() const { return std::ptrdiff_t{job_.weights.length} * interleave; }

  /// Moves the sums into the totals, as engine/ir/long_sums.hpp describes.
  HWY_NOINLINE void end_block(float* sums) {
    steps_in_block_ = 0;
    for (std::ptrdiff_t i = 0, count = vector_floats(); i < count; ++i) {
      const float total = totals_[i] + sums[i];
      sums[i] -= total - totals_[i];
      totals_[i] = total;
    }
  }

  [[nodiscard]] bool goes_on() {
    if (++unwatched_ < unit_.patience) return !stopped_;
    unwatched_ = 0;
    stopped_ = !unit_.watch.goes_on();
    return !stopped_;
  }

  [[nodiscard]] bool outgrows_cache() const { return vector_floats() > 1 << 20; }
  [[nodiscard]] bool again() const { return !hn::AllTrue(floats, same(moves_.scalar(AGAIN), lit(0))); }

  void update(int first, int end) {
    const auto rows = static_cast<float>(rows_between(job_, first, end));
    const int apart = across == Lanes::neurons ? turn_ : 1;  // columns that lie one after another
    float* sums = weights_;
    if (job_.descends == 0 && !pass_.outer.empty()) {
      sums = unit_.gradients + element_at({0, job_.weights.length, interleave, 0}, first_instance_, 0);
      std::fill_n(sums, vector_floats(), 0.0F);
      if (totals_ != nullptr) std::fill_n(totals_, vector_floats(), 0.0F);
      steps_in_block_ = 0;
    }
    const real scale = (job_.descends != 0 ? negated(moves_.scalar(RATE)) : lit(1)) * lit(rows == 1 ? 1 : 1 / rows);
    for (int c = 0; c < apart && (first == job_.first || pass_.tally != TALLY_NOTHING); ++c)
      take(pass_.prepare, at_.vector(c));
    const int own = first + unit_.slice * job_.slice;
    for (int sequence = own, last = std::min(end, own + job_.slice); sequence < last && goes_on(); sequence += turn_) {
      take_turn(sequence, std::min(turn_, last - sequence), scale, sums);
    }
    if (stopped_) return;
    if (totals_ != nullptr) std::transform(sums, sums + vector_floats(), totals_, sums, std::plus());
    if (pass_.tally != TALLY_NOTHING) {
      real total = lit(0);
      for (int c = 0; c < apart; ++c) {
        by_vectors(std::ptrdiff_t{job_.outputs} * Moves::columns, [&](std::ptrdiff_t i, int count) INLINE_LAMBDA {
          total = total + load(at_.vector(c).slot(pass_.tallies) + i, count);
        });
      }
      if (across != Lanes::instances) total = hn::SumOfLanes(floats, total);
      store(total / lit(rows * static_cast<float>(job_.terms)), unit_.losses + first_instance_, moves_.instances());
    }
    for (const Map& map : sweep_.update) run_map(map, sweep_.operands, unit_.tile, 0, job_.weights.length);
  }

  const Sweep& sweep_;
  const Pass& pass_;
  Job job_;
  const Unit& unit_;
  int first_instance_;
  int turn_;
  float* weights_;
  float* totals_;  // null unless the sums are long
  Columns<across> at_;
  Moves moves_;
  bool streams_ = false;  // the weights are not in the cache
  int steps_in_block_ = 0;
  int unwatched_ = 0;
  bool stopped_ = false;
};

void run_sweep(const Sweep& sweep, const Call& call, const Unit& unit) {
  const bool deep = sweep.placement.depth == 4;
  switch (sweep.placement.lanes) {
    case Lanes::instances:
      return deep ? Sweeper<Lanes::instances, 4>(sweep, call, unit).run()
                  : Sweeper<Lanes::instances, 1>(sweep, call, unit).run();
    case Lanes::samples:
      return deep ? Sweeper<Lanes::samples, 4>(sweep, call, unit).run()
                  : Sweeper<Lanes::samples, 1>(sweep, call, unit).run();
    case Lanes::neurons: return Sweeper<Lanes::neurons, 1>(sweep, call, unit).run();
  }
}
