// Convolutions, pooling and the convolution's weight gradient, on grids of [row][column][channel]. A pixel is a
// position on a grid, and an offset a position in the window. A lane owns a column, that is one sample of one instance.

/// Whether the offsets of a window's row have contiguous sources and weights, and so make one dense run of links.
HWY_INLINE bool joins_offsets(const LinkBlock& links, const ConvGeometry& s) {
  return s.reversed == 0 && s.offset_stride == s.source_channels * links.source_stride;
}

/// Y[pixel][channel] = bias[channel] + the sum over offsets and k of W[channel][offset][k] X[pixel + offset][k]. At
/// each pixel the window is a few dense runs of links, so a tile of channels stays in registers as in a dense layer.
template <Lanes across, int samples_per_lane>
HWY_NOINLINE void convolve(Columns<across> col, const Contraction& contraction) {
  const LinkBlock links = contraction.links;
  const ConvGeometry s = geometry_at(col, links.window);
  const bool joins = joins_offsets(links, s);
  for (int pixel = 0; pixel < s.rows * s.columns; ++pixel) {
    const WindowRange down = window_rows(s, pixel / s.columns);
    const WindowRange along = window_columns(s, pixel % s.columns);
    const int run = s.source_channels * (joins ? along.end - along.offset : 1);
    const int step = joins ? s.width : along.offset_step;
    by_tiles<max_targets<samples_per_lane>>(0, s.channels, [&]<int size>(int first, Fixed<size>) INLINE_LAMBDA {
      const int target = links.target + pixel * s.channels + first;
      real sums[size][samples_per_lane];
      UNROLL_FULLY for (int t = 0; t < size; ++t) {
        const real bias = contraction.bias == none ? lit(0) : weight_at(col, contraction.bias + first + t);
        UNROLL_FULLY for (int v = 0; v < samples_per_lane; ++v) sums[t][v] =
            contraction.accumulate != 0 ? bias + slot_at(col.vector(v), target + t) : bias;
      }
      Prefetcher idle(nullptr, false);
      for (int dy = down.offset, y = down.source; dy < down.end; dy += down.offset_step, y += down.source_step) {
        for (int dx = along.offset, x = along.source; dx < along.end; dx += step, x += along.source_step) {
          contract_sources<CONTRACT_SUM>(
              col, contraction, links.source + (y * s.source_columns + x) * s.source_channels, run,
              links.weight + first * links.target_stride + (dy * s.width + dx) * s.offset_stride, idle, sums);
        }
      }
      UNROLL_FULLY for (int t = 0; t < size; ++t) {
        UNROLL_FULLY for (int v = 0; v < samples_per_lane; ++v) set_slot(col.vector(v), target + t, sums[t][v]);
      }
    });
  }
}

/// Y[pixel][channel] = the maximum or mean of that channel over the window, or the backward pass of the maximum.
template <int pool, Lanes across>
HWY_NOINLINE void pool_windows(Columns<across> col, Contraction contraction, int samples_per_lane) {
  contraction.op = pool;
  const ConvGeometry s = geometry_at(col, contraction.links.window);
  for (int row = 0, slot = contraction.links.target; row < s.rows; ++row) {
    for (int column = 0; column < s.columns; ++column) {
      const WindowRange down = window_rows(s, row);
      const WindowRange along = window_columns(s, column);
      for (int channel = 0; channel < s.channels; ++channel, ++slot) {
        for (int v = 0; v < samples_per_lane; ++v) {
          const real result =
              contract_window(col.vector(v), contraction, s, down, along, slot - contraction.links.target, channel);
          set_slot(col.vector(v), slot, contraction.accumulate != 0 ? result + slot_at(col.vector(v), slot) : result);
        }
      }
    }
  }
}

template <Lanes across, int samples_per_lane>
void run_window(Columns<across> col, const Contraction& contraction) {
  switch (contraction.op) {
    case POOL_MAX: return pool_windows<POOL_MAX>(col, contraction, samples_per_lane);
    case POOL_MEAN: return pool_windows<POOL_MEAN>(col, contraction, samples_per_lane);
    case POOL_MAX_BACKWARD: return pool_windows<POOL_MAX_BACKWARD>(col, contraction, samples_per_lane);
    default: return convolve<across, samples_per_lane>(col, contraction);
  }
}

