#include "tests/cli/program.hpp"
#include "tests/formats/scratch.hpp"

namespace fascicle::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

using BenchCommand = InScratchFolder;

void expect_a_spread(const json& row, const std::string& key) {
  EXPECT_GT(row.at(key + "_lowest"), 0) << key;
  EXPECT_LE(row.at(key + "_lowest"), row.at(key)) << key;
  EXPECT_GE(row.at(key + "_highest"), row.at(key)) << key;
}

TEST_F(BenchCommand, SweepsTheInstancesOfAModel) {
  const json result = json_of("bench mlp:2,3,1 --device cpu --threads 1 --rounds 1");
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
  const json rows = json_of("bench --device cpu --instances 1 --rounds 1")["rows"];
  ASSERT_EQ(rows.size(), 6);
  EXPECT_EQ(rows[0]["model"], "table/192x8x1");
  EXPECT_EQ(rows[0]["links"], 192 + 7 * 192 * 192 + 192);
}

TEST_F(BenchCommand, TrainsOnTheUsersDataAndWritesAReport) {
  write_file("d.csv", "a,b,y\n0,1,1\n1,1,0\n1,0,1\n");
  const std::string command = "bench mlp:_,4,_ d.csv --device cpu --trainer pso --instances 2";
  EXPECT_EQ(json_of(command)["rows"][0]["samples"], 3);
  EXPECT_THAT(succeed(command + " --samples 7 --report out").err, HasSubstr("an epoch over 7 samples"));
  EXPECT_THAT(
      read_file("out/bench.csv"),
      testing::StartsWith("model,instances,samples,links,cpu_single_ms,cpu_batch_ms,cpu_single_ms_lowest,"
                          "cpu_single_ms_highest,cpu_batch_ms_lowest,cpu_batch_ms_highest\n\"mlp:_,4,_\",2,7,12,"));
  EXPECT_THAT(read_file("out/bench.svg"), HasSubstr(">cpu_single</text>"));
}

TEST_F(BenchCommand, GivesTheMedianAndTheRangeOfItsRounds) {
  const std::string command = "bench mlp:2,3,1 --device cpu --instances 4";
  const json result = json_of(command);
  EXPECT_EQ(result["rounds"], 5);
  for (const char* key : {"cpu_single_ms", "cpu_batch_ms"}) expect_a_spread(result["rows"][0], key);
  for (const char* key : {"gpu_batch_ms_lowest", "gpu_over_cpu", "gpu_over_cpu_highest", "gpu_precision"})
    EXPECT_TRUE(result["rows"][0].at(key).is_null()) << key;

  const json two = json_of(command + " --rounds 2")["rows"][0];
  EXPECT_FLOAT_EQ(two["cpu_batch_ms"], (float(two["cpu_batch_ms_lowest"]) + float(two["cpu_batch_ms_highest"])) / 2);
  EXPECT_THAT(succeed(command).out, testing::ContainsRegex(R"([0-9] \([-0-9.e]+\))"));
  EXPECT_THAT(succeed(command + " --rounds 1").out, testing::Not(HasSubstr("(")));
}

TEST_F(BenchCommand, TimesARollout) {
  const std::string command = "bench mlp:_,4,_ --environment pendulum --device cpu --instances 3 --rounds 2";
  const json result = json_of(command + " --episodes 2 --steps 7");
  EXPECT_EQ(result["environment"], "pendulum");
  EXPECT_EQ(result["episodes"], 2);
  EXPECT_EQ(result["steps"], 7);
  EXPECT_EQ(result["rows"][0]["samples"], 14);
  EXPECT_EQ(result["rows"][0]["links"], 3 * 4 + 4);
  expect_a_spread(result["rows"][0], "cpu_batch_ms");
  EXPECT_THAT(succeed(command).err, HasSubstr("a rollout of 1 episode of at most 200 steps"));
}

TEST_F(BenchCommand, CountsOnlyTheStepsThatEpisodesTake) {
  write_file("count.env", R"(steps = 50
last = 4
def reset():
    return 0
def observe(count):
    return count
def step(count, push):
    return count + 1, push, count + 1 >= last
)");
  const std::string command = "bench mlp:_,2,_ --environment count.env --device cpu --instances 2 --rounds 1";
  EXPECT_EQ(json_of(command)["rows"][0]["samples"], 4);
  EXPECT_EQ(json_of(command + " --set last=9")["rows"][0]["samples"], 9);
}

TEST_F(BenchCommand, ReportsThePrecisionThatEachDeviceUsed) {
  const std::string options = " --device cpu --instances 2 --precision bf16";
  write_file("d.csv", "a,b\n0,1\n1,1\n");
  const json used = json_of("run mlp:2,3,1 d.csv" + options)["precision"];
  const std::string command = "bench mlp:2,3,1 --samples 2 --rounds 1" + options;
  EXPECT_EQ(json_of(command)["rows"][0]["cpu_precision"], used);
  EXPECT_THAT(succeed(command).out, testing::AllOf(HasSubstr("precision"), HasSubstr(used)));
}

TEST_F(BenchCommand, TakesAnyNamedDeviceAsItsGpu) {
  const Device device = listed_devices().front().gpu ? listed_devices().front() : listed_devices()[1];
  if (device.name == "reference") GTEST_SKIP() << "there is no cuda or opencl device here";
  const std::string command = "bench mlp:2,3,1 --instances 16 --device " + device.name;
  const json result = json_of(command);
  EXPECT_EQ(result["device"], device.name);
  for (const char* key : {"gpu_batch_ms", "gpu_over_cpu"}) expect_a_spread(result["rows"][0], key);
  EXPECT_EQ(result["rows"][0]["gpu_precision"], "float32");
  EXPECT_GT(result["rows"][0]["gpu_total_ms"], 0);
  EXPECT_THAT(succeed(command).out, HasSubstr("The GPU "));

  const json row = json_of("bench mlp:_,2,_ --environment pendulum --steps 5 --instances 2 --rounds 1 --device " +
                           device.name)["rows"][0];
  const double ratio = double(row["cpu_batch_ms"]) / double(row["gpu_batch_ms"]);
  EXPECT_NEAR(row["gpu_over_cpu"], ratio, 1e-5 * ratio);
}

TEST_F(BenchCommand, RefusesWhatItCannotTime) {
  EXPECT_THAT(attempt("bench --trainer sgd"), ends_with_status(2, "sgd", "rprop"));
  EXPECT_THAT(attempt("bench --device reference"), ends_with_status(2, "--device"));
  EXPECT_THAT(attempt("bench --device cuda:99"), ends_with_status(1, "cuda:99"));
  EXPECT_THAT(attempt("bench --rounds 0"), ends_with_status(2, "--rounds"));
  EXPECT_THAT(attempt("bench --environment pendulum"), ends_with_status(2, "MODEL"));
  EXPECT_THAT(attempt("bench mlp:_,2,_ --environment pendulum --trainer pso"), ends_with_status(2, "--trainer"));
  EXPECT_THAT(attempt("bench mlp:2,1 --episodes 3"), ends_with_status(2, "needs --environment"));
}

}  // namespace
}  // namespace fascicle::test
