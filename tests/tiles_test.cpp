// The tile product in both schedules and both precisions. PoCL takes 5 to 20 s to compile a tiled fused kernel, so
// OpenCL runs a few chosen cases, and CUDA many more.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <numeric>

#include "devices/devices.hpp"
#include "engine/reference/reference.hpp"
#include "gpu/backend.hpp"
#include "studies/digits.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/gpu_jobs.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/random_graphs.hpp"
#include "tests/support/rules.hpp"

namespace fascicle::test {
namespace {

using engine::MemorySpace;
using engine::Placement;
using Doubles = std::vector<double>;

constexpr int block_tile_count = 0
#define FASCICLE_COUNT_TILE(...) +1  // NOLINT(bugprone-macro-parentheses)
    FASCICLE_BLOCK_TILES(FASCICLE_COUNT_TILE);
constexpr int max_tiled_candidates = 40;

double distance_between(std::span<const double> first, std::span<const double> second) {
  return std::sqrt(std::transform_reduce(first.begin(), first.end(), second.begin(), 0.0, std::plus{},
                                         [](double a, double b) { return (a - b) * (a - b); }));
}

/// A job's batch, with random weights and rows. Each `expect_` makes one call, and compares it with the reference,
/// which rounds to bfloat16 if the batch's path says that the call did.
class TileTrial {
 public:
  TileTrial(const std::string& device, const GpuJob& job)
      : job(job),
        inputs(uniform(job.rows() * job.network.input_count(), 1)),
        targets(uniform(job.rows() * job.network.output_count(), 2)),
        start(random_parameters(job.network, job.instances, 3)),
        batch(job.network, {.instances = job.instances,
                            .device = device,
                            .schedule = job.schedule,
                            .parameters = start,
                            .precision = job.precision}) {}

  void expect_run() {
    batch.reset();
    expect_rows(batch.run(inputs), false, [&](const Reference& reference, const Doubles& parameters) {
      Doubles state(reference.state_size());
      return reference.run(parameters, inputs, state);
    });
  }

  void expect_loss() {
    const std::vector<float> errors = batch.loss(inputs, targets);
    for (const std::size_t i : checked()) {
      const double expected = reference(rounded()).mse(widened(batch.parameters(i)), inputs, targets);
      EXPECT_TRUE(near(row(errors, i, job.instances), std::array{expected}, rounded() ? 3e-4 : 5e-5)) << job;
    }
  }

  void expect_gradient() {
    expect_rows(batch.gradient(inputs, targets), true, [&](const Reference& reference, const Doubles& parameters) {
      return reference.gradient(parameters, inputs, targets, Loss::mse);
    });
  }

  void train_an_epoch(TrainOptions options) {
    options.batch = job.minibatch;
    options.shuffle = options.shuffle.value_or(false);
    options.sequence_length = job.steps;
    Trainer trainer(batch, inputs, targets, options);
    gpu::LaunchLog log;
    trainer.epoch();
    batch.wait();
    rule_launches = log.launches["rule_kernel"];
  }

  /// Adam makes a whole step of a gradient that is only rounding, so single weights cannot be held to a bound.
  void expect_adam_epoch() {
    const std::vector<float> before = batch.parameters();
    train_an_epoch({.trainer = "adam"});
    for (const std::size_t i : checked()) {
      const Doubles first = widened(row(before, i, job.instances));
      const Doubles expected = after_adam_epoch(first);
      EXPECT_LE(distance_between(widened(batch.parameters(i)), expected),
                (rounded() ? 0.1 : 0.005) * distance_between(first, expected))
          << "instance " << i << " of " << job;
    }
  }

  void expect_call(GpuCall call) {
    switch (call) {
      case GpuCall::run: return expect_run();
      case GpuCall::loss: return expect_loss();
      case GpuCall::gradient: return expect_gradient();
      default: return expect_adam_epoch();
    }
  }

  [[nodiscard]] bool rounded() const { return batch.path().precision == "bf16"; }