/// Along one axis, the target pixels and source pixels that one offset of the window links.
struct OffsetRange {
  OffsetRange(int offset, int stride, int padding, int targets, int sources, bool reversed) {
    const int pixels = reversed ? sources : targets;
    const int cells = reversed ? targets : sources;
    const int shift = offset - padding;
    const int first = shift < 0 ? divide_up(-shift, stride) : 0;
    count = stride == 0 ? pixels : shift >= cells ? 0 : std::min(pixels, (cells - 1 - shift) / stride + 1) - first;
    target = reversed ? first * stride + shift : first;
    source = reversed ? first : first * stride + shift;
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

/// dW[channel][offset][k] += scale * the sum over pixels and columns of delta[pixel][channel] X[pixel + offset][k], for
/// `run` contiguous values of k. A tile of channels by k stays in registers through all the pixels.
template <Lanes across>
HWY_NOINLINE void offset_weight_grad(Columns<across> col, int samples_per_lane, const LinkBlock& links,
                                     const ConvGeometry& s, const OffsetRange& down, const OffsetRange& along, int run,
                                     int weight, real scale, float* vector) {
  const std::ptrdiff_t pitch = col.pitch;
  by_tiles<4>(0, s.channels, [&]<int size>(int first, Fixed<size>) INLINE_LAMBDA {
    by_tiles<many_registers ? 4 : 2>(0, run, [&]<int length>(int start, Fixed<length>) INLINE_LAMBDA {
      real sums[size][length];
      UNROLL_FULLY for (int i = 0; i < size * length; ++i) sums[i / length][i % length] = lit(0);
      for (int v = 0; v < samples_per_lane; ++v) {
        for (int y = 0; y < down.count; ++y) {
          const int pixel = (down.target + y * down.target_step) * s.columns + along.target;
          const int under = (down.source + y * down.source_step) * s.source_columns + along.source;
          const float* deltas = col.vector(v).slot(links.target + pixel * s.channels + first);
          const float* activations = col.vector(v).slot(links.source + under * s.source_channels + start);
          for (int x = 0; x < along.count; ++x) {
            real values[length];
            UNROLL_FULLY for (int k = 0; k < length; ++k) values[k] = load_column<across>(activations + k * pitch);
            UNROLL_FULLY for (int t = 0; t < size; ++t) {
              const real delta = load_column<across>(deltas + t * pitch);
              UNROLL_FULLY for (int k = 0; k < length; ++k) sums[t][k] = hn::MulAdd(delta, values[k], sums[t][k]);
            }
            deltas += pitch * along.target_step * s.channels;
            activations += pitch * along.source_step * s.source_channels;
          }
        }
      }
      UNROLL_FULLY for (int i = 0; i < size * length; ++i) {
        add_to_weight<across>(
            sums[i / length][i % length], scale, vector,
            weight + (first + i / length) * links.target_stride + (start + i % length) * links.source_stride);
      }
    });
  });
}

template <Lanes across>
void window_weight_grad(Columns<across> col, int samples_per_lane, const LinkBlock& links, real scale, float* vector) {
  const ConvGeometry s = geometry_at(col, links.window);
  const int joined = joins_offsets(links, s) && s.padding_across == 0 ? s.width : 1;
  for (int dy = 0; dy < s.height; ++dy) {
    const OffsetRange down(dy, s.stride_down, s.padding_down, s.rows, s.source_rows, s.reversed != 0);
    for (int dx = 0; dx < s.width; dx += joined) {
      const OffsetRange along(dx, s.stride_across, s.padding_across, s.columns, s.source_columns, s.reversed != 0);
      offset_weight_grad(col, samples_per_lane, links, s, down, along, joined * s.source_channels,
                         links.weight + (dy * s.width + dx) * s.offset_stride, scale, vector);
    }
  }
}
