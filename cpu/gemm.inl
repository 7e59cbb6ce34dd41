// Dense sums with lanes across neurons, for several samples at once: matrix products with a tile in registers.

constexpr int most_samples = many_registers ? 10 : 5;  // by two vectors of targets
constexpr int most_dots = many_registers ? 5 : 2;      // samples by four targets

template <int vectors>
HWY_INLINE void wide_along_targets(Columns<Lanes::neurons> at, const Fold& fold, int samples, int first, int count) {
  const Block block = fold.block;
  by_tiles<most_samples>(0, samples, [&]<int size>(int sample, Fixed<size>) INLINE_LAMBDA {
    real sums[size][vectors];
    const float* signals[size];
    UNROLL_FULLY for (int s = 0; s < size; ++s) {
      signals[s] = at.vector(sample + s).slot(block.source);
      UNROLL_FULLY for (int v = 0; v < vectors; ++v) sums[s][v] =
          starting_sums(at.vector(sample + s), fold, first + v * lanes, count);
    }
    const float* row = at.weights + block.weight + first;
    for (std::ptrdiff_t k = 0; k < block.sources; ++k, row += block.source_stride) {
      // Rows lie too far apart for the processor to follow them.
      UNROLL_FULLY for (int i = 0; i < vectors * lanes; i += 16)
          __builtin_prefetch(row + std::ptrdiff_t{12} * block.source_stride + i);
      real weights[vectors];
      UNROLL_FULLY for (int v = 0; v < vectors; ++v) weights[v] = load(row + std::ptrdiff_t{v} * lanes, count);
      UNROLL_FULLY for (int s = 0; s < size; ++s) {
        const real signal = lit(signals[s][k]);
        UNROLL_FULLY for (int v = 0; v < vectors; ++v) sums[s][v] = hn::MulAdd(weights[v], signal, sums[s][v]);
      }
    }
    UNROLL_FULLY for (int s = 0; s < size; ++s) {
      UNROLL_FULLY for (int v = 0; v < vectors; ++v)
          store(sums[s][v], at.vector(sample + s).slot(block.target + first + v * lanes), count);
    }
  });
}

template <int targets>
HWY_INLINE void wide_along_sources(Columns<Lanes::neurons> at, const Fold& fold, int samples, int first) {
  const Block block = fold.block;
  const float* const rows = at.weights + block.weight + std::ptrdiff_t{first} * block.target_stride;
  by_tiles<most_dots>(0, samples, [&]<int size>(int sample, Fixed<size>) INLINE_LAMBDA {
    real sums[size][targets];
    UNROLL_FULLY for (int s = 0; s < size; ++s) { UNROLL_FULLY for (int t = 0; t < targets; ++t) sums[s][t] = lit(0); }
    by_vectors(block.sources, [&](std::ptrdiff_t k, int count) INLINE_LAMBDA {
      real weights[targets];
      UNROLL_FULLY for (int t = 0; t < targets; ++t) weights[t] =
          load(rows + std::ptrdiff_t{t} * block.target_stride + k, count);
      UNROLL_FULLY for (int s = 0; s < size; ++s) {
        const real signal = load(at.vector(sample + s).slot(block.source) + k, count);
        UNROLL_FULLY for (int t = 0; t < targets; ++t) sums[s][t] = hn::MulAdd(weights[t], signal, sums[s][t]);
      }
    });
    UNROLL_FULLY for (int s = 0; s < size; ++s) {
      const Columns<Lanes::neurons> one = at.vector(sample + s);
      store(sum_each<targets>(sums[s]) + starting_sums(one, fold, first, targets), one.slot(block.target + first),
            targets);
    }
  });
}

HWY_NOINLINE void wide_sum(Columns<Lanes::neurons> at, const Fold& fold, int samples) {
  const int targets = fold.block.targets;
  int first = 0;
  if (runs_along_targets(fold.block)) {
    for (; first + 2 * lanes <= targets; first += 2 * lanes) wide_along_targets<2>(at, fold, samples, first, lanes);
    for (; first < targets; first += lanes) wide_along_targets<1>(at, fold, samples, first, targets - first);
    return;
  }
  constexpr int together = std::min(lanes, 4);
  for (; first + together <= targets; first += together) wide_along_sources<together>(at, fold, samples, first);
  for (; first < targets; ++first) wide_along_sources<1>(at, fold, samples, first);
}

template <int rows, int vectors>
HWY_INLINE void wide_outer_tile(Columns<Lanes::neurons> at, std::span<const Block> blocks, const Rows& shape,
                                int samples, int row, int first, int count, real scale, float* to) {
  real sums[rows][vectors];
  UNROLL_FULLY for (int r = 0; r < rows; ++r) { UNROLL_FULLY for (int v = 0; v < vectors; ++v) sums[r][v] = lit(0); }
  for (const Block& block : blocks) {
    const Rows use(block);
    const float* factors = at.slot(use.row_slot + row);
    const float* others = at.slot(use.slot + first);
    for (int s = 0; s < samples; ++s, factors += at.apart, others += at.apart) {
      real values[vectors];
      UNROLL_FULLY for (int v = 0; v < vectors; ++v) values[v] = load(others + std::ptrdiff_t{v} * lanes, count);
      UNROLL_FULLY for (int r = 0; r < rows; ++r) {
        UNROLL_FULLY for (int v = 0; v < vectors; ++v) sums[r][v] = hn::MulAdd(lit(factors[r]), values[v], sums[r][v]);
      }
    }
  }
  UNROLL_FULLY for (int r = 0; r < rows; ++r) {
    UNROLL_FULLY for (int v = 0; v < vectors; ++v) {
      float* const sum = to + std::ptrdiff_t{row + r} * shape.length + first + std::ptrdiff_t{v} * lanes;
      store(hn::MulAdd(scale, sums[r][v], load(sum, count)), sum, count);
    }
  }
}

/// For blocks that have the same weights, which are then read and written once.
HWY_NOINLINE void wide_outer(Columns<Lanes::neurons> at, std::span<const Block> blocks, int samples, real scale,
                             float* to) {
  const Rows shape(blocks.front());
  constexpr int vectors = many_registers ? 4 : 2;
  constexpr int tile = vectors * lanes;
  const int cached = std::max(4096 / (samples * static_cast<int>(blocks.size())) / tile, 1) *
                     tile;  // slots whose samples stay in L1 while the rows go by
  for (int start = 0; start < shape.length; start += cached) {
    const int end = std::min(shape.length, start + cached);
    by_tiles<4>(0, shape.rows, [&]<int size>(int row, Fixed<size>) INLINE_LAMBDA {
      int first = start;
      for (; first + tile <= end; first += tile)
        wide_outer_tile<size, vectors>(at, blocks, shape, samples, row, first, lanes, scale, to);
      for (; first < end; first += lanes)
        wide_outer_tile<size, 1>(at, blocks, shape, samples, row, first, end - first, scale, to);
    });
  }
}
