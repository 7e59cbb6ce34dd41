// The matrix product C = scale * A B + bias + C of `Product`, for a dense layer's forward pass, backward pass and
// weight gradient. A lane owns a column of C, and a caller's thread a range of columns.
//
// The usual method is that of BLIS. A block of B is packed into panels that are two vectors wide, and stays in L2. A
// few rows of A stay in L1 while the panels go by, and each tile of C is summed in registers. With too few rows to
// repay the packing, B is read in place: by the same tiles if its rows are contiguous, and by dot products if its
// columns are.
//
// The method and the order of each sum follow from the whole product's sizes, never from the range of columns.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/gemm.cpp"
#include "cpu/per_target.inl"

HWY_BEFORE_NAMESPACE();
namespace fascicle::cpu::HWY_NAMESPACE {
namespace {

constexpr int panel_columns = 2 * lanes;
constexpr int tile_rows =
    many_registers ? 10 : 6;  // 6 x 2 sums, 2 vectors of B and 1 of A are 15 of AVX2's 16 registers
constexpr int max_block_inner = 256;
constexpr int max_rows_in_place = 2 * tile_rows;
constexpr int max_floats_in_place = 4096;  // a B this small stays in L1 without being packed
constexpr int streamed_rows = 32;          // of a larger B that is read in place: as many as the processor can prefetch

constexpr int dot_columns = std::min(lanes, 4);
constexpr int dot_rows = many_registers ? 5 : 3;
constexpr int max_dot_rows = 24;  // more would not stay in the cache

static_assert(product_granule % panel_columns == 0 && product_granule * max_block_inner <= packed_floats);

/// The rows for the next tile. The last two tiles share theirs evenly, since a very short tile waits on latency.
HWY_INLINE int next_tile_rows(int left, int max_rows) {
  return left <= max_rows ? left : left < 2 * max_rows ? (left + 1) / 2 : max_rows;
}

/// Stores a vector of finished sums in C.
template <typename Tag>
HWY_INLINE void store_sums(Tag tag, const Product& p, std::ptrdiff_t row, std::ptrdiff_t column, hn::Vec<Tag> sums) {
  float* const to = p.c + row * p.c_stride + column;
  hn::Vec<Tag> start = p.bias == nullptr ? hn::Zero(tag) : hn::LoadU(tag, p.bias + column);
  if (p.accumulate) start = start + hn::LoadU(tag, to);
  hn::StoreU(hn::MulAdd(hn::Set(tag, p.scale), sums, start), tag, to);
}

/// The same for a tile at the right edge of C, which has only `columns` of its sums there.
HWY_NOINLINE void store_edge(const Product& given, int row, int rows, int column, int columns, const float* sums,
                             std::ptrdiff_t pitch) {
  const Product p = given;
  by_vectors(columns, [&](std::ptrdiff_t c, int count) INLINE_LAMBDA {
    const real bias = p.bias == nullptr ? lit(0) : load(p.bias + column + c, count);
    for (std::ptrdiff_t r = 0; r < rows; ++r) {
      float* const to = p.c + (row + r) * p.c_stride + column + c;
      const real start = p.accumulate ? bias + load(to, count) : bias;
      store(hn::MulAdd(lit(p.scale), load(sums + r * pitch + c, count), start), to, count);
    }
  });
}

/// One tile of C. `b` is its panel of B, which has whole vectors in each row.
template <int rows, int vectors>
void multiply_tile(const Product& given, int row, int column, const float* b, std::ptrdiff_t b_stride) {
  real sums[rows][vectors];
  UNROLL_FULLY for (int i = 0; i < rows * vectors; ++i) sums[i / vectors][i % vectors] = lit(0);
  const std::ptrdiff_t a_row = given.a.row_stride;
  const std::ptrdiff_t a_step = given.a.column_stride;
  const float* a = given.a.at(row, 0);
  _Pragma("GCC unroll 2") for (int k = given.inner; k > 0; --k, a += a_step, b += b_stride) {
    __builtin_prefetch(b + 4 * panel_columns);
    real values[vectors];
    UNROLL_FULLY for (std::ptrdiff_t v = 0; v < vectors; ++v) values[v] = load(b + v * lanes);
    UNROLL_FULLY for (int r = 0; r < rows; ++r) {
      const real factor = lit(a[r * a_row]);
      UNROLL_FULLY for (int v = 0; v < vectors; ++v) sums[r][v] = hn::MulAdd(factor, values[v], sums[r][v]);
    }
  }
  if (column + vectors * lanes <= given.columns) {
    const Product p = given;  // a copy, which no store can change
    UNROLL_FULLY for (int r = 0; r < rows; ++r) {
      UNROLL_FULLY for (int v = 0; v < vectors; ++v) store_sums(floats, p, row + r, column + v * lanes, sums[r][v]);
    }
    return;
  }
  float edge[rows * vectors * lanes];
  UNROLL_FULLY for (int r = 0; r < rows; ++r) {
    UNROLL_FULLY for (std::ptrdiff_t v = 0; v < vectors; ++v) store(sums[r][v], edge + (r * vectors + v) * lanes);
  }
  store_edge(given, row, rows, column, given.columns - column, edge, std::ptrdiff_t{vectors} * lanes);
}

/// Entry [rows - 1][vectors - 1] is that tile's function.
template <int... i>
constexpr auto tile_table(std::integer_sequence<int, i...>) {
  return std::array{std::array{&multiply_tile<i + 1, 1>, &multiply_tile<i + 1, 2>}...};
}
constexpr auto tiles = tile_table(std::make_integer_sequence<int, tile_rows>());

#if HWY_TARGET != HWY_SCALAR
/// Four floats from each of from[0], from[4], from[8] and so on, one set in each 128-bit block.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> load_blocks(Tag tag, const float* const* from, int offset) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::LoadU(tag, *from + offset);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_blocks(half, from + hn::MaxLanes(half), offset), load_blocks(half, from, offset));
  }
}

