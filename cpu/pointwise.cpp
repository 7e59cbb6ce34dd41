// The interpreter of Pointwise and Reduce steps. Each instruction runs over a whole tile of elements and columns, which
// stays in the L1 cache, so that decoding it costs little.
//
// With lanes across instances or samples, a tile is one run of floats, [element][column]. With lanes across neurons it
// has a run of elements for each sample, which registers pad to whole vectors.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pointwise.cpp"
#include "cpu/per_target.inl"

HWY_BEFORE_NAMESPACE();
namespace fascicle::cpu::HWY_NAMESPACE {
namespace {

#undef FASCICLE_FORMULAS_ARITHMETIC_H
// clang-format off
#include "engine/formulas/arithmetic.h"
#include "cpu/random.inl"
// clang-format on

/// Where an operand or a result lies. Masking the offset within a run repeats a few floats, which is a broadcast.
struct Runs {
  [[nodiscard]] HWY_INLINE real at(std::ptrdiff_t offset) const { return load(first + (offset & mask)); }

  float* first;
  std::ptrdiff_t stride;  // between runs
  std::ptrdiff_t mask = -1;
};

/// The elements [first, first + count) of `runs` samples, or of all columns.
template <bool across_neurons>
class Tile {
 public:
  HWY_INLINE Tile(const Microbatch& microbatch, float* slots, int first, int count, int first_run, int runs)
      : microbatch_(microbatch),
        slots_(slots + first_run * microbatch.apart),
        first_(first),
        count_(count),
        first_run_(first_run),
        runs_(runs),
        length_(across_neurons ? (count + lanes - 1) / lanes * lanes : count * microbatch.columns) {}

  HWY_INLINE void run(const Pointwise& step) {
    const auto* const program = reinterpret_cast<const Instruction*>(microbatch_.tables + step.program);
    for (const Instruction& instruction : std::span(program, step.length)) {
      if (instruction.code == if_valid_code && instruction.a == instruction.result && !microbatch_.padded) continue;
      const Runs result = place_of(instruction.result);
      // Whole vectors would overwrite the slots that follow.
      const bool ragged = across_neurons && instruction.result % SPACES == IN_SLOTS && length_ != count_;
      const Runs to = ragged ? register_at(-scratch_registers) : result;
      execute(instruction, to);
      if (ragged) copy_elements(to, result);
    }
  }

  template <int op>
  HWY_NOINLINE void reduce(const Reduce& step) {
    const Runs terms = operand(step.term, 0);
    if (across_neurons && step.channels == 1) return reduce_runs<op>(terms, slots_ + step.target);
    for (int r = 0; r < runs(); ++r) {
      for (int start = 0; start < std::min(count_, step.channels); ++start) {
        float* const totals =
            slots_ + r * microbatch_.apart + (step.target + (first_ + start) % step.channels) * columns();
        for (int c = 0; c < columns(); c += lanes) {
          const int used = across_neurons ? 1 : lanes;
          real total = first_ + start < step.channels ? reduce_identity(op) : load(totals + c, used);
          for (std::ptrdiff_t i = start; i < count_; i += step.channels)
            total = reduce_pair(op, total, load(terms.first + r * terms.stride + ((i * columns() + c) & terms.mask)));
          store(total, totals + c, used);
        }
      }
    }
  }

 private:
  [[nodiscard]] HWY_INLINE int runs() const { return across_neurons ? runs_ : 1; }
  [[nodiscard]] HWY_INLINE std::ptrdiff_t columns() const { return across_neurons ? 1 : microbatch_.columns; }

  /// The scratch registers have the numbers below 0.
  [[nodiscard]] HWY_INLINE Runs register_at(int number) const {
    return {microbatch_.registers + std::ptrdiff_t{number} * microbatch_.register_pitch, length_};
  }

  /// For a register or consecutive slots.
  [[nodiscard]] HWY_INLINE Runs place_of(unsigned word) const {
    const auto index = static_cast<int>(word / SPACES);
    return word % SPACES == IN_REGISTER ? register_at(index)
                                        : Runs{slots_ + (index + first_) * columns(), microbatch_.apart};
  }

