// An instance's numbers depend on the seed, its index and its data, and on nothing else.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "tests/support/compare.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/random_graphs.hpp"

namespace fascicle::test {
namespace {

/// Outputs, errors and gradients on random data, each [instances, ...].
std::vector<std::vector<float>> all_results(Batch& batch, std::size_t samples) {
  const std::vector<float> inputs = uniform(samples * batch.network().input_count(), 1);
  const std::vector<float> targets = uniform(samples * batch.network().output_count(), 2);
  return {batch.run(inputs), batch.loss(inputs, targets), batch.gradient(inputs, targets)};
}

TEST(Threads, DoNotChangeABit) {
  struct Case {
    Network network;
    std::size_t instances, samples;
  };
  for (const auto& [network, instances, samples] :
       {Case{random_graph({.seed = 1, .delays = true, .steps = false}), 203, 9}, Case{mlp({9, 15, 6, 1}), 1, 20011},
        Case{mlp({70, 300, 13}), 3, 1500}, Case{mlp({300, 2000, 300}), 1, 2}}) {
    Batch alone(network, {.instances = instances, .device = "cpu", .threads = 1});
    const auto expected = all_results(alone, samples);
    for (const std::size_t threads : {2, 3, 7}) {
      Batch batch(network, {.instances = instances, .device = "cpu", .threads = threads});
      const auto actual = all_results(batch, samples);
      for (std::size_t k = 0; k < actual.size(); ++k)
        EXPECT_TRUE(same_bits(actual[k], expected[k])) << threads << " threads, " << instances << " x " << samples;
    }
  }
}

using Isolation = OnPath;
FASCICLE_TEST_ON(Isolation, every_path_across({"instances", "samples", "neurons"}));

TEST_P(Isolation, ANanInstanceDisturbsNoOther) {
  const Network network = mlp({3, 13, 1, 2});
  const std::size_t instances = path().instances();
  Batch batch = path().batch(network, {.instances = instances});
  const auto before = all_results(batch, path().samples());
  batch.set_parameters(1, std::vector(network.parameter_count(), std::numeric_limits<float>::quiet_NaN()));
  const auto after = all_results(batch, path().samples());
  path().expect_gradient_taken_by(batch);

  for (std::size_t k = 0; k < after.size(); ++k) {
    EXPECT_TRUE(std::ranges::all_of(row(after[k], 1, instances), [](float value) { return std::isnan(value); }));
    for (std::size_t i = 0; i < instances; ++i)
      ASSERT_TRUE(i == 1 || same_bits(row(after[k], i, instances), row(before[k], i, instances))) << "instance " << i;
  }
}

using StartingWeights = OnPath;
FASCICLE_TEST_ON(StartingWeights, every_path());

TEST_P(StartingWeights, DependOnlyOnSeedAndIndex) {
  const Network network = random_graph({.seed = 3, .delays = true});
  const Batch few(network, {.instances = 5, .seed = 11, .device = "cpu"});
  const Batch many = path().batch(network, {.instances = 2051, .seed = 11});
  for (std::size_t i = 0; i < 5; ++i) EXPECT_TRUE(near(many.parameters(i), widened(few.parameters(i)), 2e-7));
  EXPECT_NE(many.parameters(0), many.parameters(1));
  for (const std::uint64_t seed : {12ULL, 11 + (1ULL << 32)}) {
    const Batch other = path().batch(network, {.instances = 2, .seed = seed});
    EXPECT_NE(other.parameters(0), many.parameters(0));
    EXPECT_NE(other.parameters(0), many.parameters(1));
  }
}

TEST_P(StartingWeights, AreUniformWithinGlorotsOrHesBound) {
  const Network network{.neurons = {{.name = "x", .size = 2},
                                    {.name = "h", .size = 2, .activation = {"tanh", "relu"}},
                                    {.name = "y", .size = 1, .bias = false}},
                        .links = {{.from = "x", .to = "h"},
                                  {.from = "h", .to = "y"},
                                  {.from = "x", .to = "y", .pairs = {{{0, 0}}}},
                                  {.from = "h", .to = "h", .delay = 1, .pairs = {{{1, 0}}}}},
                        .inputs = {"x"},
                        .outputs = {"y"}};
  // For each weight, the links into its target plus, unless that is a ReLU, those out of its source.
  const std::vector<double> fans{3 + 3, 3 + 2, 2, 2, 3 + 1, 3 + 2, 3 + 3, 3 + 2};
  constexpr std::size_t instances = 4000;
  const std::vector<float> parameters = path().batch(network, {.instances = instances}).parameters();

  for (std::size_t k = 0; k < network.parameter_count(); ++k) {
    std::vector<float> drawn(instances);
    for (std::size_t i = 0; i < instances; ++i) drawn[i] = row(parameters, i, instances)[k];
    std::ranges::sort(drawn);
    const double bound = k < fans.size() ? std::sqrt(6 / fans[k]) : 0;  // biases start at 0
    EXPECT_NEAR(drawn.front(), -0.995 * bound, 0.005001 * bound) << "parameter " << k;
    EXPECT_NEAR(drawn.back(), 0.995 * bound, 0.005001 * bound) << "parameter " << k;
    for (const int quarter : {1, 2, 3})
      EXPECT_NEAR(drawn[quarter * instances / 4], (quarter - 2) * bound / 2, 0.07 * bound) << "parameter " << k;
  }
}

TEST_P(StartingWeights, ThatTheNetworkHasStartEveryInstance) {
  Network network = mlp({1, 2, 1});
  network.links[1].weights = {3, 4};
  network.neurons[1].biases = {5, 6};
  const Batch batch = path().batch(network, {.instances = 20});
  using testing::Ne;
  const std::vector<float> first = batch.parameters(0);
  EXPECT_THAT(first, testing::ElementsAre(Ne(0), Ne(0), 3, 4, 5, 6, 0));
  EXPECT_THAT(batch.parameters(19), testing::ElementsAre(Ne(first[0]), Ne(first[1]), 3, 4, 5, 6, 0));
}

}  // namespace
}  // namespace fascicle::test
