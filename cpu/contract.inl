// Folds over dense and listed links, and what ends them. Each target's links are added in their order, whatever the
// tiling.

/// Asks for weights that will be read only once, well ahead and in the order in which they lie.
class Stream {
 public:
  Stream(const float* first, bool on) : next_(on ? first + ahead : nullptr) {}

  HWY_INLINE void advance(int vectors) {
    if (next_ == nullptr) return;
    for (int i = 0; i < vectors * lanes; i += 16) __builtin_prefetch(next_ + i, 0, 2);
    next_ += std::ptrdiff_t{vectors} * lanes;
  }

 private:
  static constexpr int ahead = 4096;  // floats
  const float* next_;
};

template <Lanes across>
HWY_INLINE real starting_sum(Columns<across> at, const Fold& fold, int t) {
  const real bias = fold.bias == none ? lit(0) : weight_at(at, fold.bias + t);
  return fold.adds != 0 ? bias + slot_at(at, fold.block.target + t) : bias;
}

// The loops over dense blocks are compiled for the `known` folds that need the speed, and once for all others.
constexpr int any_fold = none;

template <int known>
HWY_INLINE real take_link(const Fold& fold, real result, real weight, real signal) {
  if constexpr (known == FOLD_SUM) return hn::MulAdd(weight, signal, result);
  const int kind = known == any_fold ? fold.fold : known;
  return fold_step(kind, result, fold_term(kind, weight, signal));
}

template <int depth>
constexpr int most_targets = depth == 1       ? 8
                             : many_registers ? 4
                                              : 2;

// Lanes across columns: a tile of targets by `depth` vectors stays in registers while a run of sources goes by.
template <int known, Lanes across, int size, int depth>
HWY_INLINE void fold_run(Columns<across> at, const Fold& fold, int first_source, int count, std::ptrdiff_t position,
                         Stream& stream, real (&sums)[size][depth]) {
  constexpr std::ptrdiff_t pitch = across == Lanes::neurons ? 1 : depth * lanes;
  const std::ptrdiff_t target_stride = fold.block.target_stride;
  const std::ptrdiff_t source_stride = fold.block.source_stride;
  const float* source = at.slot(first_source);
  for (int k = 0; k < count; ++k, position += source_stride, source += pitch) {
    if constexpr (across == Lanes::instances) stream.advance(size);
    real signals[depth];
    UNROLL_FULLY for (int v = 0; v < depth; ++v) signals[v] = load_column<across>(source + std::ptrdiff_t{v} * lanes);
    UNROLL_FULLY for (int t = 0; t < size; ++t) {
      const real weight = weight_at(at, position + t * target_stride);
      UNROLL_FULLY for (int v = 0; v < depth; ++v) sums[t][v] = take_link<known>(fold, sums[t][v], weight, signals[v]);
    }
  }
}

template <int known, Lanes across, int depth>
void fold_columns(Columns<across> at, const Fold& given, bool streams) {
  const Fold fold = given;                   // a copy, which no store can change
  at.pitch = std::ptrdiff_t{depth} * lanes;  // as it was, but now known
  const Block& block = fold.block;
  const bool ends = ends_in_tile(fold, depth);
  Stream stream(at.weights + std::ptrdiff_t{block.weight} * lanes, streams);
  by_tiles<known == any_fold ? 1 : most_targets<depth>>(
      0, block.targets, [&]<int size>(int first, Fixed<size>) INLINE_LAMBDA {
        real sums[size][depth];
        if constexpr (known == FOLD_SUM) {
          start_tile(at, fold, first, sums);
        } else {
          EACH_SUM(sum = fold_start(fold.fold));
        }
        fold_run<known>(at, fold, block.source, block.sources, block.weight + first * block.target_stride, stream,
                        sums);
        if constexpr (known != FOLD_SUM) {
          real starts[size][depth];
          start_tile(at, fold, first, starts);
          EACH_SUM(sum = fold_end(known, sum) + starts[t][i / lanes % depth]);
        } else if (ends) {
          end_tile(at, fold, first, sums);
        }
        EACH_SUM(store(sum, at.slot(block.target + first) + i));
      });
}

HWY_INLINE bool runs_along_targets(const Block& block) {
  return block.target_stride == 1 && (block.source_stride != 1 || block.targets > 1);
}

HWY_INLINE real starting_sums(Columns<Lanes::neurons> at, const Fold& fold, int first, int count) {
  const real bias = fold.bias == none ? lit(0) : load(at.weights + fold.bias + first, count);
  return fold.adds != 0 ? bias + load(at.slot(fold.block.target + first), count) : bias;
}

// Lanes across a target's sources, a few targets at a time.
template <int known>
void fold_along_sources(Columns<Lanes::neurons> at, const Fold& fold, bool streams) {
  const Block block = fold.block;
  Stream stream(at.weights + block.weight, streams);
  by_tiles<std::min(lanes, 8)>(0, block.targets, [&]<int size>(int first, Fixed<size>) INLINE_LAMBDA {
    real sums[size];
    UNROLL_FULLY for (int t = 0; t < size; ++t) sums[t] = lit(0);
    const float* const rows = at.weights + block.weight + std::ptrdiff_t{first} * block.target_stride;
    by_vectors(block.sources, [&](std::ptrdiff_t k, int count) INLINE_LAMBDA {
      if (count == lanes) stream.advance(size);
      const real signal = load(at.slots + block.source + k, count);
      UNROLL_FULLY for (int t = 0; t < size; ++t) {
        sums[t] =
            take_link<known>(fold, sums[t], load(rows + std::ptrdiff_t{t} * block.target_stride + k, count), signal);
      }
    });
    store(fold_end(known, sum_each<size>(sums)) + starting_sums(at, fold, first, size), at.slots + block.target + first,
          size);
  });
}

