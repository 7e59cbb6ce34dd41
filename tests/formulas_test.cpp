// Formula neurons and the other element-wise steps, on every path, against the reference.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/compare.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/random_formulas.hpp"
#include "tests/support/random_graphs.hpp"
#include "tests/support/trial.hpp"

namespace fascicle::test {
namespace {

/// PoCL takes seconds to compile each fused kernel, so there a test takes only its first case.
bool affords_many(const TestPath& path) {
  const auto is_its_gpu = [&](const Device& device) { return device.gpu && device.name.starts_with(path.device); };
  return !path.fused() || std::ranges::any_of(devices(), is_its_gpu);
}

std::uint64_t seeds_for(const TestPath& path) { return !affords_many(path) ? 1 : path.cpu() ? 12 : 4; }

Network with_formula(std::size_t size, std::string formula, Extent grid = {1, 1}) {
  return {.neurons = {{"x", 3}, {.name = "h", .size = size, .grid = grid, .formula = std::move(formula)}, {"y", 2}},
          .links = {{"x", "h"}, {"h", "y"}},
          .inputs = {"x"},
          .outputs = {"y"}};
}

using Formulas = OnPath;
FASCICLE_TEST_ON(Formulas, every_path_across({"instances", "samples", "neurons"}));

TEST_P(Formulas, RandomNetworksMatchTheReference) {
  for (std::uint64_t seed = 1; seed <= seeds_for(path()); ++seed) {
    SCOPED_TRACE(fmt::format("network {}", seed));
    Trial trial(path(), random_formula_network(seed, {.formulas = affords_many(path()) ? 3 : 1}),
                {.own_data = seed % 2 == 0, .seed = seed});
    // A gradient has no variants.
    if (affords_many(path()) || path().variant != "local") trial.expect_run();
    if (affords_many(path())) trial.expect_loss();
    if (path().variant != "private") trial.expect_gradient();
  }
}

using FormulasThroughTime = OnPath;
FASCICLE_TEST_ON(FormulasThroughTime, every_path_across({"instances", "neurons"}));

TEST_P(FormulasThroughTime, RandomNetworksMatchTheReference) {
  for (std::uint64_t seed = 21; seed < 21 + seeds_for(path()); ++seed) {
    SCOPED_TRACE(fmt::format("network {}", seed));
    Trial trial(path(), random_formula_network(seed, {.delays = true, .formulas = affords_many(path()) ? 3 : 1}),
                {.seed = seed});
    for (int call = 0; call < 2 && affords_many(path()); ++call) {
      trial.expect_run();
      trial.expect_state();
    }
    trial.expect_gradient();
  }
}

using FormulaCases = OnPath;
FASCICLE_TEST_ON(FormulaCases, every_path());

TEST_P(FormulaCases, GatedLayers) {
  for (const auto make : {gru, lstm, ctrnn}) {
    Trial trial(path(), make({3, 20, 2}, {}), {.samples = 12});
    trial.expect_run();
    trial.expect_state();
    if (!affords_many(path())) return;
    trial.expect_gradient();
  }
}

// So many neurons take a team for each reduction, and on the CPU several tiles.
TEST_P(FormulaCases, LayerNormalisation) {
  for (const std::size_t width : {40, 600}) {
    Trial(path(), mlp({5, width, 30, 3}, {.activation = {"tanh"}, .normalise = true}), {.samples = 3})
        .expect_gradient();
    if (!affords_many(path())) return;
    Trial trial(path(),
                mlp({5, width, 80, 20}, {.activation = {"tanh"}, .output_activation = "softmax", .normalise = true}),
                {.samples = 70});
    trial.expect_run();
    trial.expect_gradient(Loss::cross_entropy);
  }
}

using UnfusedFormulas = OnPath;
FASCICLE_TEST_ON(UnfusedFormulas, every_device());

TestPath unfused(const TestPath& path) { return {path.device == "cpu" ? "cpu:portable" : path.device}; }

TEST_P(UnfusedFormulas, WinnerTakesAllInEachChannel) {
  Network network = cnn({7, 7, 1}, {{.window = {{3, 3}}, .channels = 3}}, {2});
  network.neurons[1].activation.clear();
  network.neurons[1].formula = "y = softplus(0.3 * potential); y if y == map_max(y) else 0";
  for (const std::size_t samples : {1, 40}) {
    Trial trial(unfused(path()), network, {.samples = samples});
    trial.expect_run();
    trial.expect_gradient();
  }
}

TEST_P(UnfusedFormulas, TheGradientOfAMaximumGoesToTheFirstInATie) {
  const Network network{
      .neurons = {{"x", 1}, {.name = "h", .size = 3, .biases = {1, 2, 2}, .formula = "amax(potential)"}},
      .inputs = {"x"},
      .outputs = {"h"}};
  Batch batch(network, {.device = path().device, .schedule = "groups"});
  EXPECT_THAT(batch.gradient(std::vector{0.0F}, std::vector{0.0F, 1.0F, 1.0F}), testing::ElementsAre(0, 4, 0));
}

// Going backward, all 200 values of the loop are needed at once, which is more than there are registers.
TEST_P(UnfusedFormulas, ValuesSpillToSlots) {
  const Network network = with_formula(19, "y = potential\nfor i in range(200):\n  y += 0.01 * sin(y + i)\ny");
  for (const std::size_t samples : {1, 40}) Trial(unfused(path()), network, {.samples = samples}).expect_gradient();
}

TEST_P(UnfusedFormulas, ANanOnTheSideNotTakenHarmsNothing) {
  Trial trial(
      unfused(path()),
      with_formula(9, "u = potential; log(u) * sqrt(u) if u > 0.1 else 1 / 0 + u if u > 9 else sqrt(relu(u - 1)) + u"));
  trial.expect_run();
  trial.expect_gradient();
}

TEST_P(UnfusedFormulas, HaveFaults) {
  Network network = gru({2, 3, 1});
  // Neurons 3 to 5 are the reset gates, and 12 to 14 the state.
  network.faults = {{Fault::Kind::stuck, 13, 0, 0.5F}, {Fault::Kind::remove, 4}, {Fault::Kind::stuck, 12, 1, 2}};
  Trial trial(unfused(path()), network);
  trial.expect_run();
  trial.expect_gradient();
}

TEST_P(UnfusedFormulas, TakeTheChainRuleToTheInputs) {
  const Network network = random_formula_network(3, {.delays = true});
  const std::vector<float> parameters = random_parameters(network, 2, 1);
  const std::vector<float> inputs = uniform(4 * network.input_count(), 2);
  const std::vector<float> pulls = uniform(8 * network.output_count(), 3);
  std::map<std::string, std::vector<float>> found;
  for (const std::string& device : {path().device, std::string("reference")}) {
    std::vector<float> by_parameters(parameters.size());
    found[device].resize(2 * inputs.size());
    Batch(network, {.instances = 2, .device = device, .schedule = "groups", .parameters = parameters})
        .backward(inputs, pulls, by_parameters, found[device]);
  }
  EXPECT_TRUE(near_gradient(found[path().device], widened(found["reference"])));
}

TEST_P(UnfusedFormulas, RunInAMixedBatch) {
  std::vector<Network> networks{lstm({3, 5, 2}), mlp({3, 70, 2}, {.normalise = true}),
                                with_formula(6, "potential - map_max(potential)", {3, 1})};
  for (Network& network : networks) network = network.with_parameters(random_parameters(network, 1, 1));
  const std::vector<float> inputs = uniform(4 * 3, 1);
  const std::vector<float> outputs = MixedBatch(networks, {.device = path().device}).run(inputs);
  for (std::size_t i = 0; i < networks.size(); ++i)
    EXPECT_TRUE(near(row(outputs, i, 3), widened(Batch(networks[i], {.device = "reference"}).run(inputs))));
}

TEST_P(UnfusedFormulas, HuberAndQuantileLosses) {
  Network network = mlp({3, 7, 4}, {.output_activation = "linear"});
  network.output_scaling = {{0, 3}, {1, 2, 1}, {}, {0.5F, -4}};
  const std::vector<float> inputs = uniform(30 * 3, 1);
  const std::vector<float> targets = uniform(30 * 4, 2);
  Batch batch(network, {.device = path().device, .schedule = "groups"});
  for (const Loss loss : {Loss::huber, Loss::quantile}) {
    EXPECT_TRUE(near_gradient(batch.gradient(inputs, targets, loss, 0.8),
                              Reference(network).gradient(widened(batch.parameters()), inputs, targets, loss, 0.8)));
  }
}

TEST(FormulaReference, ItsGradientIsThatOfFiniteDifferences) {
  for (std::uint64_t seed = 40; seed < 44; ++seed) {
    const Network network = random_formula_network(seed * 4 + 1, {.delays = seed % 2 == 0});
    const Reference reference(network);
    std::vector<double> parameters = widened(random_parameters(network, 1, seed));
    const std::vector<float> inputs = uniform(3 * network.input_count(), 1);
    const std::vector<float> targets = uniform(3 * network.output_count(), 2);
    const Loss loss = seed == 40 ? Loss::huber : seed == 41 ? Loss::quantile : Loss::mse;
    const std::vector<double> gradient = reference.gradient(parameters, inputs, targets, loss, 0.3);
    for (std::size_t k = 0; k < parameters.size(); ++k) {
      const auto at = [&](double change) {
        std::vector<double> changed = parameters;
        changed[k] += change;
        return reference.objective(changed, inputs, targets, loss, 0.3);
      };
      EXPECT_NEAR(gradient[k], (at(1e-6) - at(-1e-6)) / 2e-6, 1e-6) << "network " << seed << ", parameter " << k;
    }
  }
}

// The first row has a cue of -1 or 1, the rest have noise, and from row 50 on the output must give the cue.
TEST(GatedLayers, LearnToRecallACueWithDefaultSettings) {
  constexpr std::size_t length = 64;
  constexpr std::size_t sequences = 128;
  std::vector<float> inputs = uniform(sequences * length * 3, 1, -0.5F, 0.5F);
  std::vector<float> targets(sequences * length);
  for (std::size_t r = 0; r < targets.size(); ++r) {
    const float cue = r / length % 2 == 0 ? 1 : -1;
    inputs[3 * r] = r % length == 0 ? cue : 0;
    inputs[3 * r + 1] = r % length > 50 ? 1 : 0;
    targets[r] = cue * inputs[3 * r + 1];
  }
  for (const auto make : {gru, lstm}) {
    Batch batch(make({3, 16, 1}, {}), {.device = "cpu"});
    EXPECT_EQ(train(batch, inputs, targets, {.goal = 0.004}).stopped, "goal");  // always answering 0 gives 0.2
  }
}

}  // namespace
}  // namespace fascicle::test
