// to[weight] += scale * the sum over a unit's columns of the link's target slot times its source slot.

/// A dense block as it lies in memory: `rows` slots by `length` slots. It does not matter which are the targets.
struct Rows {
  explicit Rows(const Block& block) {
    const bool by_target = lies_by_target(block);
    row_slot = by_target ? block.target : block.source;
    rows = by_target ? block.targets : block.sources;
    slot = by_target ? block.source : block.target;
    length = by_target ? block.sources : block.targets;
  }

  int row_slot;
  int rows;
  int slot;
  int length;
};

template <int depth>
void dense_outer(Columns<Lanes::instances> at, const Rows& shape, real scale, float* to) {
  by_tiles<many_registers || depth == 1 ? 4 : 2>(0, shape.rows, [&]<int size>(int first, Fixed<size>) INLINE_LAMBDA {
    real factors[size][depth];
    UNROLL_FULLY for (int r = 0; r < size; ++r) {
      UNROLL_FULLY for (int v = 0; v < depth; ++v) factors[r][v] =
          scale * slot_at(at.vector(v), shape.row_slot + first + r);
    }
    const std::ptrdiff_t pitch = std::ptrdiff_t{shape.length} * lanes;
    float* sums = to + first * pitch;
    for (int i = 0, length = shape.length, slot = shape.slot; i < length; ++i, sums += lanes) {
      real others[depth];
      UNROLL_FULLY for (int v = 0; v < depth; ++v) others[v] = slot_at(at.vector(v), slot + i);
      UNROLL_FULLY for (int r = 0; r < size; ++r) {
        real sum = load(sums + r * pitch);
        UNROLL_FULLY for (int v = 0; v < depth; ++v) sum = hn::MulAdd(factors[r][v], others[v], sum);
        store(sum, sums + r * pitch);
      }
    }
  });
}

template <int depth>
void dense_outer(Columns<Lanes::samples> at, const Rows& shape, real scale, float* to) {
  constexpr int cached = 64;  // slots that stay in L1 while the rows go by
  for (int start = 0; start < shape.length; start += cached) {
    for (int r = 0; r < shape.rows; ++r) {
      real factors[depth];
      UNROLL_FULLY for (int v = 0; v < depth; ++v) factors[v] = slot_at(at.vector(v), shape.row_slot + r);
      float* const row = to + std::ptrdiff_t{r} * shape.length;
      by_tiles<lanes>(start, std::min(shape.length, start + cached),
                      [&]<int size>(int first, Fixed<size>) INLINE_LAMBDA {
                        const float* const others = at.slot(shape.slot + first);
                        real sums[size];
                        UNROLL_FULLY for (std::ptrdiff_t i = 0; i < size; ++i) {
                          sums[i] = factors[0] * load(others + i * depth * lanes);
                          UNROLL_FULLY for (int v = 1; v < depth; ++v) sums[i] =
                              hn::MulAdd(factors[v], load(others + (i * depth + v) * lanes), sums[i]);
                        }
                        store(hn::MulAdd(scale, sum_each<size>(sums), load(row + first, size)), row + first, size);
                      });
    }
  }
}

template <int depth>
void dense_outer(Columns<Lanes::neurons> at, const Rows& shape, real scale, float* to) {
  by_tiles<4>(0, shape.rows, [&]<int size>(int first, Fixed<size>) INLINE_LAMBDA {
    real factors[size];
    UNROLL_FULLY for (int r = 0; r < size; ++r) factors[r] = scale * slot_at(at, shape.row_slot + first + r);
    const std::ptrdiff_t length = shape.length;
    const float* const others = at.slots + shape.slot;
    by_vectors(length, [&](std::ptrdiff_t i, int count) INLINE_LAMBDA {
      const real other = load(others + i, count);
      UNROLL_FULLY for (int r = 0; r < size; ++r) {
        float* const sum = to + (first + r) * length + i;
        store(hn::MulAdd(factors[r], other, load(sum, count)), sum, count);
      }
    });
  });
}

/// The same for one column, with each link's weight less its signal in place of the signal.
template <Lanes across>
HWY_NOINLINE void pull(Columns<across> at, const Block& block, real scale, float* vector) {
  constexpr std::ptrdiff_t step = across == Lanes::instances ? lanes : 1;
  const Rows shape(block);
  const bool by_target = lies_by_target(block);
  for (int r = 0; r < shape.rows; ++r) {
    const real fixed = slot_at(at, shape.row_slot + r);
    if (by_target && !anywhere(below(lit(0), fixed))) continue;
    const std::ptrdiff_t row = (block.weight + std::ptrdiff_t{r} * shape.length) * step;
    by_vectors(shape.length * step, [&](std::ptrdiff_t i, int count) INLINE_LAMBDA {
      const real other = load(at.slot(shape.slot) + i, count);
      const real gap = load(at.weights + row + i, count) - (by_target ? other : fixed);
      store(hn::MulAdd(scale * (by_target ? fixed : other), gap, load(vector + row + i, count)), vector + row + i,
            count);
    });
  }
}
