// Row lists, sample weights and folds. An instance must end as it would alone, on a copy of its rows.
#include <gmock/gmock.h>

#include <numeric>
#include <random>
#include <set>

#include "tests/support/errors.hpp"
#include "tests/support/lesson.hpp"
#include "train/row_choice.hpp"

namespace fascicle::test {
namespace {

std::vector<float> copy_of_rows(const std::vector<float>& table, std::size_t width,
                                std::span<const std::uint32_t> rows) {
  std::vector<float> copy;
  for (const std::size_t row : rows) std::copy_n(&table[row * width], width, std::back_inserter(copy));
  return copy;
}

std::vector<RowList> random_lists(std::size_t count, std::size_t longest, std::size_t rows, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<RowList> lists(count);
  for (RowList& list : lists) {
    list.resize(&list == lists.data() ? longest : 1 + random() % longest);
    std::ranges::generate(list, [&] { return random() % rows; });
  }
  return lists;
}

/// Plain SGD in float64, by the reference's gradient of each row.
std::vector<double> after_weighted_sgd(const Lesson& lesson, std::size_t instance, const RowList& list,
                                       const std::vector<float>& row_weights, std::size_t batch, std::size_t updates) {
  double mean = 0;
  for (const std::size_t row : list) mean += row_weights[row] / double(list.size());
  std::vector<double> weights = lesson.start_of(instance);
  for (std::size_t first = 0; updates-- > 0; first = first + batch < list.size() ? first + batch : 0) {
    const std::size_t count = std::min(batch, list.size() - first);
    const std::vector<double> before = weights;
    for (const std::size_t row : std::span(list).subspan(first, count)) {
      const std::vector<double> gradient = lesson.reference.gradient(before, lesson.rows(lesson.inputs, row, 1),
                                                                     lesson.rows(lesson.targets, row, 1), Loss::mse);
      for (std::size_t k = 0; k < weights.size(); ++k)
        weights[k] -= 0.25 * row_weights[row] / mean * gradient[k] / double(count);
    }
  }
  return weights;
}

double weighted_mse(const Lesson& lesson, std::span<const float> parameters, const RowList& list,
                    const std::vector<float>& weights) {
  Batch exact(lesson.batch.network(), {.device = "reference", .parameters = parameters});
  double sum = 0;
  double total = 0;
  for (const std::size_t row : list) {
    sum += weights[row] * exact.loss(lesson.rows(lesson.inputs, row, 1), lesson.rows(lesson.targets, row, 1))[0];
    total += weights[row];
  }
  return sum / total;
}

void expect_weighted_sgd(const TestPath& path, const Network& network, std::size_t batch, bool checks) {
  Lesson lesson(path, 30, network);
  const std::size_t instances = lesson.batch.instances();
  const TrainOptions options{.trainer = "backprop",
                             .settings = {{"rate", 0.25}},
                             .epochs = 2,
                             .batch = batch,
                             .rows = random_lists(instances, 2 * batch + 1, lesson.samples, 1),
                             .sample_weights = uniform(lesson.samples, 4, 0.1F)};
  Trainer trainer(lesson.batch, lesson.inputs, lesson.targets, options);
  trainer.epoch();
  trainer.epoch();
  path.expect_gradient_taken_by(lesson.batch);
  const std::vector<float> mse = checks ? trainer.run().mse : std::vector<float>();
  for (const std::size_t i : instances_to_check(instances)) {
    const std::vector<float> found = lesson.batch.parameters(i);
    EXPECT_TRUE(near(found, after_weighted_sgd(lesson, i, options.rows[i], options.sample_weights, batch, 6))) << i;
    if (!checks) continue;
    EXPECT_NEAR(mse[i], weighted_mse(lesson, found, options.rows[i], options.sample_weights), 1e-5) << i;
  }
}

using RowListsAcross = OnPath;
FASCICLE_TEST_ON(RowListsAcross, every_path_across({"instances", "samples", "neurons"}));

TEST_P(RowListsAcross, GiveTheReferencesUpdatesAndErrors) {
  const bool compiles_slowly = path().fused() && !device()->gpu;
  if (compiles_slowly && path().variant == "private") GTEST_SKIP() << "a gradient has no variants";
  expect_weighted_sgd(path(), mlp({2, 3, 2}, {.activation = {"tanh"}}), path().samples(), !compiles_slowly);
}

using RowLists = OnPath;
FASCICLE_TEST_ON(RowLists, every_path());

TEST_P(RowLists, ReachTheMatrixProducts) {
  if (path().fused() && !device()->gpu) GTEST_SKIP() << "PoCL takes too long to compile it";
  expect_weighted_sgd(path(), mlp({48, 48, 2}, {.activation = {"tanh"}}), 32, false);
}

TEST_P(RowLists, AreSeriesOfUnequalLength) {
  if (path().fused() && !device()->gpu) GTEST_SKIP() << "PoCL takes too long to compile it";
  Lesson lesson(path(), 30, elman({2, 3, 1}));
  const std::vector<RowList> rows = random_lists(lesson.batch.instances(), 11, lesson.samples, 2);
  TrainOptions options{
      .trainer = "adam", .settings = {{"rate", 0.01}}, .epochs = 3, .sequence_length = 4, .rows = rows};
  const TrainResult result = lesson.train(options);
  options.rows = {};
  for (std::size_t i = 0; i < rows.size(); ++i) {
    Batch alone(lesson.batch.network(), {.device = "cpu", .parameters = row(lesson.start, i, rows.size())});
    const TrainResult expected =
        train(alone, copy_of_rows(lesson.inputs, 2, rows[i]), copy_of_rows(lesson.targets, 1, rows[i]), options);
    EXPECT_TRUE(near(lesson.batch.parameters(i), widened(alone.parameters()))) << i;
    EXPECT_NEAR(result.mse[i], expected.mse[0], 1e-4);
  }
}

TEST(RowListsOnTheCpu, WholeWeightsAreRepeatedRowsForEveryTrainer) {
  const std::vector<float> inputs = uniform(2 * 6, 1);
  const std::vector<float> targets = uniform(6, 2, 0);
  const RowList repeated{0, 0, 0, 2, 3, 3, 4, 5};
  for (const std::string name : {"rprop", "backprop", "cg", "adam", "pso", "es"}) {
    TrainOptions options{.trainer = name, .epochs = 3, .batch = all_samples, .particles = 8};
    const auto trained = [&](View x, View t) {
      Batch batch(mlp({2, 3, 1}), {.instances = 3, .device = "cpu"});
      train(batch, x, t, options);
      return batch.parameters();
    };
    const std::vector<double> expected =
        widened(trained(copy_of_rows(inputs, 2, repeated), copy_of_rows(targets, 1, repeated)));
    options.rows = {repeated, repeated, repeated};
    EXPECT_TRUE(near(trained(inputs, targets), expected, 2e-3)) << name;
    options.rows = {};
    options.sample_weights = {3, 0, 1, 2, 1, 1};
    EXPECT_TRUE(near(trained(inputs, targets), expected, 2e-3)) << name;
  }
}

// Row r has the input 1 for weight r alone, and a rate of 1/2 halves that weight. So the weights count the visits.
TEST(RowListsOnTheCpu, AnOwnOrderDiffersByInstanceAndTakesEachRowOnceInARound) {
  constexpr std::size_t rows = 12;
  std::vector<float> inputs(rows * rows);
  for (std::size_t r = 0; r < rows; ++r) inputs[r * rows + r] = 1;
  const std::vector<float> targets(rows);
  const std::vector<float> ones(rows, 1);
  const Network network{.neurons = {{"x", rows}, {.name = "y", .size = 1, .bias = false}},
                        .links = {{"x", "y"}},
                        .inputs = {"x"},
                        .outputs = {"y"}};
  for (const bool own : {false, true}) {
    Batch batch(network, {.instances = 2, .device = "cpu", .parameters = ones});
    Trainer trainer(batch, inputs, targets,
                    {.trainer = "backprop",
                     .settings = {{"rate", 0.5}},
                     .shuffle = true,
                     .own_order = own,
                     .updates_per_epoch = 8});
    trainer.epoch();
    EXPECT_EQ(std::ranges::count(batch.parameters(), 0.5F), 2 * 8);
    EXPECT_EQ(batch.parameters(0) != batch.parameters(1), own);
    trainer.epoch();
    trainer.epoch();
    EXPECT_THAT(batch.parameters(), testing::Each(0.25F));
  }
}

TEST(RowListsOnTheCpu, PartsOfAJobAndResumedRunsGiveTheSameBits) {
  const std::vector<float> inputs = uniform(2 * 40, 1);
  const std::vector<float> targets = uniform(40, 2, 0);
  const TrainOptions options{.trainer = "adam",
                             .epochs = 6,
                             .check_every = 1,
                             .batch = 5,
                             .loss = Loss::huber,
                             .folds = 3,
                             .patience = 2,
                             .rate_schedule = RateSchedule::cosine};
  Batch whole(mlp({2, 3, 1}), {.instances = 5, .device = "cpu"});
  train(whole, inputs, targets, options);

  Batch part(mlp({2, 3, 1}), {.instances = 2, .device = "cpu", .part = {2, 5}});
  Trainer first(part, inputs, targets, options);
  first.run([](const TrainResult& check) { return check.epochs < 3; });
  Trainer second(part, inputs, targets, options);
  second.restore(first.state());
  second.run();
  EXPECT_TRUE(same_bits(part.parameters(0), whole.parameters(2)));
  EXPECT_TRUE(same_bits(part.parameters(1), whole.parameters(3)));
}

TEST(Folds, PartitionTheRowsWithEachClassInProportion) {
  std::vector<float> classes(103);
  std::fill_n(classes.begin(), 10, 1.0F);
  const std::vector<RowList> folds = training::deal_folds(classes.size(), classes, 5, 1);
  std::multiset<std::size_t> all;
  for (const RowList& fold : folds) {
    all.insert(fold.begin(), fold.end());
    EXPECT_NEAR(fold.size(), 20.5, 0.5);
    EXPECT_NEAR(std::ranges::count_if(fold, [](std::size_t row) { return row < 10; }), 2, 1);
  }
  std::vector<std::size_t> expected(classes.size());
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_THAT(all, testing::ElementsAreArray(expected));
  EXPECT_NE(folds, training::deal_folds(classes.size(), classes, 5, 2));
}

TEST(Folds, InstanceIValidatesOnFoldIModK) {
  Lesson lesson({"cpu"}, 20);
  const TrainResult result = lesson.train({.epochs = 2, .folds = 2});
  const std::vector<RowList> folds = training::deal_folds(20, lesson.targets, 2, 1);
  const std::vector<float> ones(20, 1);
  for (std::size_t i = 0; i < lesson.batch.instances(); ++i) {
    EXPECT_NEAR(result.validation_mse[i], weighted_mse(lesson, lesson.batch.parameters(i), folds[i % 2], ones), 1e-5);
    EXPECT_NEAR(result.mse[i], weighted_mse(lesson, lesson.batch.parameters(i), folds[1 - i % 2], ones), 1e-5);
  }
}

TEST(RowListsOnTheCpu, MistakesAreNamed) {
  Lesson lesson({"cpu"}, 4);
  const auto training = [&](const TrainOptions& options) { return [&lesson, options] { lesson.train(options); }; };
  EXPECT_THAT(training({.rows = {{0}, {1}}}), fails_saying("2 lists", "3 instances"));
  EXPECT_THAT(training({.rows = {{0}, {}, {1}}}), fails_saying("list 1 of rows is empty"));
  EXPECT_THAT(training({.validation_rows = {{4}}}), fails_saying("the row 4", "0 to 3"));
  EXPECT_THAT(training({.sample_weights = {1, 1}}), fails_saying("2 sample weights for 4 rows"));
  EXPECT_THAT(training({.sample_weights = {1, -1, 1, 1}}), fails_saying("-1 at row 1"));
  EXPECT_THAT(training({.rows = {{1}}, .sample_weights = {1, 0, 1, 1}}), fails_saying("zero for all"));
  EXPECT_THAT(training({.folds = 5}), fails_saying("4 rows cannot make 5 folds"));
  EXPECT_THAT(training({.rows = {{1}}, .folds = 2}), fails_saying("no other validation data or rows"));
  EXPECT_THAT(training({.patience = 1}), fails_saying("patience needs validation"));
  EXPECT_THAT(training({.trainer = "rprop", .warm_up = 0.1}), fails_saying("rprop takes no rate schedule"));
}

}  // namespace
}  // namespace fascicle::test