  /// The k-th operand of an instruction.
  [[nodiscard]] HWY_INLINE Runs operand(unsigned word, int k) const {
    if (word % SPACES == IN_REGISTER || word % SPACES == IN_SLOTS) return place_of(word);
    float* const copies = register_at(-1 - k).first;
    if (word % SPACES == IN_TABLES) {
      store(lit(std::bit_cast<float>(microbatch_.tables[word / SPACES])), copies);
      return {copies, 0, 0};
    }
    float* const slot = slots_ + word / SPACES * columns();
    if (!across_neurons) return {slot, 0, columns() - 1};
    for (std::ptrdiff_t r = 0; r < runs(); ++r) store(lit(slot[r * microbatch_.apart]), copies + r * lanes);
    return {copies, lanes, 0};
  }

  /// Stores `value(operands...)` for each vector of the tile.
  template <typename Function, typename... Operands>
  HWY_INLINE void map(Runs to, const Function& value, Operands... operands) const {
    const std::ptrdiff_t length = length_;
    for (int left = runs(); left > 0; --left, to.first += to.stride, ((operands.first += operands.stride), ...)) {
      std::ptrdiff_t i = 0;
      do {
        store(value(operands.at(i)...), to.first + i);
      } while ((i += lanes) < length);
    }
  }

  /// The last vector of a run is blended and stored whole, because a load soon after a masked store would stall.
  HWY_INLINE void copy_elements(Runs from, Runs to) const {
    const std::ptrdiff_t last = length_ - lanes;
    const Mask own = hn::FirstN(floats, count_ - last);
    for (int left = runs(); left > 0; --left, from.first += from.stride, to.first += to.stride) {
      for (std::ptrdiff_t i = 0; i < last; i += lanes) store(load(from.first + i), to.first + i);
      store(where(own, load(from.first + last), load(to.first + last)), to.first + last);
    }
  }

  template <typename Struct>
  [[nodiscard]] HWY_INLINE const Struct& detail_of(const Instruction& instruction) const {
    return *reinterpret_cast<const Struct*>(microbatch_.tables + instruction.detail);
  }

  /// The entry of an Index for the tile's i-th element.
  [[nodiscard]] HWY_INLINE std::ptrdiff_t entry(Index index, int i) const {
    return index.first + (index.table == none ? first_ + i : microbatch_.tables[index.table + first_ + i]);
  }

  HWY_INLINE void execute(const Instruction& instruction, Runs to) {
    const auto& [code, result, a, b, c, detail] = instruction;
#define FASCICLE_MAP(name, ...) \
  case name##_code: return map(to, [](auto... x) INLINE_LAMBDA { return eval_##name(x...); }, __VA_ARGS__);
#define FASCICLE_MAP_ONE(name) FASCICLE_MAP(name, x)
#define FASCICLE_MAP_TWO(name) FASCICLE_MAP(name, x, y)
#define FASCICLE_MAP_THREE(name) FASCICLE_MAP(name, x, y, operand(c, 2))
    const Runs x = operand(a, 0);
    const Runs y = operand(b, 1);
    switch (code) {
      FASCICLE_UNARY_CODES(FASCICLE_MAP_ONE)
      FASCICLE_BINARY_CODES(FASCICLE_MAP_TWO)
      FASCICLE_TERNARY_CODES(FASCICLE_MAP_THREE)
      case target_code: return read_targets(detail_of<Index>(instruction), to);
      case if_valid_code:
        if (!microbatch_.padded) return map(to, [](real value) INLINE_LAMBDA { return value; }, x);
        return map(
            to, [](real valid, real value) INLINE_LAMBDA { return eval_select(valid, value, lit(0)); }, validity(), x);
      default: return Tile(*this).execute_rare(instruction, x, to);  // a copy, so that this one can stay in registers
    }
  }

  HWY_NOINLINE void execute_rare(const Instruction& instruction, Runs x, Runs to) {
    const std::ptrdiff_t weight_step = microbatch_.across == Lanes::instances ? lanes : 1;
    switch (instruction.code) {
      case activation_code:
      case activation_derivative_code: return activate(instruction, x, to);
      case gather_code:
      case scatter_code: return exchange(detail_of<Index>(instruction), instruction.code == gather_code, x, to);
      case weight_code:
        return spread(microbatch_.weights + entry(detail_of<Index>(instruction), 0) * weight_step, weight_step, true,
                      to);
      case table_code:
        return spread(reinterpret_cast<const float*>(microbatch_.tables) + entry(detail_of<Index>(instruction), 0), 1,
                      false, to);
      case scalar_code: return spread(scalars_in(detail_of<Index>(instruction).first), 0, true, to);
      case row_weight_code: return map(to, [](real weight) INLINE_LAMBDA { return weight; }, validity());
      case progress_code: {
        const float progress = progress_at(microbatch_.args, microbatch_.first);
        return spread(&progress, 0, false, to);
      }
      default: return draw(detail_of<Draw>(instruction), to);
    }
  }