  GpuJob job;
  std::vector<float> inputs;
  std::vector<float> targets;
  std::vector<float> start;
  Batch batch;
  std::size_t rule_launches = 0;  ///< in the last epoch

 private:
  [[nodiscard]] std::vector<std::size_t> checked() const {
    if (job.instances == 1) return {0};
    return {0, job.instances - 1};
  }

  [[nodiscard]] Reference reference(bool in_bf16) const {
    return Reference(job.network, 1, 0, in_bf16 ? Reference::Operands::bfloat16 : Reference::Operands::exact);
  }

  /// Now and then float32 and float64 round a value to different bfloat16s, so each result gets only a loose bound. All
  /// together must be much nearer to the rounding reference than the exact one is. Leaving just one operand of each
  /// product unrounded would give 0.7 of that distance.
  void expect_rows(const std::vector<float>& actual, bool is_gradient,
                   const std::function<Doubles(const Reference&, const Doubles&)>& compute) const {
    double off = 0;
    double effect_of_rounding = 0;
    for (const std::size_t i : checked()) {
      const Doubles parameters = widened(batch.parameters(i));
      const Doubles expected = compute(reference(rounded()), parameters);
      const std::span<const float> own = row(actual, i, job.instances);
      EXPECT_TRUE(is_gradient ? near_gradient(own, expected, rounded() ? 1e-2 : 2e-5)
                              : near(own, expected, rounded() ? 1e-2 : 5e-5))
          << "instance " << i << " of " << job;
      if (!rounded()) continue;
      off += distance_between(widened(own), expected);
      effect_of_rounding += distance_between(compute(reference(false), parameters), expected);
    }
    EXPECT_LE(off, 0.4 * effect_of_rounding) << job;
  }

  [[nodiscard]] Doubles after_adam_epoch(Doubles weights) const {
    const Reference exact = reference(rounded());
    const auto sequence = [&](const std::vector<float>& all, std::size_t k) { return row(all, k, job.sequences); };
    std::vector<Rule> rules(weights.size(), adam_rule());
    for (std::size_t first = 0; first < job.sequences; first += job.minibatch) {
      const std::size_t count = std::min(job.minibatch, job.sequences - first);
      Doubles sum(weights.size());
      for (std::size_t k = first; k < first + count; ++k) {
        const Doubles one = exact.gradient(weights, sequence(inputs, k), sequence(targets, k), Loss::mse);
        std::transform(sum.begin(), sum.end(), one.begin(), sum.begin(), std::plus{});
      }
      for (std::size_t p = 0; p < weights.size(); ++p) weights[p] = rules[p](weights[p], sum[p] / double(count));
    }
    return weights;
  }
};

/// Lets a test change the back end's tuning and limits, and puts them back. It offers bfloat16 on any device; one with
/// no tensor cores for it rounds the operands of float32 products.
class Tiles : public OnPath {
 protected:
  void SetUp() override {
    OnPath::SetUp();
    if (IsSkipped()) return;
    backend_ = &dynamic_cast<gpu::Backend&>(open_backend(path().device));
    usual_tuning_ = backend_->tuning();
    usual_limits_ = backend_->info();
    tune([](gpu::Tuning& tuning) { tuning.has_bf16 = true; });
  }

  void TearDown() override {
    if (backend_ == nullptr) return;
    backend_->set_tuning(usual_tuning_);
    limits() = usual_limits_;
  }

  void tune(const std::function<void(gpu::Tuning&)>& change) {
    gpu::Tuning tuning = backend_->tuning();
    change(tuning);
    backend_->set_tuning(tuning);
  }

  // The back end's own member, which is not const.
  engine::DeviceInfo& limits() { return const_cast<engine::DeviceInfo&>(backend_->info()); }

  [[nodiscard]] Placement placement_of(const GpuJob& job, GpuCall call) const {
    return placed_on(backend_->info(), backend_->tuning(), job, call).placement;
  }

  using Wanted = std::function<bool(const Placement&)>;

