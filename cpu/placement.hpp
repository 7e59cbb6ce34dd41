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
  int min_sample_lanes = 4;         ///< samples must fill half a vector, which counts as at least so wide
  int min_wide_links = 8192;        ///< a dense block of this size fills the lanes with its own neurons
  int min_wide_work_per_slot = 16;  ///< if the pass has so much work for each activation
  int max_wide_samples = 64;        ///< samples that such a block takes at once; twice as many for plain descent

  // How an update's samples are split into tasks.
  int wanted_tasks = 64;                   ///< enough for many threads
  int min_task_work = 200000;              ///< vector multiply-adds: a few hundred microseconds
  int max_microbatches_per_slice = 16384;  ///< a longer sum is split anyway, for its accuracy
};

/// As Backend::interleave, for all the instances of a job.
int choose_interleave(const engine::Plan& plan, std::size_t instances, const engine::DeviceInfo& device,
                      const Tuning& tuning);

/// As Backend::place, for a job that has all its instances.
engine::Placement choose_placement(const engine::Pass& pass, const engine::PassArgs& args,
                                   const engine::ScheduleRequest& requested, const engine::DeviceInfo& device,
                                   const Tuning& tuning);

}  // namespace fascicle::cpu
