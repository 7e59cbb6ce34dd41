// The first steps of each gradient trainer, against its rule in float64 on the reference's gradients.
#include "tests/support/rules.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/support/lesson.hpp"

namespace fascicle::test {
namespace {

using Doubles = std::vector<double>;

/// The mean over some rows, which with delays are cut into sequences.
Doubles mean_gradient(const Lesson& lesson, const Doubles& weights, std::size_t first, std::size_t count,
                      const TrainOptions& options) {
  const std::size_t length = lesson.reference.state_size() > 0 ? options.sequence_length : count;
  Doubles mean(weights.size());
  for (std::size_t done = 0; done < count; done += length) {
    const std::size_t rows = std::min(length, count - done);
    const Doubles gradient = lesson.reference.gradient(weights, lesson.rows(lesson.inputs, first + done, rows),
                                                       lesson.rows(lesson.targets, first + done, rows), options.loss);
    for (std::size_t k = 0; k < mean.size(); ++k) mean[k] += gradient[k] * rows / count;
  }
  return mean;
}

void expect_epochs(Lesson& lesson, const TrainOptions& options, std::size_t rows_an_update,
                   const std::function<Rule(std::size_t instance)>& rule_of) {
  Trainer trainer(lesson.batch, lesson.inputs, lesson.targets, options);
  for (std::size_t epoch = 0; epoch < options.epochs; ++epoch) trainer.epoch();
  OnPath::GetParam().expect_gradient_taken_by(lesson.batch);

  for (const std::size_t i : instances_to_check(lesson.batch.instances())) {
    Doubles weights = lesson.start_of(i);
    std::vector<Rule> rules(weights.size(), rule_of(i));
    for (std::size_t epoch = 0; epoch < options.epochs; ++epoch) {
      for (std::size_t first = 0; first < lesson.samples; first += rows_an_update) {
        const std::size_t count = std::min(rows_an_update, lesson.samples - first);
        const Doubles gradient = mean_gradient(lesson, weights, first, count, options);
        for (std::size_t k = 0; k < weights.size(); ++k) weights[k] = rules[k](weights[k], gradient[k]);
      }
    }
    ASSERT_TRUE(near(lesson.batch.parameters(i), weights, 2e-4)) << "instance " << i;
  }
}

void expect_epochs(Lesson&& lesson, const TrainOptions& options, std::size_t rows_an_update, const Rule& rule) {
  expect_epochs(lesson, options, rows_an_update, [&](std::size_t) { return rule; });
}

using Online = OnPath;
FASCICLE_TEST_ON(Online, every_path_across({"instances", "neurons"}));

TEST_P(Online, BackpropByDefault) {
  expect_epochs({path(), 7, mlp({2, 3, 2})}, {.trainer = "backprop", .epochs = 3}, 1, backprop_rule(0.7));
}

TEST_P(Online, BackpropWithMomentumAndDecayOnARandomGraph) {
  expect_epochs({path(), 3, random_graph({.seed = 1, .steps = false})},
                {.trainer = "backprop", .settings = {{"rate", 0.01}, {"momentum", 0.6}, {"decay", 0.5}}, .epochs = 1},
                1, backprop_rule(0.01, 0.6, 0.5));
}

using OneLargeNetwork = OnPath;
FASCICLE_TEST_ON(OneLargeNetwork, (std::vector<TestPath>{{"cuda"}, {"cuda", "fused"}, {every_device().back().device}}));

// On a card that has clusters a crew of work-groups shares each instance. Elsewhere the weights move on the way back.
TEST_P(OneLargeNetwork, LearnsOnline) {
  Network odd = shortcut({5, 257, 255, 3}, {.activation = {"tanh"}, .output_activation = "softmax"});
  Network also_an_output = mlp({4, 256, 256, 2});
  also_an_output.outputs.emplace_back("hidden1");
  for (const Network& network : {mlp({8, 8200, 8, 1}), odd, also_an_output}) {
    for (const double momentum : {0.0, 0.5}) {
      const TrainOptions options{
          .trainer = "backprop", .settings = {{"rate", 0.05}, {"momentum", momentum}}, .epochs = 2};
      Lesson lesson(path(), 3, network);
      lesson.train(options);
      for (std::size_t i = 0; i < lesson.batch.instances(); ++i)
        EXPECT_TRUE(near(lesson.batch.parameters(i), lesson.after_online_backprop(i, 2, 0.05, momentum), 2e-5));
      if (path().fused()) {
        EXPECT_EQ(lesson.batch.path().detail, "crews of 8");
      }
    }
  }
}

TEST_P(Online, SettingsForEachInstance) {
  Lesson lesson(path(), 7);
  const std::size_t instances = path().instances();
  const Doubles momenta = widened(uniform(instances, 5, 0, 0.5F));
  const TrainOptions options{
      .trainer = "backprop", .settings = {{"rate", {0.002, 0.2}}, {"momentum", momenta}}, .epochs = 2};
  expect_epochs(lesson, options, 1, [&](std::size_t i) {
    return backprop_rule(0.002 * std::pow(100, static_cast<double>(i) / (instances - 1)), momenta[i]);
  });
}

TEST_P(Online, SequencesEachFromZeroState) {
  const TrainOptions options{.trainer = "backprop", .settings = {{"rate", 0.1}}, .epochs = 2, .sequence_length = 4};
  expect_epochs({path(), 18, elman({2, 3, 1})}, options, 4, backprop_rule(0.1));
}

TEST_P(Online, InnerCycleRepeatsASampleUntilItIsLearnt) {
  constexpr double epsilon = 0.01;
  Lesson lesson(path(), 3, mlp({2, 3, 2}));
  lesson.train({.trainer = "backprop", .settings = {{"epsilon", epsilon}}, .epochs = 1});
  for (const std::size_t i : instances_to_check(path().instances())) {
    Doubles weights = lesson.start_of(i);
    for (std::size_t sample = 0; sample < lesson.samples; ++sample) {
      const auto input = lesson.rows(lesson.inputs, sample, 1);
      const auto target = lesson.rows(lesson.targets, sample, 1);
      for (int k = 0; k < 1000 && lesson.reference.objective(weights, input, target, Loss::mse) >= epsilon; ++k)
        std::ranges::transform(weights, lesson.reference.gradient(weights, input, target, Loss::mse), weights.begin(),
                               backprop_rule(0.7));
    }
    ASSERT_TRUE(near(lesson.batch.parameters(i), weights, 2e-4)) << "instance " << i;
  }
}

using Offline = OnPath;
FASCICLE_TEST_ON(Offline, every_path_across({"instances", "samples", "neurons"}));

TEST_P(Offline, BackpropOnCrossEntropy) {
  const TrainOptions options{.trainer = "backprop",
                             .settings = {{"momentum", 0.5}},
                             .epochs = 4,
                             .batch = all_samples,
                             .loss = Loss::cross_entropy};
  expect_epochs({path(), path().samples(), mlp({2, 3, 2}, {.output_activation = "softmax"})}, options, all_samples,
                backprop_rule(0.7, 0.5));
}

TEST_P(Offline, BackpropInBatchesWithAShortLastOne) {
  const std::size_t batch = path().samples();
  expect_epochs({path(), 2 * batch + 1},
                {.trainer = "backprop", .settings = {{"rate", 0.3}, {"decay", 0.1}}, .epochs = 2, .batch = batch},
                batch, backprop_rule(0.3, 0, 0.1));
}

TEST_P(Offline, Quickprop) {
  const std::size_t samples = path().samples();
  expect_epochs({path(), samples}, {.trainer = "quickprop", .epochs = 5}, samples, quickprop_rule(samples));
  expect_epochs({path(), samples},
                {.trainer = "quickprop", .settings = {{"rate", 0.2}, {"mu", 1.2}, {"decay", 0.1}}, .epochs = 5},
                samples, quickprop_rule(samples, 0.2, 1.2, 0.1));
}

TEST_P(Offline, Rprop) {
  const std::size_t samples = path().samples();
  expect_epochs({path(), samples}, {.epochs = 6}, samples, rprop_rule());
  const TrainOptions options{
      .settings = {{"increase", 1.5}, {"decrease", 0.3}, {"first_step", 0.2}, {"min_step", 0.07}, {"max_step", 0.35}},
      .epochs = 6};
  expect_epochs({path(), samples}, options, samples, rprop_rule({1.5, 0.3, 0.2, 0.07, 0.35}));
}

TEST_P(Offline, Adam) {
  const std::size_t batch = path().samples();
  const std::size_t samples = 3 * batch;
  const TrainOptions usual{.trainer = "adam", .epochs = 3, .batch = batch, .shuffle = false};
  expect_epochs({path(), samples}, usual, batch, adam_rule());
  TrainOptions changed = usual;
  changed.settings = {{"rate", 0.05}, {"beta1", 0.7}, {"beta2", 0.9}, {"decay", 0.3}, {"falling", 1}};
  expect_epochs({path(), samples}, changed, batch, adam_rule({0.05, 0.7, 0.9, 0.3, 1.0 / 9}));
}

double dot(const Doubles& a, const Doubles& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

/// a + factor * b
Doubles added(Doubles a, double factor, const Doubles& b) {
  for (std::size_t k = 0; k < a.size(); ++k) a[k] += factor * b[k];
  return a;
}

void expect_conjugate_steps(const TestPath& path, bool liu_storey, std::size_t restart) {
  Lesson lesson(path, path.samples());
  Trainer trainer(lesson.batch, lesson.inputs, lesson.targets,
                  {.trainer = "cg", .settings = {{"liu_storey", liu_storey}, {"restart", restart}}});
  std::vector<std::vector<float>> points{lesson.start};
  for (int epoch = 0; epoch < 4; ++epoch) {
    trainer.epoch();
    points.push_back(lesson.batch.parameters());
  }
  path.expect_gradient_taken_by(lesson.batch);

  for (const std::size_t i : instances_to_check(path.instances())) {
    Doubles direction;
    Doubles last;
    for (std::size_t epoch = 0, left = 0; epoch + 1 < points.size(); ++epoch, --left) {
      SCOPED_TRACE(testing::Message() << "instance " << i << ", step " << epoch);
      const Doubles from = widened(row(points[epoch], i, path.instances()));
      const Doubles to = widened(row(points[epoch + 1], i, path.instances()));
      const Doubles g = lesson.reference.gradient(from, lesson.inputs, lesson.targets, Loss::mse);
      const Doubles downhill = added(Doubles(g.size()), -1, g);
      if (left > 0) {
        const double beta = dot(g, added(g, -1, last)) / (liu_storey ? -dot(direction, last) : dot(last, last));
        direction = added(downhill, beta, direction);
      }
      if (left == 0 || dot(direction, g) >= 0) {
        direction = downhill;
        left = restart;
      }
      last = g;
      const Doubles step = added(to, -1, from);
      ASSERT_GT(dot(step, direction) / std::sqrt(dot(step, step) * dot(direction, direction)), 1 - 1e-6);
      ASSERT_LT(lesson.reference.mse(to, lesson.inputs, lesson.targets),
                lesson.reference.mse(from, lesson.inputs, lesson.targets));
    }
  }
}

TEST_P(Offline, ConjugateGradientsGoDownhillAlongTheirDirections) {
  expect_conjugate_steps(path(), false, 100);
  expect_conjugate_steps(path(), true, 100);
  expect_conjugate_steps(path(), false, 2);
}

using Sequences = OnPath;
FASCICLE_TEST_ON(Sequences, every_path());

TEST_P(Sequences, ManyInAnUpdateAndAShortLastOne) {
  const TrainOptions options{
      .trainer = "backprop", .settings = {{"rate", 0.1}}, .epochs = 2, .batch = 19, .sequence_length = 4};
  expect_epochs({path(), 30 * 4 + 2, elman({2, 3, 1})}, options, 19 * 4, backprop_rule(0.1));
}

}  // namespace
}  // namespace fascicle::test
