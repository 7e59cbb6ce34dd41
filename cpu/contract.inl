// Contractions over dense and sparse link blocks: Y[t] = bias[t] + sum_k W[t][k] X[k] for each column, or the same with
// another reduction, such as a distance or a maximum. t is a target and k a source. One thread computes a whole unit,
// and the order of each sum depends only on the sizes.

/// Prefetches weights that are read only once, in memory order and well ahead of their use.
class Prefetcher {
 public:
  Prefetcher(const float* first, bool on) : next_(on ? first + ahead : nullptr) {}

  HWY_INLINE void advance(int vectors) {
    if (next_ == nullptr) return;
    for (int i = 0; i < vectors * lanes; i += 16) __builtin_prefetch(next_ + i, 0, 2);
    next_ += std::ptrdiff_t{vectors} * lanes;
  }

 private:
  static constexpr int ahead = 4096;  // floats
  const float* next_;
};

/// What target t's sum starts from: its bias, plus its slot if the contraction accumulates.
template <Lanes across>
HWY_INLINE real starting_sum(Columns<across> col, const Contraction& contraction, int t) {
  const real bias = contraction.bias == none ? lit(0) : weight_at(col, contraction.bias + t);
  return contraction.accumulate != 0 ? bias + slot_at(col, contraction.links.target + t) : bias;
}

// The dense loops are compiled for each `known` op that needs the speed, and once with `any_op` for all the others.
constexpr int any_op = none;

template <int known>
HWY_INLINE real take_link(const Contraction& contraction, real result, real weight, real activation) {
  if constexpr (known == CONTRACT_SUM) return hn::MulAdd(weight, activation, result);
  const int kind = known == any_op ? contraction.op : known;
  return contract_combine(kind, result, contract_term(kind, weight, activation));
}

template <int samples_per_lane>
constexpr int max_targets = samples_per_lane == 1 ? 8 : (many_registers ? 16 : 8) / samples_per_lane;

// Adds a run of `count` sources to a tile of sums in registers, [target][vector of columns]. The weight of the tile's
// first link is at `position`.
template <int known, Lanes across, int size, int samples_per_lane>
HWY_INLINE void contract_sources(Columns<across> col, const Contraction& contraction, int first_source, int count,
                                 std::ptrdiff_t position, Prefetcher& prefetcher,
                                 real (&sums)[size][samples_per_lane]) {
  constexpr std::ptrdiff_t pitch = across == Lanes::neurons ? 1 : samples_per_lane * lanes;
  const std::ptrdiff_t target_stride = contraction.links.target_stride;
  const std::ptrdiff_t source_stride = contraction.links.source_stride;
  const float* source = col.slot(first_source);
  for (int k = 0; k < count; ++k, position += source_stride, source += pitch) {
    if constexpr (across == Lanes::instances) prefetcher.advance(size);
    real activations[samples_per_lane];
    UNROLL_FULLY for (int v = 0; v < samples_per_lane; ++v) activations[v] =
        load_column<across>(source + std::ptrdiff_t{v} * lanes);
    UNROLL_FULLY for (int t = 0; t < size; ++t) {
      const real weight = weight_at(col, position + t * target_stride);
      UNROLL_FULLY for (int v = 0; v < samples_per_lane; ++v) sums[t][v] =
          take_link<known>(contraction, sums[t][v], weight, activations[v]);
    }
  }
}

/// Y[t][c] = epilogue(bias[t] + sum_k W[t][k] X[k][c]) with lanes across instances or samples: a lane owns a column c.
/// A tile of a few targets by `samples_per_lane` vectors stays in registers while k runs in order.
template <int known, Lanes across, int samples_per_lane>
void contract_columns(Columns<across> col, const Contraction& given, bool prefetches) {
  const Contraction contraction = given;                 // a copy, which no store can change
  col.pitch = std::ptrdiff_t{samples_per_lane} * lanes;  // as it was, but now known
  const LinkBlock& links = contraction.links;
  const bool fused_epilogue = fuses_epilogue(contraction, samples_per_lane);
  Prefetcher prefetcher(col.weights + std::ptrdiff_t{links.weight} * lanes, prefetches);
  by_tiles<known == any_op ? 1 : max_targets<samples_per_lane>>(
      0, links.targets, [&]<int size>(int first, Fixed<size>) INLINE_LAMBDA {
        real sums[size][samples_per_lane];
        if constexpr (known == CONTRACT_SUM) {
          start_tile(col, contraction, first, sums);
        } else {
          EACH_SUM(sum = contract_identity(contraction.op));
        }
        contract_sources<known>(col, contraction, links.source, links.sources,
                                links.weight + first * links.target_stride, prefetcher, sums);
        if constexpr (known != CONTRACT_SUM) {
          real starts[size][samples_per_lane];
          start_tile(col, contraction, first, starts);
          EACH_SUM(sum = contract_finish(known, sum) + starts[t][i / lanes % samples_per_lane]);
        } else if (fused_epilogue) {
          tile_epilogue(col, contraction, first, sums);
        }
        EACH_SUM(store(sum, col.slot(links.target + first) + i));
      });
}

/// Whether the weights of neighbouring targets are neighbours in memory.
HWY_INLINE bool runs_along_targets(const LinkBlock& links) {
  return links.target_stride == 1 && (links.source_stride != 1 || links.targets > 1);
}

HWY_INLINE real starting_sums(Columns<Lanes::neurons> col, const Contraction& contraction, int first, int count) {
  const real bias = contraction.bias == none ? lit(0) : load(col.weights + contraction.bias + first, count);
  return contraction.accumulate != 0 ? bias + load(col.slot(contraction.links.target + first), count) : bias;
}

