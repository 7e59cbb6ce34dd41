// The vector type `real` and the functions that engine/formulas/dialect.h asks of a back end, and helpers for loops.

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using real = hn::Vec<Floats>;
using Mask = hn::Mask<Floats>;
constexpr Floats floats;
constexpr int lanes = static_cast<int>(hn::MaxLanes(floats));
constexpr bool many_registers = HWY_TARGET != HWY_AVX2 && lanes > 1;

HWY_INLINE real lit(float value) { return hn::Set(floats, value); }
HWY_INLINE real infinity() { return lit(INFINITY); }
HWY_INLINE bool any_lane(Mask mask) { return !hn::AllFalse(floats, mask); }
HWY_INLINE Mask is_less(real a, real b) { return hn::Lt(a, b); }
HWY_INLINE Mask is_equal(real a, real b) { return hn::Eq(a, b); }
HWY_INLINE real where(Mask mask, real yes, real no) { return hn::IfThenElse(mask, yes, no); }
HWY_INLINE real minimum(real a, real b) { return hn::Min(a, b); }
HWY_INLINE real maximum(real a, real b) { return hn::Max(a, b); }
HWY_INLINE real negated(real x) { return x * lit(-1); }  // a product, which merges with other constants
HWY_INLINE real absolute(real x) { return hn::Abs(x); }
HWY_INLINE real round_nearest(real x) { return hn::Round(x); }

HWY_INLINE real square_root(real x) { return hn::Sqrt(x); }
HWY_INLINE real logarithm(real x) { return where(is_less(x, lit(INFINITY)), hn::Log(floats, x), x); }

HWY_INLINE real reciprocal(real x) {
#if HWY_TARGET == HWY_AVX3  // an estimate and one Newton step take half the time of a division
  const real near{_mm512_maskz_rcp14_ps(0xFFFF, x.raw)};
  const real miss = hn::NegMulAdd(x, near, lit(1));
  return real{_mm512_mask_fmadd_ps(near.raw, is_equal(miss, miss).raw, miss.raw, near.raw)};  // no step at 0 or inf
#else
  return lit(1) / x;
#endif
}

// 2^part for a part in [0, 1], to 1e-7.
HWY_INLINE real two_to_the(real part) {
  const real high = hn::MulAdd(hn::MulAdd(part, lit(0.00186713057F), lit(0.00901702925F)), part, lit(0.0557999139F));
  return hn::MulAdd(hn::MulAdd(hn::MulAdd(high, part, lit(0.24016445F)), part, lit(0.693151312F)), part, lit(1));
}

// e^x as 2^(x / ln 2). Its error is that of rounding x / ln 2, as on a GPU. A NaN stays a NaN.
HWY_INLINE real exponential(real x) {
  const real power = x * lit(1.44269504F);
#if HWY_TARGET == HWY_AVX3  // one instruction takes the fraction, and one scales by 2^floor(power)
  const real part{_mm512_reduce_ps(power.raw, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)};
  return real{_mm512_maskz_scalef_ps(0xFFFF, two_to_the(part).raw, power.raw)};
#else
  // Adding 1.5 * 2^23 leaves a whole number, with the exponent's bias, in the lowest bits. 2^-127 comes out as 0, and
  // 2^128 as infinity.
  const real held = where(is_less(power, lit(-127)), lit(-127), where(is_less(lit(128), power), lit(128), power));
  const real whole = hn::Floor(held);
  const auto bits = hn::BitCast(hn::RebindToUnsigned<Floats>(), whole + lit(12582912.0F + 127));
  return two_to_the(held - whole) * hn::BitCast(floats, hn::ShiftLeft<23>(bits));
#endif
}

HWY_INLINE real load(const float* from) { return hn::LoadU(floats, from); }
HWY_INLINE void store(real value, float* to) { hn::StoreU(value, floats, to); }

#if HWY_MEM_OPS_MIGHT_FAULT && HWY_TARGET != HWY_SCALAR
// Where a masked load or store might fault, part of a vector moves in pieces of a half, a quarter and so on: one piece
// for each bit of `count`, which is below the number of lanes.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> load_pieces(Tag tag, [[maybe_unused]] const float* from, [[maybe_unused]] int count) {
  if constexpr (constexpr int piece = hn::MaxLanes(Tag()) / 2; piece > 0) {
    const hn::Half<Tag> half;
    const auto rest = load_pieces(half, from + (count & piece), count);
    return (count & piece) != 0 ? hn::Combine(tag, rest, hn::LoadU(half, from)) : hn::ZeroExtendVector(tag, rest);
  } else {
    return hn::Zero(tag);
  }
}

