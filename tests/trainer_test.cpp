// What all trainers share: limits, validation, resuming and refusals.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "tests/support/errors.hpp"
#include "tests/support/lesson.hpp"
#include "tests/support/trainers.hpp"

namespace fascicle::test {
namespace {

using Training = OnPath;
FASCICLE_TEST_ON(Training, every_path_across({"instances", "neurons"}));

TEST_P(Training, ReportsAndRanksTheErrorsOfTheWeightsThatItLeaves) {
  Lesson lesson(path(), 5);
  const TrainResult result = lesson.train({.epochs = 7, .check_every = 5});
  EXPECT_EQ(result.epochs, 7);
  EXPECT_EQ(result.stopped, "epochs");
  EXPECT_TRUE(near(result.mse, widened(lesson.batch.loss(lesson.inputs, lesson.targets))));
  EXPECT_THAT(result.validation_mse, testing::IsEmpty());

  std::vector<std::size_t> ranking(path().instances());
  std::iota(ranking.begin(), ranking.end(), 0);
  std::ranges::stable_sort(ranking, {}, [&](std::size_t i) { return result.mse[i]; });
  EXPECT_EQ(result.ranking, ranking);
  EXPECT_EQ(result.best, ranking[0]);
  EXPECT_EQ(lesson.batch.best(), ranking[0]);
}

TEST_P(Training, KeepsTheWeightsThatDidBestOnValidation) {
  Lesson lesson(path(), 5);
  const std::vector<float> inputs = uniform(10, 11);
  const std::vector<float> targets = uniform(10, 12, 0);
  TrainOptions options{.epochs = 30, .check_every = 3};

  Lesson unvalidated(path(), 5);
  std::vector<float> lowest(path().instances(), std::numeric_limits<float>::infinity());
  std::vector<float> last;
  Trainer(unvalidated.batch, lesson.inputs, lesson.targets, options).run([&](const TrainResult&) {
    last = unvalidated.batch.loss(inputs, targets);
    std::ranges::transform(lowest, last, lowest.begin(), std::ranges::min);
    return true;
  });
  ASSERT_NE(lowest, last) << "these rows should be overfitted";

  options.validation_inputs = inputs;
  options.validation_targets = targets;
  const TrainResult result = lesson.train(options);
  EXPECT_TRUE(near(result.validation_mse, widened(lowest)));
  EXPECT_TRUE(near(lesson.batch.loss(inputs, targets), widened(lowest)));
  EXPECT_TRUE(near(lesson.batch.loss(lesson.inputs, lesson.targets), widened(result.mse)));
  EXPECT_EQ(result.validation_mse[result.best], std::ranges::min(result.validation_mse));
}

TEST_P(Training, ReportsTheCurrentErrorsBesideThoseOfTheKeptWeights) {
  Lesson lesson(path(), 5);
  const std::vector<float> inputs = uniform(10, 11);
  const std::vector<float> targets = uniform(10, 12, 0);
  Trainer trainer(lesson.batch, lesson.inputs, lesson.targets,
                  {.epochs = 30, .check_every = 3, .validation_inputs = inputs, .validation_targets = targets});
  const auto errors_of = [&](const std::vector<float>& weights, const auto& x, const auto& t) {
    std::vector<double> errors;
    for (std::size_t i = 0; i < path().instances(); ++i)
      errors.push_back(lesson.reference.mse(widened(row(weights, i, path().instances())), x, t));
    return errors;
  };
  const TrainResult last = trainer.run([&](const TrainResult& now) {
    const std::vector<float> current = trainer.state().arrays.at("weights");
    EXPECT_TRUE(near(now.current_mse, errors_of(current, lesson.inputs, lesson.targets)));
    EXPECT_TRUE(near(now.current_validation_mse, errors_of(current, inputs, targets)));
    EXPECT_TRUE(near(now.mse, errors_of(lesson.batch.parameters(), lesson.inputs, lesson.targets)));
    return true;
  });
  EXPECT_NE(last.current_validation_mse, last.validation_mse) << "these rows should be overfitted";
}

TEST_P(Training, GoesOnFromWeightsSetAtACheckAndKeepsItsBest) {
  const std::vector<float> inputs = uniform(10, 11);
  const std::vector<float> targets = uniform(10, 12, 0);
  const std::size_t instances = path().instances();
  // Without validation the batch always holds the weights that are trained, so that run shows what is right.
  Lesson plain(path(), 5);
  const std::vector<float> poor(plain.batch.network().parameter_count(), -2);
  std::vector<float> lowest(instances, std::numeric_limits<float>::infinity());
  TrainOptions options{.epochs = 30, .check_every = 3};
  Trainer(plain.batch, plain.inputs, plain.targets, options).run([&](const TrainResult& now) {
    std::ranges::transform(lowest, plain.batch.loss(inputs, targets), lowest.begin(), std::ranges::min);
    if (now.epochs == 27) plain.batch.set_parameters(instances - 1, poor);
    return true;
  });

  options.validation_inputs = inputs;
  options.validation_targets = targets;
  Lesson lesson(path(), 5);
  Trainer trainer(lesson.batch, lesson.inputs, lesson.targets, options);
  const TrainResult result = trainer.run([&](const TrainResult& now) {
    if (now.epochs == 24) lesson.batch.set_parameters(lesson.batch.parameters());  // which changes nothing
    if (now.epochs == 27) lesson.batch.set_parameters(instances - 1, poor);
    return true;
  });
  EXPECT_TRUE(same_bits(trainer.state().arrays.at("weights"), plain.batch.parameters()));
  EXPECT_TRUE(near(result.validation_mse, widened(lowest)));
  EXPECT_TRUE(near(lesson.batch.loss(inputs, targets), widened(lowest)));

  const std::vector<float> kept = lesson.batch.parameters();
  lesson.batch.set_parameters(Array(poor, path().device));
  EXPECT_THAT(trainer.state().arrays.at("weights"), testing::Each(-2));
  EXPECT_TRUE(same_bits(trainer.state().arrays.at("kept_weights"), kept));
}

TEST_P(Training, OneInstanceThatDivergesDisturbsNoOther) {
  const Network network = mlp({2, 3, 2}, {.activation = {"linear"}});
  const std::size_t instances = path().instances();
  std::vector<double> rates(instances, 0.05);
  Lesson calm(path(), 5, network);
  calm.train({.trainer = "backprop", .settings = {{"rate", rates}}, .epochs = 20});
  rates[0] = 1000;
  Lesson wild(path(), 5, network);
  const TrainResult result = wild.train({.trainer = "backprop", .settings = {{"rate", rates}}, .epochs = 20});

  EXPECT_TRUE(std::isnan(result.mse[0]));
  EXPECT_EQ(result.ranking.back(), 0);
  EXPECT_EQ(result.stopped, "epochs");
  const std::size_t first = network.parameter_count();
  const std::vector<float> expected = calm.batch.parameters();
  const std::vector<float> actual = wild.batch.parameters();
  EXPECT_TRUE(same_bits(std::span(actual).subspan(first), std::span(expected).subspan(first)));
}

using AnyTrainer = OnPath;
FASCICLE_TEST_ON(AnyTrainer, every_path());

TEST_P(AnyTrainer, ResumesWithTheSameBits) {
  const std::vector<float> held_inputs = uniform(40, 11);
  const std::vector<float> held_targets = uniform(40, 12, 0);
  for (const TrainerInfo& info : supervised_trainers()) {
    SCOPED_TRACE(info.name);
    TrainOptions options{.trainer = info.name, .epochs = 8, .check_every = 2, .particles = 9};
    if (info.settings.contains("momentum")) options.settings["momentum"] = 0.5;
    if (info.settings.contains("falling")) options.settings["falling"] = 1;
    if (info.name == "rprop" || info.name == "pso") {
      options.validation_inputs = held_inputs;
      options.validation_targets = held_targets;
    }
    Lesson whole(path(), 70);
    const TrainResult expected = whole.train(options);

    Lesson before(path(), 70);
    Trainer interrupted(before.batch, before.inputs, before.targets, options);
    EXPECT_EQ(interrupted.run([](const TrainResult& result) { return result.epochs < 4; }).stopped, "interrupted");
    const TrainerState state = interrupted.state();
    EXPECT_EQ(state.epochs, 4);

    Lesson after(path(), 70);
    Trainer resumed(after.batch, after.inputs, after.targets, options);
    resumed.restore(state);
    const TrainResult actual = resumed.run();
    EXPECT_EQ(actual.epochs, 8);
    EXPECT_TRUE(same_bits(actual.mse, expected.mse));
    EXPECT_TRUE(same_bits(after.batch.parameters(), whole.batch.parameters()));
  }
}

TEST_P(AnyTrainer, ShufflingVisitsEachSampleOnceAnEpoch) {
  // Each row has a weight to itself, and each visit halves that weight's distance from 1.
  constexpr std::size_t samples = 23;
  Network network = mlp({samples, 1}, {.activation = {"linear"}});
  network.neurons[1].bias = false;
  std::vector<float> inputs(samples * samples);
  for (std::size_t i = 0; i < samples; ++i) inputs[i * samples + i] = 1;
  const std::vector<float> zeros(samples);
  const auto trained = [&](double momentum, bool shuffle) {
    Batch batch = path().batch(network, {.parameters = zeros});
    train(
        batch, inputs, std::vector<float>(samples, 1),
        {.trainer = "backprop", .settings = {{"rate", 0.5}, {"momentum", momentum}}, .epochs = 3, .shuffle = shuffle});
    return batch.parameters();
  };
  EXPECT_THAT(trained(0, true), testing::Each(0.875F));
  EXPECT_NE(trained(0.5, true), trained(0.5, false));
}

TEST_P(AnyTrainer, StopsAtTheFirstLimitReached) {
  const TrainResult goal = Lesson(path(), 3).train({.goal = 1e-3, .check_every = 4});
  EXPECT_EQ(goal.stopped, "goal");
  EXPECT_LE(goal.mse[goal.best], 1e-3);
  EXPECT_LT(goal.epochs, 1000);

  EXPECT_EQ(Lesson(path(), 3).train({.epochs = 1'000'000'000, .time = 0.01}).stopped, "time");
  EXPECT_EQ(Lesson(path(), 3, mlp({2, 3, 2})).train({.trainer = "backprop", .settings = {{"epsilon", 0.02}}}).stopped,
            "converged");
  EXPECT_EQ(Lesson(path(), 3, mlp({2, 3, 2}, {.activation = {"linear"}}))
                .train({.trainer = "backprop", .settings = {{"rate", 1000}}})
                .stopped,
            "diverged");
}

TEST_P(AnyTrainer, DrawsWeightsAnewFromAGivenRange) {
  Lesson lesson(path(), 3);
  lesson.train({.epochs = 0, .init = {{2, 3}}});
  EXPECT_THAT(lesson.batch.parameters(), testing::Each(testing::AllOf(testing::Ge(2), testing::Le(3))));
  EXPECT_NE(lesson.batch.parameters(0), lesson.batch.parameters(1));
}

TEST_P(AnyTrainer, StartsRadialCentresAtRowsAndWidthsAtTheirSpacing) {
  const std::vector<float> inputs{0, 1, 4};
  Batch batch = path().batch(rbf({1, 3, 1}), {.instances = 2});
  train(batch, inputs, inputs, {.epochs = 0});
  const std::vector<float> parameters = batch.parameters(1);
  EXPECT_THAT(std::vector(parameters.begin(), parameters.begin() + 3), testing::UnorderedElementsAreArray(inputs));
  EXPECT_FLOAT_EQ(batch.network().group("hidden").activation[0]["width"], (1 + 1 + 3) / 3.0F);
  const std::vector<float> outputs = batch.run(inputs);
  EXPECT_TRUE(near(row(outputs, 1, 2), Reference(batch.network()).run(widened(parameters), inputs, {})));
}

TEST(Threads, DoNotChangeABitOfTraining) {
  const Network network = mlp({9, 15, 6, 1});
  const std::vector<float> inputs = uniform(9 * 3001, 1);
  const std::vector<float> targets = uniform(3001, 2, 0);
  for (const TrainerInfo& info : supervised_trainers()) {
    const auto trained = [&](std::size_t threads) {
      Batch batch(network, {.instances = 2, .device = "cpu", .threads = threads});
      train(batch, inputs, targets, {.trainer = info.name, .epochs = 3});
      return batch.parameters();
    };
    EXPECT_TRUE(same_bits(trained(3), trained(1))) << info.name;
  }
}

auto training(const TrainOptions& options, const Network& network = mlp({2, 3, 2})) {
  return [=] { Lesson({"cpu"}, 5, network).train(options); };
}

TEST(BadTraining, GradientsOfStepNeuronsAreRefused) {
  const Network network = mlp({2, 3, 2}, {.activation = {"step", "linear"}});
  for (const char* trainer : {"backprop", "quickprop", "rprop", "adam", "cg"})
    EXPECT_THAT(training({.trainer = trainer}, network), fails_saying("step", "hidden", "pso"));
}

TEST(BadTraining, UnknownNamesAndBadValuesAreRefused) {
  EXPECT_THAT(training({.trainer = "sgd"}), fails_saying("sgd", "backprop"));
  EXPECT_THAT(training({.settings = {{"omega", 1}}}), fails_saying("omega", "first_step"));
  EXPECT_THAT(training({.trainer = "backprop", .settings = {{"rate", std::vector{0.1, 0.2}}}}),
              fails_saying("rate", "2", "3"));
  EXPECT_THAT(training({.trainer = "backprop", .settings = {{"rate", {0, 1}}}}), fails_saying("rate"));
  EXPECT_THAT(training({.trainer = "backprop", .batch = 0}), fails_saying("batch"));
  EXPECT_THAT(training({.check_every = 0}), fails_saying("check"));
  EXPECT_THAT(training({.trainer = "pso", .particles = 0}), fails_saying("particle"));
}

TEST(BadTraining, DataOfTheWrongWidthIsRefused) {
  Lesson lesson({"cpu"}, 7);
  EXPECT_THAT([&] { train(lesson.batch, View(lesson.inputs.data(), {2, 7}), lesson.targets); },
              fails_saying("inputs", "7", "2"));
}

TEST(BadTraining, AnotherTrainersStateIsRefused) {
  Lesson lesson({"cpu"}, 7);
  TrainerState state = Trainer(lesson.batch, lesson.inputs, lesson.targets, {.trainer = "adam"}).state();
  Trainer rprop(lesson.batch, lesson.inputs, lesson.targets);
  EXPECT_THAT([&] { rprop.restore(state); }, fails_saying("adam", "rprop"));
  state = rprop.state();
  state.arrays.begin()->second.pop_back();
  EXPECT_THAT([&] { rprop.restore(state); }, fails_saying(state.arrays.begin()->first));
}

}  // namespace
}  // namespace fascicle::test
