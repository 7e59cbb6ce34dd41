// The operations on swarms, on either side of the sizes at which a GPU takes another kernel or another merge.
#include <gmock/gmock.h>

#include "tests/support/lesson.hpp"
#include "tests/support/swarm_checks.hpp"

namespace fascicle::test {
namespace {

using Selection = OnPath;
FASCICLE_TEST_ON(Selection, every_device());

TEST_P(Selection, RanksAreThoseOfAStableSort) {
  for (const int particles : {1, 2, 65, 256, 257, 1024, 1025, 4096, 4097}) {
    for (const int swarms : {1, 3}) expect_ranks(path(), swarms, particles);
  }
  expect_ranks(path(), 1, 70001);
}

TEST_P(Selection, MomentsAreThoseOfPlainSums) {
  for (const int interleave : {1, 32}) {
    for (const auto& [swarms, particles] : {std::pair{1, 2}, {35, 5}, {35, 17}, {3, 70}, {2, 1301}})
      expect_moments(path(), swarms, particles, interleave);
  }
}

TEST_P(Selection, ASearchKeepsItsFirstBestCandidate) {
  for (const std::size_t candidates : {9, 257, 20001}) expect_best_candidates(path(), candidates);
}

TEST_P(Selection, TheBatchKnowsItsBestAfterTheSearchIsGone) {
  Batch batch(mlp({2, 1}), {.instances = 4, .device = path().device});
  {
    Search search(batch, Direction::minimize);
    search.ask();
    search.tell(Array(std::vector<float>{3, 2, 1, 2}, path().device));
  }
  EXPECT_EQ(batch.best(), 2);
  batch.set_best(1);
  EXPECT_EQ(batch.best(), 1);
}

// In float32 the second and fourth generation would tie with the first.
TEST_P(Selection, Float32AndFloat64FitnessesCanAlternate) {
  for (const char* trainer : {"es", "pso"}) {
    Search search(3, {.instances = 2, .device = path().device}, Direction::minimize, {.trainer = trainer});
    const std::vector<float> first = search.ask().parameters(1);
    search.tell(Array(std::vector<float>{2, 1}, path().device));
    search.ask();
    search.tell(std::vector<double>{1 + 1e-12, 3});
    EXPECT_EQ(search.best(), first);
    EXPECT_EQ(search.exact_best_fitness(), 1);
    const std::vector<float> third = search.ask().parameters(0);
    search.tell(std::vector<double>{1 - 1e-12, 3});
    search.ask();
    search.tell(Array(std::vector<float>{2, 1}, path().device));
    EXPECT_EQ(search.best(), third);
    EXPECT_EQ(search.exact_best_fitness(), 1 - 1e-12);
  }
}

}  // namespace
}  // namespace fascicle::test
