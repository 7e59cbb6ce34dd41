// The judge of all other paths, against values small enough to work out on paper.
#include "engine/reference/reference.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "fascicle/fascicle.hpp"

namespace fascicle::test {
namespace {

using Floats = std::vector<float>;
using Doubles = std::vector<double>;

auto are_near(const Doubles& expected) { return testing::Pointwise(testing::DoubleNear(1e-6), expected); }

double response(const Activation& activation, float potential) {
  const Network network = mlp({1, 1}, {.activation = {activation}});
  return Reference(network).run(Doubles{1, 0}, Floats{potential}, {})[0];
}

TEST(Reference, Activations) {
  using std::numbers::pi_v;
  const float ln3 = std::log(3.0F);
  struct Case {
    Activation activation;
    float potential;
    double output;
  };
  for (const auto& [activation, potential, output] : std::vector<Case>{
           {{"linear", {{"slope", 2}, {"limit", 3}}}, -5, -6},
           {"relu", -1, 0},
           {{"leaky_relu", {{"slope", 2}}}, -1, -0.02},
           {"sigmoid", ln3, 0.75},
           {{"tanh", {{"slope", 0.5F}}}, ln3, 0.5},
           {"step", 0, 1},
           {{"step", {{"radius", 2}}}, 2, 1},
           {{"step", {{"radius", 2}, {"low", -1}}}, 2.5F, -1},
           {{"ramp", {{"from", 1}, {"to", 5}, {"high", 8}}}, 2, 2},
           {{"gaussian", {{"width", 2}, {"low", -1}}}, 2, 2 / std::numbers::e - 1},
           {"stepwise", ln3 / 2, 0.625},
           {"stepwise", 5.3F, 1},
           {"elliot", -3, 0.125},
           {"sine", pi_v<float> / 6, 0.5},
           {{"cosine", {{"low", 0}}}, pi_v<float> / 3, 0.75},
       })
    EXPECT_NEAR(response(activation, potential), output, 1e-6) << activation.kind << " at " << potential;
}

TEST(Reference, Gathers) {
  for (const auto& [gather, value] : {std::pair{Gather::sum, 5.0},
                                      {Gather::product, 4.0},
                                      {Gather::min, 1.0},
                                      {Gather::max, 4.0},
                                      {Gather::distance, 3.0},
                                      {Gather::probor, 1.0}}) {
    Network network = mlp({2, 2}, {.activation = {"linear"}});
    network.neurons[1].gather = gather;
    network.links[0].pairs = {{{0, 0}, {1, 0}}};
    EXPECT_THAT(Reference(network).run(Doubles{1, 4, 10, 20}, Floats{1, 1}, {}), are_near({10 + value, 20}));
  }
}

TEST(Reference, DelaysAndState) {
  Network network = mlp({1, 1}, {.activation = {"linear"}});
  network.links[0].delay = 2;
  network.links.push_back({.from = "output", .to = "output", .delay = 1});
  const Reference reference(network);
  Doubles state(reference.state_size());
  EXPECT_THAT(reference.run(Doubles{1, 10, 0}, Floats{1, 2, 3, 4}, state), are_near({0, 0, 1, 12}));
  EXPECT_THAT(state, are_near({4, 12, 3, 1}));
}

TEST(Reference, ErrorIsInTheUsersUnitsAndLossInTheNetworks) {
  Network network = mlp({1, 1}, {.activation = {"linear"}});
  network.input_scaling = {{.centre = 1, .factor = 2, .shift = 7, .log = true}};
  network.output_scaling = {{.centre = 100, .factor = 0.5F, .shift = 1}};
  const Reference reference(network);
  const Doubles parameters{1, 0};
  const Floats input{1 - std::numbers::e_v<float>};  // 3 in the network's units
  const Floats target{100};                          // 1
  EXPECT_THAT(reference.run(parameters, input, {}), are_near({104}));
  EXPECT_NEAR(reference.mse(parameters, input, target), 16, 1e-5);
  EXPECT_NEAR(reference.objective(parameters, input, target, Loss::mse), 2, 1e-6);
  EXPECT_THAT(reference.gradient(parameters, input, target, Loss::mse), are_near({6, 2}));
}

TEST(Reference, CrossEntropy) {
  const Doubles parameters{std::log(3.0), 0, 0, 0};
  const auto loss = [&](const char* kind) {
    return Reference(mlp({1, 2}, {.activation = {kind}}))
        .objective(parameters, Floats{1}, Floats{0, 1}, Loss::cross_entropy);
  };
  EXPECT_NEAR(loss("softmax"), std::log(4), 1e-12);
  EXPECT_NEAR(loss("sigmoid"), std::log(4) + std::log(2), 1e-12);
}

Doubles outputs_of(const Network& network, const Doubles& parameters, const Floats& inputs) {
  return Reference(network).run(parameters, inputs, {});
}

Network joined(Neurons from, Neurons to, Links links) {
  links.from = from.name = "x";
  links.to = to.name = "y";
  return {.neurons = {from, to}, .links = {links}, .inputs = {"x"}, .outputs = {"y"}};
}

TEST(Reference, ConvolutionAndItsTranspose) {
  const Window window{.size = {1, 2}, .stride = {1, 2}, .padding = {0, 1}};
  Network network = joined({.size = 3, .grid = {1, 3}}, {.size = 4, .grid = {1, 2}}, {.window = window});
  const Doubles parameters{1, 2, 3, 4, 100, 200};
  EXPECT_THAT(outputs_of(network, parameters, {1, 2, 3}), are_near({102, 204, 108, 218}));
  network.neurons.push_back({.name = "z", .size = 3, .bias = false, .grid = {1, 3}});
  network.links.push_back({.from = "y", .to = "z", .window = window, .shares = 0, .transposed = true});
  network.outputs = {"z"};
  EXPECT_THAT(outputs_of(network, parameters, {1, 2, 3}), are_near({204 + 816, 108 + 654, 216 + 872}));
}

TEST(Reference, OnlyAMeanCountsThePadding) {
  const auto pooled = [](Pool pool) {
    return outputs_of(joined({.size = 4, .grid = {1, 2}}, {.size = 6, .bias = false, .grid = {1, 3}},
                             {.window = Window{.size = {1, 2}, .padding = {0, 1}}, .pool = pool}),
                      {}, {-2, 4, -6, 8});
  };
  EXPECT_THAT(pooled(Pool::max), are_near({-2, 4, -2, 8, -6, 8}));
  EXPECT_THAT(pooled(Pool::mean), are_near({-1, 2, -4, 6, -3, 4}));
}

TEST(Reference, Defuzzifiers) {
  const auto place = [](Pool pool, const Floats& heights) {
    return outputs_of(joined({.size = heights.size()}, {.size = 1, .bias = false}, {.pool = pool}), {}, heights)[0];
  };
  for (const auto& [pool, expected] :
       {std::pair{Pool::centroid, 2.4}, {Pool::bisector, 2.6}, {Pool::som, 1.0}, {Pool::mom, 1.5}, {Pool::lom, 4.0}})
    EXPECT_NEAR(place(pool, {0, 3, 3, 1, 3}), expected, 1e-9) << static_cast<int>(pool);
  EXPECT_TRUE(std::isnan(place(Pool::centroid, {0, 0})));
  EXPECT_TRUE(std::isnan(place(Pool::bisector, {0, 0})));
}

TEST(Reference, WithNoTargets) {
  const Network map = kohonen(1, {1, 3});
  EXPECT_THAT(outputs_of(map, {9, 1, 5}, {3}), are_near({1, 2}));
  EXPECT_NEAR(Reference(map).mse(Doubles{9, 1, 5}, Floats{3}, {}), 4, 1e-9);
  const Network doubler = mlp({1, 1}, {.activation = {"linear"}});
  EXPECT_NEAR(Reference(doubler).mse(Doubles{2, 0}, Floats{3}, {}), 9, 1e-9);
}

TEST(Reference, Settling) {
  const Doubles weights{-9, -1, 1, -1, -9, -1, 1, -1, -9};  // of the pattern 1, -1, 1, but for the diagonal
  EXPECT_THAT(outputs_of(hopfield(3), weights, {1, 1, 1, -1, 1, 1}), are_near({1, -1, 1, -1, 1, -1}));
}

TEST(Reference, FaultsAndFrozenBiases) {
  Network network = mlp({2, 1}, {.activation = {"linear"}});
  std::swap(network.neurons[0], network.neurons[1]);
  network.neurons[0].frozen = true;
  network.faults = {{.neuron = 1, .value = 5, .instance = 1}, {.kind = Fault::Kind::remove, .neuron = 3, .source = 2}};
  const Doubles parameters{2, 3, 1};
  EXPECT_THAT(Reference(network).run(parameters, Floats{1, 1}, {}), are_near({3}));
  EXPECT_THAT(Reference(network, 1, 1).run(parameters, Floats{1, 1}, {}), are_near({11}));
  EXPECT_THAT(Reference(network).gradient(parameters, Floats{1, 1}, Floats{0}, Loss::mse), are_near({3, 0, 0}));
}

TEST(Reference, IsADeviceToo) {
  const Floats parameters{2, 1};
  Batch batch(mlp({1, 1}, {.activation = {"linear"}}),
              {.instances = 2, .device = "reference", .parameters = parameters});
  EXPECT_EQ(batch.run(Floats{1, 2}), (Floats{3, 5, 3, 5}));
  EXPECT_EQ(batch.loss(Floats{1}, Floats{0}), (Floats{9, 9}));
  EXPECT_EQ(batch.path().schedule, "reference");
}

}  // namespace
}  // namespace fascicle::test
