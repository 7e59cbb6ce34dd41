// The steps that depend on which samples the columns hold: loading inputs, storing outputs, the loss, the history of a
// recurrent network, and random draws.

/// Maps the columns of a microbatch to rows of the caller's arrays. With lanes across neurons it maps one sample at a
/// time.
template <Lanes across, int samples_per_lane>
class SampleSteps {
 public:
  static constexpr int width = across == Lanes::neurons ? 1 : lanes;
  static constexpr int columns = width * samples_per_lane;
  static constexpr int interleave = across == Lanes::instances ? lanes : 1;
  static constexpr int samples = columns / interleave;

  SampleSteps(const PassOp& pass_op, const PassArgs& args, const Call& call, int first_instance, float* history)
      : args_(args),
        call_(call),
        order_(static_cast<const int*>(pass_op.operands.order)),
        scalars_(static_cast<const float*>(pass_op.operands.scalars)),
        history_(history),
        first_instance_(first_instance),
        instances_(std::min(interleave, args.weights.instances - first_instance)) {}

  [[nodiscard]] int instances() const { return instances_; }

  [[nodiscard]] real scalar(int row) const {
    const float* const first =
        scalars_ + std::ptrdiff_t{row} * scalar_stride(args_.weights.instances) + first_instance_;
    return interleave > 1 ? load(first, instances_) : lit(*first);
  }

  /// Selects `sequences` sequences from `first` on, at one time step. Any further columns are padding: they repeat the
  /// last sequence and are marked as not valid.
  void go_to(int first, int sequences, int time) {
    first_ = first;
    sequences_ = sequences;
    time_ = time;
    if (args_.sequence_length == 1 && args_.shuffled == 0 && sequences == samples) {
      std::iota(rows_.begin(), rows_.end(), std::ptrdiff_t{first});
      std::fill_n(valid_.begin(), samples, 1.0F);
      return;
    }
    for (int c = 0; c < samples; ++c) {
      const int row = shuffled(first + std::min(c, sequences - 1)) * args_.sequence_length + time;
      rows_[c] = std::min(row, args_.rows - 1);
      valid_[c] = c < sequences && row < args_.rows ? 1 : 0;
    }
  }

  void run(Columns<across> col, const LossStep loss_step) const {
    const Table targets = table(call_.targets, args_.outputs, args_.own_targets != 0);
    if constexpr (across == Lanes::neurons) {
      if (loss_step.count >= lanes / 2 && loss_step.slots.table == none && loss_step.columns.table == none &&
          loss_step.scaling == none) {
        const float* const given = loss_step.given == none ? &cell(targets, 0, 0, 0) : col.slot(loss_step.given);
        return by_vectors(loss_step.count, [&](std::ptrdiff_t i, int count) INLINE_LAMBDA {
          output_loss(Neighbours{col, count}, loss_step, static_cast<int>(i),
                      load(given + loss_step.columns.first + i, count), valid(0));
        });
      }
    }
    for (int i = 0; i < loss_step.count; ++i) {
      const int column = index_at(col, loss_step.columns, i);
      UNROLL_FULLY for (int v = 0; v < samples_per_lane; ++v) {
        const real given =
            loss_step.given == none ? read(targets, v, column) : slot_at(col.vector(v), loss_step.given + column);
        output_loss(col.vector(v), loss_step, i, given, valid(v));
      }
    }
  }

  void run(Columns<across> col, const Move& move) const {
    switch (move.kind) {
      case MOVE_LOAD:
      case MOVE_LOAD_TARGETS: return load_rows(col, move);
      case MOVE_STORE: return store_outputs(col, move);
      case MOVE_FILL: std::fill_n(col.slot(move.slots.first), std::ptrdiff_t{move.count} * columns, move.value); return;
      case MOVE_COPY: return copy(col, move, col.slots, true);
      case MOVE_LOAD_HISTORY:
      case MOVE_STORE_HISTORY: break;
      default: return in_place(col, move);
    }
    const int row = ring_row(args_, move, time_);
    if (row != none) return copy(col, move, history_ + std::ptrdiff_t{row} * columns, move.kind == MOVE_LOAD_HISTORY);
    std::fill_n(col.slot(move.slots.first), std::ptrdiff_t{move.count} * columns, 0.0F);
  }

