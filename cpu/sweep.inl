// One unit of a sweep. A *turn* takes as many sequences as the columns hold through the whole pass, so that its signals
// stay in the cache. The workspace is [slot][depth][lanes], or [slot] with lanes across neurons.

template <Lanes across, int depth>
class Sweeper {
  static constexpr int width = across == Lanes::neurons ? 1 : lanes;
  static constexpr int columns = width * depth;
  static constexpr int interleave = across == Lanes::instances ? lanes : 1;
  static constexpr int turn = columns / interleave;

 public:
  Sweeper(const Sweep& sweep, const Call& call, const Unit& unit)
      : sweep_(sweep),
        pass_(*sweep.pass),
        job_(job_for(sweep.job, call)),
        call_(call),
        unit_(unit),
        first_instance_(unit.tile * interleave),
        instances_(std::min(interleave, job_.weights.instances - first_instance_)),
        weights_(static_cast<float*>(sweep.operands.vectors[0]) + element_at(job_.weights, first_instance_, 0)),
        scalars_(static_cast<float*>(sweep.operands.scalars)),
        at_{unit.workspace, columns, weights_, pass_.tables.words().data()},
        history_(job_.fresh != 0
                     ? at_.slot(pass_.slots)
                     : static_cast<float*>(sweep.operands.history) + std::size_t{1} * first_instance_ * job_.history) {}

  void run() {
    streams_ = job_.weights.shared == 0;
    for (int first = job_.first, end = 0; first < job_.end; first = end) {
      end = first + std::min(job_.batch, job_.end - first);
      for (int repeat = 0; repeat < job_.repeats && (repeat == 0 || again()); ++repeat) update(first, end);
    }
  }

  void operator()(const Fold& fold) { run_fold<across, depth>(at_, fold, streams_); }

  void operator()(const Softmax& softmax) {
    for (int v = 0; v < depth; ++v) normalise(at_.vector(v), softmax);
  }

  void operator()(const Share& share) {
    for (int t = 0; t < share.block.targets; ++t) {
      for (int v = 0; v < depth; ++v) share_links(at_.vector(v), share, t);
    }
  }

  void operator()(const Compare& compare) {
    const Table targets = table(call_.targets, job_.outputs, job_.own_targets != 0);
    for (int i = 0; i < compare.count; ++i) {
      const int column = index_at(at_, compare.columns, i);
      for (int v = 0; v < depth; ++v) {
        const real counts = across == Lanes::samples ? load(&counts_[v * width]) : lit(counts_[v]);
        compare_output(at_.vector(v), compare, i, read(targets, v, column), counts);
      }
    }
  }

  void operator()(const Move& move) {
    switch (move.kind) {
      case MOVE_LOAD: return load_inputs(move);
      case MOVE_STORE: return store_outputs(move);
      case MOVE_FILL: std::fill_n(at_.slot(move.slots.first), std::ptrdiff_t{move.count} * columns, move.value); return;
      case MOVE_COPY: return copy(move, at_.slots, true);
      default: break;
    }
    const int row = ring_row(job_, move, time_);
    if (row != none) return copy(move, history_ + std::ptrdiff_t{row} * columns, move.kind == MOVE_RECALL);
    std::fill_n(at_.slot(move.slots.first), std::ptrdiff_t{move.count} * columns, 0.0F);
  }

 private:
  /// The caller's [instances, rows, columns], from this unit's first instance on.
  struct Table {
    float* first;
    std::ptrdiff_t instance_pitch;
    std::ptrdiff_t row_pitch;
  };

  [[nodiscard]] Table table(Address array, int row_pitch, bool own) const {
    const std::ptrdiff_t pitch = own ? std::ptrdiff_t{job_.rows} * row_pitch : 0;
    return {static_cast<float*>(array) + first_instance_ * pitch, pitch, row_pitch};
  }

  [[nodiscard]] HWY_INLINE float& cell(const Table& from, int v, int lane, int column) const {
    if (across == Lanes::samples) return from.first[rows_[v * width + lane] * from.row_pitch + column];
    return from.first[std::min(lane, instances_ - 1) * from.instance_pitch + rows_[v] * from.row_pitch + column];
  }

  [[nodiscard]] HWY_INLINE real read(const Table& from, int v, int column) const {
    if (across == Lanes::neurons || (across == Lanes::instances && from.instance_pitch == 0))
      return lit(cell(from, v, 0, column));
    float values[lanes];
    for (int lane = 0; lane < lanes; ++lane) values[lane] = cell(from, v, lane, column);
    return load(values);
  }

  void load_inputs(const Move& move) {
    const Table inputs = table(call_.inputs, job_.inputs, job_.own_inputs != 0);
    float* const slots = at_.slot(move.slots.first);
    const std::ptrdiff_t count = move.count;
    for (std::ptrdiff_t v = 0; v < depth; ++v) {
      if (across == Lanes::instances && inputs.instance_pitch == 0) {
        const float* const row = &cell(inputs, v, 0, 0);
        for (std::ptrdiff_t i = 0; i < count; ++i) store(lit(row[i]), slots + i * columns + v * width);
        continue;
      }
      for (int lane = 0; lane < width; ++lane) {
        const float* const row = &cell(inputs, v, lane, 0);
        for (std::ptrdiff_t i = 0; i < count; ++i) slots[i * columns + v * width + lane] = row[i];
      }
    }
    for (int i = 0; move.scaling != none && i < count; ++i) {
      for (int v = 0; v < depth; ++v) {
        const int slot = move.slots.first + i;
        set_slot(at_.vector(v), slot, scaled(at_, move.scaling, i, slot_at(at_.vector(v), slot)));
      }
    }
  }

