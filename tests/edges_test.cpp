// What random data never meets: saturation, ties and exact zeros.
#include <gtest/gtest.h>

#include "engine/reference/reference.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/paths.hpp"

namespace fascicle::test {
namespace {

using Floats = std::vector<float>;
using Doubles = std::vector<double>;

using Edges = OnPath;
FASCICLE_TEST_ON(Edges, every_path());

TEST_P(Edges, EveryActivationFarFromZero) {
  Network network{.neurons = {{.name = "x", .size = 1}}, .inputs = {"x"}};
  for (Activation activation : activations()) {
    if (activation.kind == "exp") activation.parameters["limit"] = 12;
    network.neurons.push_back({.name = activation.kind, .size = 2, .activation = {activation}, .bias = false});
    network.links.push_back({.from = "x", .to = activation.kind, .weights = {1, -1}});
    network.outputs.push_back(activation.kind);
  }
  Floats potentials{0, 1e-6F, 87, 89, 104, 1000, 20000};
  for (int eighths = 1; eighths < 200; ++eighths) potentials.push_back(eighths / 8.0F);
  Batch batch = path().batch(network, {});
  EXPECT_TRUE(near(batch.run(potentials), Reference(network).run(widened(batch.parameters()), potentials, {}), 2e-6));
}

TEST_P(Edges, CrossEntropyOfSaturatedOutputsKeepsItsGradient) {
  for (const char* kind : {"softmax", "sigmoid"}) {
    const Floats parameters{500, -500, 0, 0};
    Batch batch = path().batch(mlp({1, 2}, {.activation = {kind}}), {.parameters = parameters});
    EXPECT_TRUE(near(batch.gradient(Floats{2}, Floats{0, 1}, Loss::cross_entropy), Doubles{2, -2, 1, -1})) << kind;
    EXPECT_EQ(Reference(batch.network()).gradient(widened(parameters), Floats{2}, Floats{0, 1}, Loss::cross_entropy),
              (Doubles{2, -2, 1, -1}))
        << kind;
  }
}

/// The gradient of a linear neuron's three weights, where its target is 1 below its output.
Floats gradient_of(const TestPath& path, Gather gather, const Floats& weights, const Floats& signals, float output) {
  Network network = mlp({3, 1}, {.activation = {"linear"}});
  network.neurons[1].gather = gather;
  network.neurons[1].bias = false;
  const Floats target{output - 1};
  Floats gradient = path.batch(network, {.parameters = weights}).gradient(signals, target);
  EXPECT_EQ(Reference(network).gradient(widened(weights), signals, target, Loss::mse), widened(gradient));
  return gradient;
}

TEST_P(Edges, ATieGoesToTheFirstLink) {
  EXPECT_EQ(gradient_of(path(), Gather::max, {1, 2, 3}, {1, 3, 2}, 6), (Floats{0, 3, 0}));
  EXPECT_EQ(gradient_of(path(), Gather::min, {2, 9, 3}, {3, 9, 2}, 6), (Floats{3, 0, 0}));
}

TEST_P(Edges, ADistanceOfZeroHasNoGradient) {
  EXPECT_EQ(gradient_of(path(), Gather::distance, {1, 2, 3}, {1, 2, 3}, 0), (Floats{0, 0, 0}));
}

TEST_P(Edges, AProductNeverDivides) {
  EXPECT_EQ(gradient_of(path(), Gather::product, {2, 0, 3}, {1, 5, 2}, 0), (Floats{0, 60, 0}));
  EXPECT_EQ(gradient_of(path(), Gather::product, {0, 0, 3}, {1, 5, 2}, 0), (Floats{0, 0, 0}));
}

TEST_P(Edges, AGradientOwesNothingToEarlierOnes) {
  const Network network = mlp({2, 3, 1});
  Batch batch = path().batch(network, {});
  const Floats inputs{1, -2};
  for (const Loss loss : {Loss::mse, Loss::cross_entropy, Loss::mse}) {
    const Doubles expected = Reference(network).gradient(widened(batch.parameters()), inputs, Floats{1}, loss);
    EXPECT_TRUE(near_gradient(batch.gradient(inputs, Floats{1}, loss), expected));
    batch.set_parameters(Floats(expected.begin(), expected.end()));
  }
}

using FullWorkspace = OnPath;
FASCICLE_TEST_ON(FullWorkspace, every_device());

// The signals of about 80 of these instances fit at once.
TEST_P(FullWorkspace, TakesTheInstancesInTurns) {
  const Network network = mlp({1, 3000, 1}, {.activation = {"relu", "linear"}});
  Floats inputs(1000);
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = static_cast<float>(i % 7) - 3;
  Batch batch = TestPath{path().device}.batch(network, {.instances = 90});
  const Floats errors = batch.loss(inputs, inputs);
  for (const std::size_t i : {0, 89}) {
    const double expected = Reference(network).mse(widened(batch.parameters(i)), inputs, inputs);
    EXPECT_NEAR(errors[i], expected, 1e-4 * expected) << "instance " << i;
  }
}

}  // namespace
}  // namespace fascicle::test
