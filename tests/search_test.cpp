#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "tests/support/lesson.hpp"

namespace fascicle::test {
namespace {

using Searches = OnPath;
FASCICLE_TEST_ON(Searches, every_device());

std::vector<float> squared_distances(const std::vector<float>& rows, const std::vector<float>& aim, float sign) {
  std::vector<float> sums(rows.size() / aim.size());
  for (std::size_t i = 0; i < rows.size(); ++i)
    sums[i / aim.size()] += sign * std::pow(rows[i] - aim[i % aim.size()], 2.0F);
  return sums;
}

TEST_P(Searches, FindABowlsBottomOrAHillsTop) {
  const std::vector<float> aim = uniform(6, 1, -2, 2);
  for (const char* trainer : {"es", "pso"}) {
    for (const Direction direction : {Direction::minimize, Direction::maximize}) {
      const float sign = direction == Direction::minimize ? 1 : -1;
      Search search(aim.size(), {.instances = 41, .device = path().device}, direction, {.trainer = trainer});
      for (int generation = 0; generation < 200; ++generation) {
        std::vector<float> fitness = squared_distances(search.ask().parameters(), aim, sign);
        fitness[generation % 41] = NAN;
        search.tell(Array(fitness, path().device));
      }
      EXPECT_TRUE(near(search.best(), widened(aim), 0.01)) << trainer;
      EXPECT_TRUE(near(search.centre(), widened(aim), 0.01)) << trainer;
      EXPECT_EQ(search.best_fitness(), squared_distances(search.best(), aim, sign)[0]);
      EXPECT_EQ(search.generations(), 200);
    }
  }
}

// Each generation's centre and deviations follow from the last one's candidates and their places.
TEST_P(Searches, TheStrategyFollowsItsFormula) {
  for (const std::size_t particles : {6, 70}) {
    constexpr std::size_t swarms = 3;
    const Network network = mlp({2, 3, 2});
    const std::size_t width = network.parameter_count();
    Batch batch = TestPath{path().device}.batch(network, {.instances = swarms});
    const std::vector<float> inputs = uniform(10, 1);
    const std::vector<float> targets = uniform(10, 2, 0);
    const std::vector<float> before = batch.parameters();
    Trainer trainer(batch, inputs, targets,
                    {.trainer = "es",
                     .settings = {{"rate", 0.8}, {"deviation", 0.5}, {"adaptation", 0.05}},
                     .particles = particles});
    trainer.epoch();
    // The same seed gives a search over all the particles the same offsets.
    Batch twins = TestPath{path().device}.batch(
        network, {.instances = swarms * particles, .parameters = std::vector<float>(width)});
    const std::vector<float> z =
        Search(twins, Direction::minimize, {.settings = {{"deviation", 1}}}).ask().parameters();
    const Reference reference(network);
    for (std::size_t swarm = 0; swarm < swarms; ++swarm) {
      std::vector<double> errors;
      for (std::size_t p = swarm * particles; p < (swarm + 1) * particles; ++p) {
        std::vector<double> position = widened(row(before, swarm, swarms));
        for (std::size_t k = 0; k < width; ++k) position[k] += 0.5 * z[p * width + k];
        errors.push_back(reference.mse(position, inputs, targets));
        EXPECT_EQ(z[p * width], -z[(p ^ 1U) * width]);
      }
      std::vector<double> centre = widened(row(before, swarm, swarms));
      std::vector<double> deviations(width, 0.5);
      for (std::size_t p = 0; p < particles; ++p) {
        const auto place = std::ranges::count_if(errors, [&](double other) { return other < errors[p]; });
        const double merit = (1 - 2.0 * place / (particles - 1)) * 2 / particles;
        for (std::size_t k = 0; k < width; ++k) {
          const double offset = z[(swarm * particles + p) * width + k];
          centre[k] += 0.8 * 0.5 * merit * offset;
          deviations[k] *= std::exp(0.05 * merit * (offset * offset - 1));
        }
      }
      EXPECT_TRUE(near(batch.parameters(swarm), centre));
      EXPECT_TRUE(near(row(trainer.state().arrays.at("deviation"), swarm, swarms), deviations));
    }
  }
}

TEST_P(Searches, OffsetsAreNormalAndAFlatFitnessMovesNothing) {
  Search search(50, {.instances = 400, .device = path().device}, Direction::maximize, {.settings = {{"deviation", 1}}});
  const std::vector<float> offsets = search.ask().parameters();
  EXPECT_TRUE(same_bits(search.ask().parameters(), offsets));
  for (const auto& [power, moment] : {std::pair{2, 1.0}, {4, 3.0}}) {
    double sum = 0;
    for (const float z : offsets) sum += std::pow(z, power);
    EXPECT_NEAR(sum / offsets.size(), moment, 0.08 * moment);
  }
  search.tell(std::vector<float>(400, 7));
  EXPECT_THAT(search.centre(), testing::Each(0));
  EXPECT_THAT([&] { search.tell(std::vector<float>(400)); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("ask first")));
}

// Both searches use only the order of the fitnesses, which an offset does not change in float64.
TEST_P(Searches, RankAFloat64FitnessWithoutRounding) {
  const std::vector<float> aim = uniform(4, 1);
  for (const char* trainer : {"es", "pso"}) {
    const BatchOptions candidates{.instances = 16, .device = path().device};
    Search plain(aim.size(), candidates, Direction::maximize, {.trainer = trainer});
    Search offset(aim.size(), candidates, Direction::maximize, {.trainer = trainer});
    for (int generation = 0; generation < 30; ++generation) {
      ASSERT_TRUE(same_bits(offset.ask().parameters(), plain.ask().parameters())) << trainer << generation;
      std::vector<float> fitness = squared_distances(plain.ask().parameters(), aim, -1);
      for (float& value : fitness) value = std::round(value * 4096) / 4096;
      fitness[generation % 16] = NAN;
      plain.tell(fitness);
      std::vector<double> shifted = widened(fitness);
      for (double& value : shifted) value += 1e9;
      offset.tell(shifted);
    }
    EXPECT_TRUE(same_bits(offset.best(), plain.best()));
    EXPECT_EQ(offset.exact_best_fitness(), plain.best_fitness() + 1e9);
  }
}

TEST_P(Searches, EachGenerationStartsFromZeroState) {
  Batch batch(elman({1, 2, 1}), {.instances = 4, .device = path().device});
  Search search(batch, Direction::minimize);
  const std::vector<float> outputs = search.ask().run(std::vector{1.0F});
  EXPECT_THAT(search.ask().state(), testing::Each(testing::Ne(0))) << "this is still the same generation";
  search.tell(outputs);
  EXPECT_THAT(search.ask().state(), testing::Each(0));
}

TEST(SearchOverABatch, ChoosesItsDefaultsByTheFreeParameters) {
  Network network = mlp({100, 99, 1});  // which leaves the last layer's 100 parameters free
  network.links[0].frozen = network.neurons[1].frozen = true;
  const auto second_generation = [&](const SearchOptions& options) {
    Batch batch(network, {.instances = 100, .device = "cpu"});
    Search search(batch, Direction::minimize, options);
    search.ask();
    search.tell(uniform(100, 1));
    return search.ask().parameters(0);
  };
  EXPECT_TRUE(same_bits(second_generation({}), second_generation({.settings = {{"deviation", 0.24}, {"rate", 1.5}}})));
}

TEST(SearchOverABatch, LeavesWhatIsFrozenOrStuck) {
  Network network = mlp({2, 2, 1});
  network.links[1].frozen = true;
  network.faults = {{Fault::Kind::stuck, 3, 1, 0.5F, 2}};
  for (const char* trainer : {"es", "pso"}) {
    Batch batch(network, {.instances = 4, .device = "cpu"});
    const std::vector<float> start = batch.parameters(0);
    Search search(batch, Direction::minimize, {.trainer = trainer});
    for (int generation = 0; generation < 3; ++generation) search.tell(search.ask().loss(uniform(8, 1), uniform(4, 2)));
    EXPECT_EQ(batch.parameters(2)[0], 0.5F);
    const std::vector<float> damaged = search.ask().parameters(2);
    search.tell(std::vector<float>{1, 1, -1, 1});
    EXPECT_EQ(search.best(), damaged);
    EXPECT_NE(batch.parameters(3)[1], start[1]);
    EXPECT_EQ(batch.parameters(3)[4], start[4]);
  }
}

}  // namespace
}  // namespace fascicle::test
