// Every device, schedule and lane mapping against the reference.
#include <algorithm>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/support/paths.hpp"
#include "tests/support/random_graphs.hpp"
#include "tests/support/trial.hpp"

namespace fascicle::test {
namespace {

/// Calls `check` on random graphs, with shared and own data in host and device arrays in turn.
template <typename Check>
void for_random_graphs(const TestPath& path, GraphOptions options, Check check) {
  const std::uint64_t count = path.fused() ? 2 : 8;  // each fused kernel takes a second or more to compile
  // For a whole graph's gradient, an OpenCL on the CPU takes minutes.
  const auto is_its_gpu = [&](const Device& device) { return device.gpu && device.name.starts_with(path.device); };
  options.small = path.fused() && !options.steps && std::ranges::none_of(devices(), is_its_gpu);
  for (std::uint64_t k = 0; k < count; ++k, ++options.seed) {
    SCOPED_TRACE(fmt::format("graph {}", options.seed));
    const Job job{.own_data = (k + k / 2) % 2 == 1, .on_device = (k + k / 4) % 2 == 0, .seed = options.seed};
    Trial trial(path, random_graph(options), job);
    check(trial);
  }
}

using Conformance = OnPath;
FASCICLE_TEST_ON(Conformance, every_path_across({"instances", "samples", "neurons"}));

TEST_P(Conformance, RandomGraphsRun) {
  for_random_graphs(path(), {.seed = 100}, [](Trial& trial) { trial.expect_run(); });
}

TEST_P(Conformance, RandomGraphsLoss) {
  for_random_graphs(path(), {.seed = 200}, [](Trial& trial) { trial.expect_loss(); });
}

TEST_P(Conformance, RandomGraphsGradient) {
  for_random_graphs(path(), {.seed = 300, .steps = false}, [](Trial& trial) { trial.expect_gradient(); });
}

TEST_P(Conformance, SmallMlp) {
  Trial trial(path(), mlp({3, 13, 1, 2}), {.on_device = true});
  trial.expect_run();
  trial.expect_loss();
  trial.expect_gradient();
}

TEST_P(Conformance, MlpAsABareList) {
  Trial trial(path(), as_bare_list(mlp({4, 9, 5, 3}), 1), {.own_data = true});
  trial.expect_gradient();
}

TEST_P(Conformance, CrossEntropyOfSoftmaxAndSigmoid) {
  Network network = mlp({4, 6, 5}, {.activation = {"tanh"}, .output_activation = "softmax"});
  network.neurons.push_back({.name = "flags", .size = 2, .activation = {{"sigmoid", {{"slope", 2}}}}});
  network.links.push_back({.from = "hidden", .to = "flags"});
  network.outputs.emplace_back("flags");
  Trial(path(), network).expect_gradient(Loss::cross_entropy);
}

TEST_P(Conformance, SharedWeights) {
  Trial(path(), shortcut({3, 5, 2}), {.own_data = true, .shared_weights = true}).expect_run();
}

using ThroughTime = OnPath;
FASCICLE_TEST_ON(ThroughTime, every_path_across({"instances", "neurons"}));

TEST_P(ThroughTime, RandomGraphsKeepTheirState) {
  for_random_graphs(path(), {.seed = 400, .delays = true}, [](Trial& trial) {
    trial.expect_run();
    trial.expect_state();
    trial.expect_run();
    trial.expect_state();
  });
}

TEST_P(ThroughTime, RandomGraphsGradient) {
  for_random_graphs(path(), {.seed = 500, .delays = true, .steps = false},
                    [](Trial& trial) { trial.expect_gradient(); });
}

TEST_P(ThroughTime, LongSequence) {
  Trial trial(path(), elman({3, 13, 2}), {.samples = 70, .own_data = true, .on_device = true});
  trial.expect_run();
  trial.expect_loss();
  trial.expect_gradient();
}

// Too wide for lanes across instances.
using WideLayers = OnPath;
FASCICLE_TEST_ON(WideLayers, every_path_across({"samples", "neurons"}));

TEST_P(WideLayers, Mlp) {
  Trial trial(path(), mlp({13, 70, 1, 300, 3}, {.activation = {"relu", "tanh", "sigmoid", "linear"}}));
  trial.expect_run();
  trial.expect_gradient();
}

TEST_P(WideLayers, Shortcut) {
  Trial trial(path(), shortcut({1, 13, 70, 2}), {.own_data = true});
  trial.expect_loss();
  trial.expect_gradient();
}

TEST_P(WideLayers, Rbf) { Trial(path(), rbf({3, 70, 13})).expect_gradient(); }

using ManySamples = OnPath;
FASCICLE_TEST_ON(ManySamples, every_path_across({"samples"}));

TEST_P(ManySamples, AreCutIntoSlices) {
  Trial trial(path(), mlp({9, 15, 6, 1}), {.instances = 2, .samples = 5003});
  trial.expect_run();
  trial.expect_loss();
  trial.expect_gradient();
}

// The engine picks the lanes.
using AnySize = OnPath;
FASCICLE_TEST_ON(AnySize, every_path());

TEST_P(AnySize, LargeDenseGroups) {
  const Network network = mlp({70, 300, 300, 13}, {.activation = {"tanh"}, .output_activation = "softmax"});
  for (const std::size_t samples : {1, 131}) {
    Trial trial(path(), network, {.instances = 2, .samples = samples});
    trial.expect_run();
    trial.expect_gradient(Loss::cross_entropy);
  }
}

TEST_P(AnySize, WideElman) {
  Trial trial(path(), elman({13, 70, 13, 1}), {.instances = 5, .samples = 20});
  trial.expect_run();
  trial.expect_state();
  trial.expect_gradient();
}

TEST_P(AnySize, ElmanThatACrewShares) {
  if (path().fused() && !device()->gpu) GTEST_SKIP() << "only a GPU has crews";
  Network network = elman({3, 301, 2});
  network.links.push_back({.from = "output", .to = "hidden", .delay = 3});
  network.faults = {{Fault::Kind::stuck, 200, 0, 0.5F}};
  Trial trial(path(), network, {.instances = 3, .samples = 9});
  trial.expect_run();
  trial.expect_state();
  trial.expect_loss();
  trial.expect_gradient();
}

TEST_P(AnySize, InstancesAndSamplesEitherSideOfAVector) {
  const std::vector<Job> jobs{{1, 1}, {33, 17}, {1, 64}, {16, 1}, {31, 2}, {65, 15}, {130, 65}, {2049, 33}};
  for (const Job& job : std::span(jobs).first(path().fused() ? 2 : jobs.size())) {
    SCOPED_TRACE(fmt::format("{} instances, {} samples", job.instances, job.samples));
    Trial trial(path(), mlp({2, 5, 3}), job);
    trial.expect_run();
    trial.expect_gradient();
  }
}

TEST_P(AnySize, NoLinksAtAll) {
  const Network network{.neurons = {{.name = "x", .size = 2}, {.name = "y", .size = 3, .gather = Gather::product}},
                        .inputs = {"x"},
                        .outputs = {"y", "x"}};
  Trial(path(), network).expect_run();
}

TEST_P(AnySize, AChainOfManyLevels) {
  const std::uint32_t levels = path().fused() ? 40 : 200;  // PoCL takes minutes to compile 200
  Network network = mlp({1, levels}, {.activation = {"tanh"}});
  Links& chain = network.links.emplace_back(Links{.from = "output", .to = "output"});
  chain.pairs.emplace();
  for (std::uint32_t neuron = levels - 1; neuron > 0; --neuron) chain.pairs->push_back({neuron, neuron - 1});
  Trial(path(), network).expect_run();
}

}  // namespace
}  // namespace fascicle::test
