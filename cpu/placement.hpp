#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/ir/placement.hpp"

namespace fascicle::cpu {

/// The constants that choose among the CPU's loops. They change the speed and the order of summation, but never what
/// is computed. None depends on the number of threads, so neither do the results.
///
/// "Work" is the multiply-adds of one sample.
struct Tuning {
  std::int64_t workspace_floats = std::int64_t{10} << 20U;  ///< the most for each thread
  std::int64_t cache_floats = std::int64_t{1} << 18U;       ///< a convolution's activations should stay within this

  // Whether instances are interleaved, so that a SIMD lane takes an instance.
  std::size_t min_lane_tenths = 7;             ///< the share of the lanes that must hold an instance
  int max_weights_idle_lanes = 1024;           ///< a network this small is interleaved with more idle lanes too
  std::size_t max_narrow_links = 1024;         ///< a dense link group up to this size counts as narrow
  int max_interleaved_weights_narrow = 16384;  ///< in a mostly dense network whose link groups are all narrow
  int max_interleaved_weights_wide = 4096;     ///< in any other mostly dense network

  // Whether lanes go across samples or neurons.
  int min_sample_lanes = 4;  ///< samples must fill half a vector, which counts as at least so wide

  // Whether dense layers run as matrix products, with lanes across neurons. Measured with AVX2 on Zen 3.
  int min_gemm_links = 2048;                  ///< in the largest dense block
  int min_gemm_work_per_slot = 16;            ///< the pass's work for each of its slots
  int min_inference_gemm_work_per_slot = 64;  ///< likewise, with no gradient and samples that fill their vectors
  int max_gemm_samples = 128;                 ///< in a microbatch; twice as many for plain SGD or large blocks
  int min_large_gemm_links = 32768;           ///< in a block that counts as large

  // How an update's samples are split into tasks.
  int wanted_tasks = 64;                   ///< enough for many threads
  int min_task_work = 200000;              ///< vector multiply-adds: a few hundred microseconds
  int max_microbatches_per_slice = 16384;  ///< a longer sum is split anyway, for its accuracy
};

/// As Backend::interleave, for the instances of all MPI ranks together.
int choose_interleave(const engine::Plan& plan, std::size_t instances, const engine::DeviceInfo& device,
                      const Tuning& tuning);

/// As Backend::place, where `args` counts the instances of all MPI ranks together.
engine::Placement choose_placement(const engine::Pass& pass, const engine::PassArgs& args,
                                   const engine::ScheduleRequest& requested, const engine::DeviceInfo& device,
                                   const Tuning& tuning);

}  // namespace fascicle::cpu