// Lanes across the targets, a few sources at a time.
template <int known>
void fold_along_targets(Columns<Lanes::neurons> at, const Fold& fold, bool streams) {
  const Block block = fold.block;
  float* const sums = at.slots + block.target;
  by_vectors(block.targets, [&](std::ptrdiff_t t, int count) INLINE_LAMBDA {
    store(known == FOLD_SUM ? starting_sums(at, fold, static_cast<int>(t), count) : fold_start(fold.fold), sums + t,
          count);
  });
  Stream stream(at.weights + block.weight, streams);
  by_tiles<known == FOLD_SUM   ? 8
           : known == any_fold ? 1
                               : 2>(0, block.sources, [&]<int size>(int first, Fixed<size>) INLINE_LAMBDA {
    real signals[size];
    UNROLL_FULLY for (int k = 0; k < size; ++k) signals[k] = slot_at(at, block.source + first + k);
    const float* const rows = at.weights + block.weight + std::ptrdiff_t{first} * block.source_stride;
    by_vectors(block.targets, [&](std::ptrdiff_t t, int count) INLINE_LAMBDA {
      if (count == lanes) stream.advance(size);
      real sum = load(sums + t, count);
      UNROLL_FULLY for (int k = 0; k < size; ++k) {
        sum = take_link<known>(fold, sum, load(rows + std::ptrdiff_t{k} * block.source_stride + t, count), signals[k]);
      }
      store(sum, sums + t, count);
    });
  });
  if constexpr (known == FOLD_SUM) return;
  by_vectors(block.targets, [&](std::ptrdiff_t t, int count) INLINE_LAMBDA {
    store(fold_end(known, load(sums + t, count)) + starting_sums(at, fold, static_cast<int>(t), count), sums + t,
          count);
  });
}

template <Lanes across, int depth>
void listed_sum(Columns<across> at, const Fold& fold, bool streams) {
  const Block block = fold.block;
  Stream stream(at.weights + std::ptrdiff_t{block.weight} * lanes, streams && block.picks == none);
  for (int t = 0, j = 0; t < block.targets; ++t) {
    real sums[depth];
    UNROLL_FULLY for (int v = 0; v < depth; ++v) sums[v] = starting_sum(at.vector(v), fold, t);
    for (const int end = first_link(at, block, t + 1); j < end; ++j) {
      if constexpr (across == Lanes::instances) stream.advance(1);
      const real weight = weight_at(at, link_weight(at, block, j));
      const int source = entry_at(at, block.links + j);
      UNROLL_FULLY for (int v = 0; v < depth; ++v) sums[v] = hn::MulAdd(weight, slot_at(at.vector(v), source), sums[v]);
    }
    UNROLL_FULLY for (int v = 0; v < depth; ++v) set_slot(at.vector(v), block.target + t, sums[v]);
  }
}

// Neighbouring slots are neighbouring floats however the lanes lie, so one loop for each activation serves them all.
template <int kind>
HWY_NOINLINE void activate(Function function, float* values, float* slopes, std::ptrdiff_t count) {
  function.kind = kind;
  const auto loop = [&](Function known) INLINE_LAMBDA {
    by_vectors(count, [&](std::ptrdiff_t i, int used) INLINE_LAMBDA {
      const Response result = respond(known, load(values + i, used));
      store(result.y, values + i, used);
      if (slopes != nullptr) store(result.slope, slopes + i, used);
    });
  };
  if (function.limit >= 0) return loop(function);
  function.limit = none;
  loop(function);
}

#define FASCICLE_AS_LOOP(name, parameters) &activate<name##_kind>,
constexpr std::array activation_loops{FASCICLE_ACTIVATIONS(FASCICLE_AS_LOOP)};

template <Lanes across>
HWY_INLINE void end_fold(Columns<across> at, const Fold& fold) {
  const Block& block = fold.block;
  if (fold.ending == END_TIMES_SLOPE) {
    float* const errors = at.slot(block.target);
    const float* const slopes = at.slot(fold.slopes);
    by_vectors(block.targets * at.pitch, [&](std::ptrdiff_t i, int count) INLINE_LAMBDA {
      store(load(errors + i, count) * load(slopes + i, count), errors + i, count);
    });
  }
  for (int t = 0; fold.ending == END_ACTIVATE && t < block.targets;) {
    const Function function = function_at(at, fold, t);
    const bool idle = function.kind == linear_kind && function.p[0] == 1 && function.limit < 0 && fold.slopes == none;
    if (!idle)
      activation_loops[function.kind](function, at.slot(block.target + t),
                                      fold.slopes == none ? nullptr : at.slot(fold.slopes + t),
                                      function.run * at.pitch);
    t += function.run;
  }
}
