// Windows, pools, shared and frozen weights, settling and patches, on every path against the reference.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>

#include "tests/support/errors.hpp"
#include "tests/support/lesson.hpp"
#include "tests/support/random_maps.hpp"
#include "tests/support/trial.hpp"

namespace fascicle::test {
namespace {

std::vector<TestPath> unfused(std::vector<TestPath> paths) {
  std::erase_if(paths, [](const TestPath& path) { return path.fused(); });
  return paths;
}

void expect_every_call(const TestPath& path, const Network& network, const Job& job = {}) {
  Trial trial(path, network, job);
  trial.expect_run();
  trial.expect_loss();
  trial.expect_gradient();
}

using LinkKinds = OnPath;
FASCICLE_TEST_ON(LinkKinds, unfused(every_path_across({"instances", "samples", "neurons"})));

TEST_P(LinkKinds, RandomMaps) {
  // Windows take their samples side by side: on the CPU from two on, and on a GPU always, however the weights lie.
  const std::size_t samples = path().lanes == "neurons" ? 1 : std::min<std::size_t>(path().samples(), 35);
  const TestPath taken = path().cpu() ? path() : TestPath{.device = path().device, .lanes = "samples"};
  const bool slow = !path().cpu() && !device()->gpu && path().lanes == "instances";
  for (std::uint64_t seed = 1; seed <= 8; ++seed) {
    if (slow && seed != 4) continue;  // over thousands of instances PoCL can afford only a line
    SCOPED_TRACE(fmt::format("maps {}", seed));
    expect_every_call(taken, random_maps(seed),
                      {.instances = path().instances(),
                       .samples = samples,
                       .own_data = seed % 3 == 0,
                       .on_device = seed % 2 == 0,
                       .seed = seed});
  }
}

TEST_P(LinkKinds, TiedAutoencoderAgainstItsInputs) {
  expect_every_call(path(), autoencoder({7, 5, 3}, {}, true), {.no_targets = true});
}

TEST_P(LinkKinds, SharedDenseAndListedEntries) {
  Network network = mlp({4, 4, 4, 4, 4, 4}, {.activation = {"tanh"}});
  network.links[1].pairs = {{{3, 0}, {0, 1}, {2, 1}, {0, 3}, {3, 0}}};
  network.links[2].shares = 0;
  network.links[3].shares = network.links[4].shares = 1;
  network.links[3].pairs = network.links[1].pairs;
  network.links[4].pairs = {{{0, 3}, {1, 0}, {1, 2}, {3, 0}, {0, 3}}};
  expect_every_call(path(), network, {.own_data = true});
}

TEST_P(LinkKinds, LesserTermsProborAndClamps) {
  for (const Gather gather : {Gather::sum, Gather::max, Gather::probor}) {
    Network network = mlp({3, 5, 4, 2});
    network.neurons[2].gather = gather;
    network.neurons[2].combine = Combine::min;
    network.neurons[3].gather = Gather::probor;
    network.input_scaling = {{.factor = 2, .clamps = true}, {.factor = 2}, {.shift = 0.5F, .clamps = true}};
    expect_every_call(path(), network);
  }
}

TEST_P(LinkKinds, Defuzzifiers) {
  Network network = mlp({3, 13});
  network.neurons[1].activation = {{"ramp", {{"to", 0.2F}}}};  // whose top makes plateaus
  network.outputs.clear();
  for (const Pool pool : {Pool::centroid, Pool::bisector, Pool::som, Pool::mom, Pool::lom}) {
    const std::string& name = network.outputs.emplace_back(fmt::format("place{}", static_cast<int>(pool)));
    network.neurons.push_back({.name = name, .size = 1, .bias = false});
    network.links.push_back({.from = "output", .to = name, .pool = pool});
  }
  Trial(path(), network).expect_run();
}

TEST_P(LinkKinds, AWinnerAgainstZero) {
  Trial trial(path(), kohonen(3, {3, 5}), {.no_targets = true});
  trial.expect_run();
  trial.expect_loss();
}

TEST_P(LinkKinds, Settling) {
  Network network = hopfield(9);
  network.neurons[0].settles = 3;  // random weights need not settle, so the order and the count both show
  Trial(path(), network).expect_run();
  network.neurons[0].activation = {"step"};
  network.neurons[0].bias = true;
  Trial(path(), network, {.own_data = true}).expect_run();
}

using DelayedWindows = OnPath;
FASCICLE_TEST_ON(DelayedWindows, unfused(every_path_across({"instances", "neurons"})));

TEST_P(DelayedWindows, KeepTheirStateAndLearnThroughTime) {
  // Small enough for a GPU to interleave them.
  for (const std::uint64_t seed : {21, 22, 24}) {
    if (seed == 24 && !path().cpu() && !device()->gpu) break;
    SCOPED_TRACE(fmt::format("maps {}", seed));
    Trial trial(path(), random_maps(seed, true), {.seed = seed});
    trial.expect_run();
    trial.expect_run();
    trial.expect_state();
    trial.expect_gradient();
  }
}

void expect_large_batches(const TestPath& path, const Network& network, const std::vector<std::size_t>& batches,
                          Loss loss) {
  Trial(path, network, {.instances = 2, .samples = 1}).expect_gradient(loss);
  for (const std::size_t samples : batches) {
    SCOPED_TRACE(fmt::format("{} samples", samples));
    Trial trial(path, network, {.instances = 1, .samples = samples});
    trial.expect_run();
    trial.expect_gradient(loss);
  }
}

// The engine picks the lanes.
using LargeLinkKinds = OnPath;
FASCICLE_TEST_ON(LargeLinkKinds, unfused(every_path()));

TEST_P(LargeLinkKinds, CnnOfManyChannels) {
  const Network network =
      cnn({9, 8, 3}, {{{{3, 3}}, 17}, {{{2, 2}, {2, 2}}, 0, Pool::max}, {{{2, 3}, {1, 1}, {1, 1}}, 33}}, {19, 4},
          {.activation = {"tanh"}});
  expect_large_batches(path(), network, {3, 70}, Loss::cross_entropy);
}

// Both pools run in a product's epilogue, each way. With 32 channels a window's offsets are whole chunks of a product,
// which skips those in the padding.
TEST_P(LargeLinkKinds, CnnWhosePoolsHalveItsMaps) {
  const MapLayer pool{{{2, 2}, {2, 2}}, 0, Pool::max};
  for (const auto& [activation, padding] : {std::pair("relu", 0U), std::pair("tanh", 2U)}) {
    const Network network = cnn({10, 14, 1}, {{{{3, 3}}, 5}, pool, {{{3, 3}, {1, 1}, {padding, padding}}, 32}, pool},
                                {3}, {.activation = {activation}});
    expect_large_batches(path(), network, {3, 130}, Loss::cross_entropy);
  }
}

TEST_P(LargeLinkKinds, WideLayersAtSmallBatches) {
  expect_large_batches(path(), autoencoder({131, 100, 7}, {}, true), {2, 10, 200}, Loss::mse);
  expect_large_batches(path(), mlp({101, 130, 3}), {3, 33}, Loss::mse);
}

TEST_P(LargeLinkKinds, ATieGoesToTheFirst) {
  Network network = mlp({1, 3}, {.activation = {"linear"}});
  network.neurons[1].grid = {1, 3};
  network.neurons.push_back({.name = "top", .size = 1, .bias = false});
  network.links.push_back({.from = "output", .to = "top", .window = Window{{1, 3}}, .pool = Pool::max});
  network.outputs = {"top"};
  const std::vector<float> parameters{1, 2, 2, 0, 0, 0};
  EXPECT_THAT(path().batch(network, {.parameters = parameters}).gradient(std::vector{1.0F}, std::vector{0.0F}),
              testing::ElementsAre(0, 2, 0, 0, 2, 0));
}

/// Through a network that copies its inputs, on the reference.
std::vector<float> written_out(const View& patches, std::size_t instances, std::size_t width) {
  std::vector<float> copying(width * width + width);
  for (std::size_t i = 0; i < width; ++i) copying[i * width + i] = 1;
  return Batch(mlp({width, width}, {.activation = {"linear"}}),
               {.instances = instances, .device = "reference", .parameters = copying})
      .run(patches);
}

using PatchViews = OnPath;
FASCICLE_TEST_ON(PatchViews, every_path());

TEST_P(PatchViews, AreThePatchesWrittenOut) {
  const std::vector<Patches> all{
      {{5, 7}, 2, {{3, 2}, {1, 2}, {2, 1}}, true}, {{5, 7}, 2, {{2, 3}, {2, 1}, {1, 1}}}, {{1, 3}, 4, {{1, 3}}}};
  for (const Patches& patches : std::span(all).first(path().fused() ? 1 : all.size())) {
    const bool own = !patches.repeats_edges;
    const std::size_t size = patches.grid[0] * patches.grid[1] * patches.channels;
    const std::vector<float> values = uniform((own ? 3 : 1) * 2 * size, 1);
    const View images(values.data(), own ? Shape{3, 2, size} : Shape{2, size});
    const std::vector<float> stored = written_out(patches_of(images, patches), own ? 3 : 1, 12);
    const View rows(stored.data(), patches_of(images, patches).shape);
    const Array on_device(images, path().device);
    const View seen = patches_of(own ? images : on_device, patches);

    Batch batch = path().batch(mlp({12, 3, 12}), {.instances = 3});
    Batch judge(batch.network(), {.instances = 3, .device = "reference"});
    EXPECT_TRUE(near(batch.run(seen), widened(judge.run(rows))));
    if (path().fused()) continue;
    EXPECT_TRUE(near(batch.loss(seen, {}), widened(judge.loss(rows, rows))));
    EXPECT_TRUE(near_gradient(batch.gradient(seen, seen), widened(judge.gradient(rows, rows))));
  }
}

using FusedLinkKinds = OnPath;
FASCICLE_TEST_ON(FusedLinkKinds, (std::vector<TestPath>{{"cuda", "fused"}, {every_device().back().device, "fused"}}));

TEST_P(FusedLinkKinds, SharedWeightsRunAndWindowsAreRefused) {
  Trial(path(), autoencoder({5, 3}, {}, true), {.samples = 3}).expect_gradient();
  EXPECT_THAT([] { Trial(path(), random_maps(1)).expect_run(); }, fails_saying("fused", "groups"));
}

using Frozen = OnPath;
FASCICLE_TEST_ON(Frozen, unfused({{"cpu"}, {"cuda"}, {every_device().back().device}}));

TEST_P(Frozen, NoTrainerMovesThem) {
  Network network = mlp({2, 3, 2}, {.activation = {"tanh"}});
  network.links[0].frozen = network.neurons[2].frozen = true;
  for (const auto& [trainer, settings] : trainers()) {
    if (trainer == "cd" || trainer == "hebb" || trainer == "kohonen") continue;  // each needs its own topology
    TrainOptions options{.trainer = trainer, .epochs = 3};
    if (settings.contains("decay")) options.settings["decay"] = 0.01;
    Lesson lesson(path(), 9, network);
    lesson.train(options);
    const std::vector<float> after = lesson.batch.parameters();
    for (std::size_t i = 0; i < after.size(); ++i) {
      const bool frozen = i % 17 < 6 || i % 17 >= 15;
      EXPECT_EQ(after[i] == lesson.start[i], frozen) << trainer << ", parameter " << i;
    }
  }
}

/// Starts as a sound network of input, convolution1, pooling1 and output, which each test breaks.
class BadMaps : public testing::Test {
 protected:
  template <typename Change>
  [[nodiscard]] static auto compiling(Change change) {
    return [change] {
      Network network = cnn({6, 6, 2}, {{{{3, 3}}, 4}, {{{2, 2}, {2, 2}}, 0, Pool::max}}, {3});
      change(network);
      (void)plan(network);
    };
  }
};

TEST_F(BadMaps, Windows) {
  const auto names_the_entry = fails_saying("input", "convolution1");
  EXPECT_THAT(compiling([](Network& n) { n.links[0].window->size = {7, 3}; }), fails_saying("convolution1", "larger"));
  EXPECT_THAT(compiling([](Network& n) { n.links[0].window->stride = {0, 1}; }), names_the_entry);
  EXPECT_THAT(compiling([](Network& n) { n.links[0].window->padding = {3, 3}; }), names_the_entry);
  EXPECT_THAT(compiling([](Network& n) { n.links[0].window->stride = {2, 2}; }), names_the_entry);
  EXPECT_THAT(compiling([](Network& n) { n.links[0].pairs = {{{0, 0}}}; }), names_the_entry);
  EXPECT_THAT(compiling([](Network& n) { n.links[0].weights = {1, 2}; }), names_the_entry);
}

TEST_F(BadMaps, Grids) {
  EXPECT_THAT(compiling([](Network& n) { n.neurons[0].grid = {5, 6}; }), fails_saying("input"));
  EXPECT_THAT(compiling([](Network& n) { n.neurons[0].grid = {0, 6}; }), fails_saying("input"));
  EXPECT_THAT(compiling([](Network& n) { n.neurons[1].biases.resize(64); }), fails_saying("convolution1"));
  EXPECT_THAT(compiling([](Network& n) { n.neurons[1].activation.resize(64); }), fails_saying("convolution1"));
}

TEST_F(BadMaps, Pools) {
  EXPECT_THAT(compiling([](Network& n) { n.neurons[2].size = 8; }), fails_saying("pooling1"));
  EXPECT_THAT(compiling([](Network& n) { n.links[1].window.reset(); }), fails_saying("pooling1"));
  EXPECT_THAT(compiling([](Network& n) { n.links[1].weights = {1}; }), fails_saying("pooling1"));
  EXPECT_THAT(compiling([](Network& n) { n.links.push_back(Links(n.links[1])); }), fails_saying("pooling1"));
  EXPECT_THAT(compiling([](Network& n) { n.links[2].pool = Pool::winner; }), fails_saying("output"));
}

TEST_F(BadMaps, Shares) {
  for (const std::size_t owner : {0, 1, 2, 9})
    EXPECT_THAT(compiling([=](Network& n) { n.links[2].shares = owner; }), fails_saying("pooling1", "output")) << owner;
  EXPECT_THAT(compiling([](Network& n) { n.links[2].transposed = true; }), fails_saying("pooling1", "output"));
  const auto tied = [](Network& n) -> Links& { return (n = autoencoder({4, 3}, {}, true)).links[1]; };
  EXPECT_THAT(compiling([=](Network& n) { tied(n).transposed = false; }), fails_saying("hidden", "output"));
  EXPECT_THAT(compiling([=](Network& n) { tied(n).weights.resize(12); }), fails_saying("hidden", "output"));
}

}  // namespace
}  // namespace fascicle::test
