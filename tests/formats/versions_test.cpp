// A file of every version that was ever written stays readable. The samples are never written again.
#include <gmock/gmock.h>

#include <cmath>

#include "tests/formats/scratch.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/samples.hpp"

namespace fascicle::test {
namespace {

using Versions = InScratchFolder;

Model sample(const std::string& name) { return read_model(write_file(name, stored_sample(name))); }

TEST_F(Versions, EveryModelGivesItsOutput) {
  const auto sigmoid = [](double u) { return 1 / (1 + std::exp(-u)); };
  const double width = (11 - 10) * 0.5;
  const double height = 0.25 - 1;
  const double first = std::tanh(width + 2 * height + 0.1);
  const double second = sigmoid(2 * (-width + 0.5 * height - 0.2));
  const std::vector expected{sigmoid(0.5 * second - first + 0.3)};
  for (const std::string name : {"model-1.json", "model-1.safetensors", "fann-2.1.net"}) {
    EXPECT_TRUE(near(run_on_cpu(sample(name), std::vector{11.0F, 0.25F}), expected, 1e-6)) << name;
    if (name.ends_with(".net")) continue;
    EXPECT_EQ(sample(name).network.columns, (Columns{{"width", "height"}, {"kind"}, {"fig", "pear"}})) << name;
  }
}

// Output i is 3 times input 256 - i, less that input's number, through a linear neuron of slope i.
TEST_F(Versions, LongListsComeFromTheirTensors) {
  std::vector<double> expected(257);
  for (int i = 0; i < 257; ++i) expected[i] = i * 3 * (1 - (256 - i));
  EXPECT_TRUE(near(run_on_cpu(sample("long-lists-1.safetensors"), std::vector(257, 1.0F)), expected, 1e-6));
}

// The first input is clamped to 1, so the edges are 0, 1.5, 0.25 and 0.25.
TEST_F(Versions, WindowsPoolsAndSharedKernels) {
  const std::vector<double> expected{1.5, 0, 0, 1 - 0.75 * 0.25};
  EXPECT_TRUE(near(run_on_cpu(sample("windows-1.json"), std::vector{4.0F, 0.5F, 0.25F}), expected, 1e-6));
}

// Each input gives two pixels of two channels.
TEST_F(Versions, ATransposedConvolutionWithItsOwnKernelAndAFigure) {
  const Model model = sample("transposed-2.json");
  EXPECT_THAT(run_on_cpu(model, std::vector{1.0F, 10.0F}), testing::ElementsAre(1, 102, 3, 104, 10, 120, 30, 140));
  EXPECT_EQ(model.network.columns, (Columns{.canvas = {1, 2}, .figure = 2}));
  EXPECT_THAT(model.network.views()[0].shape, testing::ElementsAre(1, 1, 2, 2));
  EXPECT_THAT(model.network.weighted_links()[3], testing::ElementsAre(1, 6));
}

// Instance i has its one weight stuck at i.
TEST_F(Versions, FaultsComeFromTheirTensor) {
  std::vector<double> expected(257);
  for (int i = 0; i < 257; ++i) expected[i] = 2 * i;
  EXPECT_TRUE(near(run_on_cpu(sample("faults-1.safetensors"), std::vector{2.0F}), expected, 1e-6));
}

// 129 instances of y(t) = x(t) + 10 x(t - 1), with both weights stuck at their negatives. The file has a checksum.
TEST_F(Versions, FaultsSelectTheirWeightAndTheChecksumHolds) {
  Model model = sample("checksum-1.safetensors");
  model.parameters.assign(model.parameters.size(), 0);
  std::vector<float> expected;
  for (int i = 0; i < 129; ++i) expected.insert(expected.end(), {-1, -10});
  EXPECT_EQ(run_on_cpu(model, std::vector{1.0F, 0.0F}), expected);
  std::string damaged(stored_sample("checksum-1.safetensors"));
  damaged.back() ^= 1;
  EXPECT_THROW(std::ignore = read_model(write_file("damaged.safetensors", damaged)), Error);
}

TEST_F(Versions, AnEncodingTakesRawRows) {
  const Model model = sample("encodings-2.json");
  write_file("d.csv", "soil,plot size,fenced\nclay,3,false\n7,NA,\n,1,true\n");
  const Data data = DataReader("d.csv", {.inputs_only = true, .columns = model.network.columns}).read();
  EXPECT_EQ(run_on_cpu(model, data.input_view()), (std::vector<float>{203, 1112.5, 1401}));
  const std::string wider = replaced(std::string(stored_sample("encodings-2.json")), "\"7\",", "\"7\", \"8\",");
  EXPECT_THROW(std::ignore = read_model(write_file("wider.json", wider)), Error);
}

TEST_F(Versions, AFannNetworkIsKnownUnderAnyName) {
  EXPECT_EQ(read_model(write_file("brain.dat", stored_sample("fann-2.1.net"))).network, sample("fann-2.1.net").network);
}

// For the inputs 1 and 2, the potentials are 5.5 and 11.
TEST_F(Versions, FormulasGiveTheirOutputsAndNeedVersion2) {
  const double keep = 1 / (1 + std::exp(-1));
  const std::vector expected{(1 - keep) * 4, (1 - keep) * 20.5, (1 - keep * keep) * 4, (1 - keep * keep) * 20.5};
  for (const std::string name : {"formulas-2.json", "formulas-2.safetensors"})
    EXPECT_TRUE(near(run_on_cpu(sample(name), std::vector{1.0F, 2.0F, 1.0F, 2.0F}), expected, 1e-6)) << name;
  write_model("again.json", sample("formulas-2.safetensors"));
  EXPECT_EQ(read_model("again.json").network, sample("formulas-2.json").network);
  EXPECT_THAT(read_file("again.json"), testing::HasSubstr("\"fascicle\": 2"));
  for (const std::string name : {"lost.net", "lost.ann"})
    EXPECT_THAT([&] { write_model(name, sample("formulas-2.json")); }, fails_saying("formulas"));
}

// Two instances, y = x and y = 3 x, with the residuals 1 to 9.
TEST_F(Versions, AnEnsembleHasItsIntervals) {
  const Model model = sample("ensemble-1.safetensors");
  EXPECT_TRUE(model.ensemble);
  EXPECT_EQ(run_on_cpu(model, std::vector{2.0F}), (std::vector<float>{2, 6}));
  EXPECT_THAT(interval_radii(model, 0.9), testing::ElementsAre(9));
  EXPECT_THAT(interval_radii(model, 0.51), testing::ElementsAre(6));
  EXPECT_THAT([&] { std::ignore = interval_radii(model, 0.95); }, fails_saying("at most 9 / 10"));
}

TEST_F(Versions, AnAnnFileGivesItsOutput) {
  const double third = 1 / (1 + std::exp(-1.5 * (0.2 * 0.5 - 0.75 * 2 - 1)));
  const double fourth = (0.5 + 0.25 + 2) / 4;
  const std::vector expected{std::tanh(0.7 * third - 0.6 * fourth + 0.2 + 0.3 * 0.5 + 0.1)};
  EXPECT_TRUE(near(run_on_cpu(sample("network-1.ann"), std::vector{0.5F, 2.0F}), expected, 1e-6));
  EXPECT_EQ(sample("network-1.ann").options->epochs, 10000);
}

// 10 epochs of rprop on XOR.
TEST_F(Versions, ACheckpointIsRestored) {
  const Model saved = sample("checkpoint-1.safetensors");
  const Data data{{2, 1}, {0, 0, 0, 1, 1, 0, 1, 1}, {0, 1, 1, 0}};
  Batch resumed = load(saved, {.device = "cpu"});
  Trainer trainer(resumed, data.input_view(), data.target_view(), {.epochs = 10});
  trainer.restore(saved.training.value());
  EXPECT_NEAR(trainer.run().mse[1], 0.228575, 1e-6);
  EXPECT_EQ(trainer.state().arrays.at("step"), saved.training->arrays.at("step"));
  EXPECT_EQ(resumed.parameters(), saved.parameters);
  EXPECT_EQ(saved.notes.at("--seed"), "1");
}

}  // namespace
}  // namespace fascicle::test
