// Rollouts on every path, against the reference, which walks the environment's text in float64.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "tests/support/errors.hpp"
#include "tests/support/lesson.hpp"
#include "tests/support/random_graphs.hpp"

namespace fascicle::test {
namespace {

// Its dynamics contract, so that float32 stays near float64. It draws in all three functions, and an episode ends at a
// step that its start sets.
const std::string drift = R"(
steps = 21
pull = 0.5
def reset():
    return uniform(-1, 1), gauss(0, 1), floor(uniform(1, 30))
def observe(x, y, fuel):
    return cos(x), y + uniform(0, 0.1), x
def step(x, y, fuel, a, b):
    x, y = pull * y + 0.1 * tanh(a) * cos(x), pull * x + 0.1 * sin(b) + gauss(0, 0.1)
    return x, y, fuel - 1, cos(x) - y * y, fuel < 1.5
)";

void expect_same(const Rollout& actual, const Rollout& expected) {
  EXPECT_EQ(actual.lengths, expected.lengths);
  EXPECT_TRUE(near(actual.returns, widened(expected.returns), 2e-4));
  EXPECT_TRUE(near(actual.final_states, widened(expected.final_states), 2e-4));
  const auto marked = [](std::vector<float> rows) {
    std::ranges::replace_if(rows, [](float value) { return std::isnan(value); }, 1234.0F);
    return rows;
  };
  EXPECT_TRUE(near(marked(actual.trajectories), widened(marked(expected.trajectories)), 2e-4));
}

Rollout instance_of(const Rollout& all, std::size_t instance) {
  const std::size_t instances = all.returns.size() / all.episodes;
  const auto part = [&]<typename Value>(const std::vector<Value>& values) {
    const std::span<const Value> own =
        std::span(values).subspan(instance * values.size() / instances, values.size() / instances);
    return std::vector(own.begin(), own.end());
  };
  return {all.episodes, part(all.returns), part(all.lengths), part(all.final_states), part(all.trajectories)};
}

void expect_like_reference(Batch& batch, const Environment& world, const RolloutOptions& options) {
  const Rollout actual = batch.rollout(world, options);
  for (const std::size_t i : {std::size_t{0}, batch.instances() - 1}) {
    Batch reference(batch.network().of_instance(i), {.device = "reference", .parameters = batch.parameters(i)});
    expect_same(instance_of(actual, i), reference.rollout(world, options));
  }
}

Network with_long_delays() {
  return {.neurons = {{"input", 3}, {"hidden", 4, {"tanh"}}, {"output", 2, {"linear"}}},
          .links = {{"input", "hidden"}, {"input", "hidden", 1}, {"hidden", "hidden", 3}, {"hidden", "output"}},
          .inputs = {"input"},
          .outputs = {"output"},
          .input_scaling = {{0.1F, 2, 0.1F}, {.log = true}, {.factor = 3, .clamps = true}},
          .output_scaling = {{1, 2, 0.5F}, {}},
          .faults = {{.kind = Fault::Kind::stuck, .neuron = 1, .value = 0.3F}}};
}

using RolloutPaths = OnPath;
FASCICLE_TEST_ON(RolloutPaths, every_path_across({"instances", "samples", "neurons"}));

TEST_P(RolloutPaths, ARecurrentPolicyMatchesTheReference) {
  Batch batch = path().batch(elman({3, 4, 2}), {.instances = path().instances()});
  expect_like_reference(batch, Environment(drift), {.episodes = path().samples(), .seed = 5});
  path().expect_taken_by(batch);
}

using Rollouts = OnPath;
FASCICLE_TEST_ON(Rollouts, every_path());

TEST_P(Rollouts, TrajectoriesWithLongDelaysScalingAndFaults) {
  Batch batch = path().batch(with_long_delays(), {.instances = 3});
  expect_like_reference(batch, Environment(drift, {{"pull", -0.4}}),
                        {.episodes = 9, .steps = 12, .trajectories = true});
}

TEST_P(Rollouts, AWidePolicyFromGivenStarts) {
  Batch batch = path().batch(mlp({3, 40, 48, 2}, {.activation = {"tanh"}}), {.instances = 2});
  const std::vector<float> starts = uniform(std::size_t{16} * 3, 1, 0, 12);
  expect_like_reference(batch, Environment(drift), {.starts = starts});
}

TEST_P(Rollouts, EachEpisodeOfAStepHasItsOwnState) {
  constexpr std::size_t episodes = 3;
  for (const std::size_t instances : {2, path().fused() ? 2 : 70}) {
    Batch batch = path().batch(with_long_delays(), {.instances = instances, .episodes = episodes});
    std::vector<float> repeated;
    for (std::size_t i = 0; i < instances * episodes; ++i)
      std::ranges::copy(batch.parameters(i / episodes), std::back_inserter(repeated));
    Batch flat(with_long_delays(), {.instances = instances * episodes, .device = "reference", .parameters = repeated});
    std::vector<float> actual(instances * episodes * 2);
    std::vector<float> expected = actual;
    for (int time = 0; time < 6; ++time) {
      const std::vector<float> inputs = uniform(instances * episodes * 3, time);
      batch.step(inputs, actual);
      flat.step(inputs, expected);
      EXPECT_TRUE(near(actual, widened(expected))) << time;
      std::vector<std::uint8_t> ended(instances * episodes);
      for (std::size_t i = time; i < ended.size(); i += 5) ended[i] = 1;
      batch.reset(ended);
      flat.reset(ended);
    }
    EXPECT_TRUE(near(batch.state(), widened(flat.state())));
    batch.reset();
    EXPECT_THAT(batch.state(), testing::Each(0));
  }
}

using RolloutDevices = OnPath;
FASCICLE_TEST_ON(RolloutDevices, every_device());

TEST_P(RolloutDevices, AMixedBatchMatchesItsNetworksAlone) {
  const std::vector<Network> networks{mlp({3, 2}), with_long_delays(), gru({3, 4, 2}), shortcut({3, 5, 2})};
  MixedBatch batch(networks, {.device = path().device});
  const Environment world(drift);
  for (const RolloutOptions& options :
       {RolloutOptions{.episodes = 1}, {.episodes = 11, .seed = 3}, {.episodes = 2, .trajectories = true}}) {
    const Rollout actual = batch.rollout(world, options);
    for (std::size_t i = 0; i < networks.size(); ++i)
      expect_same(instance_of(actual, i), Batch(batch.network(i), {.device = "reference"}).rollout(world, options));
  }
}

TEST_P(RolloutDevices, SelectCopiesParametersAndState) {
  for (const Network& network : {elman({3, 4, 2}), with_long_delays()}) {
    constexpr std::size_t instances = 70;
    Batch batch = TestPath{path().device}.batch(network, {.instances = instances});
    batch.set_state(uniform(batch.state().size(), 1));
    const std::vector<float> parameters = batch.parameters();
    const std::vector<float> state = batch.state();
    std::vector<std::size_t> indices(instances);
    for (std::size_t i = 0; i < instances; ++i) indices[i] = (i * i + 3) % instances;
    batch.select(indices);
    for (std::size_t i = 0; i < instances; ++i) {
      EXPECT_TRUE(same_bits(batch.parameters(i), row(parameters, indices[i], instances)));
      EXPECT_TRUE(same_bits(batch.state(i), row(state, indices[i], instances)));
    }
    indices.back() = instances;
    EXPECT_THAT([&] { batch.select(indices); }, fails_saying("70"));
  }
}

TEST(Environments, TheBuiltInOnesMatchTheReference) {
  for (const std::string& name : environments()) {
    SCOPED_TRACE(name);
    const Environment world(name);
    Batch batch(mlp({world.observations(), 5, world.action_names().size()}, {.activation = {"tanh"}}),
                {.instances = 2, .device = "cpu"});
    expect_like_reference(batch, world, {.episodes = 5, .steps = 15});
  }
}

TEST(Environments, AnInstanceThatGivesNanDisturbsNoOther) {
  Batch batch(mlp({3, 4, 2}), {.instances = 16, .device = "cpu"});
  const Rollout before = batch.rollout(Environment(drift), {.episodes = 4});
  batch.set_parameters(3, std::vector<float>(batch.network().parameter_count(), NAN));
  const Rollout after = batch.rollout(Environment(drift), {.episodes = 4});
  for (std::size_t i = 0; i < 16; ++i)
    EXPECT_EQ(same_bits(instance_of(after, i).returns, instance_of(before, i).returns), i != 3);
  EXPECT_THAT(instance_of(after, 3).returns, testing::Each(testing::IsNan()));
}

TEST(Environments, SayWhatIsWrong) {
  const auto making = [](std::string_view top, std::string_view observe, std::string_view step) {
    return [=] { Environment(fmt::format("{}\ndef reset():\n  return 0, 1\ndef {}\ndef {}\n", top, observe, step)); };
  };
  constexpr std::string_view observe = "observe(x, v):\n  return x";
  constexpr std::string_view step = "step(x, v, a):\n  return x, v, 1, 0";
  EXPECT_NO_THROW(making("steps = 5", observe, step)());
  EXPECT_THAT(making("steps = 5", "observe(x):\n  return x", step),
              fails_saying("line 4", "2 values", "observe takes 1"));
  EXPECT_THAT(making("steps = 5", observe, "step(x, v):\n  return x, v, 1, 0"), fails_saying("line 6", "one action"));
  EXPECT_THAT(making("steps = 5", observe, "step(x, v, a):\n  return x, v, 1"),
              fails_saying("must give 4", "It gives 3"));
  EXPECT_THAT(making("steps = 5", observe, "move(x):\n  return x"), fails_saying("no function \"step\""));
  EXPECT_THAT(making("steps = 5", "observe(x, v):\n  return y", step), fails_saying("line 5, column 10", "\"y\""));
  EXPECT_THAT(making("steps = 5", "observe(x, v):\n  return sum(x)", step), fails_saying("unknown function"));
  EXPECT_THAT(making("time = 5", observe, step), fails_saying("steps = 200"));
  EXPECT_THAT(making("steps = 2.5", observe, step), fails_saying("whole number"));
  EXPECT_THAT(making("steps = uniform(1, 2)", observe, step), fails_saying("line 1", "only once"));
  EXPECT_THAT([] { Environment("pendulum", {{"gravity", 3}}); }, fails_saying("\"gravity\"", "max_torque, steps"));
  EXPECT_THAT([] { Environment("pendulm"); }, fails_saying("neither a file", "swing-up-hard"));

  Batch batch(mlp({3, 2}), {.device = "cpu"});
  const std::vector<float> starts(4);
  EXPECT_THAT([&] { return batch.rollout(Environment("pendulum")); }, fails_saying("1 outputs, for torque", "3 and 2"));
  EXPECT_THAT([&] { return batch.rollout(Environment(drift), {.starts = starts}); }, fails_saying("[episodes, 3]"));
  EXPECT_THAT([&] { return batch.rollout(Environment(drift), {.episodes = 1U << 30U}); }, fails_saying("too many"));
}

}  // namespace
}  // namespace fascicle::test
