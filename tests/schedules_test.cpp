// The course of a training: the rate's schedule, patience, and the loss that decides what is kept.
#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "tests/support/compare.hpp"
#include "tests/support/paths.hpp"

namespace fascicle::test {
namespace {

/// Its output is its one parameter, if its input is 1.
Batch constants(const std::vector<float>& start) {
  const Network network{.neurons = {{"x", 1}, {.name = "y", .size = 1, .bias = false}},
                        .links = {{"x", "y"}},
                        .inputs = {"x"},
                        .outputs = {"y"}};
  return Batch(network, {.instances = start.size(), .device = "cpu", .parameters = start});
}

/// Below its target, the quantile loss of the median has the slope -1/2. So each epoch adds half its rate.
TrainOptions climbing(Setting rate, std::size_t epochs) {
  return {.trainer = "backprop",
          .settings = {{"rate", std::move(rate)}},
          .epochs = epochs,
          .check_every = 1,
          .batch = all_samples,
          .loss = Loss::quantile};
}

std::vector<float> rates_of(RateSchedule schedule, double warm_up) {
  Batch batch = constants({0});
  TrainOptions options = climbing(2, 6);
  options.rate_schedule = schedule;
  options.warm_up = warm_up;
  const std::vector<float> input{1};
  const std::vector<float> target{100};
  Trainer trainer(batch, input, target, options);
  std::vector<float> shares;
  for (std::size_t epoch = 0; epoch < options.epochs; ++epoch) {
    const float before = batch.parameters()[0];
    trainer.epoch();
    shares.push_back(batch.parameters()[0] - before);
  }
  return shares;
}

TEST(RateSchedules, RiseAndThenFall) {
  const double eighth = std::cos(std::numbers::pi / 4) / 2;
  EXPECT_TRUE(near(rates_of(RateSchedule::constant, 0.5), std::vector{1 / 3.0, 2 / 3.0, 1.0, 1.0, 1.0, 1.0}));
  EXPECT_TRUE(near(rates_of(RateSchedule::linear, 0), std::vector{1.0, 5 / 6.0, 4 / 6.0, 0.5, 2 / 6.0, 1 / 6.0}));
  EXPECT_TRUE(
      near(rates_of(RateSchedule::cosine, 1 / 3.0), std::vector{0.5, 1.0, 1.0, 0.5 + eighth, 0.5, 0.5 - eighth}));
}

TEST(Patience, StopsOnceEveryInstanceHasWaitedSoManyChecks) {
  const std::vector<float> inputs{1, 1};
  const std::vector<float> targets{100, 4};
  Batch batch = constants({0, 0});
  TrainOptions options = climbing(std::vector{2.0, 4.0}, 50);
  options.rows = {{0}};
  options.validation_rows = {{1}};
  options.patience = 3;
  const TrainResult result = train(batch, inputs, targets, options);
  EXPECT_EQ(result.stopped, "patience");
  EXPECT_EQ(result.epochs, 4 + 3);
  EXPECT_THAT(batch.parameters(), testing::Each(4.0F));
}

TEST(Patience, AnInstanceThatIsDoneKeepsWhatItHad) {
  const std::vector<float> inputs{1, 1};
  const std::vector<float> targets{100, 20};
  Batch batch = constants({30, 0});
  TrainOptions options = climbing(2, 50);
  options.rows = {{0}};
  options.validation_rows = {{1}};
  options.patience = 2;
  Trainer(batch, inputs, targets, options).run([&](const TrainResult& check) {
    if (check.epochs == 5) batch.set_parameters(0, std::vector{19.0F});  // its next epoch hits the target
    return true;
  });
  EXPECT_THAT(batch.parameters(), testing::ElementsAre(31, 20));
}

// The median of these targets is 2, and their mean 5.
TEST(TheTrainedLoss, RanksAndValidates) {
  const std::vector<float> inputs{1, 1, 1, 1};
  const std::vector<float> targets{1, 2, 12, 100};
  Batch pair = constants({5, 2});
  TrainOptions options = climbing(2, 0);
  options.rows = {{0, 1, 2}};
  const TrainResult ranked = train(pair, inputs, targets, options);
  EXPECT_EQ(ranked.best, 1);
  EXPECT_LT(ranked.mse[0], ranked.mse[1]);
  EXPECT_TRUE(near(ranked.loss, std::vector{14 / 6.0, 11 / 6.0}));

  Batch one = constants({0});
  options.epochs = 8;
  options.validation_rows = std::exchange(options.rows, {{3}});
  const TrainResult kept = train(one, inputs, targets, options);
  EXPECT_EQ(one.parameters()[0], 2);
  EXPECT_TRUE(near(kept.validation_loss, std::vector{11 / 6.0}));
  EXPECT_TRUE(near(kept.validation_mse, std::vector{101 / 3.0}));
}

}  // namespace
}  // namespace fascicle::test
