// Augmentation and corruption, seen through the gradient of a linear network, which is its inputs times its error.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "tests/support/errors.hpp"
#include "tests/support/lesson.hpp"

namespace fascicle::test {
namespace {

constexpr std::size_t rows = 11;
constexpr std::size_t columns = 14;
constexpr std::size_t values = 2 * rows * columns;
constexpr std::size_t instances = 18;

Network linear_reader() {
  return {.neurons = {{.name = "image", .size = values, .grid = {rows, columns}},
                      {.name = "sum", .size = 1, .bias = false}},
          .links = {{"image", "sum"}},
          .inputs = {"image"},
          .outputs = {"sum"}};
}

/// Each pixel's two channels are its row and its column, so a distorted pixel shows where it came from.
std::vector<float> coordinates() {
  std::vector<float> image;
  for (std::size_t y = 0; y < rows; ++y) {
    for (std::size_t x = 0; x < columns; ++x) image.insert(image.end(), {float(y), float(x)});
  }
  return image;
}

/// For each instance, the mean of the inputs that it trained on in the last of so many epochs.
std::vector<float> inputs_seen(const TestPath& path, const std::vector<float>& images, TrainOptions options,
                               std::size_t epochs = 1) {
  Batch batch = path.batch(linear_reader(), {.instances = instances});
  const std::vector<float> targets(images.size() / values, 1);
  options.trainer = "backprop";
  options.settings = {{"rate", 1}};
  options.batch = all_samples;
  Trainer trainer(batch, images, targets, options);
  for (std::size_t epoch = 0; epoch < epochs; ++epoch) {
    batch.set_parameters(std::vector<float>(values));
    trainer.epoch();
  }
  return batch.parameters();
}

TEST(Augmentation, TurnsZoomsAndShiftsWithinItsLimits) {
  std::vector<double> turns, zooms, shifts;
  for (const std::size_t epochs : {1, 2, 3}) {
    const std::vector<float> all = inputs_seen({"cpu"}, coordinates(), {.augment = true}, epochs);
    for (std::size_t i = 0; i < instances; ++i) {
      const auto at = [&](std::size_t y, std::size_t x, std::size_t k) {
        return row(all, i, instances)[(y * columns + x) * 2 + k];
      };
      for (const std::size_t k : {0, 1}) {
        const double by_y = at(6, 6, k) - at(5, 6, k);
        const double by_x = at(5, 7, k) - at(5, 6, k);
        EXPECT_NEAR(at(3, 9, k), at(5, 6, k) - 2 * by_y + 3 * by_x, 1e-4);
        turns.push_back((k == 0 ? std::atan2(by_x, by_y) : std::atan2(-by_y, by_x)) * 180 / std::numbers::pi);
        zooms.push_back(std::hypot(by_y, by_x) - 1);
        shifts.push_back(k == 0 ? (at(5, 6, k) + by_x / 2 - 5) / rows : (at(5, 6, k) + by_x / 2 - 6.5) / columns);
      }
      EXPECT_NEAR(turns.back(), turns.end()[-2], 1e-2);
    }
  }
  for (auto [found, limit] : {std::pair{turns, 12.0}, {zooms, 0.12}, {shifts, 2.0 / 28}}) {
    EXPECT_NEAR(std::ranges::min(found) / limit, -0.9, 0.101) << limit;
    EXPECT_NEAR(std::ranges::max(found) / limit, 0.9, 0.101) << limit;
  }
  std::ranges::sort(zooms);
  EXPECT_EQ(std::ranges::adjacent_find(zooms), zooms.end());
}

TEST(Corruption, ClearsItsShareAndScalesTheRest) {
  const std::vector<float> seen = inputs_seen({"cpu"}, std::vector(values, 3.0F), {.corruption = 0.25});
  EXPECT_THAT(seen, testing::Each(testing::AnyOf(0, testing::FloatEq(4))));
  EXPECT_NEAR(double(std::ranges::count(seen, 0.0F)) / double(seen.size()), 0.25, 0.02);
  EXPECT_FALSE(same_bits(row(seen, 0, instances), row(seen, 1, instances)));
}

using InputNoise = OnPath;
FASCICLE_TEST_ON(InputNoise, every_path());

TEST_P(InputNoise, IsTheSameOnEveryPath) {
  const std::vector<float> images = uniform(37 * values, 1);
  const TrainOptions options{.shuffle = true, .augment = true, .corruption = 0.25};
  EXPECT_TRUE(near(inputs_seen(path(), images, options, 2), widened(inputs_seen({"cpu"}, images, options, 2))));
}

// With the outputs at 0, the gradient of their biases is minus the targets.
TEST_P(InputNoise, AnAutoencoderLearnsTheDistortedImageWithoutItsCorruption) {
  Network network = linear_reader();
  network.neurons[1] = {.name = "sum", .size = values};
  network.links[0].pairs = {{{0, 0}}};
  network.links[0].weights = {0};
  Batch batch = path().batch(network, {.instances = instances});
  const std::vector<float> image = coordinates();
  Trainer(batch, image, {}, {.trainer = "backprop", .settings = {{"rate", 1}}, .augment = true, .corruption = 0.5})
      .epoch();
  const std::vector<float> expected = inputs_seen({"cpu"}, image, {.augment = true});
  const std::vector<float> learnt = batch.parameters(instances - 1);
  EXPECT_TRUE(near(std::span(learnt).subspan(1), widened(row(expected, instances - 1, instances))));
}

TEST(Augmentation, SaysWhereItDoesNotApply) {
  const std::vector<float> image = coordinates();
  const std::vector<float> target{1};
  Batch batch(linear_reader(), {.device = "cpu"});
  EXPECT_THAT([&] { Trainer(batch, image, target, {.trainer = "es", .augment = true}); }, fails_saying("es takes no"));
  EXPECT_THAT([&] { Trainer(batch, image, target, {.corruption = 1}); }, fails_saying("under 1"));
  Batch mapper(cnn({rows, columns, 2}, {{{}, 2}}, {}), {.device = "cpu"});
  const std::vector<float> maps(values);
  EXPECT_THAT([&] { Trainer(mapper, image, maps, {.augment = true}); }, fails_saying("not their targets"));
}

}  // namespace
}  // namespace fascicle::test
