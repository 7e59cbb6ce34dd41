#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "tests/cli/program.hpp"
#include "tests/cli/small_files.hpp"
#include "tests/formats/scratch.hpp"
#include "tests/support/compare.hpp"

namespace fascicle::test {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;

std::vector<float> values_in(const std::string& file) { return DataReader(file, {.inputs_only = true}).read().inputs; }

class Strokes : public InScratchFolder {
 protected:
  Strokes() {
    write_strokes("train", 600, {8, 10});
    write_strokes("t10k", 90, {8, 10});
  }

  const std::string training = " train-images-idx3-ubyte --target-file train-labels-idx1-ubyte ";
  const std::string held_out = " t10k-images-idx3-ubyte --target-file t10k-labels-idx1-ubyte ";
};

TEST_F(Strokes, ACnnIsPretrainedAndThenTrainedByAdamOnTheCrossEntropy) {
  const std::string model = "cnn:8x10x1,c4k3,p2,c6k2,_";
  const std::string command = "train " + model + training + "--instances 2 --seed 5 --rate 0.02 --pretrain 1 ";
  EXPECT_EQ(json_of(command + "--epochs 6 -o m.safetensors --report r")["trainer"], "adam");
  EXPECT_GT(json_of("test m.safetensors" + held_out)["accuracy"], 0.9);
  EXPECT_EQ(all_numbers("r/kernels2.csv").rows(), 6 * 4);

  const Model saved = read_model("m.safetensors");
  const Data data = DataReader("train-images-idx3-ubyte", {.target_file = "train-labels-idx1-ubyte"}).read();
  Batch batch(saved.network, {.instances = 2, .seed = 5, .device = "cpu"});
  pretrain(batch, data.input_view(), {.settings = {{"rate", 0.02}}, .epochs = 1});
  train(batch, data.input_view(), data.target_view(),
        {.trainer = "adam", .settings = {{"rate", 0.02}}, .epochs = 6, .loss = Loss::cross_entropy});
  EXPECT_TRUE(same_bits(saved.parameters, batch.parameters()));

  succeed(command + "--epochs 2 -o part.safetensors --checkpoint c.safetensors");
  succeed(command + "--epochs 6 -o rest.safetensors --checkpoint c.safetensors --resume");
  EXPECT_TRUE(same_bits(read_model("rest.safetensors").parameters, saved.parameters));

  succeed("convert m.safetensors mean.json --pick mean");
  EXPECT_NEAR(json_of("test mean.json" + held_out)["mse"], json_of("test m.safetensors --pick mean" + held_out)["mse"],
              1e-6);
  EXPECT_THAT(json_of("plan m.safetensors")["windows"][1]["map"], ElementsAre(3, 4, 4));
  EXPECT_THAT(attempt(command + "-o x.json --init -1..1"), ends_with_status(2, "--pretrain"));
  EXPECT_THAT(attempt("train mlp:_,_" + training + "-o x.json --pretrain 1"), ends_with_status(1, "no convolution"));
  EXPECT_THAT(attempt("plan cnn:8x10x1,c4k9,3"), ends_with_status(2, "9x9", "larger than its input"));
}

/// What a group of the network gives, by the reference.
std::vector<float> group_outputs(Network network, const std::string& group, View inputs) {
  network.outputs = {group};
  return Batch(std::move(network), {.device = "reference"}).run(inputs);
}

TEST_F(Strokes, EachPretrainedConvolutionIsItsAutoencodersEncoder) {
  const std::vector<float> images = values_in("t10k-images-idx3-ubyte");
  Network network =
      cnn({8, 5, 2}, {{{{3, 2}, {2, 1}, {1, 0}}, 5}, {{{2, 2}}, 0, Pool::mean}, {{{2, 2}}, 6}}, {3}, {{"tanh"}});
  network.input_scaling.assign(80, {.centre = 0.2F, .factor = 2});
  Batch batch(network, {.instances = 3, .device = "cpu"});
  const Network before = network.with_parameters(batch.parameters(2));
  const std::vector<Pretrained> learnt =
      pretrain(batch, images, {.settings = {{"rate", 0.02}}, .epochs = 8, .batch = 5});
  const Network after = network.with_parameters(batch.parameters(2));

  ASSERT_THAT(learnt, ElementsAre(testing::Field(&Pretrained::entry, 0), testing::Field(&Pretrained::entry, 2)));
  EXPECT_EQ(after.links[3], before.links[3]);
  for (const auto& [entry, autoencoder, parameters] : learnt) {
    const Links& links = network.links[entry];
    const Neurons& source = network.group(links.from);
    const std::vector<float> maps = group_outputs(after, links.from, images);
    const View patches = patches_of(maps, {source.grid, source.size / source.grid[0] / source.grid[1], *links.window});
    const std::span<const float> own = row(parameters, 2, 3);
    const Network coder = autoencoder.with_parameters({own.begin(), own.end()});
    EXPECT_TRUE(near(group_outputs(after, links.to, images), widened(group_outputs(coder, "hidden", patches))));
    EXPECT_LT(Batch(coder, {.device = "cpu"}).loss(patches, patches)[0],
              Batch(autoencoder, {.device = "cpu"}).loss(patches, patches)[0] / 2);
  }
}

TEST_F(Strokes, AConvolutionalAutoencoderPretrainsKernels) {
  const std::vector<float> images = values_in("t10k-images-idx3-ubyte");
  const Network network = cnn({8, 5, 2}, {{{{3, 2}, {2, 1}, {1, 0}}, 5}, {{{2, 2}}, 6}}, {3});
  for (const Autoencoder kind : {Autoencoder::plain, Autoencoder::denoising, Autoencoder::winners}) {
    Batch batch(network, {.instances = 2, .device = "cpu"});
    const std::vector<Pretrained> learnt =
        pretrain(batch, images, {.settings = {{"rate", 0.01}}, .epochs = 5, .batch = 5}, {}, kind);
    const Network after = network.with_parameters(batch.parameters(1));
    ASSERT_EQ(learnt.size(), 2);
    for (const auto& [entry, autoencoder, parameters] : learnt) {
      const std::vector<float> maps = group_outputs(after, network.links[entry].from, images);
      const std::span<const float> own = row(parameters, 1, 2);
      const Network coder = autoencoder.with_parameters({own.begin(), own.end()});
      std::vector<double> expected = widened(group_outputs(after, network.links[entry].to, images));
      const Neurons& code = coder.neurons[1];
      const std::vector<double> dense = expected;
      for (std::size_t i = 0; kind == Autoencoder::winners && i < dense.size(); ++i) {
        for (std::size_t k = i % code.channels(); k < code.size; k += code.channels())
          expected[i] = dense[i - i % code.size + k] > dense[i] ? 0 : expected[i];
      }
      EXPECT_TRUE(near(group_outputs(coder, code.name, maps), expected));
      EXPECT_LT(Batch(coder, {.device = "cpu"}).loss(maps, maps)[0],
                Batch(autoencoder, {.device = "cpu"}).loss(maps, maps)[0] * 0.8);
    }
  }
}

TEST_F(Strokes, AConvolutionalAutoencoderHasAShortForm) {
  const std::string command = "train autoencoder:8x10,c4k3s2,c6k2,winners train-images-idx3-ubyte --epochs 3 ";
  const json trained = json_of(command + "--corruption 0.1 --augment -o a.json --report r");
  EXPECT_NEAR(json_of("test a.json train-images-idx3-ubyte")["mse"], trained["mse"][0], 1e-6);
  EXPECT_EQ(all_numbers("r/kernels3.csv").rows(), 6 * 4);
  EXPECT_EQ(json_of("plan a.json")["parameters"], 2 * (4 * 9 + 6 * 4 * 4) + 4 + 6 + 4 + 1);
  EXPECT_EQ(json_of("plan autoencoder:8x10,c4k3 --tied")["parameters"], 4 * 9 + 4 + 1);
  EXPECT_THAT(attempt("plan autoencoder:8x10,c4k3,p2"), ends_with_status(2, "pooling", "stride"));
  EXPECT_THAT(attempt("plan autoencoder:8x10,c4k3,7"), ends_with_status(2, "only convolutions"));
  EXPECT_THAT(attempt("train mlp:_,_" + training + "--augment -o x.json"), ends_with_status(2, "whole images"));
}

TEST_F(Strokes, PretrainingSkipsFrozenKernelsAndCanBeStopped) {
  const std::vector<float> images = values_in("t10k-images-idx3-ubyte");
  const MapLayer layer{{{3, 3}}, 2};
  Network network = cnn({8, 10, 1}, {layer, layer, layer}, {});
  network.links[0].frozen = true;
  Batch batch(network, {.device = "cpu"});
  const Network before = network.with_parameters(batch.parameters());
  std::vector<Extent> calls;
  pretrain(batch, images, {.epochs = 5}, [&](std::size_t entry, std::size_t epochs) {
    calls.push_back({entry, epochs});
    return epochs < 2;
  });
  EXPECT_THAT(calls, ElementsAre(Extent{1, 0}, Extent{1, 1}, Extent{1, 2}));
  const Network after = network.with_parameters(batch.parameters());
  for (const std::size_t entry : {0, 1, 2}) EXPECT_EQ(after.links[entry] == before.links[entry], entry != 1) << entry;
}

class Filter : public InScratchFolder {
 protected:
  /// Smooth waves, and the same with noise.
  static void write_waves(Extent grid) {
    std::mt19937 random(1);
    std::vector<float> clean;
    std::vector<float> noisy;
    for (std::size_t row = 0; row < grid[0]; ++row) {
      for (std::size_t column = 0; column < grid[1]; ++column) {
        clean.push_back(0.5F + 0.3F * std::sin(float(row) / 4) * std::cos(float(column) / 5));
        noisy.push_back(clean.back() + std::uniform_real_distribution(-0.2F, 0.2F)(random));
      }
    }
    write_image("clean.png", {clean.data(), {grid[0], grid[1], 1}});
    write_image("noisy.png", {noisy.data(), {grid[0], grid[1], 1}});
  }
};

TEST_F(Filter, LearnsToRemoveNoiseAndRemembersItsPatch) {
  write_waves({40, 50});
  succeed(
      "train mlp:_,_ noisy.png --target-file clean.png --patch 3x5 --activation linear --trainer cg --epochs 30 "
      "-o f.json --report r");
  EXPECT_EQ(all_numbers("r/filters.csv").inputs.size(), 15);
  write_waves({33, 21});
  const json tested = json_of("test f.json noisy.png --target-file clean.png");
  EXPECT_NEAR(tested["trivial_mse"], 0.04 / 3, 0.002);  // the noise's variance
  EXPECT_LT(tested["mse"], tested["trivial_mse"].get<double>() / 4);

  EXPECT_THAT(json_of("run f.json noisy.png -o out.PNG")["picture"], ElementsAre(33, 21, 1));
  const std::vector<float> clean = values_in("clean.png");
  const std::vector<float> filtered = values_in("out.PNG");
  double squares = 0;
  for (std::size_t i = 0; i < clean.size(); ++i) squares += std::pow(filtered.at(i) - clean[i], 2);
  EXPECT_NEAR(squares / double(clean.size()), tested["mse"], 5e-5);

  EXPECT_THAT(attempt("run f.json noisy.png --patch 5x3"), ends_with_status(2, "3x5, as the model has"));
  EXPECT_THAT(attempt("run mlp:4,1 noisy.png --patch 2x2"), ends_with_status(2, "odd"));
  EXPECT_THAT(attempt("run mlp:9,2 noisy.png --patch 3 -o x.png"), ends_with_status(1, "2 outputs make no picture"));
  EXPECT_THAT(attempt("train f.json noisy.png --target-file clean.png -o clean.png"), ends_with_status(2, "overwrite"));
}

TEST_F(Filter, ALargeImageHasNoSeams) {
  const Extent grid{700, 701};
  write_waves(grid);
  // Takes the pixel above and to the right.
  write_model("shift.json", {mlp({9, 1}, {{"linear"}}).with_parameters({0, 0, 1, 0, 0, 0, 0, 0, 0, 0})});
  succeed("run shift.json noisy.png --patch 3x3 -o out.png");
  const std::vector<float> given = values_in("noisy.png");
  std::vector<float> shifted;
  for (std::size_t i = 0; i < given.size(); ++i) {
    shifted.push_back(given[(i < grid[1] ? i : i - grid[1]) + ((i + 1) % grid[1] == 0 ? 0 : 1)]);
  }
  EXPECT_TRUE(same_bits(values_in("out.png"), shifted));
}

TEST_F(Filter, AnAutoencoderOfPatchesIsTestedAgainstThem) {
  write_waves({20, 30});
  const json trained = json_of("train autoencoder:_,3 noisy.png --patch 3x3 --epochs 20 -o a.json");
  EXPECT_NEAR(json_of("test a.json noisy.png")["mse"], trained["mse"][0], 1e-6);
}

}  // namespace
}  // namespace fascicle::test