template <typename Tag>
HWY_INLINE void store_pieces(Tag /*tag*/, [[maybe_unused]] hn::Vec<Tag> value, [[maybe_unused]] float* to,
                             [[maybe_unused]] int count) {
  if constexpr (constexpr int piece = hn::MaxLanes(Tag()) / 2; piece > 0) {
    const hn::Half<Tag> half;
    auto rest = hn::LowerHalf(half, value);
    if ((count & piece) != 0) {
      hn::StoreU(rest, half, to);
      rest = hn::UpperHalf(half, value);
    }
    store_pieces(half, rest, to + (count & piece), count);
  }
}
#endif

/// Loads the first `count` lanes, or all if `count` is larger. The other lanes are 0, and their memory is not touched.
HWY_INLINE real load(const float* from, int count) {
  if (count >= lanes) return load(from);
#if HWY_TARGET == HWY_SCALAR
  return lit(0);
#elif HWY_MEM_OPS_MIGHT_FAULT
  return load_pieces(floats, from, count);
#else
  return hn::MaskedLoad(hn::FirstN(floats, count), floats, from);
#endif
}

HWY_INLINE void store(real value, float* to, int count) {
  if (count >= lanes) return store(value, to);
#if HWY_MEM_OPS_MIGHT_FAULT && HWY_TARGET != HWY_SCALAR
  store_pieces(floats, value, to, count);
#elif !HWY_MEM_OPS_MIGHT_FAULT
  hn::BlendedStore(value, hn::FirstN(floats, count), floats, to);
#endif
}

/// Calls `body(i, lanes)` for each whole vector of `count` floats, and `body(i, rest)` for what is left.
template <typename Body>
HWY_INLINE void by_vectors(std::ptrdiff_t count, const Body& body) {
  std::ptrdiff_t i = 0;
  for (; i + lanes <= count; i += lanes) body(i, lanes);
  if (i < count) body(i, static_cast<int>(count - i));
}

template <int count>
using Fixed = std::integral_constant<int, count>;

/// Covers [first, end) with calls of `body(start, Fixed<size>)`: tiles of size `most`, then of half that, and so on.
template <int most, typename Body>
HWY_INLINE void by_tiles(int first, int end, const Body& body) {
  for (; first + most <= end; first += most) body(first, Fixed<most>());
  if constexpr (most > 1) by_tiles<most / 2>(first, end, body);
}

/// Lane i of the result is the sum over the lanes of parts[i]. `count` is a power of two, and at most `lanes`.
template <int count, int width = lanes>
HWY_INLINE real sum_each(const real* parts) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (width > 1) {
    real pairs[(count + 1) / 2];
    UNROLL_FULLY for (int i = 0; i < count; i += 2) {
      const real second = parts[count > 1 ? i + 1 : i];
      pairs[i / 2] = hn::ConcatEven(floats, second, parts[i]) + hn::ConcatOdd(floats, second, parts[i]);
    }
    return sum_each<(count + 1) / 2, width / 2>(pairs);
  }
#endif
  return parts[0];
}

/// One SIMD vector of columns in a unit's workspace. With lanes across neurons it is a single column, and reading a
/// slot broadcasts its value. `vector(v)` is the v-th such vector of the microbatch.
template <Lanes across>
struct Columns {
  float* slots;
  std::ptrdiff_t pitch;  // floats between consecutive slots
  const float* weights;
  const int* tables;
  std::ptrdiff_t apart;  // with lanes across neurons, floats between consecutive samples

  [[nodiscard]] HWY_INLINE float* slot(int number) const {
    return slots + number * (across == Lanes::neurons ? 1 : pitch);
  }
  [[nodiscard]] HWY_INLINE Columns vector(int v) const {
    return {slots + v * (across == Lanes::neurons ? apart : lanes), pitch, weights, tables, apart};
  }
};

template <Lanes across>
HWY_INLINE real load_column(const float* from) {
  return across == Lanes::neurons ? lit(*from) : load(from);
}

template <Lanes across>
HWY_INLINE real slot_at(Columns<across> col, int slot) {
  return load_column<across>(col.slot(slot));
}

template <Lanes across>
HWY_INLINE void set_slot(Columns<across> col, int slot, real value) {
  if constexpr (across == Lanes::neurons) {
    *col.slot(slot) = hn::GetLane(value);
  } else {
    store(value, col.slot(slot));
  }
}

template <Lanes across>
HWY_INLINE real weight_at(Columns<across> col, std::ptrdiff_t position) {
  return across == Lanes::instances ? load(col.weights + position * lanes) : lit(col.weights[position]);
}

template <Lanes across>
HWY_INLINE int table_int(Columns<across> col, int i) {
  return col.tables[i];
}

template <Lanes across>
HWY_INLINE float table_float(Columns<across> col, int i) {
  return std::bit_cast<float>(col.tables[i]);
}

/// A column that is read and written `count` consecutive slots at a time, to vectorise a formula over neurons.
struct Neighbours : Columns<Lanes::neurons> {
  int count;
};

HWY_INLINE real slot_at(Neighbours col, int slot) { return load(col.slot(slot), col.count); }
HWY_INLINE void set_slot(Neighbours col, int slot, real value) { store(value, col.slot(slot), col.count); }
