// Convolutions and their gradient. At each place a window is a few dense runs of links, and is tiled like them.

/// Whether neighbouring taps of a row have neighbouring sources and weights, and so make one run.
HWY_INLINE bool joins_taps(const Block& block, const Sliding& s) {
  return s.reversed == 0 && s.tap_stride == s.source_channels * block.source_stride;
}

template <Lanes across, int depth>
HWY_NOINLINE void convolve(Columns<across> at, const Fold& fold) {
  const Block block = fold.block;
  const Sliding s = sliding_at(at, block.window);
  const bool joins = joins_taps(block, s);
  for (int place = 0; place < s.rows * s.columns; ++place) {
    const Reach down = reach_down(s, place / s.columns);
    const Reach along = reach_across(s, place % s.columns);
    const int run = s.source_channels * (joins ? along.end - along.tap : 1);
    const int step = joins ? s.width : along.tap_step;
    by_tiles<most_targets<depth>>(0, s.channels, [&]<int size>(int first, Fixed<size>) INLINE_LAMBDA {
      const int target = block.target + place * s.channels + first;
      real sums[size][depth];
      UNROLL_FULLY for (int t = 0; t < size; ++t) {
        const real bias = fold.bias == none ? lit(0) : weight_at(at, fold.bias + first + t);
        UNROLL_FULLY for (int v = 0; v < depth; ++v) sums[t][v] =
            fold.adds != 0 ? bias + slot_at(at.vector(v), target + t) : bias;
      }
      Stream idle(nullptr, false);
      for (int dy = down.tap, y = down.source; dy < down.end; dy += down.tap_step, y += down.source_step) {
        for (int dx = along.tap, x = along.source; dx < along.end; dx += step, x += along.source_step) {
          fold_run<FOLD_SUM>(at, fold, block.source + (y * s.source_columns + x) * s.source_channels, run,
                             block.weight + first * block.target_stride + (dy * s.width + dx) * s.tap_stride, idle,
                             sums);
        }
      }
      UNROLL_FULLY for (int t = 0; t < size; ++t) {
        UNROLL_FULLY for (int v = 0; v < depth; ++v) set_slot(at.vector(v), target + t, sums[t][v]);
      }
    });
  }
}

template <int pool, Lanes across>
HWY_NOINLINE void pool_windows(Columns<across> at, Fold fold, int depth) {
  fold.fold = pool;
  const Sliding s = sliding_at(at, fold.block.window);
  for (int row = 0, slot = fold.block.target; row < s.rows; ++row) {
    for (int column = 0; column < s.columns; ++column) {
      const Reach down = reach_down(s, row);
      const Reach along = reach_across(s, column);
      for (int channel = 0; channel < s.channels; ++channel, ++slot) {
        for (int v = 0; v < depth; ++v) {
          const real result = fold_window(at.vector(v), fold, s, down, along, slot - fold.block.target, channel);
          set_slot(at.vector(v), slot, fold.adds != 0 ? result + slot_at(at.vector(v), slot) : result);
        }
      }
    }
  }
}

template <Lanes across, int depth>
void run_window(Columns<across> at, const Fold& fold) {
  switch (fold.fold) {
    case POOL_MAX: return pool_windows<POOL_MAX>(at, fold, depth);
    case POOL_MEAN: return pool_windows<POOL_MEAN>(at, fold, depth);
    case POOL_CHOSEN: return pool_windows<POOL_CHOSEN>(at, fold, depth);
    default: return convolve<across, depth>(at, fold);
  }
}

/// Along one axis, the targets and sources that one tap links.
struct Track {
  Track(int tap, int stride, int padding, int targets, int sources, bool reversed) {
    const int places = reversed ? sources : targets;
    const int cells = reversed ? targets : sources;
    const int offset = tap - padding;
    const int first = offset < 0 ? divide_up(-offset, stride) : 0;
    count = stride == 0 ? places : offset >= cells ? 0 : std::min(places, (cells - 1 - offset) / stride + 1) - first;
    target = reversed ? first * stride + offset : first;
    source = reversed ? first : first * stride + offset;
    target_step = reversed ? stride : 1;
    source_step = reversed ? 1 : stride;
  }

  int count;
  int target;
  int source;
  int target_step;
  int source_step;
};

/// Adds a sum over a unit's columns to one weight's gradient.
template <Lanes across>
HWY_INLINE void add_to_weight(real sum, real scale, float* vector, std::ptrdiff_t position) {
  if constexpr (across == Lanes::instances) {
    store(hn::MulAdd(scale, sum, load(vector + position * lanes)), vector + position * lanes);
  } else {
    vector[position] += hn::GetLane(scale * (across == Lanes::samples ? hn::SumOfLanes(floats, sum) : sum));
  }
}

/// The gradient of a run of weights for each channel. A tile of them is added up over all places before it is stored.
template <Lanes across>
HWY_NOINLINE void run_gradient(Columns<across> at, int depth, const Block& block, const Sliding& s, const Track& down,
                               const Track& along, int run, int weight, real scale, float* vector) {
  const std::ptrdiff_t pitch = at.pitch;
  by_tiles<4>(0, s.channels, [&]<int size>(int first, Fixed<size>) INLINE_LAMBDA {
    by_tiles<many_registers ? 4 : 2>(0, run, [&]<int length>(int start, Fixed<length>) INLINE_LAMBDA {
      real sums[size][length];
      UNROLL_FULLY for (int i = 0; i < size * length; ++i) sums[i / length][i % length] = lit(0);
      for (int v = 0; v < depth; ++v) {
        for (int y = 0; y < down.count; ++y) {
          const int place = (down.target + y * down.target_step) * s.columns + along.target;
          const int under = (down.source + y * down.source_step) * s.source_columns + along.source;
          const float* errors = at.vector(v).slot(block.target + place * s.channels + first);
          const float* signals = at.vector(v).slot(block.source + under * s.source_channels + start);
          for (int x = 0; x < along.count; ++x) {
            real values[length];
            UNROLL_FULLY for (int k = 0; k < length; ++k) values[k] = load_column<across>(signals + k * pitch);
            UNROLL_FULLY for (int t = 0; t < size; ++t) {
              const real error = load_column<across>(errors + t * pitch);
              UNROLL_FULLY for (int k = 0; k < length; ++k) sums[t][k] = hn::MulAdd(error, values[k], sums[t][k]);
            }
            errors += pitch * along.target_step * s.channels;
            signals += pitch * along.source_step * s.source_channels;
          }
        }
      }
      UNROLL_FULLY for (int i = 0; i < size * length; ++i) {
        add_to_weight<across>(
            sums[i / length][i % length], scale, vector,
            weight + (first + i / length) * block.target_stride + (start + i % length) * block.source_stride);
      }
    });
  });
}

template <Lanes across>
void window_outer(Columns<across> at, int depth, const Block& block, real scale, float* vector) {
  const Sliding s = sliding_at(at, block.window);
  const int joined = joins_taps(block, s) && s.padding_across == 0 ? s.width : 1;
  for (int dy = 0; dy < s.height; ++dy) {
    const Track down(dy, s.stride_down, s.padding_down, s.rows, s.source_rows, s.reversed != 0);
    for (int dx = 0; dx < s.width; dx += joined) {
      const Track along(dx, s.stride_across, s.padding_across, s.columns, s.source_columns, s.reversed != 0);
      run_gradient(at, depth, block, s, down, along, joined * s.source_channels,
                   block.weight + (dy * s.width + dx) * s.tap_stride, scale, vector);
    }
  }
}
