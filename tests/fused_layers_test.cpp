// The kernel that takes a block of samples through all layers, and the weight gradients that read what it stores.
#include "tests/support/tile_trials.hpp"

namespace fascicle::test {
namespace {

/// Forces fused layers, in both precisions, on any device.
class FusedLayers : public Tiles {
 protected:
  void force(int candidate) {
    tune([&](gpu::Tuning& tuning) {
      tuning.splits_tf32 = true;
      tuning.forced_fused_layers = candidate;
    });
  }

  static void expect_fused_call(const GpuJob& job, GpuCall call) {
    TileTrial trial(path().device, job);
    trial.expect_call(call);
    EXPECT_EQ(trial.batch.path().detail, "layers") << job;
    EXPECT_EQ(trial.batch.path().precision, job.precision);
  }

  static Network relu_mlp() { return mlp({21, 37, 18, 3}, {{"relu"}, "linear"}); }

  /// A layer that two others read, one with two blocks of links, and one with listed links.
  static Network branching(bool with_listed_links) {
    Network network = odd_mlp();
    const auto name = [&](int layer) { return network.neurons.at(layer).name; };
    network.links.push_back({.from = name(0), .to = name(2)});
    network.links.push_back({.from = name(1), .to = name(3)});
    if (with_listed_links)
      network.links.push_back({.from = name(0), .to = name(3), .pairs = {{{0, 0}, {5, 2}, {20, 2}}}});
    return network;
  }
};
FASCICLE_TEST_ON(FusedLayers, (std::vector<TestPath>{{"cuda", "auto"}, every_device().back()}));

TEST_P(FusedLayers, AnAdamEpochInBf16TakesReluDerivativesFromThePairedSlots) {
  force(2);
  expect_fused_call({.network = relu_mlp(), .precision = "bf16"}, GpuCall::epoch);
}

TEST_P(FusedLayers, AGradientThroughBranches) {
  force(0);
  expect_fused_call({.network = branching(false), .precision = "bf16"}, GpuCall::gradient);
}

TEST_P(FusedLayers, ARunWhoseInputsComeInChunks) {
  force(2);
  tune([](gpu::Tuning& tuning) { tuning.layer_chunk_floats = 2000; });
  expect_fused_call({mlp({101, 19, 3}, {.activation = {"tanh"}})}, GpuCall::run);
}

using ManyFusedLayers = FusedLayers;
FASCICLE_TEST_ON(ManyFusedLayers, (std::vector<TestPath>{{"cuda", "auto"}}));

TEST_P(ManyFusedLayers, EveryCandidateInBothPrecisions) {
  for (int candidate = 0; candidate < 6; ++candidate) {
    force(candidate);
    for (const char* precision : {"float32", "bf16"})
      expect_fused_call({.network = wide_mlp(), .sequences = 300, .precision = precision}, GpuCall::gradient);
  }
}

TEST_P(ManyFusedLayers, WithoutWarpgroupsAsOnOtherCards) {
  force(5);
  tune([](gpu::Tuning& tuning) { tuning.has_warpgroups = false; });
  for (const GpuCall call : {GpuCall::run, GpuCall::epoch})
    expect_fused_call({.network = wide_mlp(), .sequences = 300, .minibatch = 200, .precision = "bf16"}, call);
}

TEST_P(ManyFusedLayers, OtherTopologies) {
  force(3);
  for (const char* precision : {"float32", "bf16"}) {
    for (const Network& network : {branching(true), mlp({700, 40, 9}, {{"swish"}, "softmax"})})
      expect_fused_call({.network = network, .precision = precision}, GpuCall::gradient);
    expect_fused_call({.network = elman({8, 70, 2}), .steps = 5, .precision = precision}, GpuCall::epoch);
  }
}

TEST_P(ManyFusedLayers, DropoutAndEachInstancesOwnRowsMatchTheGroupsSchedule) {
  force(3);
  for (const char* precision : {"float32", "bf16"}) {
    const auto trained = [&](const char* schedule) {
      TileTrial trial(path().device, {.network = odd_mlp(), .schedule = schedule, .precision = precision});
      trial.train_an_epoch(
          {.trainer = "backprop", .settings = {{"rate", 0.1}, {"dropout", 0.3}}, .shuffle = true, .own_order = true});
      EXPECT_EQ(trial.batch.path().schedule, schedule);
      return std::pair(widened(trial.start), widened(trial.batch.parameters()));
    };
    const auto [start, expected] = trained("groups");
    EXPECT_LE(distance_between(trained("fused").second, expected), 2e-3 * distance_between(start, expected));
  }
}

TEST_P(ManyFusedLayers, RandomShapes) {
  int calls = 0;
  for (std::uint32_t seed = 0; seed < 10; ++seed) {
    SCOPED_TRACE(seed);
    GpuJob job = random_gpu_job(seed, 500, 40);
    job.precision = seed % 2 == 0 ? "float32" : "bf16";
    force(static_cast<int>(seed % 6));
    for (const GpuCall call : {GpuCall::loss, GpuCall::epoch}) {
      if (placement_of(job, call).fused_samples == 0) continue;  // a CNN, one long sequence, or very little work
      expect_fused_call(job, call);
      ++calls;
    }
  }
  EXPECT_GE(calls, 10);
}

}  // namespace
}  // namespace fascicle::test
