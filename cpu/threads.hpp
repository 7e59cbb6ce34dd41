#pragma once

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>

#ifdef __SSE__
#include <xmmintrin.h>
#endif

#include "engine/ir/steps.hpp"
#include "engine/runtime/scope.hpp"

namespace fascicle::cpu {

/// Gives this thread a floating-point mode for as long as it lives. Only x86 has one that we change.
class FloatMode {
 public:
  explicit FloatMode(unsigned mode) { set(mode); }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;
  ~FloatMode() { set(before_); }

#ifdef __SSE__
  static unsigned current() { return _mm_getcsr(); }
  static void set(unsigned mode) { _mm_setcsr(mode); }
#else
  static unsigned current() { return 0; }
  static void set(unsigned /*mode*/) {}
#endif

  /// Saturated neurons produce subnormal numbers, which x86 takes a hundred times longer over. GPUs flush them too.
  static unsigned flushing_subnormals() { return current() | 0x8040U; }

 private:
  unsigned before_ = current();
};

/// Tells all threads of a launch to stop once the caller's poll has thrown, which no exception could across OpenMP.
class Cancellation {
 public:
  bool keep_going() {
    if (stopped_) return false;
    if (!engine::poll_is_due()) return true;
    try {
      const FloatMode restored(callers_mode_);  // the poll is the caller's code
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
  unsigned callers_mode_ = FloatMode::current();
  std::atomic<bool> stopped_ = false;
  std::exception_ptr cause_;
};

/// How many threads `tasks` of `work` vector operations each repay.
inline int threads_for(int allowed, std::int64_t tasks, double work) {
  const double repaid = std::min(static_cast<double>(tasks), static_cast<double>(tasks) * work / 20000);
  return static_cast<int>(std::clamp<double>(repaid, 1, allowed > 0 ? allowed : omp_get_max_threads()));
}

/// Calls `body(task, thread, cancellation)`. No task's result depends on which thread takes it.
template <typename Body>
void in_parallel(int threads, std::int64_t tasks, const Body& body) {
  Cancellation cancellation;
  if (threads == 1) {
    const FloatMode flushed(FloatMode::flushing_subnormals());
    for (std::int64_t task = 0; task < tasks && cancellation.keep_going(); ++task) body(task, 0, cancellation);
    return cancellation.finish();
  }
  const std::int64_t chunk = engine::divide_up<std::int64_t>(tasks, std::int64_t{threads} * 32);
#pragma omp parallel num_threads(threads)
  {
    const FloatMode flushed(FloatMode::flushing_subnormals());
#pragma omp for schedule(dynamic, chunk) nowait
    for (std::int64_t task = 0; task < tasks; ++task) {
      if (cancellation.keep_going()) body(task, omp_get_thread_num(), cancellation);
    }
  }
  cancellation.finish();
}

}  // namespace fascicle::cpu
