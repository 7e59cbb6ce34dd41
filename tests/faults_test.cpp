// Each fault against the network edited by hand, in a run and in training.
#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "tests/support/compare.hpp"
#include "tests/support/hand_edits.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/random_graphs.hpp"

namespace fascicle::test {
namespace {

using enum Fault::Kind;
using Damage = std::vector<Fault>;

/// The instances take the damages in turn, as many batches as that needs. All have the network's weights.
void expect_as_edited(const TestPath& path, const Network& network, const std::vector<Damage>& damages) {
  const std::size_t instances = path.lanes.empty() ? damages.size() : path.instances();
  const std::vector<float> inputs = uniform(path.samples() * network.input_count(), 5);
  std::vector<std::vector<double>> expected;
  for (const Damage& damage : damages) {
    expected.push_back(widened(Batch(edited_by_hand(network, damage), {.device = "reference"}).run(inputs)));
  }
  const bool slow_to_compile = path.fused() && path.device.starts_with("opencl");
  for (std::size_t first = 0; first < (slow_to_compile ? 1 : damages.size()); first += instances) {
    Network damaged = network;
    for (std::size_t i = 0; i < instances; ++i) {
      for (const Fault& fault : damages[(first + i) % damages.size()]) damaged.faults.emplace_back(fault).instance = i;
    }
    Batch batch = path.batch(damaged, {.instances = instances});
    const std::vector<float> outputs = batch.run(inputs);
    if (!path.lanes.empty()) path.expect_taken_by(batch);
    for (std::size_t i = 0; i < instances; ++i) {
      const std::size_t damage = (first + i) % damages.size();
      ASSERT_TRUE(near(row(outputs, i, instances), expected[damage])) << "instance " << i << ", damage " << damage;
    }
  }
}

/// A processor's OpenCL takes seconds for each fused kernel, so it runs only one of their kinds.
class OnQuickPath : public OnPath {
 protected:
  void SetUp() override {
    OnPath::SetUp();
    if (!IsSkipped() && path().fused() && !device()->gpu && path().variant != "private") {
      GTEST_SKIP() << "this fused kernel is left to a GPU";
    }
  }
};

std::vector<TestPath> each_device_quickly() {
  return {{"cpu", "auto"}, {"cuda", "auto"}, {"cuda"}, {every_device().back().device}};
}

using Faults = OnQuickPath;
FASCICLE_TEST_ON(Faults, every_path_across({"instances", "samples", "neurons"}));

// Neurons 1 to 3 are inputs, 4 to 9 hidden, 10 to 13 a softmax, and 14 and 15 outputs.
Network with_hidden_softmax() { return with_random_weights(mlp({3, 6, 4, 2}, {{"tanh", "softmax", "sigmoid"}})); }

TEST_P(Faults, GiveTheOutputsOfTheEditedNetwork) {
  expect_as_edited(path(), with_hidden_softmax(),
                   {{{stuck, 2, 0, 0.7F}, {remove, 5}, {stuck, 4, 1, 2.0F}, {add, 14, 1, 0.8F}},
                    {{stuck, 11, 0, 2.0F}, {stuck, 15, 0, -1.0F}, {flip, 10, 4, 31.0F}},
                    {},
                    {{remove, 1}},
                    {{stuck, 9, 0, -0.4F}},
                    {{remove, 13}},
                    {{remove, 14}},
                    {{remove, 6, 3}},
                    {{stuck, 15, 12, -3.0F}},
                    {{flip, 4, 2, 23.0F}},
                    {{add, 12, 2, -1.5F}},
                    {{stuck, 7, 0, 5.0F}, {stuck, 7, 0, 0.5F}, {stuck, 8, 1, 9.0F}, {remove, 8, 1}}});
}

TEST_P(Faults, PassNoErrorThroughAStuckNeuron) {
  const Network healthy = with_hidden_softmax();
  const Damage damage{{stuck, 5, 0, 0.6F}, {stuck, 11, 0, 0.3F}, {remove, 15}, {stuck, 4, 2, 1.5F}};
  const std::vector<float> inputs = uniform(path().samples() * 3, 1);
  const std::vector<float> targets = uniform(path().samples() * 2, 2, 0);
  // The edit's own links and biases come after the network's.
  const auto gradient_by_hand = [&](const Damage& faults) {
    Batch batch(edited_by_hand(healthy, faults), {.device = "reference"});
    Network gradient = batch.network().with_parameters(batch.gradient(inputs, targets));
    if (!faults.empty()) weight_in(gradient, 2, 4) = 0;  // it is stuck
    std::vector<double> flat;
    for (const Links& links : std::span(gradient.links).first(3)) {
      flat.insert(flat.end(), links.weights.begin(), links.weights.end());
    }
    for (const Neurons& group : std::span(gradient.neurons).first(4)) {
      flat.insert(flat.end(), group.biases.begin(), group.biases.end());
    }
    return flat;
  };

  Network network = healthy;
  for (const Fault& fault : damage) network.faults.emplace_back(fault).instance = 1;
  Batch batch = path().batch(network, {.instances = path().instances()});
  const std::vector<float> gradients = batch.gradient(inputs, targets);
  path().expect_gradient_taken_by(batch);
  EXPECT_TRUE(near_gradient(row(gradients, 0, batch.instances()), gradient_by_hand({})));
  const std::span<const float> damaged = row(gradients, 1, batch.instances());
  EXPECT_TRUE(near_gradient(damaged, gradient_by_hand(damage)));
  EXPECT_TRUE(near(damaged.subspan(3, 3), std::vector(3, 0.0), 0)) << "the links into neuron 5";
}

using FaultsThroughTime = OnQuickPath;
FASCICLE_TEST_ON(FaultsThroughTime, every_path_across({"instances", "neurons"}));

// Neurons 3 to 7 are hidden.
TEST_P(FaultsThroughTime, GiveTheOutputsOfTheEditedNetwork) {
  expect_as_edited(path(), with_random_weights(elman({2, 5, 2})),
                   {{{stuck, 4, 0, 0.9F}, {add, 3, 8, 0.7F}},
                    {{remove, 5, 6}, {add, 9, 9, -0.5F}},
                    {},
                    {{remove, 3}},
                    {{stuck, 7, 7, 1.2F}},
                    {{add, 8, 9, 0.4F}},
                    {{add, 9, 1, 1.0F}}});
}

using FaultsOnDevice = OnPath;
FASCICLE_TEST_ON(FaultsOnDevice, each_device_quickly());

// Neurons 1 to 16 are the image, 17 to 34 the convolution's, 35 to 42 the pooling's, and 43 to 45 the softmax.
TEST_P(FaultsOnDevice, ReachIntoMaps) {
  const Window two{.size = {2, 2}};
  const Network network = with_random_weights(cnn({4, 4, 1}, {{two, 2}, {two, 0, Pool::max}}, {3}, {{"tanh"}}));
  expect_as_edited(path(), network,
                   {{}, {{remove, 6}}, {{stuck, 26, 0, 3.0F}}, {{remove, 37}}, {{remove, 44}}, {{remove, 43, 36}}});

  // Neuron 20 is channel 1 of the second place, whose window has pixel 7 as its last tap.
  Network damaged = network;
  damaged.faults = {{stuck, 20, 7, 2.0F}};
  Network edited = network;
  edited.links[0].weights[4 + 3] = 2;
  const std::vector<float> inputs = uniform(5 * 16, 5);
  EXPECT_TRUE(near(path().batch(damaged, {}).run(inputs), widened(Batch(edited, {.device = "reference"}).run(inputs))));
}

TEST_P(FaultsOnDevice, ChangeTheWinnerOfAKohonenMap) {
  expect_as_edited(path(), with_random_weights(kohonen(3, {2, 3})),
                   {{}, {{stuck, 1, 0, 0.5F}}, {{stuck, 6, 0, 0.9F}}, {{remove, 8}}, {{stuck, 5, 2, 4.0F}}});
}

// By hand, a neuron with no links into it keeps the state that it starts with.
TEST_P(FaultsOnDevice, HoldInAHopfieldNet) {
  constexpr std::size_t size = 12;
  Network network = hopfield(size);
  const std::vector<float> values = uniform(size * size, 3);
  for (std::size_t i = 0; i < values.size(); ++i) {
    network.links[0].weights.push_back(values[i] + values[i % size * size + i / size]);
  }
  std::vector<float> probes = uniform(20 * size, 4);
  for (float& state : probes) state = state < 0 ? -1 : 1;

  Network edited = network;
  std::vector<float> held = probes;
  for (std::size_t source = 1; source <= size; ++source) weight_in(edited, source, 3) = 0;
  for (std::size_t i = 2; i < held.size(); i += size) held[i] = -1;
  weight_in(edited, 5, 7) = weight_in(edited, 7, 5) = 4;
  const std::vector<float> healthy = path().batch(network, {}).run(probes);
  network.faults = {{stuck, 3, 0, -1.0F}, {stuck, 7, 5, 4.0F}, {stuck, 5, 7, 4.0F}};
  const std::vector<float> outputs = path().batch(network, {}).run(probes);
  EXPECT_EQ(outputs, path().batch(edited, {}).run(held));
  EXPECT_NE(outputs, healthy);
}

TEST_P(FaultsOnDevice, DrawNoiseAndBitsForEachInstance) {
  constexpr std::size_t instances = 400;
  Network network = with_random_weights(mlp({2, 2}));
  const std::vector<float> healthy = Batch(network, {.device = "cpu"}).parameters();
  network.faults = {{noise, 3, 1, 0.25F}, {flip, 4, 2}};
  const std::vector<float> parameters = path().batch(network, {.instances = instances}).parameters();
  double sum = 0;
  double squares = 0;
  std::uint32_t all_flipped = 0;
  for (std::size_t i = 0; i < instances; ++i) {
    const std::span<const float> own = row(parameters, i, instances);
    sum += own[0] - healthy[0];
    squares += std::pow(own[0] - healthy[0], 2);
    const std::uint32_t flipped = std::bit_cast<std::uint32_t>(own[3]) ^ std::bit_cast<std::uint32_t>(healthy[3]);
    EXPECT_TRUE(std::has_single_bit(flipped));
    all_flipped |= flipped;
    EXPECT_TRUE(same_bits(own.subspan(1, 2), std::span(healthy).subspan(1, 2)));
  }
  EXPECT_NEAR(sum / instances, 0, 0.05);
  EXPECT_NEAR(std::sqrt(squares / instances), 0.25, 0.03);
  EXPECT_EQ(all_flipped, 0xFFFFFFFFU);

  network.faults.pop_back();
  Batch noisy = path().batch(network, {.instances = 3});
  const std::vector<float> inputs = uniform(8, 1);
  const Network edited = mlp({2, 2}).with_parameters(noisy.parameters(2));
  EXPECT_TRUE(near(row(noisy.run(inputs), 2, 3), widened(Batch(edited, {.device = "reference"}).run(inputs))));
}

// y(t) = x(t) + 10 x(t - 1), so two weights join neuron 1 to neuron 2.
Network two_tap_filter() {
  return {.neurons = {{"x", 1}, {.name = "y", .size = 1, .bias = false}},
          .links = {{.from = "x", .to = "y", .weights = {1}}, {.from = "x", .to = "y", .delay = 1, .weights = {10}}},
          .inputs = {"x"},
          .outputs = {"y"}};
}

TEST_P(FaultsOnDevice, GiveEachOfSeveralWeightsItsOwnOutcome) {
  const std::vector<float> impulse{1, 0};
  const auto expect_response = [&](Network network, const Damage& damage, const std::vector<float>& expected) {
    network.faults = damage;
    Batch batch = path().batch(network, {.instances = 1});
    EXPECT_EQ(batch.run(impulse), expected);
    batch.reset();
    batch.set_parameters(std::vector(network.parameter_count(), 0.0F));
    if (!damage[0].weight) {
      EXPECT_EQ(batch.run(impulse), expected);
    }
    EXPECT_EQ(Batch(network, {.device = "reference"}).run(impulse), expected);
    MixedBatch mixed({network}, {.device = path().device});
    EXPECT_EQ(mixed.run(impulse), expected);
    EXPECT_EQ(Batch(mixed.network(0), {.device = "reference"}).run(impulse), expected);
  };
  expect_response(two_tap_filter(), {{flip, 2, 1, 31.0F}}, {-1, -10});
  expect_response(two_tap_filter(), {{flip, 2, 1, 31.0F, {}, 1}}, {1, -10});
  expect_response(two_tap_filter(), {{flip, 2, 1, 31.0F}, {stuck, 2, 1, 5.0F, {}, 0}}, {5, -10});
  Network tied = two_tap_filter();
  tied.links[1].weights.clear();
  tied.links[1].shares = 0;
  expect_response(tied, {{flip, 2, 1, 31.0F}}, {-1, -1});

  Network noisy = two_tap_filter();
  noisy.faults = {{noise, 2, 1, 0.01F}};
  const std::vector<float> response = path().batch(noisy, {.instances = 1}).run(impulse);
  EXPECT_NEAR(response[0], 1, 0.1);
  EXPECT_NEAR(response[1], 10, 0.1);
  EXPECT_NE(response[1], 10);
  EXPECT_THROW(noisy.check({stuck, 2, 1, 0.0F, {}, 2}), Error);
  EXPECT_THROW(noisy.check({stuck, 2, 0, 0.0F, {}, 0}), Error);
}

class FaultsInTraining : public OnQuickPath {
 protected:
  /// Trains in two parts, with a resume between them. Only instance 1 has the faults, which are all stuck.
  static void expect_to_hold(Network network, const Damage& damage, View inputs, View targets, TrainOptions options) {
    SCOPED_TRACE(options.trainer);
    for (const Fault& fault : damage) network.faults.emplace_back(fault).instance = 1;
    options.check_every = 2;
    options.particles = 5;
    std::optional<TrainerState> state;
    for (const std::size_t epochs : {2, 4}) {
      Batch batch = path().batch(network, {.instances = path().instances()});
      const std::vector<float> start = batch.parameters(1);
      options.epochs = epochs;
      Trainer trainer(batch, inputs, targets, options);
      if (state) trainer.restore(*state);
      const TrainResult result = trainer.run();
      state = trainer.state();
      EXPECT_NE(batch.parameters(1), start);
      expect_stuck(batch, damage, inputs);
      // Training saw the faults that a run does.
      if (options.trainer == "cd" || options.trainer == "hebb") continue;
      EXPECT_NEAR(result.mse[1], batch.loss(inputs, targets)[1], 1e-5);
    }
  }

