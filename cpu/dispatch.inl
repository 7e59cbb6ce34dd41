// Each fold and outer product goes to the loop that suits its pattern and the lanes.

/// Any fold, a target at a time.
template <Lanes across>
HWY_NOINLINE void plain_fold(Columns<across> at, const Fold& fold, int depth) {
  if (across == Lanes::neurons && (fold.fold == POOL_NEAR || fold.fold == POOL_NEAR_GAUSSIAN)) {
    return by_vectors(fold.block.targets, [&](std::ptrdiff_t t, int count) INLINE_LAMBDA {
      store(pull_at(at, fold, hn::Iota(floats, static_cast<float>(t))), at.slots + fold.block.target + t, count);
    });
  }
  for (int t = 0; t < fold.block.targets; ++t) {
    for (int v = 0; v < depth; ++v) {
      const Columns<across> one = at.vector(v);
      set_slot(one, fold.block.target + t, starting_sum(one, fold, t) + fold_target(one, fold, t));
    }
  }
}

template <int known, Lanes across, int depth>
HWY_INLINE void dense_fold(Columns<across> at, const Fold& fold, bool streams) {
  if constexpr (across != Lanes::neurons) {
    fold_columns<known, across, depth>(at, fold, streams);
  } else if (runs_along_targets(fold.block)) {
    fold_along_targets<known>(at, fold, streams);
  } else if constexpr (known == FOLD_SUM || known == FOLD_DISTANCE) {
    fold_along_sources<known>(at, fold, streams);
  } else {
    plain_fold(at, fold, 1);
  }
}

template <Lanes across, int depth>
void run_fold(Columns<across> at, const Fold& fold, bool streams) {
  constexpr int max_over_min = FOLD_MAX + FOLD_CLIPS;
  if (is_dense(fold.block) && fold.fold == FOLD_SUM) {
    dense_fold<FOLD_SUM, across, depth>(at, fold, streams);
    if (ends_in_tile(fold, depth)) return;
  } else if (is_listed(fold.block)) {
    fold.fold == FOLD_SUM ? listed_sum<across, depth>(at, fold, streams) : plain_fold(at, fold, depth);
  } else if (is_windowed(fold.block)) {
    run_window<across, depth>(at, fold);
  } else if (is_pool(fold)) {
    plain_fold(at, fold, depth);
  } else if (fold.fold == FOLD_DISTANCE) {
    dense_fold<FOLD_DISTANCE, across, depth>(at, fold, streams);
  } else if (fold.fold == max_over_min) {
    dense_fold<max_over_min, across, depth>(at, fold, streams);
  } else {
    dense_fold<any_fold, across, depth>(at, fold, streams);
  }
  end_fold(at, fold);
}

template <Lanes across, int depth>
void add_outer(Columns<across> at, const Block& block, real scale, float* vector) {
  constexpr std::ptrdiff_t step = across == Lanes::instances ? lanes : 1;
  if (is_dense(block)) return dense_outer<depth>(at, Rows(block), scale, vector + block.weight * step);
  if (is_windowed(block)) return window_outer(at, depth, block, scale, vector);
  for (int t = 0, j = 0; t < block.targets; ++t) {
    for (const int end = first_link(at, block, t + 1); j < end; ++j) {
      const int source = entry_at(at, block.links + j);
      real sum = lit(0);
      UNROLL_FULLY for (int v = 0; v < depth; ++v) {
        sum = hn::MulAdd(slot_at(at.vector(v), block.target + t), slot_at(at.vector(v), source), sum);
      }
      add_to_weight<across>(sum, scale, vector, link_weight(at, block, j));
    }
  }
}
