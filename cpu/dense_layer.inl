// Dense sums and their weight gradients with lanes across neurons, where the activations are a matrix [sample][slot].
// Several samples make a matrix product, and one sample a matrix-vector product. The unit's team of threads divides the
// outputs, so one thread computes each sum, in the same order for any number of threads.

/// A unit's threads, and their room for packing: `packed_floats` for each.
struct DenseTeam {
  Team team;
  float* packed;

  void multiply(const Product& product) const {
    const double work = 1.0 * product.rows * product.columns * product.inner / lanes;
    team.divide(product.columns, product_granule, work, [&](int first, int end, std::ptrdiff_t rank) HWY_ATTR {
      HWY_NAMESPACE::multiply(product, first, end, packed + rank * packed_floats);
    });
  }
};

/// Y[s][t] = epilogue(bias[t] + sum_k X[s][k] W[t][k]): s is a sample, t a target and k a source.
template <Lanes across>
void gemm_layer(Columns<across> col, const Contraction& contraction, int samples, DenseTeam threads) {
  const LinkBlock& links = contraction.links;
  threads.multiply({.rows = samples,
                    .columns = links.targets,
                    .inner = links.sources,
                    .a = {col.slot(links.source), col.apart, 1},
                    .b = {col.weights + links.weight, links.source_stride, links.target_stride},
                    .c = col.slot(links.target),
                    .c_stride = col.apart,
                    .bias = contraction.bias == none ? nullptr : col.weights + contraction.bias,
                    .accumulate = contraction.accumulate != 0});
  threads.team.divide(samples, 1, elementwise_work * samples * links.targets / lanes,
                      [&](int first, int end, int)
                          HWY_ATTR { apply_epilogue(col.vector(first), contraction, end - first); });
}

/// dW[t][k] += scale * sum_s delta[s][t] X[s][k], or the transpose of that if the weights are stored by source.
template <Lanes across>
void gemm_weight_grad(Columns<across> col, const LinkBlock& links, int samples, float scale, float* gradient,
                      DenseTeam threads) {
  const Rows shape(links);
  threads.multiply({.rows = shape.rows,
                    .columns = shape.length,
                    .inner = samples,
                    .a = {col.slot(shape.row_slot), 1, col.apart},
                    .b = {col.slot(shape.slot), col.apart, 1},
                    .c = gradient + links.weight,
                    .c_stride = shape.length,
                    .accumulate = true,
                    .scale = scale});
}

/// As gemm_layer, for one sample.
template <Lanes across>
void team_gemv_layer(Columns<across> col, const Contraction& contraction, bool prefetches, Team team) {
  const LinkBlock& links = contraction.links;
  team.divide(links.targets, product_granule, gemv_work * links.targets * links.sources / lanes,
              [&](int first, int end, int) HWY_ATTR {
                Contraction part = contraction;
                part.links.target += first;
                part.links.targets = end - first;
                part.links.weight += first * links.target_stride;
                if (part.bias != none) part.bias += first;
                const bool contiguous = !runs_along_targets(links) || end - first == links.targets;
                contract_dense<CONTRACT_SUM, across, 1>(col, part, prefetches && contiguous);
              });
  apply_epilogue(col, contraction);
}

/// As gemm_weight_grad, for one sample.
template <Lanes across>
void team_gemv_weight_grad(Columns<across> col, const LinkBlock& links, float scale, float* gradient, Team team) {
  const Rows shape(links);
  team.divide(shape.rows, 4, gemv_work * shape.rows * shape.length / lanes, [&](int first, int end, int) HWY_ATTR {
    Rows part = shape;
    part.row_slot += first;
    part.rows = end - first;
    dense_weight_grad<1>(col, part, lit(scale), gradient + links.weight + std::ptrdiff_t{first} * shape.length);
  });
}
