// Sends each contraction and weight gradient to the loop for its kind of link block and its lane mapping.

/// Any contraction, one target at a time, by the formulas that the GPU uses too.
template <Lanes across>
HWY_NOINLINE void contract_generic(Columns<across> col, const Contraction& contraction, int samples_per_lane) {
  for (int t = 0; t < contraction.links.targets; ++t) {
    for (int v = 0; v < samples_per_lane; ++v) {
      const Columns<across> one = col.vector(v);
      set_slot(one, contraction.links.target + t,
               starting_sum(one, contraction, t) + contract_target(one, contraction, t));
    }
  }
}

template <int known, Lanes across, int samples_per_lane>
HWY_INLINE void contract_dense(const Columns<across>& col, const Contraction& contraction, bool prefetches) {
  if constexpr (across != Lanes::neurons) {
    contract_columns<known, across, samples_per_lane>(col, contraction, prefetches);
  } else if (runs_along_targets(contraction.links)) {
    gemv_along_targets<known>(col, contraction, prefetches);
  } else if constexpr (known == CONTRACT_SUM || known == CONTRACT_DISTANCE) {
    gemv_along_sources<known>(col, contraction, prefetches);
  } else {
    contract_generic(col, contraction, 1);
  }
}

template <Lanes across, int samples_per_lane>
void run_contraction(const Columns<across>& col, const Contraction& contraction, bool prefetches) {
  constexpr int max_over_min = CONTRACT_MAX + COMBINE_MIN;
  if (is_dense(contraction.links) && contraction.op == CONTRACT_SUM) {
    contract_dense<CONTRACT_SUM, across, samples_per_lane>(col, contraction, prefetches);
    if (fuses_epilogue(contraction, samples_per_lane)) return;
  } else if (is_sparse(contraction.links)) {
    contraction.op == CONTRACT_SUM ? sparse_sum<across, samples_per_lane>(col, contraction, prefetches)
                                   : contract_generic(col, contraction, samples_per_lane);
  } else if (is_windowed(contraction.links)) {
    run_window<across, samples_per_lane>(col, contraction);
  } else if (is_pool(contraction)) {
    contract_generic(col, contraction, samples_per_lane);
  } else if (contraction.op == CONTRACT_DISTANCE) {
    contract_dense<CONTRACT_DISTANCE, across, samples_per_lane>(col, contraction, prefetches);
  } else if (contraction.op == max_over_min) {
    contract_dense<max_over_min, across, samples_per_lane>(col, contraction, prefetches);
  } else {
    contract_dense<any_op, across, samples_per_lane>(col, contraction, prefetches);
  }
  apply_epilogue(col, contraction);
}

template <Lanes across, int samples_per_lane>
void add_weight_grad(Columns<across> col, const LinkBlock& links, real scale, float* vector) {
  constexpr std::ptrdiff_t step = across == Lanes::instances ? lanes : 1;
  if (is_dense(links))
    return dense_weight_grad<samples_per_lane>(col, Rows(links), scale, vector + links.weight * step);
  if (is_windowed(links)) return window_weight_grad(col, samples_per_lane, links, scale, vector);
  for (int t = 0, j = 0; t < links.targets; ++t) {
    for (const int end = first_link(col, links, t + 1); j < end; ++j) {
      const int source = table_int(col, links.source_index + j);
      real sum = lit(0);
      UNROLL_FULLY for (int v = 0; v < samples_per_lane; ++v) {
        sum = hn::MulAdd(slot_at(col.vector(v), links.target + t), slot_at(col.vector(v), source), sum);
      }
      add_to_weight<across>(sum, scale, vector, link_weight(col, links, j));
    }
  }
}
