// The convolution kernel that is compiled for one geometry. Only large jobs choose it, so these tests force it.
#include "tests/support/random_maps.hpp"
#include "tests/support/tile_trials.hpp"

namespace fascicle::test {
namespace {

class DirectConvolutions : public Tiles {
 protected:
  /// `candidate` is the number of a tiling. At least so many `launches` must be direct convolutions.
  void expect_direct_call(const GpuJob& job, GpuCall call, int candidate, std::size_t launches = 1) {
    SCOPED_TRACE(testing::Message() << "candidate " << candidate);
    tune([&](gpu::Tuning& tuning) { tuning.forced_convolution = candidate; });
    TileTrial trial(path().device, job);
    gpu::LaunchLog log;
    trial.expect_call(call);
    EXPECT_GE(log.launches[gpu::LaunchLog::direct_convolution], launches) << job;
  }

  /// Both convolutions end in a max pool, and the deltas of the second go back through the first one's.
  static Network pooled_cnn(const char* activation = "tanh") {
    const MapLayer pool{{{2, 2}, {2, 2}}, 0, Pool::max};
    return cnn({10, 14, 3}, {{{{3, 3}}, 9}, pool, {{{3, 3}, {1, 1}, {1, 1}}, 19}, pool}, {3},
               {.activation = {activation}});
  }
};
FASCICLE_TEST_ON(DirectConvolutions, (std::vector<TestPath>{{"cuda", "auto"}, every_device().back()}));

TEST_P(DirectConvolutions, AGradientThroughPools) {
  expect_direct_call({.network = pooled_cnn(), .sequences = 40}, GpuCall::gradient, 0, 3);
}

TEST_P(DirectConvolutions, ALossInBf16WithOddSizes) {
  expect_direct_call({.network = odd_cnn(), .sequences = 40, .precision = "bf16"}, GpuCall::loss, 7);
}

using ManyDirectConvolutions = DirectConvolutions;
FASCICLE_TEST_ON(ManyDirectConvolutions, (std::vector<TestPath>{{"cuda", "auto"}}));

TEST_P(ManyDirectConvolutions, TilingsInFloat32) {
  for (const int candidate : {1, 9, 30, 77, 1001})
    expect_direct_call({.network = pooled_cnn(), .sequences = 40}, GpuCall::gradient, candidate, 3);
}

TEST_P(ManyDirectConvolutions, TilingsInBf16) {
  for (const int candidate : {0, 9, 30, 77, 1001})
    expect_direct_call({.network = pooled_cnn(), .sequences = 40, .precision = "bf16"}, GpuCall::gradient, candidate,
                       3);
}

TEST_P(ManyDirectConvolutions, ManyChannelsComeInChunks) {
  const Network network =
      cnn({6, 7, 37}, {{{{5, 5}, {1, 1}, {3, 4}}, 40}, {{{3, 4}}, 21}}, {2}, {.activation = {"tanh"}});
  for (const char* precision : {"float32", "bf16"}) {
    for (const int candidate : {0, 50})
      expect_direct_call({network, 2, 20, 20, 1, "auto", precision}, GpuCall::gradient, candidate, 3);
  }
}

// ReLU may follow the pool, but an activation that falls somewhere may not.
TEST_P(ManyDirectConvolutions, OtherActivationsBeforeAPool) {
  for (const char* activation : {"relu", "swish", "gaussian"}) {
    for (const GpuCall call : {GpuCall::run, GpuCall::gradient})
      expect_direct_call({.network = pooled_cnn(activation), .sequences = 40}, call, 0, 2);
  }
}

TEST_P(ManyDirectConvolutions, ALargeJobTakesThemUnlessItAsksForTheGroupsSchedule) {
  GpuJob job{.network = cnn({28, 28, 1}, {{{{5, 5}}, 16}}, {2}), .instances = 40, .sequences = 64};
  expect_direct_call(job, GpuCall::loss, -1);
  job.schedule = "groups";
  gpu::LaunchLog log;
  TileTrial(path().device, job).expect_loss();
  EXPECT_EQ(log.launches[gpu::LaunchLog::direct_convolution], 0);
}

TEST_P(ManyDirectConvolutions, InterleavedWeightsAndAShortLastGroupOfInstances) {
  const Network network = cnn({5, 5, 1}, {{{{2, 2}}, 2}, {{{2, 2}}, 3}}, {1}, {.activation = {"tanh"}});
  const GpuJob job{.network = network, .instances = 71, .sequences = 32};
  const engine::PassOp pass_op = placed_on(backend_->info(), backend_->tuning(), job, GpuCall::gradient);
  ASSERT_GT(pass_op.args.weights.interleave, 1);
  tune([&](gpu::Tuning& tuning) { tuning.workspace_floats = std::size_t{30} * 32 * pass_op.pass->slots; });
  expect_direct_call(job, GpuCall::gradient, 0, 9);
}

TEST_P(ManyDirectConvolutions, AnEpochThroughTime) {
  for (const int seed : {1, 2, 7}) {
    tune([](gpu::Tuning& tuning) { tuning.forced_convolution = 3; });
    TileTrial trial(path().device, {.network = random_maps(seed, true), .sequences = 40, .steps = 3});
    trial.expect_adam_epoch();
    EXPECT_GT(trial.epoch_launches[gpu::LaunchLog::direct_convolution], 0);
  }
}

TEST_P(ManyDirectConvolutions, RandomGeometries) {
  for (int seed = 0; seed < 12; ++seed)
    expect_direct_call({.network = random_maps(seed, false), .sequences = 40}, GpuCall::gradient, 11 * seed);
}

}  // namespace
}  // namespace fascicle::test
