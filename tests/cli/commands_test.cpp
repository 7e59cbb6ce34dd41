// devices, plan, run, test and convert.
#include <fmt/format.h>

#include <thread>

#include "tests/cli/program.hpp"
#include "tests/formats/scratch.hpp"
#include "tests/support/compare.hpp"

namespace fascicle::test {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

// Instance i gives (i + 1) * (a + 10 b). The second is the best, and the last has diverged.
class Commands : public InScratchFolder {
 protected:
  Commands() {
    Network network = mlp({2, 1}, {.output_activation = "linear"});
    network.columns = {{"a", "b"}, {"y"}};
    write_model("m.safetensors", {network, {1, 10, 0, 2, 20, 0, 3, 30, 0, NAN, 0, 0}, 4, 1});
    write_file("d.csv", "b,y,a\n0,3,1\n1,21,0\n");
  }
};

TEST_F(Commands, AWrongCommandLineEndsWithTwo) {
  EXPECT_THAT(attempt(""), ends_with_status(2, "command"));
  EXPECT_THAT(attempt("run m.safetensors"), ends_with_status(2, "INPUTS"));
  for (const std::string wrong :
       {"--speed", "--instances 0", "--instances -1", "--seed 1.5", "--schedule fast", "--device tpu",
        "--precision half", "--pick 4", "--pick worst", "--activation tanhh", "-o ./d.csv"}) {
    EXPECT_THAT(attempt("run m.safetensors d.csv " + wrong), ends_with_status(2, wrong.substr(0, wrong.find(' '))));
  }
}

TEST_F(Commands, TheCpuIsAllowedBf16AndReportsFloat32) {
  const std::string run = "run m.safetensors d.csv --device cpu";
  EXPECT_EQ(succeed(run + " --precision bf16").out, succeed(run).out);
  EXPECT_EQ(json_of(run + " -o out.npy --precision bf16")["precision"], "float32");
  EXPECT_EQ(json_of("train m.safetensors d.csv --device cpu --epochs 1 -o n.json --precision bf16")["precision"],
            "float32");
}

TEST_F(Commands, AWrongModelOnTheCommandLineEndsWithTwo) {
  for (const std::string wrong :
       {"mlp:2,x,1", "mlp:2", "mpl:2,1", "mlp:_,1", "rbf:2,1", "elman:2,1", "kohonen:3,2x2x2", "cnn:4x4,c2k5,1",
        "mlp:2,1 --tied", "mlp:2,1 --matlab", "mlp:2,2,1 --activation relu,tanh,relu", "rbm:2,1 --activation tanh",
        "m.safetensors --activation tanh"}) {
    EXPECT_THAT(attempt("plan " + wrong), ends_with_status(2, wrong.substr(0, wrong.find_first_of(": "))));
  }
  EXPECT_THAT(attempt("convert m.safetensors m.h5"), ends_with_status(2, "m.h5", ".safetensors"));
}

TEST_F(Commands, AnyOtherFailureEndsWithOneAndHarmsNoFile) {
  write_file("out.csv", "earlier");
  write_file("bad.csv", "a,b\n1,2\n3,x\n");
  EXPECT_THAT(attempt("run m.safetensors bad.csv -o out.csv"), ends_with_status(1, "bad.csv, line 3", "\"x\""));
  EXPECT_THAT(attempt("run m.safetensors d.csv -o out.csv --device cuda:99"), ends_with_status(1, "cuda"));
  EXPECT_THAT(attempt("run m.safetensors d.csv -o out.csv --pick 3"), ends_with_status(1, "diverged"));
  EXPECT_THAT(attempt("run mlp:3,2000,2000 d.csv -o out.csv --instances 2000000000 --pick mean"),
              ends_with_status(1, "bytes"));
  EXPECT_THAT(attempt("run m.safetensors d.csv >/dev/full"), ends_with_status(1, "standard output"));
  EXPECT_THAT(attempt("plan m.safetensors >/dev/full"), ends_with_status(1, "standard output"));
  EXPECT_EQ(read_file("out.csv"), "earlier");
  EXPECT_THAT(files_here(), ElementsAre("bad.csv", "d.csv", "m.safetensors", "out.csv"));
}

TEST_F(Commands, DevicesIncludeTheCpu) {
  EXPECT_THAT(succeed("devices").out, HasSubstr("\ncpu "));
  EXPECT_THAT(listed_devices(), testing::Contains(testing::Field(&Device::name, "cpu")));
}

TEST_F(Commands, PlanListsTheLinkGroups) {
  const json plan = json_of("plan elman:8,32,4");
  EXPECT_EQ(plan["neurons"], 44);
  EXPECT_EQ(plan["links"], 1408);
  EXPECT_EQ(plan["parameters"], 1444);
  ASSERT_EQ(plan["groups"].size(), 2);
  EXPECT_EQ(plan["groups"][0]["links"], 1280);
  EXPECT_EQ(plan["groups"][0]["neurons"], 32);
}

TEST_F(Commands, NamesStayTextInTheGraph) {
  const std::string name = "\"]; \\N &lt;";
  write_model("odd.json",
              {{.neurons = {{name, 1}, {"y", 1}}, .links = {{name, "y"}}, .inputs = {name}, .outputs = {"y"}}});
  succeed("plan odd.json --dot plan.dot");
  EXPECT_THAT(read_file("plan.dot"), HasSubstr(R"(label="\"]; \\N &amp;lt;\n1 neuron"])"));
}

TEST_F(Commands, RunPicks) {
  const Outcome best = succeed("run m.safetensors d.csv");
  EXPECT_EQ(best.out, "y\n2\n20\n");
  EXPECT_THAT(best.err, HasSubstr("ran on cpu"));
  EXPECT_EQ(succeed("run m.safetensors - --pick 2 <d.csv").out, "y\n3\n30\n");
  EXPECT_EQ(succeed("run m.safetensors d.csv --quiet").err, "");
  const Outcome mean = succeed("run m.safetensors d.csv --pick mean");
  EXPECT_EQ(mean.out, "y\n2\n20\n");
  EXPECT_THAT(mean.err, HasSubstr("leaves out 1"));
  EXPECT_THAT(succeed("run m.safetensors d.csv --pick all").out,
              StartsWith("instance,y\n0,1\n0,10\n1,2\n1,20\n2,3\n2,30\n3,"));
  EXPECT_EQ(succeed("run m.safetensors d.csv --pick all --instances 1").out, "instance,y\n0,2\n0,20\n");
}

TEST_F(Commands, RunReportsWhatRan) {
  const json result = json_of("run m.safetensors d.csv --device reference");
  EXPECT_EQ(result["device"], "reference");
  EXPECT_EQ(result["outputs"], json::parse("[[2], [20]]"));
  EXPECT_EQ(json_of("run m.safetensors d.csv -o out.npy")["schedule"], "groups");
  EXPECT_THAT(all_numbers("out.npy").inputs, ElementsAre(2, 20));
}

TEST_F(Commands, RunReadsAnyGroupOfAShortForm) {
  succeed(
      "run mlp:_,3,4,1 d.csv --activation tanh,ramp:low=-2,high=2,linear --output hidden2 --seed 5 -o out.csv --report "
      "r");
  Network network = mlp({3, 3, 4, 1}, {{"tanh", {"ramp", {{"low", -2}, {"high", 2}}}, "linear"}});
  network.outputs = {"hidden2"};
  EXPECT_TRUE(same_bits(all_numbers("out.csv").inputs,
                        Batch(network, {.seed = 5, .device = "cpu"}).run(all_numbers("d.csv").inputs)));
  EXPECT_THAT(read_file("r/outputs.csv"), StartsWith("row,hidden2_0,hidden2_1"));
  EXPECT_THAT(read_file("r/outputs.svg"), HasSubstr(">hidden2_3</text>"));
}

TEST_F(Commands, StateAndOrderLastFromChunkToChunk) {
  constexpr std::size_t instances = 70;
  constexpr std::size_t rows = 1000;  // with 64 outputs, more than are computed at a time
  std::vector<float> inputs(rows);
  for (std::size_t row = 0; row < rows; ++row) inputs[row] = float(row % 7);
  write_file("series.csv", fmt::to_string(fmt::join(inputs, "\n")));
  succeed(fmt::format("run elman:1,2,64 series.csv --instances {} --pick all -o out.npy", instances));
  std::vector<float> outputs = all_numbers("out.npy").inputs;
  EXPECT_EQ(outputs.at(65 * rows * 69), 69);
  std::size_t position = 0;
  std::erase_if(outputs, [&](float) { return position++ % 65 == 0; });
  EXPECT_TRUE(near(outputs, widened(Batch(elman({1, 2, 64}), {.instances = instances, .device = "cpu"}).run(inputs))));
}

TEST_F(Commands, TestGivesTheErrorBesideTheTrivialOne) {
  const json result = json_of("test m.safetensors d.csv -o rows.csv");
  EXPECT_EQ(result["mse"], 1);
  EXPECT_EQ(result["trivial_mse"], 81);
  EXPECT_FALSE(result.contains("accuracy"));
  EXPECT_EQ(read_file("rows.csv"), "target_y,y,error\n3,2,1\n21,20,1\n");
  EXPECT_EQ(json_of("test m.safetensors d.csv --pick all")["mse"], json::parse("[62.5, 1, 40.5, null]"));
  EXPECT_THAT(succeed("test m.safetensors d.csv").out, testing::ContainsRegex("trivial: the mean +81"));
}

TEST_F(Commands, ClassesAreNamedAndMeasured) {
  Network network = mlp({1, 1}, {.output_activation = "linear"}).with_parameters({1, 0});
  network.columns = {{"x"}, {"kind"}, {"no", "yes, really"}};
  write_model("c.json", {network});
  write_file("c.csv", "x,kind\n0.75,\"yes, really\"\n0.25,\"yes, really\"\n0.375,no\n0,no\n0.125,no\n");
  EXPECT_THAT(succeed("run c.json c.csv").out,
              StartsWith("class,no,\"yes, really\"\n\"yes, really\",0.25,0.75\nno,0.75,0.25\n"));
  const json result = json_of("test c.json c.csv -o rows.csv");
  EXPECT_EQ(result["accuracy"], 0.8);
  EXPECT_EQ(result["trivial_accuracy"], 0.6);
  EXPECT_EQ(result["sensitivity"], 0.5);
  EXPECT_EQ(result["precision"], 1);
  EXPECT_EQ(result["product_precision"], "float32");
  EXPECT_NEAR(result["auc"], 5.0 / 6, 1e-6);
  EXPECT_THAT(read_file("rows.csv"), HasSubstr("\nno,no,1,0,0\n"));
  write_file("signed.csv", "x,kind\n0.25,1\n-0.25,-1\n");
  network.columns.classes.clear();
  write_model("c.json", {network});
  EXPECT_EQ(json_of("test c.json signed.csv")["accuracy"], 1);
}

TEST_F(Commands, ConvertPicks) {
  const auto outputs_after = [](const std::string& file, const std::string& pick) {
    succeed(fmt::format("convert m.safetensors {} --pick {}", file, pick));
    return run_on_cpu(read_model(file), std::vector{1.0F, 0.5F});
  };
  EXPECT_THAT(outputs_after("one.net", "best"), ElementsAre(12));
  EXPECT_THAT(outputs_after("one.json", "2"), ElementsAre(18));
  EXPECT_THAT(outputs_after("mean.json", "mean"), ElementsAre(testing::FloatEq(12)));
  EXPECT_THAT(outputs_after("mean.net", "mean"), ElementsAre(testing::FloatEq(12)));
  EXPECT_EQ(outputs_after("all.safetensors", "all").size(), 4);
  EXPECT_THAT(attempt("convert m.safetensors all.json --pick all"), ends_with_status(1, "4 instances"));
  EXPECT_THAT(attempt("convert m.safetensors m.safetensors"), ends_with_status(2, "overwrite"));
  EXPECT_THAT(attempt("convert elman:1,2,1 elman.net"), ends_with_status(1, "delay"));
  EXPECT_EQ(json_of("convert mlp:2,3,1 new.safetensors --instances 9")["instances"], 9);
}

TEST_F(Commands, ConvertReplacesAModelOnlyIfNothingIsLost) {
  succeed("train mlp:_,1 d.csv --target y --epochs 1 -o one.safetensors --checkpoint c.safetensors");
  const std::string model = read_file("m.safetensors");
  const std::string checkpoint = read_file("c.safetensors");
  for (const std::string count : {"1", "3", "9"}) {
    EXPECT_THAT(attempt("convert m.safetensors ./m.safetensors --instances " + count),
                ends_with_status(2, "overwrite", "its 4 instances"));
  }
  for (const std::string pick : {"", "--pick all"})
    EXPECT_THAT(attempt("convert c.safetensors c.safetensors " + pick), ends_with_status(2, "training state"));
  succeed("convert m.safetensors m.safetensors --instances 4");
  EXPECT_EQ(read_file("m.safetensors"), model);
  EXPECT_EQ(read_file("c.safetensors"), checkpoint);

  Model noted = read_model("one.safetensors");
  noted.notes["author"] = "me";
  write_model("one.safetensors", noted);
  succeed("convert one.safetensors one.safetensors --instances 3");
  EXPECT_EQ(read_model("one.safetensors").notes, noted.notes);
}

TEST_F(Commands, SvgTextHasOnlyCharactersThatXmlAllows) {
  for (const auto& [name, shown] : {std::pair<std::string, std::string>("\uFFFF\uFFFE\x01", "\uFFFD\uFFFD "),
                                    {"\U0010FFFF\uD7FF", "\U0010FFFF\uD7FF"}}) {
    write_file("u.csv", "a,y" + name + "z\n1,2\n2,3\n");
    succeed("train mlp:_,1 u.csv --epochs 1 -o u.safetensors");
    succeed("run u.safetensors u.csv --report r");
    EXPECT_THAT(read_file("r/outputs.svg"), HasSubstr(">y" + shown + "z<"));
  }
}

TEST_F(Commands, WhatCannotFitInMemoryIsCappedOrRefused) {
  const std::string limit = "prlimit --as=4000000000";
  if (Process("--version", limit).wait().status != 0)
    GTEST_SKIP() << "the program cannot start under a limit on its address space, as with a sanitizer";
  const std::string train = "train mlp:2,64,1 d.csv -o o.json --instances 20000 --epochs 1 --device cpu";
  if (std::thread::hardware_concurrency() <= 16) {
    EXPECT_THAT(Process(train + " --threads 5000", limit).wait(), ends_with_status(0));
    EXPECT_THAT(Process(train, "env OMP_NUM_THREADS=5000 " + limit).wait(), ends_with_status(0));
  }
  const Outcome huge = Process("plan mlp:2,100000000,1", limit).wait();
  EXPECT_THAT(huge, ends_with_status(1, "not enough memory", "100000003 neurons"));
  EXPECT_LT(huge.peak_memory, 200e6);
}

TEST_F(Commands, TestsATrainedFannNetworkOnEveryDevice) {
  FASCICLE_NEEDS_TEST_DATA();
  const std::string command = fmt::format(
      "test '{0}/cases/fann/trained-thyroid.net' '{0}/data/fann/thyroid.test.gz' --device ", test_data().string());
  const json expected = json_of(command + "reference");
  EXPECT_LT(expected["mse"], expected["trivial_mse"]);
  for (const Device& device : listed_devices()) {
    const json result = json_of(command + device.name);
    EXPECT_EQ(result["device"], device.name);
    EXPECT_NEAR(result["mse"], expected["mse"], 1e-6);
  }
}

}  // namespace
}  // namespace fascicle::test
