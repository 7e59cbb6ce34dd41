// The tile product in both schedules and both precisions. PoCL takes 5 to 20 s to compile a tiled fused kernel, so
// OpenCL runs a few chosen cases, and CUDA many more.
#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>
#include <limits>

#include "gpu/schedules.hpp"
#include "studies/digits.hpp"
#include "tests/support/tile_trials.hpp"

namespace fascicle::test {
namespace {

constexpr int block_tile_count = 0
#define FASCICLE_COUNT_TILE(...) +1  // NOLINT(bugprone-macro-parentheses)
    FASCICLE_BLOCK_TILES(FASCICLE_COUNT_TILE);

FASCICLE_TEST_ON(Tiles, (std::vector<TestPath>{{"cuda", "auto"}, every_device().back()}));

TEST_P(Tiles, AFusedRun) { expect_tiled_call({odd_mlp()}, GpuCall::run); }

TEST_P(Tiles, AFusedLossWithStreamedWeights) { expect_tiled_call({wide_mlp()}, GpuCall::loss, streams_weights); }

TEST_P(Tiles, AFusedGradient) { expect_tiled_call({odd_mlp()}, GpuCall::gradient); }

// The output layer and the biases take thin tiles, and the 45 rows fill more than one of them.
TEST_P(Tiles, AFusedGradientOfOneOutputTakesThinTiles) {
  const GpuJob job{.network = mlp({29, 45, 1}, {.activation = {"tanh"}}), .schedule = "fused"};
  expect_tiled_call(job, GpuCall::gradient);
  const engine::PassOp pass_op = placed_on(backend_->info(), backend_->tuning(), job, GpuCall::gradient);
  const std::string text = gpu::generate(pass_op, {backend_->info(), backend_->tuning()}).text;
  EXPECT_THAT(text, testing::HasSubstr("run_thin_dense(ctx, s, 1)"));
  EXPECT_THAT(text, testing::HasSubstr("GradientTiles tiles = {{1, 1, false}"));
}

TEST_P(Tiles, AFusedGradientInBf16) {
  expect_tiled_call({.network = shallow_mlp(), .precision = "bf16"}, GpuCall::gradient);
}

// With one slice, the kernel applies the optimizer and goes on to the next mini-batch. The last one is short.
TEST_P(Tiles, AFusedAdamEpoch) {
  expect_tiled_call({shallow_mlp()}, GpuCall::epoch, [](const Placement& placement) { return placement.slices == 1; });
}

TEST_P(Tiles, AFusedEpochThroughTime) {
  expect_tiled_call({.network = elman({8, 33, 2}), .sequences = 90, .minibatch = 40, .steps = 5}, GpuCall::epoch);
}

TEST_P(Tiles, SlotsLoseTheirPaddingWhereOnlyThatLetsThemFit) {
  const GpuJob job{.network = gru({8, 32, 1}), .sequences = 40, .minibatch = 32, .steps = 3, .schedule = "fused"};
  limits().shared_floats = limits().max_shared_floats = 48 * 256 - 64;
  expect_tiled_call(job, GpuCall::epoch);
  const engine::PassOp pass_op = placed_on(backend_->info(), backend_->tuning(), job, GpuCall::epoch);
  EXPECT_THAT(gpu::generate(pass_op, {backend_->info(), backend_->tuning()}).text, testing::HasSubstr("PITCH 16\n"));
}

// The rows of these layers are read 1, 8, 4 and 1 weights at a time.
TEST_P(Tiles, OneSampleIsAGemvOfTheRoundedCopy) {
  tune([](gpu::Tuning& tuning) { tuning.min_rounded_weights = 0; });
  const GpuJob job{.network = mlp({27, 72, 100, 37, 5}, {.activation = {"tanh"}}),
                   .instances = 300,
                   .sequences = 1,
                   .schedule = "fused",
                   .precision = "bf16"};
  TileTrial trial(path().device, job);
  trial.expect_run();
  EXPECT_EQ(trial.batch.path().lanes, "neurons");
  EXPECT_EQ(trial.batch.path().precision, "bf16");
}

TEST_P(Tiles, TheRoundedCopyFollowsEveryChangeOfTheWeights) {
  const GpuJob job{.network = shallow_mlp(), .instances = 4, .sequences = 16, .minibatch = 16, .precision = "bf16"};
  ASSERT_TRUE(force_tiled_kernel(job, GpuCall::run, [](const Placement& placement) { return placement.streams_bf16; }));
  TileTrial trial(path().device, job);
  Batch& batch = trial.batch;
  std::vector<float> previous;
  const auto expect_new_outputs = [&](const char* after) {
    SCOPED_TRACE(after);
    trial.expect_run();
    EXPECT_TRUE(trial.rounded());
    EXPECT_EQ(batch.path().schedule, "fused");
    EXPECT_FALSE(std::exchange(previous, batch.parameters()) == batch.parameters()) << "the weights did not change";
  };
  expect_new_outputs("the start");
  tune([](gpu::Tuning& tuning) { tuning.max_fused_steps = 0; });  // the run keeps its kernel, and no other is compiled

  batch.set_parameters(random_parameters(job.network, job.instances, 4));
  expect_new_outputs("set_parameters");
  batch.set_parameters(3, random_parameters(job.network, 1, 5));
  expect_new_outputs("set_parameters of one instance");
  batch.set_parameters(Array(random_parameters(job.network, job.instances, 6), path().device));
  expect_new_outputs("set_parameters from the device");

  Trainer trainer(batch, trial.inputs, trial.targets, {.trainer = "adam", .settings = {{"rate", 0.01}}});
  const TrainerState untrained = trainer.state();
  for (int epoch = 0; epoch < 4; ++epoch) {  // later epochs are replayed as a CUDA graph
    trainer.epoch();
    expect_new_outputs("an epoch");
  }
  trainer.restore(untrained);
  expect_new_outputs("restoring a trainer");
  train(batch, trial.inputs, trial.targets, {.trainer = "pso", .epochs = 2, .particles = 4, .init = {{-0.2F, 0.2F}}});
  expect_new_outputs("a swarm");

  Search search(batch, Direction::minimize);
  for (int generation = 0; generation < 3; ++generation) {
    search.ask();
    expect_new_outputs("a search's ask");
    search.tell(uniform(job.instances, generation));
  }
}

TEST_P(Tiles, TheOptimizerInTheGradientsEpilogueMatchesTheCpu) {
  Network partly_frozen = odd_mlp();
  partly_frozen.faults = {{Fault::Kind::stuck, 25, 0, 0.5F}};
  partly_frozen.neurons.back().frozen = true;
  const std::vector<TrainOptions> optimizers{
      {.trainer = "backprop", .settings = {{"rate", 0.1}}},
      {.trainer = "backprop", .settings = {{"rate", {0.05, 0.2}}, {"decay", 0.1}}},
      {.trainer = "backprop", .settings = {{"rate", 0.1}, {"momentum", 0.8}}, .shuffle = true},
      {.trainer = "adam", .settings = {{"rate", {0.001, 0.004}}, {"decay", 0.5}, {"falling", 1}}, .epochs = 1}};
  for (const Network& network : {odd_mlp(), partly_frozen, odd_cnn()}) {
    for (const TrainOptions& options : optimizers) {
      const GpuJob job{.network = network, .schedule = "groups"};
      SCOPED_TRACE(testing::Message() << "optimizer " << &options - optimizers.data() << " on " << job);
      TileTrial on_gpu(path().device, job);
      TileTrial on_cpu("cpu", job);
      const Doubles before = widened(on_cpu.batch.parameters());
      on_gpu.train_an_epoch(options);
      on_cpu.train_an_epoch(options);
      const bool adam = options.trainer == "adam";
      EXPECT_LE(on_gpu.epoch_launches["rule_kernel"], adam ? 3 : 0)
          << "only Adam's clock needs a launch for each of the 3 updates";
      const Doubles expected = widened(on_cpu.batch.parameters());
      EXPECT_LE(distance_between(widened(on_gpu.batch.parameters()), expected),
                (adam ? 5e-3 : 1e-4) * distance_between(before, expected));
    }
  }
}

// Rows of 144, 200 and 260 weights start on multiples of 16, 8 and 4 floats.
TEST_P(Tiles, OverlappingGradientTilesUpdateEveryWeightOnce) {
  for (int tile = 0; tile < (device()->gpu ? 2 : 1); ++tile) {
    tune([&](gpu::Tuning& tuning) {
      tuning.forced_block_tile = 1 - tile;
      tuning.split_line_floats = 1e9;
      tuning.max_slices = 1;
    });
    TileTrial trial(path().device, {.network = mlp({144, 200, 260, 20}, {.activation = {"tanh"}}),
                                    .sequences = 20,
                                    .minibatch = 20,
                                    .schedule = "groups"});
    trial.expect_gradient();
    trial.expect_adam_epoch();
  }
}

TEST_P(Tiles, Bf16InTheGroupsSchedule) {
  for (GpuJob job : std::vector<GpuJob>{{odd_mlp()}, {odd_cnn()}, {.network = elman({8, 33, 2}), .steps = 5}}) {
    job.schedule = "groups";
    job.precision = "bf16";
    EXPECT_TRUE(placement_of(job, GpuCall::epoch).bf16) << job;
    expect_all_calls(job);
  }
}

TEST_P(Tiles, Bf16GivesTheSameBitsOnEveryRun) {
  std::vector<GpuJob> jobs{
      {.network = odd_cnn(), .schedule = "groups"},
      {.network = odd_mlp(), .instances = 1, .sequences = 2000, .minibatch = 1000, .schedule = "groups"}};
  if (device()->gpu) {
    jobs.push_back({.network = odd_mlp(), .instances = 500, .schedule = "fused"});
    jobs.push_back({.network = odd_mlp(), .instances = 2, .sequences = 20000, .minibatch = 10000, .schedule = "fused"});
    jobs.push_back({.network = wide_mlp(), .instances = 300, .sequences = 600, .minibatch = 256});
  }
  for (GpuJob& job : jobs) {
    job.precision = "bf16";
    const std::vector<float> first = results_of(job);
    for (int again = 0; again < 2; ++again) EXPECT_TRUE(same_bits(results_of(job), first)) << job;
  }
}

TEST_P(Tiles, ThePathSaysFloat32WhereBf16GainsNothing) {
  const auto expect_float32 = [](GpuJob job) {
    job.schedule = "groups";
    TileTrial plain(path().device, job);
    job.precision = "bf16";
    TileTrial allowed(path().device, job);
    EXPECT_TRUE(same_bits(allowed.batch.run(allowed.inputs), plain.batch.run(plain.inputs)));
    EXPECT_EQ(allowed.batch.path().precision, "float32");
  };
  expect_float32({.network = odd_mlp(), .sequences = 1});  // one sample makes no tile
  tune([](gpu::Tuning& tuning) { tuning.has_bf16 = false; });
  expect_float32({odd_mlp()});
}

TEST(Bf16, TheCpuTheReferenceAndAMixedBatchStayInFloat32) {
  const Network network = mlp({21, 37, 3});
  const std::vector<float> inputs = uniform(83 * network.input_count(), 1);
  for (const char* device : {"cpu", "reference"}) {
    Batch allowed(network, {.device = device, .precision = "bf16"});
    EXPECT_TRUE(same_bits(allowed.run(inputs), Batch(network, {.device = device}).run(inputs)));
    EXPECT_EQ(allowed.path().precision, "float32");
  }
  MixedBatch mixed({network}, {.device = "cpu", .precision = "bf16"});
  EXPECT_TRUE(same_bits(mixed.run(inputs), MixedBatch({network}, {.device = "cpu"}).run(inputs)));
  EXPECT_EQ(mixed.path().precision, "float32");
}

using ManyTiles = Tiles;
FASCICLE_TEST_ON(ManyTiles, (std::vector<TestPath>{{"cuda", "auto"}}));

TEST_P(ManyTiles, EveryCallInBothPrecisions) {
  for (const char* precision : {"float32", "bf16"}) {
    for (const GpuCall call : {GpuCall::run, GpuCall::loss, GpuCall::gradient, GpuCall::epoch})
      expect_tiled_call({.network = odd_mlp(), .instances = 300, .precision = precision}, call);
    for (const GpuCall call : {GpuCall::run, GpuCall::loss})
      expect_tiled_call({.network = wide_mlp(), .instances = 300, .precision = precision}, call, streams_weights);
    expect_tiled_call({.network = elman({8, 33, 2}), .instances = 300, .steps = 5, .precision = precision},
                      GpuCall::epoch);
    // With few instances, several thread blocks share a mini-batch.
    expect_tiled_call(
        {.network = odd_mlp(), .instances = 2, .sequences = 5000, .minibatch = 2000, .precision = precision},
        GpuCall::epoch, [](const Placement& placement) { return placement.slices > 1; });
  }
}

TEST_P(ManyTiles, AFewSamplesThroughStreamedBf16Weights) {
  expect_tiled_call({.network = wide_mlp(), .instances = 3000, .sequences = 3, .precision = "bf16"}, GpuCall::run,
                    [](const Placement& placement) { return placement.streams_bf16; });
}

TEST_P(ManyTiles, LargeBf16ProductsGoToTheLibrary) {
  tune([](gpu::Tuning& tuning) {
    tuning.min_blas_side = 64;
    tuning.min_blas_work = 0;
    tuning.max_chunk_samples = 96;
  });
  const LayerOptions smooth{.activation = {"tanh"}};
  for (const Network& network : {mlp({72, 200, 67, 3}, smooth), autoencoder({136, 80}, smooth, true)}) {
    TileTrial trial(path().device, {.network = network, .sequences = 150, .schedule = "groups", .precision = "bf16"});
    gpu::LaunchLog log;
    trial.expect_run();
    trial.expect_gradient();
    EXPECT_TRUE(trial.rounded());
    EXPECT_GE(log.launches[gpu::LaunchLog::library_product], 5) << "is cuBLAS installed?";
    EXPECT_GE(log.launches[gpu::LaunchLog::library_weight_gradient], 2);
  }
}

// Several blocks add to the same slots, and each time step writes them again.
TEST_P(ManyTiles, TheLibraryNeverReadsAStaleRoundedCopy) {
  tune([](gpu::Tuning& tuning) {
    tuning.min_blas_side = 32;
    tuning.min_blas_work = 0;
  });
  Network skipping = mlp({72, 80, 88, 40, 3}, {.activation = {"tanh"}});
  for (const int from : {0, 1})
    skipping.links.push_back({skipping.neurons[from].name, skipping.neurons[from + 2].name});
  gpu::LaunchLog log;
  expect_all_calls({.network = skipping, .schedule = "groups", .precision = "bf16"});
  EXPECT_GT(std::exchange(log.launches[gpu::LaunchLog::library_product], 0), 0);
  expect_all_calls({.network = elman({40, 72, 2}), .steps = 4, .schedule = "groups", .precision = "bf16"});
}

TEST_P(ManyTiles, LargeNetworksThatAreReadOnce) {
  for (const char* precision : {"float32", "bf16"}) {
    for (const Network& network :
         {mlp({17, 200, 136, 6}, {.activation = {"tanh"}}), mlp({72, 250, 5}, {.activation = {"tanh"}})})
      expect_tiled_call({.network = network, .instances = 600, .sequences = 13, .precision = precision}, GpuCall::run,
                        streams_weights);
  }
}

// Faults make such weights. On tensor cores a float32 product is three, of which two could be inf - inf or 0 * inf.
TEST_P(ManyTiles, Float32KeepsInfinitiesAndTheLargestNumbers) {
  const float largest = std::numeric_limits<float>::max();
  const float infinity = std::numeric_limits<float>::infinity();
  for (const char* schedule : {"groups", "fused"}) {
    const Network network = mlp({40, 50}, {.output_activation = "linear"});
    std::vector<float> parameters = random_parameters(network, 1, 1);
    for (const auto& [k, weight] : {std::pair(0, infinity), {41, -infinity}, {82, largest}, {123, -largest}})
      parameters[k] = weight;
    std::vector<float> inputs = uniform(200 * 40, 2, -0.9F, 0.9F);
    std::fill_n(inputs.begin(), 40, 0.0F);
    std::fill_n(inputs.begin() + 40, 40, 0.5F);
    const std::vector<float> expected = Batch(network, {.device = "cpu", .parameters = parameters}).run(inputs);
    const std::vector<float> actual =
        Batch(network, {.device = path().device, .schedule = schedule, .parameters = parameters}).run(inputs);
    for (std::size_t i = 0; i < expected.size(); ++i)
      ASSERT_THAT(actual[i],
                  testing::NanSensitiveFloatNear(
                      expected[i], std::isfinite(expected[i]) ? 1e-5F * std::max(1.0F, std::abs(expected[i])) : 0))
          << schedule << i;
  }
}

TEST_P(ManyTiles, EveryCandidateOfAGradient) {
  for (int number = 0; number < 14; ++number) {
    SCOPED_TRACE(number);
    tune([&](gpu::Tuning& tuning) { tuning.forced_tiled_kernel = number; });
    const GpuJob job{
        .network = odd_mlp(), .sequences = 300, .schedule = "fused", .precision = number % 2 == 0 ? "float32" : "bf16"};
    EXPECT_TRUE(placement_of(job, GpuCall::gradient).tiled);
    TileTrial(path().device, job).expect_gradient();
  }
}

TEST_P(ManyTiles, RandomShapesOnTiledFusedKernels) {
  int tiled = 0;
  for (std::uint32_t seed = 0; seed < 20; ++seed) {
    GpuJob job = random_gpu_job(seed, 100, 400);
    job.precision = seed % 2 == 0 ? "float32" : "bf16";
    tune([&](gpu::Tuning& tuning) { tuning.forced_tiled_kernel = static_cast<int>(seed % 7); });
    if (!placement_of(job, GpuCall::epoch).tiled) continue;
    SCOPED_TRACE(seed);
    ++tiled;
    expect_all_calls(job);
  }
  EXPECT_GE(tiled, 10);
}

TEST_P(ManyTiles, RandomShapesOnEveryBlockTile) {
  for (std::uint32_t seed = 0; seed < 50; ++seed) {
    SCOPED_TRACE(seed);
    GpuJob job = random_gpu_job(seed, 200, 40);
    job.schedule = "groups";
    job.precision = seed % 2 == 0 ? "float32" : "bf16";
    tune([&](gpu::Tuning& tuning) { tuning.forced_block_tile = static_cast<int>(seed / 10 % block_tile_count); });
    expect_all_calls(job);
  }
}

// The built-in kernels keep the pipeline depth that they were compiled with for this card.
TEST_P(ManyTiles, RandomShapesWithinTheLimitsOfSmallerCards) {
  for (const GpuModel& card : smaller_gpus()) {
    limits().shared_floats = std::min(card.device.shared_floats, usual_limits_.shared_floats);
    limits().max_shared_floats = std::min(card.device.max_shared_floats, usual_limits_.max_shared_floats);
    limits().max_cluster_size = 1;
    tune([&](gpu::Tuning& tuning) { tuning.has_bf16 = card.tuning.has_bf16; });
    for (std::uint32_t seed = 100; seed < 108; ++seed) {
      SCOPED_TRACE(testing::Message() << card.name << ", seed " << seed);
      GpuJob job = random_gpu_job(seed, 200, 400);
      job.precision = "bf16";
      expect_all_calls(job);
    }
  }
}

class Bf16Learning : public Tiles {
 protected:
  void SetUp() override {
    Tiles::SetUp();
    if (IsSkipped()) return;
    if (!usual_tuning_.has_bf16) GTEST_SKIP() << "this card has no bfloat16 products";
    const char* const folder = std::getenv("FASCICLE_TEST_DATA");
    if (folder == nullptr) GTEST_SKIP() << "FASCICLE_TEST_DATA is not set";
    data_ = std::filesystem::path(folder) / "data";
  }

