// What a batch remembers from one call to the next.
#include <gmock/gmock.h>

#include <algorithm>

#include "tests/support/compare.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/random_graphs.hpp"
#include "tests/support/trial.hpp"

namespace fascicle::test {
namespace {

/// Remembers two groups for three steps.
Network network_with_memory() {
  Network network = elman({2, 5, 3});
  network.links.push_back({.from = "input", .to = "output", .delay = 3});
  return network;
}

using State = OnPath;
FASCICLE_TEST_ON(State, every_path_across({"instances", "neurons"}));

TEST_P(State, LastsThroughStepsAndRuns) {
  for (const bool on_device : {false, true}) {
    Trial trial(path(), network_with_memory(), {.own_data = true, .on_device = on_device});
    trial.expect_state();
    for (int step = 0; step < 4; ++step) trial.expect_step();
    trial.expect_run();
    trial.expect_step();
    trial.expect_state();
  }
}

TEST_P(State, IsEachAgentsOwnWhenWeightsAreShared) {
  Trial trial(path(), network_with_memory(), {.shared_weights = true});
  for (int step = 0; step < 5; ++step) trial.expect_step();
  trial.expect_state();
}

TEST_P(State, IsResetWhereTheMaskSays) {
  Trial trial(path(), network_with_memory());
  const auto mask_of_every = [&](std::size_t period) {
    std::vector<std::uint8_t> mask(path().instances());
    for (std::size_t i = 0; i < mask.size(); i += period) {
      mask[i] = 7;
      std::ranges::fill(trial.state(i), 0);
    }
    return mask;
  };
  trial.expect_step();
  trial.batch().reset(mask_of_every(2));
  trial.expect_state();

  trial.expect_step();
  const std::vector<std::uint8_t> mask = mask_of_every(5);
  trial.batch().reset(std::vector<bool>(mask.begin(), mask.end()));
  trial.expect_step();
  trial.expect_state();

  trial.batch().reset();
  EXPECT_THAT(trial.batch().state(), testing::Each(0));
}

TEST_P(State, CanBeAssigned) {
  Trial trial(path(), network_with_memory());
  const std::size_t instances = path().instances();
  constexpr std::size_t length = 3 * (2 + 5);
  trial.expect_step();

  const std::vector<float> all = uniform(instances * length, 1);
  trial.batch().set_state(View(all.data(), {instances, length}));
  EXPECT_TRUE(same_bits(trial.batch().state(), all));
  for (std::size_t i = 0; i < instances; ++i) trial.state(i) = widened(row(all, i, instances));
  trial.expect_step();

  const std::vector<float> one = uniform(length, 2);
  trial.batch().set_state(instances - 1, one);
  trial.state(instances - 1) = widened(one);
  trial.expect_step();
  trial.expect_state();

  trial.batch().set_state(one);
  for (std::size_t i = 0; i < instances; ++i) trial.state(i) = widened(one);
  trial.expect_state();
}

TEST_P(State, IsNeitherReadNorWrittenByLossAndGradient) {
  Trial trial(path(), network_with_memory());
  trial.expect_step();
  trial.expect_loss();
  trial.expect_gradient();
  trial.expect_state();
  trial.expect_step();
}

using Parameters = OnPath;
FASCICLE_TEST_ON(Parameters, every_path_across({"instances", "neurons"}));

TEST_P(Parameters, ComeBackAsTheyWereSet) {
  const Network network = random_graph({.seed = 7, .delays = true});
  const std::size_t instances = path().instances();
  const std::size_t length = network.parameter_count();
  Batch batch = path().batch(network, {.instances = instances});

  std::vector<float> all = uniform(instances * length, 1);
  batch.set_parameters(View(all.data(), {instances, length}));
  EXPECT_TRUE(same_bits(batch.parameters(), all));

  const std::vector<float> one = uniform(length, 2);
  batch.set_parameters(1, one);
  std::ranges::copy(one, &all[length]);
  EXPECT_TRUE(same_bits(batch.parameters(), all));
  EXPECT_TRUE(same_bits(batch.parameters(instances - 1), row(all, instances - 1, instances)));

  batch.set_parameters(one);
  EXPECT_TRUE(same_bits(batch.parameters(instances - 1), one));
}

TEST_P(Parameters, TakeEffectAtTheNextCall) {
  const std::size_t instances = path().instances();
  Batch batch = path().batch(mlp({1, 1}, {.activation = {"linear"}}), {.instances = instances});
  const std::vector<float> input{3};
  batch.set_parameters(std::vector<float>{2, 1});
  EXPECT_THAT(batch.run(input), testing::Each(7));

  batch.set_parameters(instances - 1, std::vector<float>{-1, 0.5F});
  std::vector<float> expected(instances, 7);
  expected.back() = -2.5F;
  EXPECT_EQ(batch.run(input), expected);
}

using Layout = OnPath;
FASCICLE_TEST_ON(Layout, every_path());

TEST_P(Layout, FollowsCallsThatWantOtherLanes) {
  const Network network = mlp({2, 5, 3});
  const std::size_t instances = path().cpu() ? 14 : 2051;
  const std::vector<float> parameters = random_parameters(network, instances, 1);
  Batch batch = path().batch(network, {.instances = instances, .parameters = parameters});
  const Reference reference(network);
  for (const std::size_t samples : {1, 200, 1}) {
    const std::vector<float> inputs = uniform(2 * samples, samples);
    const std::vector<float> outputs = batch.run(inputs);
    for (const std::size_t i : instances_to_check(instances))
      ASSERT_TRUE(near(row(outputs, i, instances), reference.run(widened(row(parameters, i, instances)), inputs, {})));
  }
  EXPECT_TRUE(same_bits(batch.parameters(), parameters));
}

}  // namespace
}  // namespace fascicle::test
