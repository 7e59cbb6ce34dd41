#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "tests/cli/program.hpp"
#include "tests/formats/scratch.hpp"
#include "tests/support/compare.hpp"

namespace fascicle::test {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;

class NoTargets : public InScratchFolder {
 protected:
  static void write_rows(const std::string& file, const std::vector<float>& values, std::size_t width,
                         std::string text = {}) {
    for (std::size_t i = 0; i < values.size(); i += width) {
      text += fmt::format("{}\n", fmt::join(std::span(values).subspan(i, width), ","));
    }
    write_file(file, text);
  }

  std::vector<float> drawn(std::size_t count, float low, float high) {
    std::vector<float> values(count);
    std::ranges::generate(values, [&] { return std::uniform_real_distribution(low, high)(random); });
    return values;
  }

  /// Rows of 12 values, in which each of three blocks is all 0 or all `high`.
  std::vector<float> blocks(float high) {
    std::vector<float> values;
    for (int block = 0; block < 3 * 200; ++block) values.insert(values.end(), 4, high * float(random() % 2));
    return values;
  }

  std::mt19937 random{1};
};

TEST_F(NoTargets, AnRbmTrainsByItsOwnRuleAndIsTestedAgainstItsInputs) {
  const std::vector<float> rows = blocks(1);
  write_rows("rows.csv", rows, 12);
  const json trained =
      json_of("train rbm:_,6 rows.csv -o m.safetensors --persistent --steps 2 --batch 5 --epochs 40 --report r");
  EXPECT_EQ(trained["trainer"], "cd");
  Batch batch(rbm(12, 6), {.device = "cpu"});
  train(batch, rows, {}, {.settings = {{"persistent", 1}, {"steps", 2}}, .epochs = 40, .batch = 5});
  const std::vector<float> parameters = batch.parameters();
  EXPECT_TRUE(same_bits(read_model("m.safetensors").parameters, parameters));

  const json tested = json_of("test m.safetensors rows.csv");
  EXPECT_NEAR(tested["mse"], trained["mse"][0], 1e-6);
  EXPECT_NEAR(tested["trivial_mse"], 0.25, 0.01);
  EXPECT_LT(tested["mse"], 0.05);
  EXPECT_EQ(json_of("run m.safetensors rows.csv --output hidden")["columns"].size(), 6);
  EXPECT_TRUE(same_bits(all_numbers("r/filters.csv").inputs, std::span(parameters).first(72)));
  EXPECT_EQ(all_numbers("r/reconstructions.csv").rows(), 2 * 16);
  EXPECT_THAT(attempt("train rbm:_,6 rows.csv -o x.json --scale standard"), ends_with_status(2, "--scale"));
  EXPECT_THAT(attempt("train rbm:9,6 rows.csv -o x.json"), ends_with_status(1, "12 columns", "9 inputs"));
}

TEST_F(NoTargets, AnAutoencoderIsScaledOnlyWhenAsked) {
  write_rows("rows.csv", blocks(100), 12, "a,b,c,d,e,f,g,h,i,j,k,l\n");
  EXPECT_THAT(succeed("train autoencoder:_,4 rows.csv -o m.json --epochs 1").err, HasSubstr("from 0 to 100"));
  EXPECT_TRUE(read_model("m.json").network.input_scaling.empty());

  const json trained =
      json_of("train autoencoder:_,4 rows.csv -o m.json --tied --scale range --split 60/20/20 --epochs 200");
  EXPECT_LT(trained["test_mse"][0], 25);
  EXPECT_EQ(json_of("plan m.json")["parameters"], 12 * 4 + 4 + 12);
  EXPECT_LT(json_of("test m.json rows.csv")["mse"], 25);
  EXPECT_EQ(json_of("run m.json rows.csv")["columns"][11], "l");
}

TEST_F(NoTargets, AHopfieldNetRecallsPatternsOfEitherKind) {
  for (const float low : {0.0F, -1.0F}) {
    std::vector<float> patterns = drawn(std::size_t{3} * 64, 0, 1);
    for (float& bit : patterns) bit = bit < 0.5F ? low : 1;
    std::vector<float> probes = patterns;
    for (std::size_t i = 0; i < probes.size(); i += 13) probes[i] = low + 1 - probes[i];
    write_rows("patterns.csv", patterns, 64);
    write_rows("probes.csv", probes, 64);
    EXPECT_EQ(json_of("train hopfield:_ patterns.csv -o m.json --report learnt")["trainer"], "hebb");
    EXPECT_EQ(json_of("test m.json patterns.csv")["recalled"], 1);
    EXPECT_EQ(json_of("test m.json probes.csv")["recalled"], 0);

    succeed("run m.json probes.csv -o settled.csv --report r");
    EXPECT_EQ(all_numbers("settled.csv").inputs, patterns);
    probes.insert(probes.end(), patterns.begin(), patterns.end());
    EXPECT_EQ(all_numbers("r/recall.csv").inputs, probes);
    const std::vector<float> lines = all_numbers("learnt/recall.csv").inputs;
    EXPECT_FALSE(same_bits(row(lines, 1, 3), patterns));
    EXPECT_TRUE(same_bits(row(lines, 2, 3), patterns));
  }
}

TEST_F(NoTargets, AMapReportsItsWinnersAndTheirDistances) {
  const std::vector<float> points = drawn(std::size_t{2} * 300, 5, 6);
  write_rows("points.csv", points, 2, "x<,y\n");
  const json trained = json_of("train kohonen:_,4x5 points.csv -o m.safetensors --gaussian --epochs 20 --report r");
  const std::vector<float> weights = read_model("m.safetensors").parameters;
  const auto apart = [&](const float* point, std::size_t neuron) {
    return std::hypot(point[0] - weights[2 * neuron], point[1] - weights[2 * neuron + 1]);
  };
  const json ran = json_of("run m.safetensors points.csv");
  EXPECT_THAT(ran["columns"], ElementsAre("winner", "distance"));
  double distances = 0;
  for (std::size_t i = 0; i < 300; ++i) {
    std::vector<float> all;
    for (std::size_t neuron = 0; neuron < 20; ++neuron) all.push_back(apart(&points[2 * i], neuron));
    EXPECT_EQ(ran["outputs"][i][0], std::ranges::min_element(all) - all.begin());
    distances += std::ranges::min(all);
  }

  const json tested = json_of("test m.safetensors points.csv -o rows.csv");
  EXPECT_NEAR(tested["quantisation_error"], distances / 300, 1e-5);
  EXPECT_NEAR(tested["mse"], trained["mse"][0], 1e-5);
  EXPECT_NEAR(tested["trivial_mse"], 2.0 / 12, 0.02);
  EXPECT_LT(tested["mse"], 0.03);
  EXPECT_THAT(read_file("rows.csv"), testing::StartsWith("winner,distance,error\n"));
  EXPECT_NEAR(all_numbers("r/u-matrix.csv").inputs.at(0), (apart(weights.data(), 1) + apart(weights.data(), 5)) / 2,
              1e-5);
  EXPECT_THAT(read_file("r/net.svg"), HasSubstr("x&#60;"));
  EXPECT_THAT(attempt("run m.safetensors points.csv --pick mean"), ends_with_status(2, "--pick"));
}

TEST_F(NoTargets, AMapOfThreeInputsIsDrawnInItsColours) {
  write_rows("colours.csv", drawn(std::size_t{3} * 100, 0, 255), 3);
  const json trained = json_of("train kohonen:3,6 colours.csv -o m.safetensors --epochs 5 --scale standard --report r");
  EXPECT_TRUE(same_bits(all_numbers("r/map.csv").inputs, read_model("m.safetensors").parameters));
  EXPECT_EQ(DataReader("r/map.png", {.inputs_only = true}).info().image.value()[2], 3);
  const json tested = json_of("test m.safetensors colours.csv");
  EXPECT_NEAR(tested["trivial_mse"], 3, 1e-3);
  EXPECT_NEAR(tested["mse"], trained["mse"][0], 1e-4);
}

TEST_F(NoTargets, WhatIsReplacedLeftOutOrNoStateIsNamed) {
  write_rows("signs.csv", {1, -1, 1, -1}, 4);
  write_rows("bits.csv", {1, 0, 1, 0}, 4);
  EXPECT_THAT(succeed("train hopfield:_ bits.csv -o bits.json").err, HasSubstr("became the net's states"));
  succeed("train hopfield:_ signs.csv -o net.json");
  EXPECT_THAT(succeed("test net.json bits.csv").err, HasSubstr("the value 0, but the net's states are -1 and 1"));
  EXPECT_THAT(succeed("train net.json signs.csv -o again.json").err, HasSubstr("replaces the net's weights"));
  EXPECT_THAT(succeed("train kohonen:3,2 signs.csv --epochs 1 -o map.json").err, HasSubstr("last column"));
}

TEST_F(NoTargets, APickedInstanceHasItsOwnNoise) {
  write_rows("rows.csv", {0.1F, 0.9F, 0.7F, 0.2F}, 2);
  write_file("noise.ann", "noise w1,3 = 2\n");
  succeed("convert autoencoder:2,2 three.safetensors --instances 3");
  const std::string command = "test three.safetensors rows.csv --faults noise.ann --pick ";
  EXPECT_NEAR(json_of(command + "2")["mse"].get<double>(), json_of(command + "all")["mse"][2].get<double>(), 1e-6);
  EXPECT_THAT(attempt("convert three.safetensors noise.ann --faults noise.ann"), ends_with_status(2, "--faults"));
}

}  // namespace
}  // namespace fascicle::test
