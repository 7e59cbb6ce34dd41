// The program on machines that lack a driver, a library or a good cache.
#include <cstdlib>
#include <fascicle/fascicle.hpp>
#include <filesystem>
#include <map>
#include <optional>

#include "tests/cli/program.hpp"
#include "tests/formats/scratch.hpp"

namespace fascicle::test {
namespace {

using testing::HasSubstr;

class Drivers : public InScratchFolder {
 protected:
  void SetUp() override {
    std::string rows;
    for (int row = 0; row < 200; ++row) rows += std::to_string(row * 0.01) + ",1\n";
    write_file("rows.csv", rows);
    set("FASCICLE_CACHE", std::filesystem::absolute("cache"));
  }

  void TearDown() override {
    for (const auto& [name, value] : before_) value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
  }

  /// For the programs that this test starts.
  void set(const std::string& name, const std::string& value) {
    const char* old = std::getenv(name.c_str());
    before_.emplace(name, old != nullptr ? std::optional<std::string>(old) : std::nullopt);
    setenv(name.c_str(), value.c_str(), 1);
  }

  /// Puts empty files ahead of the real libraries.
  void spoil(const std::vector<std::string>& libraries) {
    for (const std::string& library : libraries) write_file(library, "");
    const char* path = std::getenv("LD_LIBRARY_PATH");
    set("LD_LIBRARY_PATH", std::filesystem::current_path().string() + ':' + (path != nullptr ? path : ""));
  }

  static bool has(const std::string& name, const std::string& description = "") {
    const std::vector<Device> all = listed_devices();
    const auto found = std::ranges::find(all, name, &Device::name);
    return found != all.end() && found->description.find(description) != std::string::npos;
  }

 private:
  std::map<std::string, std::optional<std::string>> before_;
};

TEST_F(Drivers, WithNoGpuLibrariesTheCpuStillRuns) {
  spoil({"libOpenCL.so.1", "libcuda.so.1"});
  EXPECT_THAT(attempt("run mlp:2,3,1 rows.csv --device opencl"), ends_with_status(1, "no device \"opencl\""));
  EXPECT_THAT(attempt("run mlp:2,3,1 rows.csv --device cuda"), ends_with_status(1, "no device \"cuda\""));
  EXPECT_THAT(succeed("devices").out, testing::AllOf(HasSubstr("cpu"), testing::Not(HasSubstr("opencl:0"))));
}

TEST_F(Drivers, NoOpenClPlatformIsNamed) {
  if (!has("opencl:0", "Portable")) GTEST_SKIP() << "the first OpenCL device is not PoCL's";
  std::filesystem::create_directory("vendors");
  set("OCL_ICD_VENDORS", std::filesystem::absolute("vendors"));
  EXPECT_THAT(attempt("run mlp:2,3,1 rows.csv --device opencl"), ends_with_status(1, "no OpenCL platform"));
}

TEST_F(Drivers, AKernelThatFailsToBuildGivesItsLogAndText) {
  if (!has("opencl:0", "Portable")) GTEST_SKIP() << "the first OpenCL device is not PoCL's";
  set("POCL_KERNEL_CACHE", "0");
  set("POCL_EXTRA_BUILD_FLAGS", "-Dimin=42");
  EXPECT_THAT(attempt("run mlp:2,3,1 rows.csv --device opencl"),
              ends_with_status(1, "could not build a kernel", ".failed", "indexing.h"));
}

TEST_F(Drivers, WeightsTooManyForLocalMemoryStayGlobal) {
  if (!has("opencl:0")) GTEST_SKIP() << "there is no OpenCL device here";
  const std::string run = "run mlp:2,200,200,1 rows.csv --device opencl -o out.csv --variant ";
  EXPECT_THAT(attempt(run + "local"), ends_with_status(1, "local memory", "private"));
  EXPECT_EQ(json_of(run + "private")["detail"], "private");
}

TEST_F(Drivers, CudaRunsWithItsDriverAlone) {
  if (!has("cuda:0")) GTEST_SKIP() << "there is no CUDA device here";
  spoil({"libnvrtc.so.12", "libnvrtc.so.13", "libcublas.so.12", "libcublas.so.13"});
  const nlohmann::json ran = json_of("run mlp:2,1000,1000,1 rows.csv --device cuda -o out.csv");
  EXPECT_EQ(ran["schedule"], "groups");
  EXPECT_THAT(ran["detail"].get<std::string>(), HasSubstr("NVRTC is missing"));
  EXPECT_THAT(attempt("run mlp:2,3,1 rows.csv --device cuda --schedule fused"), ends_with_status(1, "NVRTC"));
}

TEST_F(Drivers, CachedKernelsAreReusedAndDamagedOnesReplaced) {
  if (!listed_devices().front().gpu) GTEST_SKIP() << "there is no GPU here";
  for (const Device& device : listed_devices()) {
    if (!device.gpu) continue;
    std::filesystem::remove_all("cache");
    const std::string run = "run mlp:2,3,1 rows.csv --schedule fused --device " + device.name;
    const std::string expected = succeed(run).out;
    const std::filesystem::path entry = *std::filesystem::directory_iterator("cache");
    const auto written = std::filesystem::last_write_time(entry);
    const std::size_t size = std::filesystem::file_size(entry);
    EXPECT_EQ(succeed(run).out, expected);
    EXPECT_EQ(std::filesystem::last_write_time(entry), written);
    std::filesystem::resize_file(entry, size - 100);
    const Outcome mending = succeed(run);
    EXPECT_EQ(mending.out, expected);
    EXPECT_THAT(mending.err, HasSubstr("was damaged"));
    EXPECT_EQ(std::filesystem::file_size(entry), size);
  }
}

TEST_F(Drivers, ProcessesShareACacheOrDoWithoutOne) {
  if (!listed_devices().front().gpu) GTEST_SKIP() << "there is no GPU here";
  for (const Device& device : listed_devices()) {
    if (!device.gpu) continue;
    const std::string run = "run mlp:2,3,1 rows.csv --schedule fused --device " + device.name;
    set("FASCICLE_CACHE", "rows.csv/cache");
    const Outcome alone = succeed(run);
    EXPECT_THAT(alone.err, HasSubstr("warning: the kernel cache rows.csv/cache cannot be written"));
    set("FASCICLE_CACHE", "cache");
    std::map<std::string, Process> racers;
    for (const std::string name : {"a", "b", "c", "d"})
      racers.emplace(name, Process(run + " >" + name + ".out 2>" + name + ".err"));
    for (const auto& [name, process] : racers) {
      EXPECT_EQ(process.wait().status, 0);
      EXPECT_EQ(read_file(name + ".out"), alone.out);
      EXPECT_THAT(read_file(name + ".err"), testing::Not(HasSubstr("warning")));
    }
  }
}

}  // namespace
}  // namespace fascicle::test