  void activate(const Instruction& instruction, Runs x, Runs to) const {
    const auto& function = detail_of<ActivationFn>(instruction);
    const bool derivative = instruction.code == activation_derivative_code;
    const Runs values = derivative ? Runs{register_at(-2).first, length_} : to;
    if (x.first != values.first) map(values, [](real value) INLINE_LAMBDA { return value; }, x);
    for (int r = 0; r < runs(); ++r) {
      activation_loops[function.kind](function, values.first + r * values.stride,
                                      derivative ? to.first + r * to.stride : nullptr, length_, 1, 0);
    }
  }

  void exchange(Index slots, bool gathers, Runs x, Runs to) const {
    for (int r = 0; r < runs(); ++r) {
      for (int i = 0; i < count_; ++i) {
        float* const slot = slots_ + r * microbatch_.apart + entry(slots, i) * columns();
        if (gathers) {
          std::copy_n(slot, columns(), to.first + r * to.stride + i * columns());
          continue;
        }
        for (std::ptrdiff_t c = 0; c < columns(); c += lanes)
          store(load(x.first + r * x.stride + ((i * columns() + c) & x.mask)), slot + c, across_neurons ? 1 : lanes);
      }
    }
  }

  [[nodiscard]] const float* scalars_in(int row) const {
    return microbatch_.scalars + std::ptrdiff_t{row} * scalar_stride(microbatch_.args.weights.instances);
  }

  /// Gives all samples the same values, which lie `step` apart for consecutive elements. If each instance has its own,
  /// those of a packet are adjacent.
  void spread(const float* values, std::ptrdiff_t step, bool by_instance, Runs to) const {
    if constexpr (across_neurons) {
      by_vectors(count_, [&](std::ptrdiff_t i, int used) INLINE_LAMBDA {
        const real value = step == 0 ? lit(*values) : load(values + i, used);
        for (int r = 0; r < runs(); ++r) store(value, to.first + r * to.stride + i);
      });
      return;
    }
    const bool interleaved = by_instance && microbatch_.across == Lanes::instances;
    for (std::ptrdiff_t i = 0; i < count_; ++i) {
      const real value = interleaved ? load(values + i * step) : lit(values[i * step]);
      for (std::ptrdiff_t c = 0; c < columns(); c += lanes) store(value, to.first + i * columns() + c);
    }
  }

  [[nodiscard]] HWY_INLINE bool shares_rows() const {
    return microbatch_.across == Lanes::instances && !microbatch_.has_row_per_lane();
  }
  /// A column's index in the microbatch's `rows` and `valid`.
  [[nodiscard]] HWY_INLINE int sample_of(int column) const { return shares_rows() ? column / lanes : column; }
  [[nodiscard]] HWY_INLINE int instance_of(int column) const {
    return microbatch_.across == Lanes::instances ? std::min(column % lanes, microbatch_.instances - 1) : 0;
  }

  [[nodiscard]] HWY_INLINE Runs validity() const {
    float* const flags = register_at(-2).first;
    if constexpr (across_neurons) {
      for (std::ptrdiff_t r = 0; r < runs(); ++r) store(lit(microbatch_.valid[first_run_ + r]), flags + r * lanes);
      return {flags, lanes, 0};
    }
    for (int c = 0; c < columns(); c += lanes) {
      const float* const valid = &microbatch_.valid[sample_of(c)];
      store(shares_rows() ? lit(*valid) : load(valid), flags + c);
    }
    return {flags, 0, columns() - 1};
  }

