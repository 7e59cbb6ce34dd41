// Dense sums with lanes across neurons, for several samples at once: matrix products with a tile in registers.

constexpr int max_samples = many_registers ? 10 : 5;  // by two vectors of targets
constexpr int max_dots = many_registers ? 5 : 2;      // samples by four targets

template <int vectors>
HWY_INLINE void gemm_along_targets(Columns<Lanes::neurons> col, const Contraction& contraction, int samples, int first,
                                   int count) {
  const LinkBlock links = contraction.links;
  by_tiles<max_samples>(0, samples, [&]<int size>(int sample, Fixed<size>) INLINE_LAMBDA {
    real sums[size][vectors];
    const float* activations[size];
    UNROLL_FULLY for (int s = 0; s < size; ++s) {
      activations[s] = col.vector(sample + s).slot(links.source);
      UNROLL_FULLY for (int v = 0; v < vectors; ++v) sums[s][v] =
          starting_sums(col.vector(sample + s), contraction, first + v * lanes, count);
    }
    const float* row = col.weights + links.weight + first;
    for (std::ptrdiff_t k = 0; k < links.sources; ++k, row += links.source_stride) {
      // Rows lie too far apart for the processor to follow them.
      UNROLL_FULLY for (int i = 0; i < vectors * lanes; i += 16)
          __builtin_prefetch(row + std::ptrdiff_t{12} * links.source_stride + i);
      real weights[vectors];
      UNROLL_FULLY for (int v = 0; v < vectors; ++v) weights[v] = load(row + std::ptrdiff_t{v} * lanes, count);
      UNROLL_FULLY for (int s = 0; s < size; ++s) {
        const real activation = lit(activations[s][k]);
        UNROLL_FULLY for (int v = 0; v < vectors; ++v) sums[s][v] = hn::MulAdd(weights[v], activation, sums[s][v]);
      }
    }
    UNROLL_FULLY for (int s = 0; s < size; ++s) {
      UNROLL_FULLY for (int v = 0; v < vectors; ++v)
          store(sums[s][v], col.vector(sample + s).slot(links.target + first + v * lanes), count);
    }
  });
}

template <int targets>
HWY_INLINE void gemm_along_sources(Columns<Lanes::neurons> col, const Contraction& contraction, int samples,
                                   int first) {
  const LinkBlock links = contraction.links;
  const float* const rows = col.weights + links.weight + std::ptrdiff_t{first} * links.target_stride;
  by_tiles<max_dots>(0, samples, [&]<int size>(int sample, Fixed<size>) INLINE_LAMBDA {
    real sums[size][targets];
    UNROLL_FULLY for (int s = 0; s < size; ++s) { UNROLL_FULLY for (int t = 0; t < targets; ++t) sums[s][t] = lit(0); }
    by_vectors(links.sources, [&](std::ptrdiff_t k, int count) INLINE_LAMBDA {
      real weights[targets];
      UNROLL_FULLY for (int t = 0; t < targets; ++t) weights[t] =
          load(rows + std::ptrdiff_t{t} * links.target_stride + k, count);
      UNROLL_FULLY for (int s = 0; s < size; ++s) {
        const real activation = load(col.vector(sample + s).slot(links.source) + k, count);
        UNROLL_FULLY for (int t = 0; t < targets; ++t) sums[s][t] = hn::MulAdd(weights[t], activation, sums[s][t]);
      }
    });
    UNROLL_FULLY for (int s = 0; s < size; ++s) {
      const Columns<Lanes::neurons> one = col.vector(sample + s);
      store(sum_each<targets>(sums[s]) + starting_sums(one, contraction, first, targets),
            one.slot(links.target + first), targets);
    }
  });
}

HWY_NOINLINE void gemm_sum(Columns<Lanes::neurons> col, const Contraction& contraction, int samples) {
  const int targets = contraction.links.targets;
  int first = 0;
  if (runs_along_targets(contraction.links)) {
    for (; first + 2 * lanes <= targets; first += 2 * lanes)
      gemm_along_targets<2>(col, contraction, samples, first, lanes);
    for (; first < targets; first += lanes) gemm_along_targets<1>(col, contraction, samples, first, targets - first);
    return;
  }
  constexpr int together = std::min(lanes, 4);
  for (; first + together <= targets; first += together) gemm_along_sources<together>(col, contraction, samples, first);
  for (; first < targets; ++first) gemm_along_sources<1>(col, contraction, samples, first);
}

template <int rows, int vectors>
HWY_INLINE void gemm_weight_grad_tile(Columns<Lanes::neurons> col, std::span<const LinkBlock> link_blocks,
                                      const Rows& shape, int samples, int row, int first, int count, real scale,
                                      float* to) {
  real sums[rows][vectors];
  UNROLL_FULLY for (int r = 0; r < rows; ++r) { UNROLL_FULLY for (int v = 0; v < vectors; ++v) sums[r][v] = lit(0); }
  for (const LinkBlock& links : link_blocks) {
    const Rows use(links);
    const float* factors = col.slot(use.row_slot + row);
    const float* others = col.slot(use.slot + first);
    for (int s = 0; s < samples; ++s, factors += col.apart, others += col.apart) {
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
HWY_NOINLINE void gemm_weight_grad(Columns<Lanes::neurons> col, std::span<const LinkBlock> link_blocks, int samples,
                                   real scale, float* to) {
  const Rows shape(link_blocks.front());
  constexpr int vectors = many_registers ? 4 : 2;
  constexpr int tile = vectors * lanes;
  const int cached = std::max(4096 / (samples * static_cast<int>(link_blocks.size())) / tile, 1) *
                     tile;  // slots whose samples stay in L1 while the rows go by
  for (int start = 0; start < shape.length; start += cached) {
    const int end = std::min(shape.length, start + cached);
    by_tiles<4>(0, shape.rows, [&]<int size>(int row, Fixed<size>) INLINE_LAMBDA {
      int first = start;
      for (; first + tile <= end; first += tile)
        gemm_weight_grad_tile<size, vectors>(col, link_blocks, shape, samples, row, first, lanes, scale, to);
      for (; first < end; first += lanes)
        gemm_weight_grad_tile<size, 1>(col, link_blocks, shape, samples, row, first, end - first, scale, to);
    });
  }
}
