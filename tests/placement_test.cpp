// Each back end's placement, for described devices and with other tunings. No kernel runs here.

#include "cpu/placement.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "engine/runtime/ranking.hpp"
#include "engine/runtime/samples.hpp"
#include "gpu/placement.hpp"

namespace fascicle {
namespace {

engine::Plan two_layer_plan(std::size_t width) {
  const Network network{.neurons = {{"x", width}, {"h", width}, {"y", 4}},
                        .links = {{.from = "x", .to = "h"}, {.from = "h", .to = "y"}},
                        .inputs = {"x"},
                        .outputs = {"y"}};
  return engine::compile(network, 0);
}

engine::PassArgs inference_args(const engine::Plan& plan, int instances, int samples) {
  return {.weights = {.instances = instances, .length = plan.length, .interleave = 1},
          .rows = samples,
          .sequence_length = 1,
          .end = samples,
          .minibatch = samples};
}

engine::DeviceInfo described_h100() {
  return {.lanes = 32,
          .multiprocessors = 132,
          .max_threads = 1024,
          .shared_floats = 28672,
          .max_shared_floats = 58112,
          .max_cluster_size = 8};
}

TEST(GpuPlacement, FusesOnlyWithinTheTuningAndTheDevicesLimits) {
  const engine::Plan plan = two_layer_plan(64);
  const engine::Pass pass = engine::inference_pass(plan, {});
  const engine::PassArgs args = inference_args(plan, 1000, 256);
  const gpu::Tuning usual{.launch_cost = 16000};
  EXPECT_TRUE(gpu::choose_placement(pass, args, {}, described_h100(), usual).fused);

  gpu::Tuning short_kernels = usual;
  short_kernels.max_fused_steps = 1;
  EXPECT_FALSE(gpu::choose_placement(pass, args, {}, described_h100(), short_kernels).fused);

  engine::DeviceInfo small = described_h100();
  small.shared_floats = small.max_shared_floats = 256;
  EXPECT_FALSE(gpu::choose_placement(pass, args, {}, small, usual).fused);
}

TEST(GpuPlacement, InterleavesFewInstancesOnlyIfTheirWeightsFitInRegisters) {
  const engine::Plan plan = two_layer_plan(4);
  EXPECT_EQ(gpu::choose_interleave(plan, 64, described_h100(), {}), 32);
  EXPECT_EQ(gpu::choose_interleave(plan, 63, described_h100(), {}), 1);
  EXPECT_EQ(gpu::choose_interleave(plan, 64, described_h100(), {.max_register_weights = 8}), 1);
}

TEST(CpuPlacement, TakesLanesAcrossSamplesOnlyIfTheyFitInTheWorkspace) {
  const engine::Plan plan = two_layer_plan(8);
  const engine::Pass pass = engine::inference_pass(plan, {});
  const engine::PassArgs args = inference_args(plan, 1, 256);
  EXPECT_EQ(cpu::choose_placement(pass, args, {}, {.lanes = 16}, {}).lanes, engine::Lanes::samples);
  EXPECT_EQ(cpu::choose_placement(pass, args, {}, {.lanes = 16}, {.workspace_floats = 64}).lanes,
            engine::Lanes::neurons);
}

TEST(HostRanking, IsAStableSortWithNansLastAtEverySize) {
  for (const std::size_t count : {0, 7, 511, 512, 3000}) {
    std::vector<float> scores(count);
    std::vector<std::size_t> expected(count);
    for (std::size_t i = 0; i < count; ++i) {
      scores[i] = i % 5 == 0 ? NAN : static_cast<float>(i * 37 % 11) * (i % 2 == 0 ? 0.3F : -0.3F);
      expected[i] = i;
    }
    std::ranges::stable_sort(expected, [&](std::size_t a, std::size_t b) {
      return scores[a] < scores[b] || (std::isnan(scores[b]) && !std::isnan(scores[a]));
    });
    EXPECT_EQ(engine::rank_on_host(scores), expected) << count;
  }
}

}  // namespace
}  // namespace fascicle
