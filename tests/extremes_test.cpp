// Where float32 or a short run would hide a fault: long series, tiny steps, late divergence and stale scratch.
#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "tests/support/lesson.hpp"

namespace fascicle::test {
namespace {

Network linear(const std::vector<std::size_t>& sizes) { return mlp(sizes, {.activation = {"linear"}}); }

TEST(Extremes, TheLossOfALongSeriesStaysAccurate) {
  const Network network = elman({1, 1, 1});
  const std::vector<float> zeros(network.parameter_count());
  const std::vector<float> rows(1000000, 0.3F);
  EXPECT_NEAR(Batch(network, {.device = "cpu", .parameters = zeros}).loss(rows, rows)[0], 0.09, 1e-6);
}

TEST(Extremes, AStepNeuronDoesNotHideANan) {
  const std::vector<float> nans(2, std::numeric_limits<float>::quiet_NaN());
  Batch batch(mlp({1, 1}, {.activation = {"step"}}), {.device = "cpu", .parameters = nans});
  EXPECT_TRUE(std::isnan(batch.run(std::vector{1.0F})[0]));
}

TEST(Extremes, ConjugateGradientsFindATinyStep) {
  const std::vector<float> inputs{1e5F, 2e5F, 3e5F, 1e5F, -2e5F, 1e5F};
  const std::vector<float> targets{3, 4, -1};
  Batch batch(linear({2, 1}), {.device = "cpu"});
  EXPECT_LT(train(batch, inputs, targets, {.trainer = "cg", .epochs = 50}).mse[0], 0.01);
}

TEST(Extremes, AdamsRateFallsOverManyThousandsOfUpdates) {
  // The gradient keeps its sign and nearly its size, so each update moves the bias by the rate.
  const std::vector<float> inputs(10000, 0);
  const std::vector<float> targets(10000, 1e6F);
  Batch batch(linear({1, 1}), {.device = "cpu"});
  train(batch, inputs, targets, {.trainer = "adam", .settings = {{"falling", 1}}, .epochs = 1, .batch = 1});
  EXPECT_NEAR(batch.parameters()[1], 0.001 * 10000 / 2, 0.01);
}

TEST(Extremes, DivergenceAfterAGoodCheckIsReported) {
  const std::vector<float> rows{1, 2, 3};
  Batch batch(linear({1, 1}), {.device = "cpu"});
  const TrainResult result = train(batch, rows, rows,
                                   {.trainer = "backprop",
                                    .settings = {{"rate", 1}},
                                    .check_every = 1,
                                    .validation_inputs = rows,
                                    .validation_targets = rows});
  EXPECT_EQ(result.stopped, "diverged");
  EXPECT_GT(result.epochs, 1);
  EXPECT_TRUE(std::isnan(result.mse[0]));
}

TEST(Extremes, DivergenceBeforeAnyCheckLeavesNoWeights) {
  const std::vector<float> rows{1, 2, 3};
  Batch batch(linear({1, 1}), {.device = "cpu"});
  train(batch, rows, rows,
        {.trainer = "backprop", .settings = {{"rate", 1000}}, .validation_inputs = rows, .validation_targets = rows});
  EXPECT_TRUE(std::isnan(batch.run(rows)[0]));
}

TEST(Extremes, ASwarmDoesNotLoseTheWeightsOfItsNetwork) {
  Batch batch(linear({1, 1}).with_parameters({5, 3}), {.device = "cpu"});
  EXPECT_EQ(train(batch, std::vector{0.0F, 1.0F}, std::vector{3.0F, 8.0F}, {.trainer = "pso", .epochs = 3}).mse[0], 0);
}

TEST(Extremes, ARunThatHadReachedItsGoalResumesNoFurther) {
  const std::vector<float> rows{1, 2, 3};
  Batch batch(linear({1, 1}), {.device = "cpu"});
  Trainer first(batch, rows, rows, {.goal = 0.01});
  const TrainResult reached = first.run();
  Trainer second(batch, rows, rows, {.goal = 0.01});
  second.restore(first.state());
  EXPECT_EQ(reached.stopped, "goal");
  EXPECT_EQ(second.run().epochs, reached.epochs);
}

TEST(Extremes, SequencesShorterThanADelayAreRefused) {
  const std::vector<float> rows(10, 1);
  Batch batch(elman({1, 1, 1}), {.device = "cpu"});
  EXPECT_THAT([&] { train(batch, rows, rows, {.sequence_length = 1}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("delay of 1")));
}

using SlicedGradient = OnPath;
FASCICLE_TEST_ON(SlicedGradient, every_path());

// Aligning the blocks leaves gaps in the vectors, and conjugate gradients add up whatever lies in them.
TEST_P(SlicedGradient, HasNothingBetweenItsBlocks) {
  const TrainOptions options{.trainer = "cg", .epochs = 4, .check_every = 1, .sequence_length = 4};
  Lesson lesson(path(), 256, elman({3, 5, 1}));
  Batch plain(lesson.batch.network(), {.instances = path().instances(), .device = "cpu", .parameters = lesson.start});
  EXPECT_TRUE(near(lesson.train(options).mse, widened(train(plain, lesson.inputs, lesson.targets, options).mse), 1e-3));
}

}  // namespace
}  // namespace fascicle::test