/// The sum of a vector's 128-bit blocks.
template <typename Tag>
HWY_INLINE auto sum_blocks(Tag /*tag*/, hn::Vec<Tag> vector) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return vector;
  } else {
    const hn::Half<Tag> half;
    return sum_blocks(half, hn::LowerHalf(half, vector) + hn::UpperHalf(half, vector));
  }
}

HWY_INLINE real zip_low(real a, real b) { return hn::InterleaveLower(floats, a, b); }
HWY_INLINE real zip_high(real a, real b) { return hn::InterleaveUpper(floats, a, b); }
#endif

/// Packs one vector's width of a B whose columns are contiguous. Lanes past the last column repeat it.
HWY_INLINE void pack_transposed(const Product& p, int column, float* to) {
  const float* from[lanes];
  for (int lane = 0; lane < lanes; ++lane) from[lane] = p.b.at(0, std::min(column + lane, p.columns - 1));
  const int inner = p.inner;
  int k = 0;
#if HWY_TARGET != HWY_SCALAR
  for (const std::ptrdiff_t next = lanes * p.b.column_stride; k + 4 <= inner; k += 4, to += 4 * panel_columns) {
    if (k % 16 == 0) UNROLL_FULLY for (const float* const one : from) __builtin_prefetch(one + k + next, 0, 2);
    real in[4];
    UNROLL_FULLY for (int i = 0; i < 4; ++i) in[i] = load_blocks(floats, from + i, k);
    const real low[2] = {zip_low(in[0], in[2]), zip_low(in[1], in[3])};
    const real high[2] = {zip_high(in[0], in[2]), zip_high(in[1], in[3])};
    store(zip_low(low[0], low[1]), to);
    store(zip_high(low[0], low[1]), to + panel_columns);
    store(zip_low(high[0], high[1]), to + 2 * panel_columns);
    store(zip_high(high[0], high[1]), to + 3 * panel_columns);
  }
#endif
  for (; k < inner; ++k, to += panel_columns) {
    for (int lane = 0; lane < lanes; ++lane) to[lane] = from[lane][k];
  }
}