 private:
  /// An array of the caller's, [instances, rows, columns], from this unit's first instance on.
  struct Table {
    float* first;
    std::ptrdiff_t instance_pitch;
    std::ptrdiff_t row_pitch;
  };

  [[nodiscard]] HWY_INLINE int shuffled(int sequence) const {
    if (args_.shuffled <= 1) return args_.shuffled == 0 ? sequence : order_[sequence];
    return order_[sequence / args_.shuffled] * args_.shuffled + sequence % args_.shuffled;
  }

  [[nodiscard]] Table table(Address array, int row_pitch, bool own) const {
    const std::ptrdiff_t pitch = own ? std::ptrdiff_t{args_.rows} * row_pitch : 0;
    return {static_cast<float*>(array) + first_instance_ * pitch, pitch, row_pitch};
  }

  [[nodiscard]] HWY_INLINE real valid(int v) const {
    return across == Lanes::samples ? load(&valid_[v * width]) : lit(valid_[v]);
  }
  /// A column's sample within the microbatch, and its instance within the unit.
  [[nodiscard]] HWY_INLINE int sample_of(int column) const { return column / interleave; }
  [[nodiscard]] HWY_INLINE int instance_of(int column) const { return std::min(column % interleave, instances_ - 1); }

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

  void load_inputs(float* slots, std::ptrdiff_t count) const {
    const Table inputs = table(call_.inputs, args_.inputs, args_.own_inputs != 0);
    for (std::ptrdiff_t v = 0; v < samples_per_lane; ++v) {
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
  }

  /// Gives each column one patch of an image (im2col).
  HWY_NOINLINE void load_patches(float* slots, const PatchGeometry patch_geometry, const float* images) const {
    const ConvGeometry& s = patch_geometry.window;
    const std::ptrdiff_t run = std::ptrdiff_t{s.width} * s.source_channels;
    const std::ptrdiff_t pitch = std::ptrdiff_t{s.source_columns} * s.source_channels;
    Patch patch{};
    for (int c = 0, left_in_row = 0; c < columns; ++c) {
      // Most patches lie one stride after the last, which spares the divisions.
      const auto row = static_cast<int>(rows_[sample_of(c)]);
      if (across == Lanes::samples && left_in_row > 0 && row == rows_[c - 1] + 1) {
        patch.left += s.stride_across * s.source_channels;
        --left_in_row;
      } else {
        patch = patch_at(patch_geometry, first_instance_ + instance_of(c), row);
        left_in_row = s.columns - 1 - row % s.columns;
      }
      const float* const image = images + patch.image;
      if (patch.top < 0 || patch.left < 0 || patch.top + s.height > s.source_rows || patch.left + run > pitch) {
        for (int i = 0; i < run * s.height; ++i) {
          const int found = patch_cell(patch_geometry, patch, i);
          slots[std::ptrdiff_t{i} * columns + c] = found == none ? 0 : image[found];
        }
        continue;
      }
      for (std::ptrdiff_t y = 0; y < s.height; ++y) {
        const float* const from = image + (patch.top + y) * pitch + patch.left;
        for (std::ptrdiff_t i = 0; i < run; ++i) slots[(y * run + i) * columns + c] = from[i];
      }
    }
  }

  void load_rows(Columns<across> col, const Move& move) const {
    if (move.patches == none) {
      load_inputs(col.slot(move.slots.first), move.count);
    } else {
      const auto* const images = static_cast<const float*>(move.kind == MOVE_LOAD ? call_.inputs : call_.targets);
      load_patches(col.slot(move.slots.first), patch_geometry_at(col, move.patches), images);
    }
    for (int i = 0; move.scaling != none && i < move.count; ++i) {
      for (int v = 0; v < samples_per_lane; ++v) {
        const int slot = move.slots.first + i;
        set_slot(col.vector(v), slot, scaled(col, move.scaling, i, slot_at(col.vector(v), slot)));
      }
    }
  }

  void store_outputs(Columns<across> col, const Move& move) const {
    const Table outputs = table(call_.outputs, args_.stored_columns, true);
    for (int v = 0; v < samples_per_lane; ++v) {
      const int used = across == Lanes::samples ? std::min(width, sequences_ - v * width)
                       : v < sequences_         ? instances_
                                                : 0;
      for (int i = 0; i < move.count; ++i) {
        float values[lanes];
        store(unscaled(col, move.scaling, i, slot_at(col.vector(v), index_at(col, move.slots, i))), values);
        for (int lane = 0; lane < used; ++lane) cell(outputs, v, lane, i) = values[lane];
      }
    }
  }

  void copy(Columns<across> col, const Move& move, float* others, bool into_slots) const {
    const bool whole = move.slots.table == none && move.others.table == none;
    const std::ptrdiff_t run = whole ? move.count : 1;
    for (int i = 0; i < move.count; i += static_cast<int>(run)) {
      float* const slot = col.slot(index_at(col, move.slots, i));
      float* const other = others + std::ptrdiff_t{index_at(col, move.others, i)} * columns;
      std::copy_n(into_slots ? other : slot, run * columns, into_slots ? slot : other);
    }
  }

  /// Replaces each probability in column c by a Bernoulli sample.
  void draw(float* chances, const Move& move, int c) const {
    const auto epoch = static_cast<int>(hn::GetLane(scalar(CLOCK)));
    const int instance = args_.first_instance + first_instance_ + instance_of(c);
    const auto row = static_cast<int>(rows_[sample_of(c)]);
    for (int first = 0; first < move.count; first += 64) {
      float uniform[64];
      draw_uniform(gibbs_counter(move, instance, epoch, row, first / 4), args_.seed_low, args_.seed_high, uniform);
      if constexpr (across == Lanes::neurons) {
        by_vectors(std::min(64, move.count - first), [&](std::ptrdiff_t i, int count) INLINE_LAMBDA {
          store(where(is_less(load(uniform + i), load(chances + first + i, count)), lit(1), lit(0)),
                chances + first + i, count);
        });
        continue;
      }
      for (std::ptrdiff_t i = 0, count = std::min(64, move.count - first); i < count; ++i) {
        float& chance = chances[(first + i) * columns];
        chance = uniform[i] < chance ? 1.0F : 0.0F;
      }
    }
  }

  /// Loads or stores column c's persistent Gibbs chain, which lasts from one minibatch to the next.
  void exchange(float* slots, const Move& move, int c) const {
    const std::ptrdiff_t index_in_batch = (first_ + std::min(sample_of(c), sequences_ - 1)) % args_.minibatch;
    float* const kept = history_ + index_in_batch * move.count * interleave + c % interleave;
    const std::ptrdiff_t count = move.count;
    if (move.kind == MOVE_LOAD_CHAIN) {
      for (std::ptrdiff_t i = 0; i < count; ++i) slots[i * columns] = kept[i * interleave];
    } else if (sample_of(c) < sequences_) {
      for (std::ptrdiff_t i = 0; i < count; ++i) kept[i * interleave] = slots[i * columns];
    }
  }

  HWY_NOINLINE void in_place(Columns<across> col, const Move& move) const {
    if (move.kind == MOVE_BERNOULLI || move.kind == MOVE_LOAD_CHAIN || move.kind == MOVE_STORE_CHAIN) {
      for (int c = 0; c < columns; ++c) {
        float* const slots = col.slot(move.slots.first) + c;
        move.kind == MOVE_BERNOULLI ? draw(slots, move, c) : exchange(slots, move, c);
      }
      return;
    }
    if (across == Lanes::neurons && move.kind == MOVE_SCALE) {
      for (float& value : std::span(col.slot(move.slots.first), move.count)) value *= move.value;
      return;
    }
    for (int i = 0; i < move.count; ++i) {
      const int slot = index_at(col, move.slots, i);
      for (int v = 0; v < samples_per_lane; ++v) {
        real value = slot_at(col.vector(v), slot);
        if (move.kind == MOVE_SCALE) {
          value = where(is_equal(valid(v), lit(0)), lit(0), value * lit(move.value));
        } else if (move.kind == MOVE_DECAYED_SCALAR) {
          const float left = training_left(args_, move, first_ + v * width / interleave, hn::GetLane(scalar(CLOCK)),
                                           hn::GetLane(scalar(FALL)));
          value = scalar(move.others.first + i) * lit(left);
        } else {
          value = apply_stuck(col, move, i, value);
        }
        set_slot(col.vector(v), slot, value);
      }
    }
  }

  const PassArgs& args_;
  const Call& call_;
  const int* order_;
  const float* scalars_;
  float* history_;
  int first_instance_;
  int instances_;
  int first_ = 0;
  int sequences_ = 0;
  int time_ = 0;
  std::array<std::ptrdiff_t, samples> rows_{};
  std::array<float, columns> valid_{};
};
