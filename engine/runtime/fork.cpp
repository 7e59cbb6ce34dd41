// What the library does when the process forks.

#include "engine/runtime/fork.hpp"

#include <omp.h>
#include <pthread.h>

namespace fascicle::engine {
namespace {

int forks_so_far = 0;  // written only in a new child, which has one thread

/// A child inherits GCC's record of OpenMP's worker threads but not the threads, and would wait for them forever. So
/// they are ended before a fork, and each process starts new ones in its next parallel region.
void end_worker_threads() { omp_pause_resource_all(omp_pause_soft); }

[[maybe_unused]] const int fork_handlers = pthread_atfork(end_worker_threads, nullptr, [] { ++forks_so_far; });

}  // namespace

int fork_depth() { return forks_so_far; }

}  // namespace fascicle::engine