/// Packs the columns of B from `first` on as [panel][inner][panel_columns].
HWY_NOINLINE void pack_panels(const Product& given, int first, float* packed) {
  const Product p = given;
  const auto top_of = [&](std::ptrdiff_t i) INLINE_LAMBDA {
    const auto in_panel = static_cast<std::ptrdiff_t>(static_cast<std::size_t>(i) % panel_columns);
    return packed + (i - in_panel) * p.inner + in_panel;
  };
  if (p.b.column_stride != 1) {
    for (int column = first; column < p.columns; column += lanes) pack_transposed(p, column, top_of(column - first));
    return;
  }
  // A few rows at a time: the panels lie a multiple of 4 KB apart in many products, and so compete for a set of L1.
  by_tiles<4>(0, p.inner, [&]<int rows>(int k, Fixed<rows>) INLINE_LAMBDA {
    by_vectors(p.columns - first, [&](std::ptrdiff_t i, int count) INLINE_LAMBDA {
      UNROLL_FULLY for (std::ptrdiff_t r = k; r < k + rows; ++r) {
        store(load(p.b.first + r * p.b.row_stride + first + i, count), top_of(i) + r * panel_columns);
      }
    });
  });
}

/// A product whose B fits in `packed`. If B is read in place, only a last, partial panel is packed.
void multiply_block(const Product& p, bool in_place, float* packed) {
  const int first_packed = in_place ? p.columns - p.columns % panel_columns : 0;
  if (first_packed < p.columns) pack_panels(p, first_packed, packed);
  for (int row = 0, rows = 0; row < p.rows; row += rows) {
    rows = next_tile_rows(p.rows - row, tile_rows);
    for (int column = 0; column < p.columns; column += panel_columns) {
      const auto tile = tiles[rows - 1][p.columns - column > lanes ? 1 : 0];
      if (column < first_packed) {
        tile(p, row, column, p.b.first + column, p.b.row_stride);
      } else {
        tile(p, row, column, packed + std::ptrdiff_t{column - first_packed} * p.inner, panel_columns);
      }
    }
  }
}

/// Lane i of the result is the sum over the lanes of parts[i].
HWY_INLINE auto sum_dots(const real (&parts)[dot_columns]) {
#if HWY_TARGET == HWY_SCALAR
  return parts[0];
#else
  const auto pair = [](real a, real b) INLINE_LAMBDA { return zip_low(a, b) + zip_high(a, b); };
  return sum_blocks(floats, pair(pair(parts[0], parts[2]), pair(parts[1], parts[3])));
#endif
}

/// Keeps GCC from loading a value again for each FMA that uses it, which would make the loads the limit.
HWY_INLINE real in_register(real value) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  asm("" : "+v"(value.raw));
#endif
  return value;
}

