#pragma once

// X(name) for each kernel of gpu/kernels/ that needs no generated text. A back end can launch only those listed here,
// and tests/kernels_test.cpp needs a case for each.
#define FASCICLE_BUILTIN_KERNELS(X) \
  X(add_slices_kernel)              \
  X(any_fold_kernel)                \
  X(any_outer_kernel)               \
  X(arrange_kernel)                 \
  X(carry_kernel)                   \
  X(change_kernel)                  \
  X(choose_kernel)                  \
  X(clear_kernel)                   \
  X(compare_kernel)                 \
  X(dense_columns_kernel)           \
  X(dense_neurons_kernel)           \
  X(distance_neurons_kernel)        \
  X(learning_neurons_kernel)        \
  X(listed_kernel)                  \
  X(map_kernel)                     \
  X(mixed_kernel)                   \
  X(move_kernel)                    \
  X(narrow_fold_kernel)             \
  X(narrow_sum_kernel)              \
  X(narrow_window_kernel)           \
  X(outer_kernel)                   \
  X(outer_samples_kernel)           \
  X(patches_kernel)                 \
  X(places_kernel)                  \
  X(quad_kernel)                    \
  X(relax_kernel)                   \
  X(share_kernel)                   \
  X(sheet_kernel)                   \
  X(sheet_total_kernel)             \
  X(softmax_kernel)                 \
  X(tally_kernel)                   \
  X(wide_max_min_kernel)            \
  X(wide_sum_kernel)                \
  X(wide_window_kernel)             \
  X(window_kernel)
