// Dropout. Its masks are found from the updates of single samples, and the reference then takes them as inputs.
#include <gmock/gmock.h>

#include <numeric>

#include "engine/reference/reference.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/random_graphs.hpp"

namespace fascicle::test {
namespace {

constexpr std::size_t width = 20;

/// The gradient of each instance, from an epoch of gradient descent at the rate 1.
std::vector<float> gradient_with_dropout(const TestPath& path, const Network& network, const std::vector<float>& start,
                                         View inputs, View targets, Setting dropout, std::size_t epochs_before = 0) {
  Batch batch = path.batch(network, {.instances = start.size() / network.parameter_count(), .parameters = start});
  Trainer trainer(
      batch, inputs, targets,
      {.trainer = "backprop", .settings = {{"rate", 1}, {"dropout", std::move(dropout)}}, .batch = all_samples});
  for (std::size_t epoch = 0; epoch <= epochs_before; ++epoch) {
    batch.set_parameters(start);
    trainer.epoch();
  }
  std::vector<float> gradient = batch.parameters();
  std::ranges::transform(start, gradient, gradient.begin(), std::minus());
  return gradient;
}

/// Instance 0's mask in each row. Only that row's target differs from the output, and the output's weights start at 0,
/// so the gradient of those shows the hidden activations that were kept.
std::vector<float> masks_of(const TestPath& path, const Network& network, std::vector<float> start, View inputs,
                            std::size_t rows, float rate) {
  const std::vector<ParameterView> views = network.views();
  const std::size_t first = std::ranges::find(views, "hidden->output", &ParameterView::name)->first;
  std::fill_n(&start[first], width, 0.0F);
  start.back() = 0;
  std::vector<float> masks;
  for (std::size_t r = 0; r < rows; ++r) {
    std::vector<float> targets(rows);
    targets[r] = 1;
    const std::vector<float> gradient = gradient_with_dropout(path, network, start, inputs, targets, rate);
    for (std::size_t i = 0; i < width; ++i) masks.push_back(gradient[first + i] == 0 ? 0 : 1 / (1 - rate));
  }
  return masks;
}

using Dropout = OnPath;
FASCICLE_TEST_ON(Dropout, every_path());

TEST_P(Dropout, GivesTheGradientOfTheMaskedNetworkAndLeavesTheStateAlone) {
  const LayerOptions linear{.output_activation = "linear"};
  for (const Network& network : {gru({2, width, 1}), elman({2, width, 1}), mlp({2, width, 1}, linear)}) {
    constexpr std::size_t rows = 4;
    const std::vector<float> start = random_parameters(network, 1, 1);
    const std::vector<float> inputs = uniform(2 * rows, 2);
    const std::vector<float> targets = uniform(rows, 3);
    const std::vector<float> masks = masks_of({"cpu"}, network, start, inputs, rows, 0.25F);
    EXPECT_NEAR(std::ranges::count(masks, 0.0F), 20, 12);

    Network masked = network;
    masked.neurons.insert(
        masked.neurons.end(),
        {{"mask", width}, {.name = "kept", .size = width, .bias = false, .formula = "mask * hidden"}});
    masked.inputs.emplace_back("mask");
    masked.links.back().from = "kept";
    std::vector<float> both;
    for (std::size_t r = 0; r < rows; ++r) {
      both.insert(both.end(), &inputs[2 * r], &inputs[2 * r] + 2);
      both.insert(both.end(), &masks[width * r], &masks[width * r] + width);
    }
    EXPECT_TRUE(near_gradient(gradient_with_dropout(path(), network, start, inputs, targets, 0.25),
                              Reference(masked).gradient(widened(start), both, targets, Loss::mse)));
    if (path().fused() && !device()->gpu) break;  // PoCL takes seconds to compile each
  }
}

TEST(DropoutOnTheCpu, DiffersByInstanceAndEpochAndIsTheSameInEveryLaneMapping) {
  const Network network = mlp({2, 100, 1});
  const std::vector<float> one = random_parameters(network, 1, 1);
  std::vector<float> start;
  for (int i = 0; i < 32; ++i) start.insert(start.end(), one.begin(), one.end());
  std::vector<double> rates(32, 0.5);
  rates[1] = 0;
  for (const std::size_t rows : {1, 70}) {
    const std::vector<float> inputs = uniform(2 * rows, 2);
    const std::vector<float> targets = uniform(rows, 3);
    const std::vector<float> all = gradient_with_dropout({"cpu"}, network, start, inputs, targets, rates);
    EXPECT_TRUE(
        near_gradient(row(all, 1, 32), Reference(network).gradient(widened(one), inputs, targets, Loss::mse), 1e-3));
    EXPECT_FALSE(near_gradient(row(all, 2, 32), widened(row(all, 0, 32)), 1e-3));
    for (const std::size_t epochs_before : {0, 1}) {
      const std::vector<float> alone =
          gradient_with_dropout({"cpu"}, network, one, inputs, targets, 0.5, epochs_before);
      EXPECT_EQ(bool(near_gradient(alone, widened(row(all, 0, 32)), 1e-3)), epochs_before == 0);
    }
  }
}

TEST(DropoutOnTheCpu, EveryGradientTrainerResumesWithTheSameBitsAndReportsErrorsWithoutIt) {
  const std::vector<float> inputs = uniform(2 * 50, 2);
  const std::vector<float> targets = uniform(50, 3, 0);
  for (const std::string name : {"rprop", "backprop", "quickprop", "cg", "adam"}) {
    TrainOptions options{.trainer = name, .settings = {{"dropout", 0.3}}, .epochs = 6, .check_every = 3};
    Batch whole(mlp({2, 8, 1}), {.instances = 2, .device = "cpu"});
    const TrainResult result = train(whole, inputs, targets, options);
    EXPECT_TRUE(near(whole.loss(inputs, targets), widened(result.mse))) << name;

    Batch resumed(mlp({2, 8, 1}), {.instances = 2, .device = "cpu"});
    Trainer first(resumed, inputs, targets, options);
    first.run([](const TrainResult&) { return false; });
    Trainer second(resumed, inputs, targets, options);
    second.restore(first.state());
    second.run();
    EXPECT_TRUE(same_bits(resumed.parameters(), whole.parameters())) << name;
  }
}

}  // namespace
}  // namespace fascicle::test
