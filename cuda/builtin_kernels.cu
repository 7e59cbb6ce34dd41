#include <map>

#include "builtin_kernels.h"
#include "cuda/device_code.hpp"

const void* fascicle::cuda::builtin_kernel(const std::string& name) {
#define ENTRY(kernel) {#kernel, reinterpret_cast<const void*>(&kernel)}
  static const std::map<std::string, const void*> kernels{ENTRY(move_kernel),          ENTRY(compare_kernel),
                                                          ENTRY(softmax_kernel),       ENTRY(share_kernel),
                                                          ENTRY(listed_kernel),        ENTRY(dense_columns_kernel),
                                                          ENTRY(dense_neurons_kernel), ENTRY(outer_kernel),
                                                          ENTRY(outer_samples_kernel), ENTRY(tally_kernel),
                                                          ENTRY(add_slices_kernel),    ENTRY(map_kernel),
                                                          ENTRY(choose_kernel),        ENTRY(relax_kernel),
                                                          ENTRY(patches_kernel),       ENTRY(change_kernel),
                                                          ENTRY(any_outer_kernel),     ENTRY(distance_neurons_kernel),
                                                          ENTRY(window_kernel),        ENTRY(any_fold_kernel),
                                                          ENTRY(wide_sum_kernel),      ENTRY(narrow_sum_kernel),
                                                          ENTRY(wide_max_min_kernel),  ENTRY(narrow_fold_kernel),
                                                          ENTRY(sheet_kernel),         ENTRY(sheet_total_kernel),
                                                          ENTRY(clear_kernel),         ENTRY(places_kernel),
                                                          ENTRY(arrange_kernel),       ENTRY(mixed_kernel),
                                                          ENTRY(quad_kernel),          ENTRY(wide_window_kernel),
                                                          ENTRY(narrow_window_kernel), ENTRY(learning_neurons_kernel)};
  return kernels.at(name);
}
