// The judge of all other paths, against values small enough to work out on paper.
#include "engine/reference.hpp"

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
                                      {Gather::distance, 3.0}}) {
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