  HWY_INLINE void read_targets(Index index, Runs to) const {
    const DataTable targets = microbatch_.targets;
    const auto row_of = [&](int sample) { return targets.first + microbatch_.rows[sample] * targets.row_pitch; };
    if constexpr (across_neurons) {
      for (int r = 0; r < runs(); ++r, to.first += to.stride) {
        const float* const row = row_of(first_run_ + r);
        for (int i = 0; index.table != none && i < count_; ++i) to.first[i] = row[entry(index, i)];
        for (int i = 0; index.table == none && i < count_; i += lanes)
          store(load(row + entry(index, i), count_ - i), to.first + i);
      }
    } else if (shares_rows() && targets.instance_pitch == 0) {
      for (int c = 0; c < columns(); c += lanes) {
        const float* const row = row_of(c / lanes);
        for (int i = 0; i < count_; ++i) store(lit(row[entry(index, i)]), to.first + i * columns() + c);
      }
    } else {
      for (int i = 0; i < count_; ++i, to.first += columns()) {
        const std::ptrdiff_t column = entry(index, i);
        if (microbatch_.across == Lanes::samples) {
          for (int c = 0; c < columns(); ++c) to.first[c] = row_of(c)[column];
        } else {
          for (int c = 0; c < columns(); ++c)
            to.first[c] = row_of(sample_of(c))[instance_of(c) * targets.instance_pitch + column];
        }
      }
    }
  }

  void draw(Draw how, Runs to) const {
    const PassArgs& args = microbatch_.args;
    const int epoch = how.clock == none ? args.epoch : static_cast<int>(*scalars_in(how.clock));
    for (int c = 0; c < (across_neurons ? runs() : columns()); ++c) {
      const int instance = args.first_instance + microbatch_.first_instance + instance_of(c);
      const auto row = static_cast<int>(microbatch_.rows[first_run_ + sample_of(c)]);
      for (int start = 0; start < count_; start += 64) {
        float uniform[64];
        draw_uniform(draw_counter(how, instance, epoch, row, (first_ + start) / 4), args.seed_low,
                     args.seed_high ^ static_cast<unsigned>(how.salt), uniform);
        const int count = std::min(64, count_ - start);
        for (int i = 0; across_neurons && i < count; i += lanes)
          store(load(uniform + i), to.first + c * to.stride + start + i);
        for (int i = 0; !across_neurons && i < count; ++i) to.first[(start + i) * columns() + c] = uniform[i];
      }
    }
  }

  template <int op>
  HWY_INLINE void reduce_runs(Runs terms, float* target) const {
    for (int r = 0; r < runs(); ++r, terms.first += terms.stride, target += microbatch_.apart) {
      real total = first_ == 0 ? reduce_identity(op) : where(hn::FirstN(floats, 1), lit(*target), reduce_identity(op));
      for (int i = 0; i < count_; i += lanes)
        total = reduce_pair(op, total,
                            where(hn::FirstN(floats, std::min(count_ - i, lanes)), terms.at(i), reduce_identity(op)));
      const bool adds = op == REDUCE_SUM || !hn::AllTrue(floats, is_equal(total, total));  // a sum keeps the NaN
      *target = hn::GetLane(adds ? hn::SumOfLanes(floats, total) : hn::MaxOfLanes(floats, total));
    }
  }

  const Microbatch& microbatch_;
  float* slots_;
  int first_;
  int count_;
  int first_run_;
  int runs_;
  std::ptrdiff_t length_;  // of a run in a register
};

template <bool across_neurons>
HWY_NOINLINE void run_tiles(const Microbatch& microbatch, float* slots, const Pointwise& step, const Reduce* reduce) {
  const int max_count = microbatch.register_floats >> std::countr_zero(static_cast<unsigned>(microbatch.columns));
  const int samples = across_neurons ? microbatch.sequences : 1;
  const int max_runs = samples == 1 ? 1 : std::max(max_count / round_up(step.count, lanes), 1);
  for (int first_run = 0; first_run < samples; first_run += max_runs) {
    for (int first = 0; first < step.count; first += max_count) {
      Tile<across_neurons> tile(microbatch, slots, first, std::min(max_count, step.count - first), first_run,
                                std::min(max_runs, samples - first_run));
      tile.run(step);
      if (reduce == nullptr) continue;
      Tile<across_neurons> copy = tile;
      reduce->op == REDUCE_SUM ? copy.template reduce<REDUCE_SUM>(*reduce) : copy.template reduce<REDUCE_MAX>(*reduce);
    }
  }
}

}  // namespace

void run_elementwise(const Microbatch& microbatch, float* slots, const Pointwise& step, const Reduce* reduce) {
  microbatch.across == Lanes::neurons ? run_tiles<true>(microbatch, slots, step, reduce)
                                      : run_tiles<false>(microbatch, slots, step, reduce);
}

}  // namespace fascicle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