  [[nodiscard]] Data proben(const std::string& name) const {
    const std::filesystem::path file = data_ / "fann" / name;
    return DataReader(exists(file) ? file.string() : file.string() + ".gz").read();
  }

  std::filesystem::path data_;
};
FASCICLE_TEST_ON(Bf16Learning, (std::vector<TestPath>{{"cuda", "auto"}}));

TEST_P(Bf16Learning, Proben1SetsEndWithinTheSpreadOfFloat32sSeeds) {
  constexpr std::size_t seeds = 32;
  tune([](gpu::Tuning& tuning) { tuning.forced_tiled_kernel = 0; });  // or the smallest networks would stay in float32
  for (const std::string set : {"diabetes", "thyroid", "gene", "soybean", "building"}) {
    const Data training = proben(set + ".train");
    const Data test = proben(set + ".test");
    const Network network = mlp({training.widths.inputs, 32, training.widths.outputs});
    for (const TrainOptions& options : std::vector<TrainOptions>{
             {.trainer = "adam", .settings = {{"rate", 0.01}}, .epochs = 50}, {.trainer = "rprop", .epochs = 200}}) {
      const auto sorted_test_errors = [&](const char* precision) {
        Batch batch(network, {.instances = seeds, .device = path().device, .precision = precision});
        train(batch, training.inputs, training.targets, options);
        EXPECT_EQ(batch.path().precision, precision) << set;
        const std::vector<float> trained = batch.parameters();
        std::vector<float> errors = Batch(network, {.instances = seeds, .device = "cpu", .parameters = trained})
                                        .loss(test.inputs, test.targets);
        std::ranges::sort(errors);
        return errors;
      };
      const std::vector<float> full = sorted_test_errors("float32");
      const float median = sorted_test_errors("bf16")[seeds / 2];
      RecordProperty(set + "_" + options.trainer, fmt::format("{} in {} to {}", median, full.front(), full.back()));
      EXPECT_LE(median, full[seeds * 9 / 10]) << options.trainer << " on " << set << ", against float32's ninth decile";
    }
  }
}

TEST_P(Bf16Learning, DigitsEndWithinTheSpreadOfFloat32sSeeds) {
  const studies::DigitSet set = studies::read_digit_set(data_ / "mnist");
  const auto sorted_accuracies = [&](const char* precision) {
    Doubles accuracies;
    for (std::uint64_t seed = 1; seed <= 5; ++seed) {
      const studies::DigitsResult result =
          train_digits(set, {.placement = {.seed = seed, .device = path().device, .precision = precision}});
      EXPECT_EQ(result.path.precision, precision);
      accuracies.push_back(result.accuracy);
    }
    std::ranges::sort(accuracies);
    RecordProperty(precision, fmt::to_string(fmt::join(accuracies, " ")));
    return accuracies;
  };
  const Doubles full = sorted_accuracies("float32");
  EXPECT_GE(sorted_accuracies("bf16")[2], full[2] - (full.back() - full.front()))
      << "the medians differ by more than float32's range";
}

}  // namespace
}  // namespace fascicle::test
