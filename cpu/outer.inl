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

template <Lanes across, int depth>
void add_outer(Columns<across> at, const Block& block, real scale, float* vector) {
  constexpr std::ptrdiff_t step = across == Lanes::instances ? lanes : 1;
  float* const to = vector + block.weight * step;
  if (is_dense(block)) return dense_outer<depth>(at, Rows(block), scale, to);
  for (int t = 0, j = 0; t < block.targets; ++t) {
    for (const int end = first_link(at, block, t + 1); j < end; ++j) {
      const int source = entry_at(at, block.links + j);
      real sum = lit(0);
      UNROLL_FULLY for (int v = 0; v < depth; ++v) {
        sum = hn::MulAdd(slot_at(at.vector(v), block.target + t), slot_at(at.vector(v), source), sum);
      }
      if constexpr (across == Lanes::instances) {
        store(hn::MulAdd(scale, sum, load(to + j * step)), to + j * step);
      } else {
        to[j] += hn::GetLane(scale * (across == Lanes::samples ? hn::SumOfLanes(floats, sum) : sum));
      }
    }
  }
}
