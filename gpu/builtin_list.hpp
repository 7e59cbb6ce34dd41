#pragma once

// X(name) for each kernel of gpu/kernels/ that needs no generated text. A back end can launch only those listed here,
// and tests/kernels_test.cpp needs a case for each.
#define FASCICLE_BUILTIN_KERNELS(X) \
  X(any_weight_grad_kernel)         \
  X(carry_kernel)                   \
  X(clear_kernel)                   \
  X(contract_vec4_kernel)           \
  X(conv_narrow_kernel)             \
  X(conv_wide_kernel)               \
  X(dense_columns_kernel)           \
  X(fitness_rank_kernel)            \
  X(gemm_any_op_kernel)             \
  X(gemm_max_min_kernel)            \
  X(gemm_narrow_kernel)             \
  X(gemm_wide_kernel)               \
  X(gemv_distance_kernel)           \
  X(gemv_kernel)                    \
  X(gemv_sgd_kernel)                \
  X(generic_contraction_kernel)     \
  X(hopfield_kernel)                \
  X(in_place_kernel)                \
  X(loss_kernel)                    \
  X(mixed_kernel)                   \
  X(move_kernel)                    \
  X(non_sum_backward_kernel)        \
  X(pack_kernel)                    \
  X(patches_kernel)                 \
  X(reduce_loss_kernel)             \
  X(reduce_slices_kernel)           \
  X(rule_kernel)                    \
  X(select_kernel)                  \
  X(softmax_kernel)                 \
  X(sparse_sum_kernel)              \
  X(weight_grad_kernel)             \
  X(weight_grad_reduce_kernel)      \
  X(weight_grad_samples_kernel)     \
  X(weight_grad_tiled_kernel)       \
  X(window_kernel)
