// What happens to a sum before and after its links are added: the bias, and the epilogue, which is the activation going
// forward and the product with its derivative going back. Tiles are [target][vector of columns].

/// Whether the epilogue is applied while the tile is in registers. Only the commonest are, to keep the code small.
HWY_INLINE bool fuses_epilogue(const Contraction& contraction, int samples_per_lane) {
  const int kind = contraction.function.kind;
  const bool common = contraction.functions == none && contraction.function.limit < 0 &&
                      (kind == sigmoid_kind || kind == tanh_kind || kind == relu_kind);
  return samples_per_lane > 1 &&
         (contraction.epilogue == EPILOGUE_TIMES_DERIVATIVE || (contraction.epilogue == EPILOGUE_ACTIVATE && common));
}

/// Calls `body(sum, t, offset)` for each sum: t is its target within the tile, and `offset` the distance in floats from
/// the tile's first slot.
template <int size, int samples_per_lane, typename Body>
HWY_INLINE void each_of(real (&sums)[size][samples_per_lane], const Body& body) {
  UNROLL_FULLY for (std::ptrdiff_t t = 0; t < size; ++t) {
    UNROLL_FULLY for (std::ptrdiff_t v = 0; v < samples_per_lane; ++v)
        body(sums[t][v], t, (t * samples_per_lane + v) * lanes);
  }
}

#define EACH_SUM(statement)                                                                          \
  each_of(sums, [&](real& sum, [[maybe_unused]] std::ptrdiff_t t, [[maybe_unused]] std::ptrdiff_t i) \
                    INLINE_LAMBDA { statement; })

template <Lanes across, int size, int samples_per_lane>
HWY_INLINE void start_tile(Columns<across> col, const Contraction& contraction, int first,
                           real (&sums)[size][samples_per_lane]) {
  if (contraction.bias == none) {
    EACH_SUM(sum = lit(0));
  } else {
    EACH_SUM(sum = weight_at(col, contraction.bias + first + t));
  }
  if (contraction.accumulate != 0) EACH_SUM(sum = sum + load(col.slot(contraction.links.target + first) + i));
}

template <Dual (*formula)(real, const real*), Lanes across, int size, int samples_per_lane>
HWY_INLINE void activate_tile(Columns<across> col, const Contraction& contraction, int first,
                              real (&sums)[size][samples_per_lane]) {
  const real p[1] = {lit(contraction.function.p[0])};
  if (contraction.derivatives == none) return EACH_SUM(sum = formula(sum, p).y);
  EACH_SUM(const Dual result = formula(sum, p); sum = result.y;
           store(result.derivative, col.slot(contraction.derivatives + first) + i));
}

template <Lanes across, int size, int samples_per_lane>
HWY_INLINE void tile_epilogue(Columns<across> col, const Contraction& contraction, int first,
                              real (&sums)[size][samples_per_lane]) {
  if (contraction.epilogue == EPILOGUE_TIMES_DERIVATIVE) {
    const ActivationFn function = contraction.function;
    EACH_SUM(sum = sum * derivative_from(function, load(col.slot(contraction.derivatives + first) + i)));
  } else if (contraction.function.kind == sigmoid_kind) {
    activate_tile<sigmoid_at>(col, contraction, first, sums);
  } else if (contraction.function.kind == tanh_kind) {
    activate_tile<tanh_at>(col, contraction, first, sums);
  } else {
    activate_tile<relu_at>(col, contraction, first, sums);
  }
}

/// The epilogue as a loop of its own, over sums that are already stored. With lanes across neurons it takes `samples`
/// consecutive columns.
template <Lanes across>
HWY_INLINE void apply_epilogue(Columns<across> col, const Contraction& contraction, int samples = 1) {
  const LinkBlock& links = contraction.links;
  if (contraction.epilogue == EPILOGUE_TIMES_DERIVATIVE) {
    const ActivationFn function = contraction.function;
    for (int s = 0; s < samples; ++s) {
      float* const deltas = col.vector(s).slot(links.target);
      const float* const derivatives = col.vector(s).slot(contraction.derivatives);
      by_vectors(links.targets * col.pitch, [&](std::ptrdiff_t i, int count) INLINE_LAMBDA {
        store(load(deltas + i, count) * derivative_from(function, load(derivatives + i, count)), deltas + i, count);
      });
    }
  }
  for (int t = 0; contraction.epilogue == EPILOGUE_ACTIVATE && t < links.targets;) {
    const ActivationFn function = function_at(col, contraction, t);
    const bool identity =
        function.kind == linear_kind && function.p[0] == 1 && function.limit < 0 && contraction.derivatives == none;
    if (!identity)
      activation_loops[function.kind](function, col.slot(links.target + t),
                                      contraction.derivatives == none ? nullptr : col.slot(contraction.derivatives + t),
                                      function.run * col.pitch, samples, col.apart);
    t += function.run;
  }
}
