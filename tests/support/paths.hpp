#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "fascicle/fascicle.hpp"

namespace fascicle::test {

/// A way through the engine that a test asks for by name.
struct TestPath {
  std::string device;
  std::string schedule = "groups";
  std::string variant = "auto";
  std::string lanes{};  ///< the mapping that the test's sizes must bring about; empty for any

  [[nodiscard]] bool cpu() const { return device.starts_with("cpu"); }
  [[nodiscard]] bool fused() const { return schedule == "fused"; }
  /// A count that fills no vector or warp, and is large only if the lanes are to go across instances.
  [[nodiscard]] std::size_t instances() const;
  /// Likewise, for a network with no delays.
  [[nodiscard]] std::size_t samples() const;

  [[nodiscard]] Batch batch(Network network, BatchOptions options) const;
  /// Checks that the batch's last call went this way.
  void expect_taken_by(const Batch& batch) const;
  /// A gradient has no variants, and takes one sample at a time if many do not fit in a fused kernel's local memory.
  void expect_gradient_taken_by(const Batch& batch) const;
};

/// Its name in a test's name, such as cpu_avx2 or cuda_fused_local_samples.
std::ostream& operator<<(std::ostream& out, const TestPath& path);

/// The CPU and each GPU driver, left to choose their own way. FASCICLE_TEST_OPENCL may name another OpenCL device.
[[nodiscard]] std::vector<TestPath> every_device();
/// Every SIMD target, and every GPU driver under both schedules.
[[nodiscard]] std::vector<TestPath> every_path();
/// Each of those under each of these mappings; across samples also the variants of a fused kernel.
[[nodiscard]] std::vector<TestPath> every_path_across(const std::vector<std::string>& mappings);

/// Skips a path that this machine lacks, and says so.
class OnPath : public testing::TestWithParam<TestPath> {
 protected:
  void SetUp() override;
  [[nodiscard]] static const TestPath& path() { return GetParam(); }
  [[nodiscard]] static std::optional<Device> device();
};

}  // namespace fascicle::test

#define FASCICLE_TEST_ON(Suite, paths) \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(paths), testing::PrintToStringParamName())