// Y = W X for one sample, if each target's weights are contiguous. A lane owns every lanes-th source of up to 8
// targets, and a sum across the lanes ends each target.
template <int known>
HWY_INLINE void gemv_along_sources(Columns<Lanes::neurons> col, const Contraction& contraction, bool prefetches) {
  const LinkBlock links = contraction.links;
  Prefetcher prefetcher(col.weights + links.weight, prefetches);
  by_tiles<std::min(lanes, 8)>(0, links.targets, [&]<int size>(int first, Fixed<size>) INLINE_LAMBDA {
    real sums[size];
    UNROLL_FULLY for (int t = 0; t < size; ++t) sums[t] = lit(0);
    const float* const rows = col.weights + links.weight + std::ptrdiff_t{first} * links.target_stride;
    by_vectors(links.sources, [&](std::ptrdiff_t k, int count) INLINE_LAMBDA {
      if (count == lanes) prefetcher.advance(size);
      const real activation = load(col.slots + links.source + k, count);
      UNROLL_FULLY for (int t = 0; t < size; ++t) {
        sums[t] = take_link<known>(contraction, sums[t],
                                   load(rows + std::ptrdiff_t{t} * links.target_stride + k, count), activation);
      }
    });
    store(contract_finish(known, sum_each<size>(sums)) + starting_sums(col, contraction, first, size),
          col.slots + links.target + first, size);
  });
}

// A small layer's sums stay in a register, since a partial vector is slow to load again right after it is stored.
constexpr int max_sources_in_a_register = 64;

// Y = W X for one sample, if each source's weights are contiguous. A lane owns a target. Each sweep over Y adds up to 8
// sources, so that the weights are read in memory order.
template <int known>
void gemv_along_targets(const Columns<Lanes::neurons>& given, const Contraction& contraction, bool prefetches) {
  const Columns<Lanes::neurons> col = given;  // an argument by value would be slow to pass
  const LinkBlock links = contraction.links;
  float* const sums = col.slots + links.target;
  if (known == CONTRACT_SUM && links.targets <= lanes && links.sources <= max_sources_in_a_register) {
    real sum = starting_sums(col, contraction, 0, links.targets);
    const float* row = col.weights + links.weight;
    for (int k = 0; k < links.sources; ++k, row += links.source_stride)
      sum = hn::MulAdd(load(row, links.targets), slot_at(col, links.source + k), sum);
    return store(sum, sums, links.targets);
  }
  by_vectors(links.targets, [&](std::ptrdiff_t t, int count) INLINE_LAMBDA {
    store(known == CONTRACT_SUM ? starting_sums(col, contraction, static_cast<int>(t), count)
                                : contract_identity(contraction.op),
          sums + t, count);
  });
  Prefetcher prefetcher(col.weights + links.weight, prefetches);
  by_tiles<known == CONTRACT_SUM ? 8
           : known == any_op     ? 1
                                 : 2>(0, links.sources, [&]<int size>(int first, Fixed<size>) INLINE_LAMBDA {
    real activations[size];
    UNROLL_FULLY for (int k = 0; k < size; ++k) activations[k] = slot_at(col, links.source + first + k);
    const float* const rows = col.weights + links.weight + std::ptrdiff_t{first} * links.source_stride;
    by_vectors(links.targets, [&](std::ptrdiff_t t, int count) INLINE_LAMBDA {
      if (count == lanes) prefetcher.advance(size);
      real sum = load(sums + t, count);
      UNROLL_FULLY for (int k = 0; k < size; ++k) {
        sum = take_link<known>(contraction, sum, load(rows + std::ptrdiff_t{k} * links.source_stride + t, count),
                               activations[k]);
      }
      store(sum, sums + t, count);
    });
  });
  if constexpr (known == CONTRACT_SUM) return;
  by_vectors(links.targets, [&](std::ptrdiff_t t, int count) INLINE_LAMBDA {
    store(contract_finish(known, load(sums + t, count)) + starting_sums(col, contraction, static_cast<int>(t), count),
          sums + t, count);
  });
}

/// Y[t][c] = bias[t] + sum_j W[j] X[source_index[j]][c] over the links j of row t of a CSR block. A lane owns a column
/// c.
template <Lanes across, int samples_per_lane>
void sparse_sum(Columns<across> col, const Contraction& contraction, bool prefetches) {
  const LinkBlock links = contraction.links;
  Prefetcher prefetcher(col.weights + std::ptrdiff_t{links.weight} * lanes, prefetches && links.weight_index == none);
  for (int t = 0, j = 0; t < links.targets; ++t) {
    real sums[samples_per_lane];
    UNROLL_FULLY for (int v = 0; v < samples_per_lane; ++v) sums[v] = starting_sum(col.vector(v), contraction, t);
    for (const int end = first_link(col, links, t + 1); j < end; ++j) {
      if constexpr (across == Lanes::instances) prefetcher.advance(1);
      const real weight = weight_at(col, link_weight(col, links, j));
      const int source = table_int(col, links.source_index + j);
      UNROLL_FULLY for (int v = 0; v < samples_per_lane; ++v) sums[v] =
          hn::MulAdd(weight, slot_at(col.vector(v), source), sums[v]);
    }
    UNROLL_FULLY for (int v = 0; v < samples_per_lane; ++v) set_slot(col.vector(v), links.target + t, sums[v]);
  }
}
