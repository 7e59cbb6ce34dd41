// The reference's reverse pass, against central differences of its forward pass.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/reference/reference.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/random_graphs.hpp"
#include "tests/support/random_maps.hpp"

namespace fascicle::test {
namespace {

template <typename Value, typename Function>
std::vector<double> central_differences(std::vector<Value> values, const Function& function) {
  constexpr Value step = 5e-7F;  // seldom straddles a kink, and still changes a float below 1
  std::vector<double> slopes;
  for (Value& value : values) {
    const Value middle = value;
    const double high = value = middle + step;
    const double above = function(values);
    const double low = value = middle - step;
    slopes.push_back((above - function(values)) / (high - low));
    value = middle;
  }
  return slopes;
}

auto match_differences(const std::vector<double>& slopes) {
  constexpr double noise = 1e-8;  // of the differences: a double's rounding error, divided by the step
  return testing::Pointwise(testing::DoubleNear(1e-6 * largest_magnitude(slopes) + noise), slopes);
}

/// Checks `gradient` and `backward`. The parameters in `fixed` must have a derivative of 0.
void expect_differences(const Network& network, Loss loss = Loss::mse, const std::vector<std::size_t>& fixed = {}) {
  const Reference reference(network);
  const std::size_t samples = reference.state_size() > 0 ? 6 : 2;
  const std::vector<double> parameters = widened(random_parameters(network, 1, 1));
  const std::vector<float> inputs = uniform(samples * network.input_count(), 2);
  const std::vector<float> targets = uniform(samples * network.output_count(), 3, 0);
  const auto by_parameters = [&](const auto& function) {
    std::vector<double> slopes = central_differences(parameters, function);
    for (const std::size_t k : fixed) slopes[k] = 0;
    return slopes;
  };
  EXPECT_THAT(
      reference.gradient(parameters, inputs, targets, loss),
      match_differences(by_parameters([&](const auto& w) { return reference.objective(w, inputs, targets, loss); })));

  const auto weighted_outputs = [&](const std::vector<double>& w, const std::vector<float>& x) {
    std::vector<double> state(reference.state_size());
    const std::vector<double> outputs = reference.run(w, x, state);
    return std::inner_product(outputs.begin(), outputs.end(), targets.begin(), 0.0);
  };
  const Reference::Derivatives found = reference.backward(parameters, inputs, targets);
  EXPECT_THAT(found.by_parameters,
              match_differences(by_parameters([&](const auto& w) { return weighted_outputs(w, inputs); })));
  EXPECT_THAT(found.by_inputs, match_differences(central_differences(
                                   inputs, [&](const auto& x) { return weighted_outputs(parameters, x); })));
}

TEST(ReferenceGradient, RandomGraphs) {
  for (std::uint64_t seed = 1; seed <= 12; ++seed) {
    SCOPED_TRACE(seed);
    expect_differences(random_graph({.seed = seed, .delays = seed > 6}));
  }
}

TEST(ReferenceGradient, RandomMaps) {
  for (const std::uint64_t seed : {1, 2, 3, 4, 5, 6, 7, 8, 21, 22}) {
    SCOPED_TRACE(seed);
    Network network = random_maps(seed, seed > 20);
    for (Links& links : network.links) links.frozen = false;
    for (Neurons& neurons : network.neurons) neurons.frozen = false;
    expect_differences(network);
  }
}

TEST(ReferenceGradient, EveryActivation) {
  for (Activation activation : activations()) {
    SCOPED_TRACE(activation.kind);
    Network network = mlp({2, 16, 2}, {.activation = {activation, "linear"}});
    network.input_scaling = {{.factor = 3}, {.factor = 3}};  // to reach each piece of the curve
    expect_differences(network);
  }
}

TEST(ReferenceGradient, EveryGatherAndCombine) {
  for (const Gather gather :
       {Gather::sum, Gather::product, Gather::min, Gather::max, Gather::distance, Gather::probor}) {
    for (const Combine combine : {Combine::product, Combine::min}) {
      if (gather == Gather::distance && combine == Combine::min) continue;  // a distance has terms of its own
      SCOPED_TRACE(testing::Message() << "gather " << int(gather) << ", combine " << int(combine));
      Network network = mlp({3, 4, 5, 2}, {.activation = {"tanh"}});
      network.neurons[2].gather = gather;
      network.neurons[2].combine = combine;
      expect_differences(network);
    }
  }
}

TEST(ReferenceGradient, SharedWeightsAndClampedInputs) {
  Network network = autoencoder({4, 3, 2}, {}, true);
  network.input_scaling = {{.factor = 3, .clamps = true}, {.log = true}, {.clamps = true}, {}};
  expect_differences(network);
}

TEST(ReferenceGradient, FaultsAndFrozenParametersUnderBothLosses) {
  Network network = mlp({3, 4, 3}, {.activation = {"tanh"}, .output_activation = "softmax"});
  network.neurons.push_back({.name = "flags", .size = 2, .activation = {{"sigmoid", {{"slope", 2}}}}});
  network.links.push_back({.from = "output", .to = "flags"});
  network.outputs.emplace_back("flags");
  for (const Loss loss : {Loss::mse, Loss::cross_entropy}) expect_differences(network, loss);

  using enum Fault::Kind;
  network.faults = {{stuck, 2, 0, 0.5F}, {remove, 5}, {stuck, 9, 0, 0.3F}, {stuck, 12, 0, 1.0F}, {stuck, 4, 1, 2.0F}};
  network.links[2].frozen = network.neurons[1].frozen = true;
  for (const Loss loss : {Loss::mse, Loss::cross_entropy})
    expect_differences(network, loss, {24, 25, 26, 27, 28, 29, 30, 31, 32, 33});
}

TEST(ReferenceGradient, IsRefusedForAWinner) {
  const std::vector<float> row{1, 2};
  EXPECT_THAT([&] { (void)Reference(kohonen(2, {1, 1})).gradient(widened(row), row, row, Loss::mse); },
              fails_saying("winner", "no gradient"));
}

// bfloat16 has steps of 1/128 between 1 and 2.
TEST(ReferenceInBfloat16, RoundsToTheNearestAndTiesToEven) {
  const Network network = mlp({1, 1}, {.activation = {"linear"}});
  const std::vector<float> inputs{1 + 1 / 256.0F, 1 + 3 / 256.0F, -1 - 3 / 512.0F, 1 + 1 / 512.0F};
  EXPECT_THAT(Reference(network, 1, 0, Reference::Operands::bfloat16).run(std::vector{1.0, 0.0}, inputs, {}),
              testing::ElementsAre(1, 1 + 2 / 128.0, -1 - 1 / 128.0, 1));
}

TEST(ReferenceInBfloat16, RoundsOnlyTheOperandsOfDenseAndConvolutionalProducts) {
  constexpr float lost = 1 / 1024.0F;
  constexpr double x = 2 + lost, w = 3 + lost, b = 1 + lost, by_y = 5 + lost;
  const auto results = [&](const Links& links, Gather gather = Gather::sum) {
    const Network network{.neurons = {{.name = "x", .size = 1}, {.name = "y", .size = 1, .gather = gather}},
                          .links = {links},
                          .inputs = {"x"},
                          .outputs = {"y"}};
    const Reference reference(network, 1, 0, Reference::Operands::bfloat16);
    const std::vector<double> parameters{w, b};
    const std::vector<float> input{x};
    const auto [by_parameters, by_inputs] = reference.backward(parameters, input, std::vector<float>{by_y});
    return std::vector{reference.run(parameters, input, {})[0], by_inputs[0], by_parameters[0], by_parameters[1]};
  };
  const std::vector<double> rounded{3 * 2 + b, 3 * 5, 5 * 2, 5};
  const std::vector<double> exact{w * x + b, w * by_y, by_y * x, by_y};
  EXPECT_EQ(results({.from = "x", .to = "y"}), rounded);
  EXPECT_EQ(results({.from = "x", .to = "y", .window = Window{{1, 1}}}), rounded);
  EXPECT_EQ(results({.from = "x", .to = "y", .pairs = std::vector<std::array<std::uint32_t, 2>>(1)}), exact);
  EXPECT_EQ(results({.from = "x", .to = "y"}, Gather::max), exact);
}

}  // namespace
}  // namespace fascicle::test
