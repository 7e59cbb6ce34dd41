// The moves, which depend on which samples the columns hold: loading inputs, storing outputs, and the history of a
// recurrent network.

/// Maps the columns of a microbatch to rows of the caller's arrays. With lanes across neurons, a move takes the first
/// of its samples.
template <Lanes across, int samples_per_lane>
class SampleSteps {
 public:
  static constexpr int width = across == Lanes::neurons ? 1 : lanes;
  static constexpr int columns = width * samples_per_lane;
  static constexpr int interleave = across == Lanes::instances ? lanes : 1;
  static constexpr int samples = columns / interleave;

  SampleSteps(const PassOp& pass_op, const PassArgs& args, const Call& call, int first_instance, Columns<across> col,
              float* history)
      : args_(args),
        call_(call),
        order_(static_cast<const int*>(pass_op.operands.order)),
        history_(history),
        first_instance_(first_instance),
        instances_(std::min(interleave, args.weights.instances - first_instance)),
        now_{
            .args = args,
            .tables = col.tables,
            .weights = col.weights,
            .scalars = pass_op.operands.scalars == nullptr
                           ? nullptr
                           : static_cast<const float*>(pass_op.operands.scalars) + first_instance,
            .targets = call.targets == nullptr ? DataTable{} : table(call.targets, args.outputs, args.own_targets != 0),
            .registers =
                col.slots + registers_offset(pass_op) + scratch_registers * register_pitch(pass_op.pass->draws),
            .register_floats = register_floats(pass_op.pass->draws),
            .register_pitch = register_pitch(pass_op.pass->draws),
            .across = across,
            .columns = columns,
            .apart = col.apart,
            .first_instance = first_instance,
            .instances = instances_} {}

  [[nodiscard]] int instances() const { return instances_; }
  [[nodiscard]] const Microbatch& microbatch() const { return now_; }

  [[nodiscard]] real scalar(int row) const {
    const float* const first = now_.scalars + std::ptrdiff_t{row} * scalar_stride(args_.weights.instances);
    return interleave > 1 ? load(first, instances_) : lit(*first);
  }

  /// Selects columns for steps that read no sample.
  void cover(int sequences) { now_.sequences = sequences; }

  /// Selects `sequences` sequences from `first` on, at one time step. Any further columns are padding: they repeat the
  /// last sequence and are marked as not valid.
  void go_to(int first, int sequences, int time) {
    now_.first = first;
    now_.sequences = sequences;
    now_.padded = false;
    time_ = time;
    if (args_.lists != 0) return read_lists();
    if (args_.sequence_length == 1 && args_.shuffled == 0 && sequences == samples)
      return std::iota(now_.rows.begin(), now_.rows.begin() + samples, std::ptrdiff_t{first});
    for (int c = 0; c < (across == Lanes::neurons ? sequences : samples); ++c) {
      const int row = shuffled(first + std::min(c, sequences - 1)) * args_.sequence_length + time;
      const bool valid = c < sequences && row < args_.rows;
      now_.rows[c] = std::min(row, args_.rows - 1);
      now_.valid[c] = valid ? 1 : 0;
      now_.padded = now_.padded || !valid;
    }
  }

  void run(const Columns<across>& col, const Move& move) const {
    if (move.kind == MOVE_LOAD || move.kind == MOVE_LOAD_TARGETS) return load_rows(col, move);
    if (move.kind == MOVE_STORE) return store_outputs(col, move);
    if (move.kind == MOVE_LOAD_PERSISTENT || move.kind == MOVE_STORE_PERSISTENT) return exchange(col, move);
    if (!uses_ring(move)) return move_by_sequence(col, move);
    const int row = ring_row(args_, move, time_);
    if (row != none) return copy(col, move, history_ + std::ptrdiff_t{row} * columns, move.kind == MOVE_LOAD_HISTORY);
    std::fill_n(col.slot(move.slots.first), std::ptrdiff_t{move.count} * columns, 0.0F);
  }

 private:
  HWY_NOINLINE void read_lists() {
    for (int lane = 0; lane < interleave; ++lane) {
      const ListedRow* const list =
          reinterpret_cast<const ListedRow*>(order_) + list_start(args_, first_instance_ + instance_of(lane));
      for (int c = 0; c < (across == Lanes::neurons ? now_.sequences : samples); ++c) {
        const ListedRow entry = list[(now_.first + std::min(c, now_.sequences - 1)) * args_.sequence_length + time_];
        now_.rows[c * interleave + lane] = entry.row;
        now_.valid[c * interleave + lane] = c < now_.sequences ? entry.weight : 0;
      }
    }
  }

  [[nodiscard]] HWY_INLINE int shuffled(int sequence) const {
    if (args_.shuffled <= 1) return args_.shuffled == 0 ? sequence : order_[sequence];
    return order_[sequence / args_.shuffled] * args_.shuffled + sequence % args_.shuffled;
  }

  [[nodiscard]] DataTable table(Address array, int row_pitch, bool own) const {
    const std::ptrdiff_t pitch = own ? std::ptrdiff_t{rows_in_table(args_)} * row_pitch : 0;
    return {static_cast<float*>(array) + first_instance_ * pitch, pitch, row_pitch};
  }

  /// A column's sample within the microbatch, and its instance within the unit.
  [[nodiscard]] HWY_INLINE int sample_of(int column) const { return column / interleave; }
  [[nodiscard]] HWY_INLINE int instance_of(int column) const { return std::min(column % interleave, instances_ - 1); }

