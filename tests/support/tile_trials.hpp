// The fixture and the comparisons that the tests of the tiled kernels share.
#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "devices/devices.hpp"
#include "engine/reference/reference.hpp"
#include "gpu/backend.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/gpu_jobs.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/random_graphs.hpp"
#include "tests/support/rules.hpp"

namespace fascicle::test {

using engine::MemorySpace;
using engine::Placement;
using Doubles = std::vector<double>;

constexpr int max_tiled_candidates = 40;

inline double distance_between(std::span<const double> first, std::span<const double> second) {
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
    epoch_launches = log.launches;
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
  std::map<std::string_view, std::size_t> epoch_launches;  ///< those of the last epoch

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

}  // namespace fascicle::test
