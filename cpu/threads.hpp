#pragma once

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>

#ifdef __SSE__
#include <xmmintrin.h>
#endif

#include "engine/scope.hpp"
#include "engine/steps.hpp"

namespace fascicle::cpu {

/// Saturated neurons breed subnormal numbers, which x86 takes a hundred times longer over. GPUs flush them too.
class FlushSubnormals {
#ifdef __SSE__
 public:
  FlushSubnormals() { _mm_setcsr(before_ | 0x8040U); }
  ~FlushSubnormals() { _mm_setcsr(before_); }

 private:
  unsigned before_ = _mm_getcsr();
#endif
};

/// Tells all threads of a launch to stop once the caller's poll has thrown, which no exception could across OpenMP.
class Watch {
 public:
  bool goes_on() {
    if (stopped_) return false;
    try {
      engine::poll();
    } catch (...) {
      cause_ = std::current_exception();
      stopped_ = true;
    }
    return !stopped_;
  }

  void finish() const {
    if (cause_) std::rethrow_exception(cause_);
  }

 private:
  std::atomic<bool> stopped_ = false;
  std::exception_ptr cause_;
};

/// How many threads `tasks` of `work` vector operations each repay.
inline int threads_for(int allowed, std::int64_t tasks, double work) {
  const double repaid = std::min(static_cast<double>(tasks), static_cast<double>(tasks) * work / 20000);
  return static_cast<int>(std::clamp<double>(repaid, 1, allowed > 0 ? allowed : omp_get_max_threads()));
}

/// Calls `body(task, thread, watch)`. No task's result depends on which thread takes it.
template <typename Body>
void in_parallel(int threads, std::int64_t tasks, const Body& body) {
  Watch watch;
  if (threads == 1) {
    [[maybe_unused]] const FlushSubnormals flushed;
    for (std::int64_t task = 0; task < tasks && watch.goes_on(); ++task) body(task, 0, watch);
    return watch.finish();
  }
  const std::int64_t chunk = engine::divide_up<std::int64_t>(tasks, std::int64_t{threads} * 32);
#pragma omp parallel num_threads(threads)
  {
    [[maybe_unused]] const FlushSubnormals flushed;
#pragma omp for schedule(dynamic, chunk) nowait
    for (std::int64_t task = 0; task < tasks; ++task) {
      if (watch.goes_on()) body(task, omp_get_thread_num(), watch);
    }
  }
  watch.finish();
}

}  // namespace fascicle::cpu
