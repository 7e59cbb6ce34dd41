#pragma once

#include <cstddef>
#include <map>
#include <string_view>
#include <utility>

namespace fascicle::gpu {

/// While it exists, it counts the built-in kernels, direct convolutions and BLAS products that this thread launches, so
/// that a test can tell which code gave its results. It misses the launches that a CUDA graph replays, but a first call
/// is never a replay.
class LaunchLog {
 public:
  static constexpr std::string_view library_product = "library product";  ///< forward or backward
  static constexpr std::string_view library_weight_gradient = "library weight gradient";
  static constexpr std::string_view direct_convolution = "direct convolution";

  LaunchLog() : outer_(std::exchange(current, this)) {}
  LaunchLog(const LaunchLog&) = delete;
  LaunchLog& operator=(const LaunchLog&) = delete;
  ~LaunchLog() { current = outer_; }

  /// The name is not copied, so it must have static storage.
  static void note(std::string_view name) {
    if (current != nullptr && !name.empty()) ++current->launches[name];
  }

  std::map<std::string_view, std::size_t> launches;

 private:
  static inline thread_local LaunchLog* current = nullptr;
  LaunchLog* outer_;
};

}  // namespace fascicle::gpu