  [[nodiscard]] HWY_INLINE bool has_row_per_lane() const {
    return across == Lanes::instances && now_.has_row_per_lane();
  }

  [[nodiscard]] HWY_INLINE float& cell(const DataTable& from, int v, int lane, int column) const {
    if (across == Lanes::samples) return from.first[now_.rows[v * width + lane] * from.row_pitch + column];
    const std::ptrdiff_t row = now_.rows[has_row_per_lane() ? v * width + lane : v];
    return from.first[std::min(lane, instances_ - 1) * from.instance_pitch + row * from.row_pitch + column];
  }

  void load_inputs(float* slots, std::ptrdiff_t count) const {
    const DataTable inputs = table(call_.inputs, args_.inputs, args_.own_inputs != 0);
    for (std::ptrdiff_t v = 0; v < samples_per_lane; ++v) {
      if (across == Lanes::instances && inputs.instance_pitch == 0 && !has_row_per_lane()) {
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
      const auto row = static_cast<int>(now_.rows[has_row_per_lane() ? c : sample_of(c)]);
      if (across == Lanes::samples && left_in_row > 0 && row == now_.rows[c - 1] + 1) {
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

  HWY_NOINLINE void load_distorted(float* slots, const PatchGeometry patch_geometry, Address data) const {
    const ConvGeometry& s = patch_geometry.window;
    const DataTable images = table(data, args_.inputs, args_.own_inputs != 0);
    const auto epoch =
        static_cast<int>(now_.scalars[patch_geometry.distortion_clock * scalar_stride(args_.weights.instances)]);
    for (int c = 0; c < columns; ++c) {
      const int sequence = now_.first + std::min(sample_of(c), now_.sequences - 1);
      const Affine map = distortion_of(args_, s, first_instance_ + instance_of(c), epoch, sequence);
      const float* const image = &cell(images, c / width, c % width, 0);
      float* slot = slots + c;
      for (int y = 0; y < s.source_rows; ++y) {
        for (int x = 0; x < s.source_columns; ++x) {
          const Bilinear at = bilinear_at(s, map, y, x);
          for (int k = 0; k < s.source_channels; ++k, slot += columns) *slot = INTERPOLATED(image + k, at);
        }
      }
    }
  }

  void load_rows(const Columns<across>& col, const Move& move) const {
    Address data = move.kind == MOVE_LOAD ? call_.inputs : call_.targets;
    if (move.patches == none) {
      load_inputs(col.slot(move.slots.first), move.count);
    } else if (const PatchGeometry geometry = patch_geometry_at(col, move.patches); geometry.distortion_clock != none) {
      load_distorted(col.slot(move.slots.first), geometry, data);
    } else {
      load_patches(col.slot(move.slots.first), geometry, static_cast<const float*>(data));
    }
    for (int i = 0; move.scaling != none && i < move.count; ++i) {
      for (int v = 0; v < samples_per_lane; ++v) {
        const int slot = move.slots.first + i;
        set_slot(col.vector(v), slot, scaled(col, move.scaling, i, slot_at(col.vector(v), slot)));
      }
    }
  }

  void store_outputs(Columns<across> col, const Move& move) const {
    const DataTable outputs = table(call_.outputs, args_.stored_columns, true);
    for (int v = 0; v < samples_per_lane; ++v) {
      const int used = across == Lanes::samples ? std::min(width, now_.sequences - v * width)
                       : v < now_.sequences     ? instances_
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

  /// Loads or stores what each column keeps from one mini-batch to the next.
  HWY_NOINLINE void exchange(Columns<across> col, const Move& move) const {
    const std::ptrdiff_t count = move.count;
    for (int c = 0; c < columns; ++c) {
      float* const slots = col.slot(move.slots.first) + c;
      const std::ptrdiff_t place = (now_.first + std::min(sample_of(c), now_.sequences - 1)) % args_.minibatch;
      float* const kept = history_ + place * count * interleave + c % interleave;
      if (move.kind == MOVE_LOAD_PERSISTENT) {
        for (std::ptrdiff_t i = 0; i < count; ++i) slots[i * columns] = kept[i * interleave];
      } else if (sample_of(c) < now_.sequences) {
        for (std::ptrdiff_t i = 0; i < count; ++i) kept[i * interleave] = slots[i * columns];
      }
    }
  }

  HWY_NOINLINE void move_by_sequence(Columns<across> col, const Move& move) const {
    const std::ptrdiff_t count = move.count;
    for (int c = 0; c < columns; ++c) {
      float* const slots = col.slot(move.slots.first) + c;
      const int sequence = now_.first + std::min(sample_of(c), now_.sequences - 1);
      if (move.kind == MOVE_LOAD_BY_SEQUENCE) {
        const float* const row = static_cast<const float*>(call_.inputs) + sequence * count;
        for (std::ptrdiff_t i = 0; i < count; ++i) slots[i * columns] = row[i];
      } else if (sample_of(c) < now_.sequences && c % interleave < instances_) {
        float* const row = static_cast<float*>(call_.outputs) +
                           sequence_output(args_, move, first_instance_ + instance_of(c), sequence);
        for (std::ptrdiff_t i = 0; i < count; ++i)
          row[i] = move.kind == MOVE_ADD_BY_SEQUENCE ? row[i] + slots[i * columns] : slots[i * columns];
      }
    }
  }

  const PassArgs& args_;
  const Call& call_;
  const int* order_;
  float* history_;
  int first_instance_;
  int instances_;
  int time_ = 0;
  Microbatch now_;
};