  /// Forces the fastest tiled fused kernel of the wanted kind, and tells whether there is one.
  [[nodiscard]] bool force_tiled_kernel(const GpuJob& job, GpuCall call, const Wanted& wanted) {
    for (int number = 0; number < max_tiled_candidates; ++number) {
      tune([&](gpu::Tuning& tuning) { tuning.forced_tiled_kernel = number; });
      if (const Placement placement = placement_of(job, call); placement.tiled && wanted(placement)) return true;
    }
    return false;
  }

  void expect_tiled_call(GpuJob job, GpuCall call, const Wanted& wanted = keeps_weights) {
    job.schedule = "fused";
    ASSERT_TRUE(force_tiled_kernel(job, call, wanted)) << "no such tiled kernel for " << job;
    TileTrial trial(path().device, job);
    trial.expect_call(call);
    EXPECT_EQ(trial.batch.path().schedule, "fused");
    EXPECT_EQ(trial.batch.path().precision, job.precision);
  }

  /// An Elman net's run, loss and gradient take one long sequence, and so no tiles.
  static void expect_all_calls(const GpuJob& job) {
    TileTrial trial(path().device, job);
    if (job.steps == 1) {
      for (const GpuCall call : {GpuCall::run, GpuCall::loss, GpuCall::gradient}) trial.expect_call(call);
    }
    trial.expect_adam_epoch();
  }

  /// All that a job computes, one after another.
  static std::vector<float> results_of(const GpuJob& job) {
    TileTrial trial(path().device, job);
    std::vector<float> all = trial.batch.gradient(trial.inputs, trial.targets);
    trial.train_an_epoch({.trainer = "adam", .shuffle = true});
    EXPECT_EQ(trial.batch.path().precision, job.precision);
    std::ranges::copy(trial.batch.parameters(), std::back_inserter(all));
    return all;
  }

  static bool keeps_weights(const Placement& placement) { return placement.weight_space == MemorySpace::shared; }
  static bool streams_weights(const Placement& placement) { return placement.weight_space == MemorySpace::global; }
  static Network odd_mlp() { return mlp({21, 37, 18, 3}, {.activation = {"tanh"}}); }
  static Network shallow_mlp() { return mlp({21, 37, 3}, {.activation = {"tanh"}}); }  // is quicker to compile
  static Network wide_mlp() { return mlp({50, 132, 70, 5}, {.activation = {"tanh"}}); }
  static Network odd_cnn() {
    return cnn({7, 6, 2}, {{{{3, 2}}, 17}, {{{2, 2}, {2, 2}}, 0, Pool::mean}, {{{2, 1}}, 5}}, {3},
               {.activation = {"tanh"}});
  }

  gpu::Backend* backend_ = nullptr;
  gpu::Tuning usual_tuning_;
  engine::DeviceInfo usual_limits_;
};
FASCICLE_TEST_ON(Tiles, (std::vector<TestPath>{{"cuda", "auto"}, every_device().back()}));

TEST_P(Tiles, AFusedRun) { expect_tiled_call({odd_mlp()}, GpuCall::run); }

TEST_P(Tiles, AFusedLossWithStreamedWeights) { expect_tiled_call({wide_mlp()}, GpuCall::loss, streams_weights); }

TEST_P(Tiles, AFusedGradient) { expect_tiled_call({odd_mlp()}, GpuCall::gradient); }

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
      EXPECT_LE(on_gpu.rule_launches, adam ? 3 : 0) << "only Adam's clock needs a launch for each of the 3 updates";
      const Doubles expected = widened(on_cpu.batch.parameters());
      EXPECT_LE(distance_between(widened(on_gpu.batch.parameters()), expected),
                (adam ? 5e-3 : 1e-4) * distance_between(before, expected));
    }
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

TEST_P(ManyTiles, OneSampleThroughStreamedBf16Weights) {
  expect_tiled_call({.network = wide_mlp(), .instances = 3000, .sequences = 1, .precision = "bf16"}, GpuCall::run,
                    [](const Placement& placement) { return placement.streams_bf16; });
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
