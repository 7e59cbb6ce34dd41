// The start and the end of a tile of sums, [target][vector], with lanes across columns.

/// The commonest endings take a tile of several samples while it is in registers.
HWY_INLINE bool ends_in_tile(const Fold& fold, int depth) {
  const int kind = fold.function.kind;
  const bool common = fold.functions == none && fold.function.limit < 0 &&
                      (kind == sigmoid_kind || kind == tanh_kind || kind == relu_kind);
  return depth > 1 && (fold.ending == END_TIMES_SLOPE || (fold.ending == END_ACTIVATE && common));
}

/// Calls `body(sum, its target in the tile, its floats from the tile's first slot)`.
template <int size, int depth, typename Body>
HWY_INLINE void each_of(real (&sums)[size][depth], const Body& body) {
  UNROLL_FULLY for (std::ptrdiff_t t = 0; t < size; ++t) {
    UNROLL_FULLY for (std::ptrdiff_t v = 0; v < depth; ++v) body(sums[t][v], t, (t * depth + v) * lanes);
  }
}

#define EACH_SUM(statement)                                                                          \
  each_of(sums, [&](real& sum, [[maybe_unused]] std::ptrdiff_t t, [[maybe_unused]] std::ptrdiff_t i) \
                    INLINE_LAMBDA { statement; })

template <Lanes across, int size, int depth>
HWY_INLINE void start_tile(Columns<across> at, const Fold& fold, int first, real (&sums)[size][depth]) {
  if (fold.bias == none) {
    EACH_SUM(sum = lit(0));
  } else {
    EACH_SUM(sum = weight_at(at, fold.bias + first + t));
  }
  if (fold.adds != 0) EACH_SUM(sum = sum + load(at.slot(fold.block.target + first) + i));
}

template <Response (*formula)(real, const real*), Lanes across, int size, int depth>
HWY_INLINE void activate_tile(Columns<across> at, const Fold& fold, int first, real (&sums)[size][depth]) {
  const real p[1] = {lit(fold.function.p[0])};
  if (fold.slopes == none) return EACH_SUM(sum = formula(sum, p).y);
  EACH_SUM(const Response result = formula(sum, p); sum = result.y;
           store(result.slope, at.slot(fold.slopes + first) + i));
}

template <Lanes across, int size, int depth>
HWY_INLINE void end_tile(Columns<across> at, const Fold& fold, int first, real (&sums)[size][depth]) {
  if (fold.ending == END_TIMES_SLOPE) {
    EACH_SUM(sum = sum * load(at.slot(fold.slopes + first) + i));
  } else if (fold.function.kind == sigmoid_kind) {
    activate_tile<sigmoid_at>(at, fold, first, sums);
  } else if (fold.function.kind == tanh_kind) {
    activate_tile<tanh_at>(at, fold, first, sums);
  } else {
    activate_tile<relu_at>(at, fold, first, sums);
  }
}
