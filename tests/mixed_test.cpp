#include <gmock/gmock.h>

#include "engine/reference/reference.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/random_graphs.hpp"
#include "tests/support/random_maps.hpp"

namespace fascicle::test {
namespace {

using Mixed = OnPath;
FASCICLE_TEST_ON(Mixed, every_device());

/// The network between 3 new inputs and 2 new outputs, with weights.
Network framed(Network network, std::uint64_t seed) {
  network.input_scaling = network.output_scaling = {};
  network.neurons.push_back({.name = "in", .size = 3});
  network.neurons.push_back({.name = "out", .size = 2, .activation = {"tanh"}});
  for (const std::string& name : network.inputs) network.links.push_back({"in", name});
  for (const std::string& name : network.outputs) network.links.push_back({name, "out"});
  network.inputs = {"in"};
  network.outputs = {"out"};
  return network.with_parameters(random_parameters(network, 1, seed));
}

std::vector<Network> motley(bool delays) {
  std::vector<Network> networks;
  for (std::uint64_t seed = 1; seed <= 9; ++seed) {
    networks.push_back(framed(random_graph({.seed = seed, .delays = delays && seed != 4, .steps = false}), seed));
  }
  networks.push_back(framed(random_maps(2, delays), 10));
  networks.push_back(framed(mlp({100, 90, 40}), 11));
  networks.back().faults = {{Fault::Kind::stuck, 9, 0, 0.25F}};
  networks.back().output_scaling = {{1, 2}, {-1, 0.5F}};
  return networks;
}

std::vector<double> parameters_of(const MixedBatch& batch, std::size_t i) { return widened(batch.parameters(i)); }

TEST_P(Mixed, RunsAndMeasuresEachNetworkAsTheReferenceDoes) {
  for (const bool delays : {false, true}) {
    const std::vector<Network> networks = motley(delays);
    for (const std::size_t samples : {1, 5, delays ? 20 : 300}) {
      MixedBatch batch(networks, {.device = path().device});
      const std::size_t count = batch.instances();
      const std::vector<float> inputs = uniform(count * samples * 3, samples);
      const std::vector<float> targets = uniform(samples * 2, 2);
      const View own(inputs.data(), {count, samples, 3});
      const std::vector<float> errors = batch.loss(own, targets);
      const std::vector<float> outputs = batch.run(own);
      for (std::size_t i = 0; i < count; ++i) {
        SCOPED_TRACE(testing::Message() << "network " << i << ", " << samples << " samples, delays " << delays);
        Batch alone(networks[i], {.device = "reference"});
        EXPECT_TRUE(same_bits(batch.parameters(i), alone.parameters()));
        EXPECT_TRUE(near({&errors[i], 1}, widened(alone.loss(row(inputs, i, count), targets))));
        EXPECT_TRUE(near(row(outputs, i, count), widened(alone.run(row(inputs, i, count)))));
      }
    }
  }
}

TEST_P(Mixed, EachStateLastsUntilItsOwnReset) {
  const std::vector<Network> networks = motley(true);
  const std::size_t count = networks.size();
  MixedBatch batch(networks, {.device = path().device});
  std::vector<Batch> alone;
  alone.reserve(count);
  for (const Network& network : networks) alone.emplace_back(network, BatchOptions{.device = "reference"});
  for (std::size_t time = 0; time < 12; ++time) {
    for (const std::size_t every : {4, 5}) {  // two resets between steps add up
      std::vector<float> mask(count);
      for (std::size_t i = 0; i < count; ++i) {
        if ((i + time) % (2 * every) == 0) mask[i] = 1, alone[i].reset();
      }
      batch.reset(Array(mask, path().device));
    }
    const std::vector<float> inputs = uniform(count * 3, time);
    std::vector<float> outputs(count * 2);
    batch.step(inputs, outputs);
    std::ignore = batch.loss(uniform(6, 1), uniform(4, 2));
    for (std::size_t i = 0; i < count; ++i) {
      ASSERT_TRUE(near(row(outputs, i, count), widened(alone[i].run(row(inputs, i, count))))) << i << " at " << time;
    }
  }
}

TEST_P(Mixed, OneNetworksParametersChangeAlone) {
  MixedBatch batch({mlp({2, 3, 1}), mlp({2, 3, 1}), shortcut({2, 5, 1})}, {.device = path().device});
  const std::vector<double> first = parameters_of(batch, 0);
  EXPECT_NE(first, parameters_of(batch, 1));
  const std::vector<float> given = uniform(first.size(), 1);
  batch.set_parameters(1, given);
  EXPECT_EQ(first, parameters_of(batch, 0));
  const std::vector<float> inputs = uniform(2, 2);
  EXPECT_TRUE(near({&batch.run(inputs)[1], 1}, Reference(mlp({2, 3, 1})).run(widened(given), inputs, {})));
  EXPECT_EQ(batch.network(1), mlp({2, 3, 1}).with_parameters(given));
}

TEST(MixedFaults, FallOutAsInABatch) {
  Network network = mlp({2, 3, 1});
  network.faults = {{Fault::Kind::noise, 3, 1, 0.5F}};
  const MixedBatch mixed({network, network, network}, {.seed = 4, .device = "cpu"});
  EXPECT_TRUE(
      same_bits(mixed.parameters(2), Batch(network, {.instances = 3, .seed = 4, .device = "cpu"}).parameters(2)));
}

TEST(MixedErrors, NameTheNetwork) {
  const auto make = [](const std::vector<Network>& networks) {
    return [=] { MixedBatch(networks, {.device = "cpu"}); };
  };
  const auto says = [](const char* words) { return testing::ThrowsMessage<Error>(testing::HasSubstr(words)); };
  Network broken = mlp({2, 1});
  broken.links[0].to = "nowhere";
  EXPECT_THAT(make({}), says("at least one"));
  EXPECT_THAT(make({mlp({2, 1}), broken}), says("network 1: "));
  EXPECT_THAT(make({mlp({2, 1}), mlp({3, 1})}),
              says("network 1 has 3 inputs and 1 outputs, but network 0 has 2 and 1"));
}

}  // namespace
}  // namespace fascicle::test
