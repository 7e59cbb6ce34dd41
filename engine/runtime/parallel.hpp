#pragma once

#include <omp.h>

#include <exception>

namespace fascicle::engine {

/// Calls `body(i)` for each i in [first, end), on up to `threads` threads, or on all if that is 0. An exception must
/// not leave an OpenMP loop, so the one with the lowest i is kept and thrown afterwards.
template <typename Body>
void for_each_index(int first, int end, int threads, const Body& body) {
  int failed = end;
  std::exception_ptr cause;
#pragma omp parallel for num_threads(threads > 0 ? threads : omp_get_max_threads()) schedule(guided)
  for (int i = first; i < end; ++i) {
    try {
      body(i);
    } catch (...) {
#pragma omp critical
      if (i < failed) failed = i, cause = std::current_exception();
    }
  }
  if (cause) std::rethrow_exception(cause);
}

}  // namespace fascicle::engine
