// What a trainer does with its data before the first epoch: refusals, warnings and the start of an RBF.
#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <thread>

#include "engine/batch/batch_impl.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/lesson.hpp"

namespace fascicle::test {
namespace {

using TrainingData = OnPath;
FASCICLE_TEST_ON(TrainingData, every_device());

TEST_P(TrainingData, AValueThatIsNotFiniteIsNamedAndNoWeightChanges) {
  const std::array names{"the inputs", "the targets", "the validation inputs", "the validation targets"};
  for (std::size_t bad = 0; bad < names.size(); ++bad) {
    for (const float value : {NAN, -INFINITY}) {
      std::vector arrays(names.size(), uniform(10, 1, 0));
      arrays[bad][7] = value;
      const Array on_device(arrays[bad], path().device);
      for (const View& given : {View(arrays[bad]), View(on_device)}) {
        std::vector<View> views(arrays.begin(), arrays.end());
        views[bad] = given;
        Batch batch = path().batch(rbf({2, 3, 2}), {.instances = 2});
        const std::vector<float> before = batch.parameters();
        const TrainOptions options{.validation_inputs = views[2], .validation_targets = views[3]};
        EXPECT_THAT([&] { train(batch, views[0], views[1], options); },
                    fails_saying(names[bad], std::isnan(value) ? "NaN" : "infinity", "row 3, column 1"));
        EXPECT_TRUE(same_bits(batch.parameters(), before));
        EXPECT_TRUE(BatchInternals::of(batch).untouched);
      }
    }
  }
}

TEST_P(TrainingData, ThePlaceIsRightInLargeArraysOfEachInstance) {
  constexpr std::size_t rows = 200'000;
  std::vector<float> inputs(2 * rows * 3);
  inputs[(rows + 199'998) * 3 + 2] = NAN;
  const Array on_device(View(inputs.data(), {2, rows, 3}), path().device);
  Batch batch = path().batch(mlp({3, 3}), {.instances = 2});
  EXPECT_THAT([&] { train(batch, on_device, {}); }, fails_saying("instance 1, row 199998, column 2"));
}

TEST(TrainingImages, APixelThatIsNotFiniteIsNamed) {
  std::vector<float> images(2 * 4 * 5);
  images[20 + 2 * 5 + 3] = NAN;
  const View view(images.data(), {2, 20});
  Batch coder(mlp({4, 4}), {.device = "cpu"});
  EXPECT_THAT([&] { train(coder, patches_of(view, {.grid = {4, 5}, .window = {.size = {2, 2}}}), {}); },
              fails_saying("image 1, row 2, column 3, channel 0"));
  Batch net(cnn({4, 5, 1}, {{.window = {.size = {2, 2}}, .channels = 2}}, {2}), {.device = "cpu"});
  EXPECT_THAT([&] { pretrain(net, view, {.epochs = 1}); }, fails_saying("row 1, column 13"));
}

TEST(TrainingImages, ADivergedInstanceDoesNotStopPretraining) {
  const MapLayer layer{.window = {.size = {2, 2}}, .channels = 2};
  Batch net(cnn({4, 5, 1}, {layer, layer}, {2}), {.instances = 2, .device = "cpu"});
  net.set_parameters(0, std::vector(net.network().parameter_count(), NAN));
  EXPECT_EQ(pretrain(net, uniform(40, 1), {.epochs = 1}).size(), 2);
  EXPECT_TRUE(std::ranges::all_of(net.parameters(1), [](float weight) { return std::isfinite(weight); }));
}

std::vector<std::string> warnings_of(const Network& network, const std::vector<float>& targets) {
  std::vector<std::string> warnings;
  const Scope scope({.warn = [&](const std::string& text) { warnings.push_back(text); }});
  Batch batch(network, {.device = "cpu"});
  const std::vector<float> inputs(targets.size() / network.output_count());
  const Trainer trainer(batch, inputs, targets, {.trainer = "pso", .particles = 2});
  return warnings;
}

TEST(UnreachableTargets, AreReportedOnceInTheUsersUnits) {
  Network network = mlp({1, 2});
  const std::vector<float> prices{0, 100, 1, 300};
  EXPECT_THAT(warnings_of(network, prices),
              testing::ElementsAre(testing::HasSubstr(
                  "output 1 go from 100 to 300, but its sigmoid reaches only from 0 to 1; scale the data")));
  network.output_scaling = {{}, {.centre = 300, .factor = -1.0F / 200}};
  EXPECT_THAT(warnings_of(network, prices), testing::IsEmpty());
  EXPECT_THAT(warnings_of(network, {0, 100, 1, 301}), testing::ElementsAre(testing::HasSubstr("only from 100 to 300")));
}

TEST(UnreachableTargets, AreNeverValuesThatTheActivationGives) {
  std::vector<float> potentials;
  for (int i = -300; i <= 300; ++i) potentials.push_back(static_cast<float>(i) / 10);
  for (const Activation& activation : activations()) {
    Network network = mlp({1, 1});
    network.neurons[1].activation = {activation};
    const std::vector<float> reached = Batch(network.with_parameters({1, 0}), {.device = "reference"}).run(potentials);
    EXPECT_THAT(warnings_of(network, reached), testing::IsEmpty()) << activation.kind;
    // Only these can fall without limit.
    const std::array unbounded{"linear", "leaky_relu", "cutoff", "inverse", "reciprocal", "log", "cube"};
    EXPECT_EQ(warnings_of(network, {-2}).empty(), std::ranges::count(unbounded, activation.kind) > 0)
        << activation.kind;
  }
}

TEST(RadialStart, TheWidthIsTheMeanDistanceToTheNearestOtherCentre) {
  for (const std::size_t columns : {1, 3, 16}) {
    constexpr std::size_t centres = 300;
    const std::vector<float> inputs = uniform(250 * columns, 1);  // so some centres are equal
    Batch batch(rbf({columns, centres, 1}), {.device = "cpu"});
    const Trainer trainer(batch, inputs, std::vector<float>(250));
    const std::vector<double> weights = widened(batch.parameters());
    double total = 0;
    for (std::size_t a = 0; a < centres; ++a) {
      double nearest = std::numeric_limits<double>::infinity();
      for (std::size_t b = 0; b < centres; ++b) {
        double squared = 0;
        for (std::size_t k = 0; k < columns; ++k)
          squared += std::pow(weights[a * columns + k] - weights[b * columns + k], 2);
        if (squared > 0) nearest = std::min(nearest, squared);
      }
      total += std::sqrt(nearest);
    }
    EXPECT_EQ(batch.network().group("hidden").activation[0]["width"], static_cast<float>(total / centres));
  }
}

TEST(RadialStart, CanBeInterruptedAndTriedAgain) {
  const std::vector<float> rows = uniform(50, 1);
  Batch expected(rbf({1, 20, 1}), {.instances = 2, .device = "cpu"});
  Batch batch(expected.network(), expected.options());
  train(expected, rows, rows, {.epochs = 2});
  {
    // Polls are 50 ms apart. This one waits until the next is due, and throws once the first centres are placed.
    const std::vector<float> before = batch.parameters();
    const auto wait = [] { std::this_thread::sleep_for(std::chrono::milliseconds(51)); };
    const Scope scope({.poll = [&] {
      if (batch.parameters() != before) throw std::runtime_error("stop");
      wait();
    }});
    wait();
    EXPECT_THROW(Trainer(batch, rows, rows), std::runtime_error);
  }
  train(batch, rows, rows, {.epochs = 2});
  EXPECT_TRUE(same_bits(batch.parameters(), expected.parameters()));
}

}  // namespace
}  // namespace fascicle::test