/// A tile of C as dot products, with the lanes across the inner dimension, which must fill a vector.
template <int rows>
HWY_INLINE void dot_tile(const Product& p, int row, int column) {
  const float* b[dot_columns];
  UNROLL_FULLY for (int c = 0; c < dot_columns; ++c) b[c] = p.b.at(0, std::min(column + c, p.columns - 1));
  real sums[rows][dot_columns];
  UNROLL_FULLY for (int i = 0; i < rows * dot_columns; ++i) sums[i / dot_columns][i % dot_columns] = lit(0);
  const auto add = [&](std::ptrdiff_t k, const auto& read) INLINE_LAMBDA {
    real factors[rows];
    UNROLL_FULLY for (int r = 0; r < rows; ++r) factors[r] = in_register(read(p.a.at(row + r, 0) + k));
    UNROLL_FULLY for (int c = 0; c < dot_columns; ++c) {
      const real value = in_register(read(b[c] + k));
      UNROLL_FULLY for (int r = 0; r < rows; ++r) sums[r][c] = hn::MulAdd(factors[r], value, sums[r][c]);
    }
  };
  // The tiles of these columns take turns to prefetch the columns that come after the next ones.
  const float* const ahead = b[0] + 2 * dot_columns * p.b.column_stride + (row == 0 ? 0 : 16);
  std::ptrdiff_t k = 0;
  for (; k + lanes <= p.inner; k += lanes) {
    UNROLL_FULLY for (int i = 0; i < dot_columns * lanes; i += 32) __builtin_prefetch(ahead + k * dot_columns + i);
    add(k, [](const float* from) INLINE_LAMBDA { return load(from); });
  }
  if (k < p.inner) {  // the last vector overlaps the one before it, whose lanes it leaves out
    const Mask counted = hn::FirstN(floats, k + lanes - p.inner);
    add(p.inner - lanes, [&](const float* from) INLINE_LAMBDA { return hn::IfThenZeroElse(counted, load(from)); });
  }
  const hn::CappedTag<float, dot_columns> few;
  if (column + dot_columns <= p.columns) {
    UNROLL_FULLY for (int r = 0; r < rows; ++r) store_sums(few, p, row + r, column, sum_dots(sums[r]));
    return;
  }
  float edge[rows][dot_columns];
  UNROLL_FULLY for (int r = 0; r < rows; ++r) hn::StoreU(sum_dots(sums[r]), few, edge[r]);
  store_edge(Product(p), row, rows, column, p.columns - column, &edge[0][0], dot_columns);
}

template <int rows = dot_rows>
HWY_INLINE void dot_tile_of(int wanted_rows, const Product& p, int row, int column) {
  if constexpr (rows > 1) {
    if (wanted_rows < rows) return dot_tile_of<rows - 1>(wanted_rows, p, row, column);
  }
  dot_tile<rows>(p, row, column);
}

HWY_NOINLINE void multiply_by_dots(const Product p) {
  for (int column = 0; column < p.columns; column += dot_columns) {
    for (int row = 0, rows = 0; row < p.rows; row += rows) {
      rows = next_tile_rows(p.rows - row, dot_rows);
      dot_tile_of(rows, p, row, column);
    }
  }
}

/// Dot products end in a sum across the lanes, which a long inner dimension repays. Transposing B is repaid by many
/// rows, if there are enough columns to fill a panel.
bool prefers_dots(const Product& p) {
  if (p.a.column_stride != 1 || p.b.row_stride != 1 || p.inner < lanes) return false;
  return p.columns < panel_columns || p.rows <= std::clamp(p.inner / lanes, 4, max_dot_rows);
}

/// The part of a product that adds `inner` of its terms, from `first_term` on, to some of its columns.
Product part_of(Product p, int first_column, int columns, int first_term, int inner) {
  p.columns = columns;
  p.inner = inner;
  p.a.first = p.a.at(0, first_term);
  p.b.first = p.b.at(first_term, first_column);
  p.c += first_column;
  p.bias = p.bias == nullptr || first_term > 0 ? nullptr : p.bias + first_column;
  p.accumulate = p.accumulate || first_term > 0;
  return p;
}

}  // namespace

void multiply(const Product& p, int first, int end, float* packed) {
  if (prefers_dots(p)) return multiply_by_dots(part_of(p, first, end - first, 0, p.inner));
  const bool fits_l1 = p.inner * p.b.row_stride <= max_floats_in_place;
  const bool in_place = p.b.column_stride == 1 && (p.rows <= max_rows_in_place || fits_l1);
  const int max_inner = in_place && !fits_l1 ? streamed_rows : max_block_inner;
  const int inner = p.inner <= max_inner ? std::max(p.inner, 1) : divide_up(p.inner, divide_up(p.inner, max_inner));
  const int columns = packed_floats / inner / product_granule * product_granule;
  for (int k = 0; k == 0 || k < p.inner; k += inner) {  // a product with no terms still sets C
    for (int column = first; column < end; column += columns) {
      multiply_block(part_of(p, column, std::min(columns, end - column), k, std::min(inner, p.inner - k)), in_place,
                     packed);
    }
  }
}

}  // namespace fascicle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