  static void expect_stuck(Batch& batch, const Damage& damage, View inputs) {
    Network sound = batch.network().with_parameters(batch.parameters(0));
    Network damaged = batch.network().with_parameters(batch.parameters(1));
    for (const Fault& fault : damage) {
      if (fault.source != 0) {
        EXPECT_EQ(weight_in(damaged, fault.source, fault.neuron), fault.value) << to_string(fault);
        EXPECT_NE(weight_in(sound, fault.source, fault.neuron), fault.value) << to_string(fault);
      } else if (const auto [group, place] = place_of(damaged, fault.neuron); group->name == damaged.outputs[0]) {
        EXPECT_EQ(row(batch.run(inputs), 1, batch.instances())[place], fault.value) << to_string(fault);
      }
    }
  }
};
FASCICLE_TEST_ON(FaultsInTraining, every_path_across({"instances", "neurons"}));

TEST_P(FaultsInTraining, HoldUnderEveryTrainer) {
  const std::vector<float> inputs = uniform(2 * 40, 1);
  const std::vector<float> targets = uniform(2 * 40, 2, 0);
  std::vector<TrainOptions> courses{
      {.trainer = "backprop"},
      {.trainer = "adam", .settings = {{"decay", 0.1}, {"rate", 0.05}}, .batch = 16, .init = {{-0.5F, 0.5F}}},
      {.trainer = "backprop", .settings = {{"momentum", 0.5}, {"decay", 0.1}}, .batch = 8},
      {.trainer = "backprop", .settings = {{"epsilon", 0.4}}},
      {.trainer = "rprop", .settings = {{"decay", 0.1}}, .validation_inputs = targets, .validation_targets = targets},
      {.trainer = "quickprop"},
      {.trainer = "cg"},
      {.trainer = "pso"},
      {.trainer = "pso", .init = {{-2.0F, 2.0F}}}};
  if (!path().cpu() && !device()->gpu && path().lanes == "instances") courses.resize(1);
  const Damage damage{{stuck, 3, 1, 0.75F}, {stuck, 6, 4, 0.0F}, {stuck, 5, 0, 0.3F}, {stuck, 7, 0, 0.125F}};
  for (const TrainOptions& options : courses) expect_to_hold(mlp({2, 3, 2}), damage, inputs, targets, options);
}

using FaultsWithoutTargets = FaultsInTraining;
FASCICLE_TEST_ON(FaultsWithoutTargets, each_device_quickly());

TEST_P(FaultsWithoutTargets, HoldUnderEachTopologysOwnRule) {
  std::vector<float> rows = uniform(4 * 9, 1, 0);
  expect_to_hold(kohonen(4, {2, 2}), {{stuck, 6, 2, 0.75F}}, rows, {}, {.trainer = "kohonen"});
  expect_to_hold(kohonen(4, {2, 2}), {{stuck, 6, 2, 0.75F}}, rows, {}, {.trainer = "kohonen", .batch = all_samples});
  expect_to_hold(rbm(4, 3), {{stuck, 6, 2, 0.75F}, {stuck, 9, 0, 0.25F}}, rows, {}, {.trainer = "cd"});
  for (float& state : rows) state = state < 0.5F ? -1 : 1;
  expect_to_hold(hopfield(4), {{stuck, 3, 2, 0.75F}, {stuck, 1, 0, 1.0F}}, rows, {}, {.trainer = "hebb"});
}

TEST_P(FaultsWithoutTargets, AnAddedLinkIsTrainedWhereItWasAdded) {
  Network network = autoencoder({3, 2});
  network.faults = {{add, 6, 1, 0.5F, 1}};
  Batch batch = path().batch(network, {.instances = 2});
  train(batch, uniform(3 * 20, 1, 0), {}, {.epochs = 5});
  const auto added = [&](std::size_t i) { return batch.network().with_parameters(batch.parameters(i)).links.back(); };
  EXPECT_EQ(added(0).weights, std::vector{0.0F});
  EXPECT_GT(added(1).weights.at(0), 0.5F);
}

}  // namespace
}  // namespace fascicle::test
