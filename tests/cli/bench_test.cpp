#include "tests/cli/program.hpp"
#include "tests/formats/scratch.hpp"

namespace fascicle::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

using BenchCommand = InScratchFolder;

TEST_F(BenchCommand, SweepsTheInstancesOfAModel) {
  const json result = json_of("bench mlp:2,3,1 --device cpu --threads 1");
  EXPECT_EQ(result["device"], "cpu");
  ASSERT_GE(result["rows"].size(), 3);
  std::size_t instances = 1;
  for (const json& row : result["rows"]) {
    EXPECT_EQ(row["model"], "mlp:2,3,1");
    EXPECT_EQ(row["instances"], std::exchange(instances, instances * 16));
    EXPECT_EQ(row["neurons"], 6);
    EXPECT_EQ(row["links"], 9);
    EXPECT_GT(row["cpu_single_ms"], 0);
    EXPECT_GT(row["cpu_batch_ms"], 0);
    EXPECT_TRUE(row.at("gpu_batch_ms").is_null() && row.at("gpu_total_ms").is_null());
  }
}

TEST_F(BenchCommand, TimesSixNetworksWhenGivenNone) {
  const json rows = json_of("bench --device cpu --instances 1")["rows"];
  ASSERT_EQ(rows.size(), 6);
  EXPECT_EQ(rows[0]["model"], "table/192x8x1");
  EXPECT_EQ(rows[0]["links"], 192 + 7 * 192 * 192 + 192);
}

TEST_F(BenchCommand, TrainsOnTheUsersDataAndWritesAReport) {
  write_file("d.csv", "a,b,y\n0,1,1\n1,1,0\n1,0,1\n");
  const std::string command = "bench mlp:_,4,_ d.csv --device cpu --trainer pso --instances 2";
  EXPECT_EQ(json_of(command)["rows"][0]["samples"], 3);
  EXPECT_THAT(succeed(command + " --samples 7 --report out").err, HasSubstr("an epoch over 7 samples"));
  EXPECT_THAT(read_file("out/bench.csv"), HasSubstr("cpu_batch_ms\n\"mlp:_,4,_\",2,7,12,"));
  EXPECT_THAT(read_file("out/bench.svg"), HasSubstr(">cpu_single</text>"));
}

TEST_F(BenchCommand, TakesAnyNamedDeviceAsItsGpu) {
  const Device device = listed_devices().front().gpu ? listed_devices().front() : listed_devices()[1];
  if (device.name == "reference") GTEST_SKIP() << "there is no cuda or opencl device here";
  const std::string command = "bench mlp:2,3,1 --instances 16 --device " + device.name;
  const json result = json_of(command);
  EXPECT_EQ(result["device"], device.name);
  EXPECT_GT(result["rows"][0]["gpu_batch_ms"], 0);
  EXPECT_GT(result["rows"][0]["gpu_total_ms"], 0);
  EXPECT_THAT(succeed(command).out, HasSubstr("The GPU "));
}

TEST_F(BenchCommand, RefusesWhatItCannotTime) {
  EXPECT_THAT(attempt("bench --trainer sgd"), ends_with_status(2, "sgd", "rprop"));
  EXPECT_THAT(attempt("bench --device reference"), ends_with_status(2, "--device"));
  EXPECT_THAT(attempt("bench --device cuda:99"), ends_with_status(1, "cuda:99"));
}

}  // namespace
}  // namespace fascicle::test
