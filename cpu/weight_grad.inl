// Weight gradients of dense blocks: dW[t][k] += scale * sum_c delta[t][c] X[k][c], over the columns c of one
// microbatch. `to` is the block's part of the gradient, or of the weights themselves for SGD in place.

/// A dense block as a row-major matrix of `rows` by `length` weights. Row r and element i link the slots row_slot + r
/// and slot + i. The gradient is the same product whichever of those is the target.
struct Rows {
  explicit Rows(const LinkBlock& links) {
    const bool target_major = is_target_major(links);
    row_slot = target_major ? links.target : links.source;
    rows = target_major ? links.targets : links.sources;
    slot = target_major ? links.source : links.target;
    length = target_major ? links.sources : links.targets;
  }

  int row_slot;
  int rows;
  int slot;
  int length;
};

/// A lane owns an instance, and so its own copy of each weight. A few rows' factors stay in registers.
template <int samples_per_lane>
void dense_weight_grad(Columns<Lanes::instances> col, const Rows& shape, real scale, float* to) {
  by_tiles<many_registers || samples_per_lane == 1 ? 4 : 2>(
      0, shape.rows, [&]<int size>(int first, Fixed<size>) INLINE_LAMBDA {
        real factors[size][samples_per_lane];
        UNROLL_FULLY for (int r = 0; r < size; ++r) {
          UNROLL_FULLY for (int v = 0; v < samples_per_lane; ++v) factors[r][v] =
              scale * slot_at(col.vector(v), shape.row_slot + first + r);
        }
        const std::ptrdiff_t pitch = std::ptrdiff_t{shape.length} * lanes;
        float* sums = to + first * pitch;
        for (int i = 0, length = shape.length, slot = shape.slot; i < length; ++i, sums += lanes) {
          real others[samples_per_lane];
          UNROLL_FULLY for (int v = 0; v < samples_per_lane; ++v) others[v] = slot_at(col.vector(v), slot + i);
          UNROLL_FULLY for (int r = 0; r < size; ++r) {
            real sum = load(sums + r * pitch);
            UNROLL_FULLY for (int v = 0; v < samples_per_lane; ++v) sum = hn::MulAdd(factors[r][v], others[v], sum);
            store(sum, sums + r * pitch);
          }
        }
      });
}

/// A lane owns a sample, so each weight needs a sum across the lanes. Those of `lanes` weights are taken together.
template <int samples_per_lane>
void dense_weight_grad(Columns<Lanes::samples> col, const Rows& shape, real scale, float* to) {
  constexpr int cached = 64;  // slots that stay in L1 while the rows go by
  for (int start = 0; start < shape.length; start += cached) {
    for (int r = 0; r < shape.rows; ++r) {
      real factors[samples_per_lane];
      UNROLL_FULLY for (int v = 0; v < samples_per_lane; ++v) factors[v] = slot_at(col.vector(v), shape.row_slot + r);
      float* const row = to + std::ptrdiff_t{r} * shape.length;
      by_tiles<lanes>(start, std::min(shape.length, start + cached),
                      [&]<int size>(int first, Fixed<size>) INLINE_LAMBDA {
                        const float* const others = col.slot(shape.slot + first);
                        real sums[size];
                        UNROLL_FULLY for (std::ptrdiff_t i = 0; i < size; ++i) {
                          sums[i] = factors[0] * load(others + i * samples_per_lane * lanes);
                          UNROLL_FULLY for (int v = 1; v < samples_per_lane; ++v) sums[i] =
                              hn::MulAdd(factors[v], load(others + (i * samples_per_lane + v) * lanes), sums[i]);
                        }
                        store(hn::MulAdd(scale, sum_each<size>(sums), load(row + first, size)), row + first, size);
                      });
    }
  }
}

/// One sample, so an outer product. A lane owns an element of a row.
template <int samples_per_lane>
HWY_INLINE void dense_weight_grad(Columns<Lanes::neurons> col, const Rows& shape, real scale, float* to) {
  by_tiles<4>(0, shape.rows, [&]<int size>(int first, Fixed<size>) INLINE_LAMBDA {
    real factors[size];
    UNROLL_FULLY for (int r = 0; r < size; ++r) factors[r] = scale * slot_at(col, shape.row_slot + first + r);
    const std::ptrdiff_t length = shape.length;
    const float* const others = col.slots + shape.slot;
    by_vectors(length, [&](std::ptrdiff_t i, int count) INLINE_LAMBDA {
      const real other = load(others + i, count);
      UNROLL_FULLY for (int r = 0; r < size; ++r) {
        float* const sum = to + (first + r) * length + i;
        store(hn::MulAdd(factors[r], other, load(sum, count)), sum, count);
      }
    });
  });
}

/// The gradient of half a squared distance, for one column: dW[t][k] += scale * delta[t] * (W[t][k] - X[k]). Rows whose
/// deltas are all 0 are skipped.
template <Lanes across>
HWY_NOINLINE void distance_weight_grad(Columns<across> col, const LinkBlock& links, real scale, float* vector) {
  constexpr std::ptrdiff_t step = across == Lanes::instances ? lanes : 1;
  const Rows shape(links);
  const bool target_major = is_target_major(links);
  for (int r = 0; r < shape.rows; ++r) {
    const real fixed = slot_at(col, shape.row_slot + r);
    if (target_major && !any_lane(is_less(lit(0), absolute(fixed)))) continue;
    const std::ptrdiff_t row = (links.weight + std::ptrdiff_t{r} * shape.length) * step;
    by_vectors(shape.length * step, [&](std::ptrdiff_t i, int count) INLINE_LAMBDA {
      const real other = load(col.slot(shape.slot) + i, count);
      const real gap = load(col.weights + row + i, count) - (target_major ? other : fixed);
      store(hn::MulAdd(scale * (target_major ? fixed : other), gap, load(vector + row + i, count)), vector + row + i,
            count);
    });
  }
}
