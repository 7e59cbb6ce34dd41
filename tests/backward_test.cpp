// The chain rule, against the reference's reverse pass.
#include <gmock/gmock.h>

#include "engine/reference/reference.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/random_graphs.hpp"
#include "tests/support/random_maps.hpp"

namespace fascicle::test {
namespace {

using Backward = OnPath;
FASCICLE_TEST_ON(Backward, every_path());

void expect_chain_rule(const TestPath& path, const Network& network, std::size_t instances, std::size_t samples) {
  const std::vector<float> parameters = random_parameters(network, instances, 1);
  Batch batch = path.batch(network, {.instances = instances, .parameters = parameters});
  const std::vector<float> inputs = uniform(samples * network.input_count(), 2);
  const std::vector<float> pulls = uniform(instances * samples * network.output_count(), 3);
  Array by_parameters({parameters.size()}, path.device);
  std::vector<float> by_inputs(instances * inputs.size());
  batch.backward(inputs, pulls, by_parameters, by_inputs);

  const Reference reference(network);
  const std::vector<float> by_weights = by_parameters.to_vector();
  std::vector<float> alone(parameters.size());
  if (!path.fused()) batch.backward(inputs, pulls, alone);  // each fused kernel takes seconds to compile
  for (std::size_t i = 0; i < instances; ++i) {
    SCOPED_TRACE(testing::Message() << "instance " << i);
    const Reference::Derivatives expected =
        reference.backward(widened(row(parameters, i, instances)), inputs, row(pulls, i, instances));
    EXPECT_TRUE(near_gradient(row(by_weights, i, instances), expected.by_parameters));
    EXPECT_TRUE(near_gradient(row(by_inputs, i, instances), expected.by_inputs));
    if (!path.fused()) {
      EXPECT_TRUE(near_gradient(row(alone, i, instances), expected.by_parameters));
    }
  }
}

TEST_P(Backward, ThroughScalingAndSoftmax) {
  Network network = shortcut({2, 3, 2}, {.output_activation = "softmax"});
  network.input_scaling = {{1, 2}, {0, -0.5F, 1}};
  network.output_scaling = {{1, 4}, {0, 0.5F, 1}};
  expect_chain_rule(path(), network, 2, 40);
}

TEST_P(Backward, ThroughAnyGraphAndTime) {
  if (path().fused()) return expect_chain_rule(path(), elman({2, 3, 1}), 2, 4);
  for (const std::uint64_t seed : {1, 2, 3}) {
    Network network = random_graph({.seed = seed, .delays = seed != 2, .steps = false, .small = true});
    network.input_scaling = {};
    expect_chain_rule(path(), network, seed == 3 ? 37 : 2, 4);
  }
  expect_chain_rule(path(), cnn({4, 4, 1}, {{.window = {{2, 2}}, .channels = 2}}, {2}), 2, 2);
}

TEST_P(Backward, ThroughTheSteepActivations) {
  Network network{.neurons = {{.name = "x", .size = 1}, {.name = "y", .size = 8}},
                  .links = {{"x", "y"}},
                  .inputs = {"x"},
                  .outputs = {"y"}};
  network.neurons[1].activation = {{"elu", {{"alpha", 1.5F}, {"scale", 0.7F}}},
                                   {"softplus", {{"slope", 5}}},
                                   {"reciprocal", {{"slope", 40}}},
                                   {"log", {{"least", 0.05F}}},
                                   {"exp", {{"slope", -1.5F}}},
                                   {"abs", {{"slope", -2}}},
                                   {"square", {{"slope", 2}}},
                                   {"cube", {{"slope", -2}}}};
  expect_chain_rule(path(), network, 2, 7);
}

TEST(BackwardOnTheReference, GivesEachInstancesDerivatives) {
  using Floats = std::vector<float>;
  const Floats parameters{2, 1, 3, 1};
  Batch batch(mlp({1, 1}, {.activation = {"linear"}}),
              {.instances = 2, .device = "reference", .parameters = parameters});
  Floats by_parameters(4), by_inputs(4);
  batch.backward(Floats{5, 7}, Floats{1, 10, 2, 20}, by_parameters, by_inputs);
  EXPECT_EQ(by_parameters, (Floats{75, 11, 150, 22}));
  EXPECT_EQ(by_inputs, (Floats{2, 20, 6, 60}));
  batch.backward(Floats{5, 7}, Floats{1, 0, 0, 1}, by_parameters);
  EXPECT_EQ(by_parameters, (Floats{5, 1, 7, 1}));
}

using FlatRows = OnPath;
FASCICLE_TEST_ON(FlatRows, every_device());

TEST_P(FlatRows, ParametersAndGradientsMayStayOnTheDevice) {
  Network network = shortcut({3, 5, 2});
  for (const std::size_t instances : {3, 70}) {
    Batch batch = path().batch(network, {.instances = instances});
    std::vector<float> rows = uniform(instances * network.parameter_count(), 1);
    batch.set_parameters(Array(rows, path().device));
    for (std::size_t i = 0; i < instances && !network.faults.empty(); ++i) rows[i * network.parameter_count()] = 0;
    EXPECT_TRUE(same_bits(batch.parameters(), rows));
    Array copy({rows.size()}, path().device);
    batch.copy_parameters(copy);
    EXPECT_TRUE(same_bits(copy.to_vector(), rows));
    batch.set_parameters(Array(row(rows, 1, instances), path().device));
    EXPECT_TRUE(same_bits(batch.parameters(instances - 1), row(rows, 1, instances)));
    if (!path().cpu()) batch = TestPath{path().device}.batch(network, {.instances = instances});
    batch.gradient(uniform(3, 1), uniform(2, 2), copy);
    EXPECT_TRUE(same_bits(copy.to_vector(), batch.gradient(uniform(3, 1), uniform(2, 2))));
    network.faults = {{Fault::Kind::remove, 4, 1}};
  }
}

}  // namespace
}  // namespace fascicle::test
