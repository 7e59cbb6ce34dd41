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

/// Sets this thread's floating-point mode, and restores it at the end of the scope. It does nothing except on x86.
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

  /// Saturated neurons produce subnormal numbers, which are up to a hundred times slower on x86. GPUs flush them too.
  static unsigned flushing_subnormals() { return current() | 0x8040U; }

 private:
  unsigned before_ = current();
};

/// Stops all the threads of a launch once the caller's poll function has thrown. An exception must not leave an OpenMP
/// region, so it is kept here and `finish` rethrows it.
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

/// The most threads that may run, where a request for 0 means all.
inline int allowed_threads(int requested) { return requested > 0 ? requested : omp_get_max_threads(); }

/// How many threads work on a job, and how many the caller allows.
struct Threads {
  /// The size of the job's parallel region. GCC's OpenMP ends the threads that a region leaves out, and starting them
  /// again can take longer than a whole update. So a region keeps the size of the largest before it, and its spare
  /// threads do nothing.
  [[nodiscard]] int started() const {
    thread_local int largest = 1;
    largest = std::max(largest, busy);
    return std::min(largest, allowed);
  }

  int busy = 1;
  int allowed = 1;
};

/// The threads that are worth using for `tasks` tasks, each of `work` vector operations.
inline Threads threads_for(int requested, std::int64_t tasks, double work) {
  const double repaid = std::min(static_cast<double>(tasks), static_cast<double>(tasks) * work / 20000);
  const int allowed = allowed_threads(requested);
  return {static_cast<int>(std::clamp<double>(repaid, 1, allowed)), allowed};
}

/// Calls `body(task, thread, cancellation)` for each task, with `thread` below `threads.busy`. No task's result may
/// depend on which thread takes it.
template <typename Body>
void in_parallel(Threads threads, std::int64_t tasks, const Body& body) {
  Cancellation cancellation;
  const std::int64_t chunk = engine::divide_up<std::int64_t>(tasks, std::int64_t{threads.busy} * 32);
  std::atomic<std::int64_t> next = 0;
  const auto work = [&](int thread) {
    const FloatMode flushed(FloatMode::flushing_subnormals());
    for (std::int64_t first = next.fetch_add(chunk); first < tasks; first = next.fetch_add(chunk)) {
      for (std::int64_t task = first; task < std::min(first + chunk, tasks) && cancellation.keep_going(); ++task)
        body(task, thread, cancellation);
    }
  };
  if (threads.busy == 1) {
    work(0);
  } else {
#pragma omp parallel num_threads(threads.started())
    if (omp_get_thread_num() < threads.busy) work(omp_get_thread_num());
  }
  cancellation.finish();
}

/// The vector operations that an activation function or an update rule takes for a vector of floats, roughly.
constexpr double elementwise_work = 8;

/// A matrix-vector product waits for memory, so each of its vectors of weights counts as so many operations.
constexpr double gemv_work = 4;

/// The threads that share the large steps of one unit, when there are too few units to give each thread its own.
struct Team {
  /// Vector operations that repay one more thread in a step: some ten microseconds.
  static constexpr double min_work = 50000;

  /// Covers [0, count) with calls of `body(first, end, rank)`, on as many threads as `work` vector operations in all
  /// repay. Ranges begin at multiples of `granule` and are no shorter than it, unless `count` is. `body` must not
  /// throw.
  template <typename Body>
  void divide(int count, int granule, double work, const Body& body) const {
    if (size == 1 || work < 2 * min_work || count < 2 * granule) return body(0, count, 0);
    const std::int64_t granules = count / granule;
    const auto parts = static_cast<int>(std::min({1.0 * size, static_cast<double>(granules), work / min_work}));
    const auto start = [&](int part) {
      return part == parts ? count : static_cast<int>(granules * part / parts) * granule;
    };
    const unsigned mode = FloatMode::current();
    const Threads threads{size, allowed};
#pragma omp parallel for num_threads(threads.started()) schedule(static, 1)
    for (int part = 0; part < parts; ++part) {
      const FloatMode same(mode);
      body(start(part), start(part + 1), part);
    }
  }

  int size = 1;
  int allowed = 1;  ///< as in Threads
};

}  // namespace fascicle::cpu
