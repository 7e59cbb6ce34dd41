#include "tests/support/paths.hpp"

#include <gmock/gmock.h>

#include <cstdlib>

#include "devices/devices.hpp"

namespace fascicle::test {
namespace {

std::string driver_of(const std::string& device) { return device.substr(0, device.find(':')); }
std::string target_of(const std::string& device) { return device.substr(device.find(':') + 1); }
bool has_few_lanes(const std::string& device) { return device == "cpu:portable" || device == "cpu:neon"; }

}  // namespace

std::size_t TestPath::instances() const {
  if (lanes != "instances") return has_few_lanes(device) ? 2 : 3;
  return cpu() ? 37 : 64 * open_backend(device).info().multiprocessors + 3;
}

std::size_t TestPath::samples() const {
  if (lanes == "samples") return 83;
  if (lanes == "neurons" && has_few_lanes(device)) return 1;
  return lanes == "neurons" && device == "cpu:avx2" ? 3 : 5;
}

Batch TestPath::batch(Network network, BatchOptions options) const {
  options.device = device;
  options.schedule = schedule;
  options.variant = variant;
  return Batch(std::move(network), options);
}

void TestPath::expect_taken_by(const Batch& batch) const {
  const Path taken = batch.path();
  EXPECT_EQ(driver_of(taken.device), driver_of(device));
  EXPECT_EQ(taken.schedule, schedule);
  EXPECT_THAT(taken.lanes, testing::HasSubstr(lanes));
  if (cpu() || variant != "auto") {
    EXPECT_THAT(taken.detail, testing::HasSubstr(cpu() ? target_of(device) : variant));
  }
}

void TestPath::expect_gradient_taken_by(const Batch& batch) const {
  const bool may_not_fit = fused() && lanes == "samples" && batch.network().parameter_count() > 100;
  TestPath{device, schedule, "auto", may_not_fit ? "" : lanes}.expect_taken_by(batch);
}

std::ostream& operator<<(std::ostream& out, const TestPath& path) {
  out << driver_of(path.device) << '_' << (path.device.starts_with("cpu:") ? target_of(path.device) : path.schedule);
  if (path.variant != "auto") out << '_' << path.variant;
  if (!path.lanes.empty()) out << '_' << path.lanes;
  return out;
}

std::vector<TestPath> every_device() {
  const char* chosen = std::getenv("FASCICLE_TEST_OPENCL");
  return {{"cpu", "auto"}, {"cuda", "auto"}, {chosen != nullptr ? chosen : "opencl", "auto"}};
}

std::vector<TestPath> every_path() {
  const std::string opencl = every_device().back().device;
#ifdef __aarch64__
  return {{"cpu:neon"}, {"cpu:portable"}, {"cuda"}, {"cuda", "fused"}, {opencl}, {opencl, "fused"}};
#else
  return {{"cpu:avx512"}, {"cpu:avx2"}, {"cpu:portable"}, {"cuda"}, {"cuda", "fused"}, {opencl}, {opencl, "fused"}};
#endif
}

std::vector<TestPath> every_path_across(const std::vector<std::string>& mappings) {
  std::vector<TestPath> paths;
  for (const TestPath& path : every_path()) {
    for (const std::string& lanes : mappings) {
      if (path.device == "cpu:portable" && lanes == "instances") continue;  // it may have only one lane
      if (path.fused() && lanes == "samples") {
        for (const char* variant : {"local", "private"}) paths.push_back({path.device, path.schedule, variant, lanes});
      } else {
        paths.push_back({path.device, path.schedule, path.variant, lanes});
      }
    }
  }
  return paths;
}

std::optional<Device> OnPath::device() {
  for (const Device& device : devices())
    if (device.name.starts_with(path().device)) return device;
  return std::nullopt;
}

void OnPath::SetUp() {
  const std::string& wanted = path().device;
  if (!path().cpu()) {
    if (!device()) GTEST_SKIP() << "there is no " << wanted << " device here";
  } else if (wanted.starts_with("cpu:avx")) {
    try {
      const Batch probe(mlp({1, 1}), {.device = wanted});
    } catch (const Error& error) {
      GTEST_SKIP() << error.what();
    }
  }
}

}  // namespace fascicle::test
