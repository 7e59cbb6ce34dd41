// Rebalancing, and the counts behind ROC and lift curves.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "analysis/class_metrics.hpp"
#include "fascicle/data.hpp"
#include "fascicle/error.hpp"

namespace fascicle::test {
namespace {

// Each row's input is its number, and every `period`-th is of the class `rare`.
Data numbered_rows(int rows, int period, float rare) {
  Data data{{1, 1}};
  for (int row = 0; row < rows; ++row) {
    data.inputs.push_back(float(row));
    data.targets.push_back(row % period == 0 ? rare : 1 - rare);
  }
  return data;
}

TEST(Rebalancing, DropsNoMoreOfTheCommonerClassThanItMust) {
  for (const float rare : {0.0F, 1.0F}) {
    const Data data = numbered_rows(200, 20, rare);
    for (const auto& [share, others] : {std::pair(0.0, 190), {0.05, 190}, {0.1, 90}, {0.3, 23}, {0.5, 10}, {0.8, 2}}) {
      const Data kept = rebalanced(data, share, 1);
      EXPECT_EQ(std::ranges::count(kept.targets, rare), 10) << share;
      EXPECT_EQ(std::ranges::count(kept.targets, 1 - rare), others) << share;
      EXPECT_EQ(std::ranges::adjacent_find(kept.inputs, std::greater_equal()), kept.inputs.end());
      for (std::size_t row = 0; row < kept.rows(); ++row)
        EXPECT_EQ(kept.targets[row], data.targets[std::size_t(kept.inputs[row])]);
    }
  }
  EXPECT_THAT(rebalanced({{1, 2}, {7, 7, 8}, {1, 0, 1, 0, 0, 1}}, 0.5, 1).targets, testing::ElementsAre(1, 0, 0, 1));
}

TEST(Rebalancing, GivesEveryRowTheSameChance) {
  const Data data = numbered_rows(20, 5, 1);
  EXPECT_EQ(rebalanced(data, 0.5, 3).inputs, rebalanced(data, 0.5, 3).inputs);
  std::vector<int> times(20);
  for (std::uint64_t seed = 0; seed < 2000; ++seed) {
    for (const float row : rebalanced(data, 0.5, seed).inputs) ++times[std::size_t(row)];
  }
  for (int row = 0; row < 20; ++row) EXPECT_NEAR(times[row], row % 5 == 0 ? 2000 : 500, 80) << row;
}

TEST(Rebalancing, RefusesWhatHasNoTwoClasses) {
  for (const Data& data : {Data{{1, 1}, {1, 2}, {0, 0.5}}, Data{{1, 1}, {1, 2}, {0, 0}}, Data{{1, 3}, {1}, {0, 0, 1}}})
    EXPECT_THROW(std::ignore = rebalanced(data, 0.5, 1), Error);
  for (const double share : {-0.1, 1.0, double(NAN)})
    EXPECT_THROW(std::ignore = rebalanced(numbered_rows(9, 3, 1), share, 1), Error);
}

TEST(Metrics, CountTiesHalf) {
  const analysis::ClassMetrics metrics =
      analysis::class_metrics({{1, 1, 0.9F}, {1, 0, 0.4F}, {1, 0, 0.1F}, {0, 0, 0.4F}, {0, 1, 0.8F}});
  EXPECT_DOUBLE_EQ(metrics.accuracy, 0.4);
  EXPECT_DOUBLE_EQ(metrics.majority, 0.6);
  EXPECT_DOUBLE_EQ(metrics.sensitivity, 1.0 / 3);
  EXPECT_DOUBLE_EQ(metrics.precision, 0.5);
  EXPECT_DOUBLE_EQ(metrics.auc, 2.5 / 6);
  EXPECT_TRUE(std::isnan(analysis::class_metrics({{0, 0, 0}}).auc));
}

TEST(Cuts, AreTheCountsAtTheirThresholdsAndEncloseTheAuc) {
  std::mt19937 random(5);
  std::vector<analysis::Prediction> predictions(300);
  for (analysis::Prediction& prediction : predictions) {
    prediction.truth = random() % 3 == 0 ? 1 : 0;
    prediction.score = float(random() % 16 + 4 * prediction.truth) / 20;
  }
  const std::vector<analysis::Cut> all = analysis::cuts(predictions);
  ASSERT_EQ(all.size(), 21);
  double area = 0;
  analysis::Confusion before;
  for (const auto& [threshold, counts] : all) {
    for (analysis::Prediction& prediction : predictions) prediction.predicted = prediction.score > threshold ? 1 : 0;
    EXPECT_EQ(counts, confusion(predictions)) << threshold;
    area += double(counts.fp - before.fp) * double(counts.tp + before.tp) / 2;
    before = counts;
  }
  EXPECT_EQ(before.tp + before.fp, predictions.size());
  EXPECT_NEAR(area / double(before.tp * before.fp), analysis::class_metrics(predictions).auc, 1e-12);
  EXPECT_THROW(std::ignore = analysis::cuts({{.score = NAN}}), Error);
}

}  // namespace
}  // namespace fascicle::test