  void store_outputs(const Move& move) {
    const Table outputs = table(call_.outputs, job_.outputs, true);
    for (int v = 0; v < depth; ++v) {
      const int used = across == Lanes::samples ? std::min(width, sequences_ - v * width)
                       : v < sequences_         ? instances_
                                                : 0;
      for (int i = 0; i < move.count; ++i) {
        float values[lanes];
        store(unscaled(at_, move.scaling, i, slot_at(at_.vector(v), index_at(at_, move.slots, i))), values);
        for (int lane = 0; lane < used; ++lane) cell(outputs, v, lane, i) = values[lane];
      }
    }
  }

  void copy(const Move& move, float* others, bool into_slots) {
    const bool whole = move.slots.table == none && move.others.table == none;
    const std::ptrdiff_t run = whole ? move.count : 1;
    for (int i = 0; i < move.count; i += static_cast<int>(run)) {
      float* const slot = at_.slot(index_at(at_, move.slots, i));
      float* const other = others + std::ptrdiff_t{index_at(at_, move.others, i)} * columns;
      std::copy_n(into_slots ? other : slot, run * columns, into_slots ? slot : other);
    }
  }

  void take(const Steps& steps) {
    for (const Step& step : steps) std::visit(*this, step);
  }

  /// Columns past the last sample repeat one that exists, and count for nothing.
  void go_to(int first, int time) {
    time_ = time;
    const auto* order = static_cast<const int*>(sweep_.operands.order);
    for (int c = 0; c < turn; ++c) {
      const int sequence = first + std::min(c, sequences_ - 1);
      const int row = (job_.shuffled != 0 ? order[sequence] : sequence) * job_.length + time;
      rows_[c] = std::min(row, job_.rows - 1);
      counts_[c] = c < sequences_ && row < job_.rows ? 1 : 0;
    }
  }

  void take_turn(int first, real scale, float* sums) {
    for (int time = 0; time < job_.length && !pass_.forward.empty(); ++time) {
      go_to(first, time);
      if (time == 0) take(pass_.start);
      take(pass_.forward);
      streams_ = streams_ && outgrows_cache();
    }
    take(pass_.finish);
    for (int time = job_.length; time-- > 0 && !pass_.backward.empty();) {
      go_to(first, time);
      take(pass_.backward);
      for (const Block& block : pass_.outer) add_outer<across, depth>(at_, block, scale, sums);
      streams_ = streams_ && outgrows_cache();
    }
  }

  [[nodiscard]] bool outgrows_cache() const { return std::ptrdiff_t{job_.weights.length} * interleave > 1 << 20; }

  [[nodiscard]] real scalar(int row) const {
    const float* const first = scalars_ + std::ptrdiff_t{row} * scalar_stride(job_.weights.instances) + first_instance_;
    return interleave > 1 ? load(first, instances_) : lit(*first);
  }

  [[nodiscard]] bool again() const { return !hn::AllTrue(floats, same(scalar(AGAIN), lit(0))); }

  void update(int first, int end) {
    const auto rows = static_cast<float>(rows_between(job_, first, end));
    float* sums = weights_;
    if (job_.descends == 0 && !pass_.outer.empty()) {
      sums = unit_.gradients + element_at({0, job_.weights.length, interleave, 0}, first_instance_, 0);
      std::fill_n(sums, std::ptrdiff_t{job_.weights.length} * interleave, 0.0F);
    }
    const real scale = job_.descends != 0 ? negated(scalar(RATE)) : lit(1 / rows);
    if (first == job_.first || pass_.tally != TALLY_NOTHING) take(pass_.prepare);
    const int own = first + unit_.slice * job_.slice;
    for (int sequence = own, last = std::min(end, own + job_.slice); sequence < last; sequence += turn) {
      sequences_ = std::min(turn, last - sequence);
      take_turn(sequence, scale, sums);
    }
    if (pass_.tally != TALLY_NOTHING) {
      real total = lit(0);
      by_vectors(std::ptrdiff_t{job_.outputs} * columns, [&](std::ptrdiff_t i, int count) INLINE_LAMBDA {
        total = total + load(at_.slot(pass_.tallies) + i, count);
      });
      if (across != Lanes::instances) total = hn::SumOfLanes(floats, total);
      store(total / lit(rows * static_cast<float>(job_.terms)), unit_.losses + first_instance_, instances_);
    }
    for (const Map& map : sweep_.update) run_map(map, sweep_.operands, unit_.tile, 0, job_.weights.length);
  }

  const Sweep& sweep_;
  const Pass& pass_;
  Job job_;
  const Call& call_;
  const Unit& unit_;
  int first_instance_;
  int instances_;
  float* weights_;
  const float* scalars_;
  Columns<across> at_;
  float* history_;
  bool streams_ = false;  // the weights are not in the cache
  int sequences_ = 0;     // in this turn
  int time_ = 0;
  std::array<std::ptrdiff_t, turn> rows_{};
  std::array<float, columns> counts_{};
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
