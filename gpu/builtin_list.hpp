#pragma once

// X(name) for each built-in kernel of gpu/kernels/. A back end can launch only those listed here, and
// tests/kernels_test.cpp needs a case for each.
#define FASCICLE_BUILTIN_KERNELS(X)  \
  X(any_weight_grad_kernel)          \
  X(carry_kernel)                    \
  X(clear_kernel)                    \
  X(contract_vec4_kernel)            \
  X(copy_best_kernel)                \
  X(copy_kernel)                     \
  X(dense_columns_kernel)            \
  X(elementwise_kernel)              \
  X(gemv_distance_kernel)            \
  X(gemv_kernel)                     \
  X(gemv_sgd_kernel)                 \
  X(generic_contraction_kernel)      \
  X(gradient_total_kernel)           \
  X(leader_kernel)                   \
  X(max_min_kernel)                  \
  X(mean_of_rows_kernel)             \
  X(merge_runs_kernel)               \
  X(mixed_kernel)                    \
  X(moments_kernel)                  \
  X(move_kernel)                     \
  X(non_sum_backward_kernel)         \
  X(non_sum_kernel)                  \
  X(pack_kernel)                     \
  X(patches_kernel)                  \
  X(pooling_kernel)                  \
  X(rank_by_counting_kernel)         \
  X(rank_by_search_kernel)           \
  X(reduce_loss_kernel)              \
  X(reduce_slices_kernel)            \
  X(round_kernel)                    \
  X(rule_kernel)                     \
  X(select_kernel)                   \
  X(settle_kernel)                   \
  X(sort_tiles_kernel)               \
  X(sparse_sum_kernel)               \
  X(take_fitness_kernel)             \
  X(update_best_kernel)              \
  X(weight_grad_kernel)              \
  X(weight_grad_samples_kernel)      \
  X(window_kernel)                   \
  FASCICLE_TILED_KERNELS(X, 128x128) \
  FASCICLE_TILED_KERNELS(X, 64x64)   \
  FASCICLE_TILED_KERNELS(X, 32x128)  \
  FASCICLE_TILED_KERNELS(X, 16x256)  \
  FASCICLE_TILED_KERNELS(X, 16x32)

// The kernels of one of FASCICLE_BLOCK_TILES.
#define FASCICLE_TILED_KERNELS(X, tile) \
  X(layer_##tile##_kernel) X(layer_##tile##_bf16_kernel) X(gradient_##tile##_kernel) X(gradient_##tile##_bf16_kernel)
