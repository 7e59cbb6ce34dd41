// Every built-in GPU kernel, and cuBLAS, must run in a case whose results are checked. Sizes decide which kernel runs,
// so without these tests a changed threshold could leave one untested.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <set>

#include "devices/devices.hpp"
#include "gpu/backend.hpp"
#include "tests/support/lesson.hpp"
#include "tests/support/random_maps.hpp"
#include "tests/support/swarm_checks.hpp"
#include "tests/support/trial.hpp"

namespace fascicle::test {
namespace {

using KernelCheck = std::function<void(const TestPath&)>;

KernelCheck outputs_match(const Network& network, const Job& job) {
  return [=](const TestPath& path) { Trial(path, network, job).expect_run(); };
}

KernelCheck all_calls_match(const Network& network, const Job& job) {
  return [=](const TestPath& path) {
    Trial trial(path, network, job);
    trial.expect_run();
    trial.expect_loss();
    trial.expect_gradient();
  };
}

KernelCheck online_epoch_matches(double momentum) {
  return [=](const TestPath& path) {
    Lesson lesson(path, 3);
    lesson.train({.trainer = "backprop", .settings = {{"rate", 0.1}, {"momentum", momentum}}, .epochs = 1});
    for (std::size_t i = 0; i < lesson.batch.instances(); ++i)
      EXPECT_TRUE(near(lesson.batch.parameters(i), lesson.after_online_backprop(i, 1, 0.1, momentum)));
  };
}

void long_gradient_matches(const TestPath& path) {
  Trial(path, elman({1, 1, 1}), {.instances = 1, .samples = 8200}).expect_gradient();
}

void patches_match(const TestPath& path) {
  const std::vector<float> image = uniform(20, 1);
  const View patches = patches_of(View(image.data(), {1, 20}), {{4, 5}, 1, {{2, 2}}});
  const Network network = mlp({4, 2});
  EXPECT_TRUE(
      near(path.batch(network, {}).run(patches), widened(Batch(network, {.device = "reference"}).run(patches))));
}

void parameters_from_the_device_match(const TestPath& path) {
  const Network network = mlp({3, 5, 2});
  const std::vector<float> parameters = random_parameters(network, 3, 1);
  Batch batch = path.batch(network, {.instances = 3});
  batch.set_parameters(Array(parameters, path.device));
  EXPECT_TRUE(same_bits(batch.parameters(), parameters));
}

void mean_matches(const TestPath& path) {
  const std::vector<float> inputs = uniform(3 * 19, 1);
  EXPECT_TRUE(near(path.batch(mlp({3, 2}), {.instances = 11}).predict(inputs),
                   widened(Batch(mlp({3, 2}), {.instances = 11, .device = "reference"}).predict(inputs))));
}

void mixed_batch_matches(const TestPath& path) {
  const std::vector<Network> networks{mlp({3, 5, 2}), elman({3, 4, 2})};
  MixedBatch batch(networks, {.device = path.device});
  const std::vector<float> inputs = uniform(12, 1);
  const std::vector<float> outputs = batch.run(inputs);
  for (std::size_t i = 0; i < networks.size(); ++i) {
    const Reference reference(networks[i]);
    std::vector<double> state(reference.state_size());
    EXPECT_TRUE(near(row(outputs, i, networks.size()), reference.run(widened(batch.parameters(i)), inputs, state)));
  }
}

Network with_last_gather(Network network, Gather gather, Combine combine) {
  network.neurons.back().gather = gather;
  network.neurons.back().combine = combine;
  return network;
}

/// Runs a check with one of FASCICLE_BLOCK_TILES for every product, and with bfloat16 on any device.
KernelCheck with_block_tile(int number, const KernelCheck& check) {
  return [=](const TestPath& path) {
    auto& backend = dynamic_cast<gpu::Backend&>(open_backend(path.device));
    const gpu::Tuning usual = backend.tuning();
    gpu::Tuning forced = usual;
    forced.forced_block_tile = number;
    forced.has_bf16 = true;
    backend.set_tuning(forced);
    check(path);
    backend.set_tuning(usual);
  };
}

/// A value that float32 and float64 round to different sides differs by 1 part in 256, hence the tolerance.
KernelCheck bf16_gradient_matches(const Network& network, std::size_t samples) {
  return [=](const TestPath& path) {
    const std::vector<float> parameters = random_parameters(network, 1, 1);
    const std::vector<float> inputs = uniform(samples * network.input_count(), 2);
    const std::vector<float> targets = uniform(samples * network.output_count(), 3);
    Batch batch = path.batch(network, {.parameters = parameters, .precision = "bf16"});
    const Reference reference(network, 1, 0, Reference::Operands::bfloat16);
    EXPECT_TRUE(near_gradient(batch.gradient(inputs, targets),
                              reference.gradient(widened(parameters), inputs, targets, Loss::mse), 1e-3));
  };
}

/// The values must be those of round-to-nearest-even, two in each word.
void rounded_weights_match(const TestPath& path) {
  const std::vector<float> weights{1, 1 + 0x1p-8F, 1 + 0x3p-8F, -2.5F, 1 + 0x5p-9F, 0, 0x1p-100F, -1 - 0x1p-9F};
  engine::Backend& backend = open_backend(path.device);
  const engine::Buffer floats = backend.allocate(weights.size());
  const engine::Buffer rounded = backend.allocate(weights.size() / 2);
  backend.upload(weights, floats.get(), 0);
  backend.round_to_bf16(floats.get(), rounded.get(), weights.size());
  std::array<float, 4> words{};
  backend.download(rounded.get(), 0, words);
  EXPECT_THAT((std::bit_cast<std::array<std::uint16_t, 8>>(words)),
              testing::ElementsAre(0x3F80, 0x3F80, 0x3F82, 0xC020, 0x3F81, 0, 0x0D80, 0xBF80));
}

/// Whatever its sign, a NaN activation gives the link's weight.
KernelCheck max_min_ignores_nans(std::size_t instances) {
  return [=](const TestPath& path) {
    const Network network = with_last_gather(mlp({20, 37}), Gather::max, Combine::min);
    std::vector<float> inputs = uniform(83 * 20, 1);
    for (std::size_t i = 0; i < inputs.size(); ++i)
      inputs[i] = i % 7 == 0 ? std::copysign(std::nanf(""), inputs[i]) : std::abs(inputs[i]);
    Batch batch = path.batch(network, {.instances = instances});
    Batch reference(network, {.device = "reference", .parameters = batch.parameters(0)});
    EXPECT_TRUE(near(row(batch.run(inputs), 0, instances), widened(reference.run(inputs))));
  };
}

struct KernelCase {
  std::vector<std::string> kernels;  ///< which the check must launch
  KernelCheck check;
};

/// For a device with so many multiprocessors.
std::vector<KernelCase> kernel_cases(std::size_t units) {
  const Job one_sample{.instances = 2, .samples = 1};
  const Job across_instances{.instances = 64 * units + 3, .samples = 3};
  const Job across_samples{.instances = 2, .samples = 83};
  const Job full_device{.instances = units, .samples = 83};
  const Network convolutional =
      cnn({6, 5, 2}, {{{{3, 2}}, 17}, {{{2, 2}, {2, 2}}, 0, Pool::max}, {{{2, 1}}, 3}}, {2}, {.activation = {"tanh"}});
  const Network overlapping_pool = cnn({6, 5, 2}, {{{{3, 2}}, 5}, {{{2, 2}}, 0, Pool::max}}, {2});
  std::vector<KernelCase> cases{
      {{"move_kernel", "gemv_kernel", "elementwise_kernel", "reduce_loss_kernel", "weight_grad_kernel"},
       all_calls_match(mlp({3, 13, 2}, {.output_activation = "softmax"}), one_sample)},
      {{"reduce_slices_kernel", "clear_kernel"}, all_calls_match(mlp({3, 13, 2}), {.instances = 1, .samples = 5})},
      {{"gemv_distance_kernel", "non_sum_backward_kernel"}, all_calls_match(rbf({3, 70, 13}), one_sample)},
      {{"settle_kernel"}, outputs_match(hopfield(9), one_sample)},
      {{"window_kernel", "any_weight_grad_kernel"},
       all_calls_match(random_maps(21, true), {.instances = 2, .samples = 3})},
      {{"dense_columns_kernel"}, all_calls_match(mlp({5, 13, 2}), across_instances)},
      {{"sparse_sum_kernel", "generic_contraction_kernel"},
       outputs_match(random_graph({.steps = false, .small = true}), across_instances)},
      {{"contract_vec4_kernel", "weight_grad_samples_kernel"}, all_calls_match(mlp({3, 5, 2}), across_samples)},
      {{"gradient_total_kernel"}, all_calls_match(mlp({32, 8}), {.instances = 1, .samples = 1000})},

      {{"non_sum_kernel"}, outputs_match(rbf({20, 37, 2}), across_samples)},
      {{"max_min_kernel"}, outputs_match(with_last_gather(mlp({20, 37}), Gather::max, Combine::min), full_device)},
      // With so few sources, many results are negative.
      {{"max_min_kernel"}, outputs_match(with_last_gather(mlp({8, 37}), Gather::max, Combine::min), full_device)},
      {{"max_min_kernel"}, max_min_ignores_nans(units)},
      {{"pooling_kernel"}, all_calls_match(overlapping_pool, {.instances = units, .samples = 5})},

      {{"round_kernel"}, rounded_weights_match},
      {{"carry_kernel"}, long_gradient_matches},
      {{"patches_kernel"}, patches_match},
      {{"gemv_sgd_kernel"}, online_epoch_matches(0)},
      {{"rule_kernel"}, online_epoch_matches(0.5)},
      {{"select_kernel", "rank_by_counting_kernel"}, [](const TestPath& path) { expect_ranks(path, 2, 70); }},
      {{"leader_kernel", "sort_tiles_kernel", "merge_runs_kernel", "rank_by_search_kernel"},
       [](const TestPath& path) { expect_ranks(path, 2, 1500); }},
      {{"moments_kernel"}, [](const TestPath& path) { expect_moments(path, 2, 70, 1); }},
      {{"copy_kernel", "take_fitness_kernel", "update_best_kernel", "copy_best_kernel"},
       [](const TestPath& path) { expect_best_candidates(path, 70); }},
      {{"pack_kernel"}, parameters_from_the_device_match},
      {{"mean_of_rows_kernel"}, mean_matches},
      {{"mixed_kernel"}, mixed_batch_matches},
  };
#define FASCICLE_TILE_NAME(name, ...) #name,
  const Network dense = mlp({37, 132, 20, 3}, {.activation = {"tanh"}});
  int number = 0;
  for (const char* const tile : {FASCICLE_BLOCK_TILES(FASCICLE_TILE_NAME)}) {
    for (const Network& network : {dense, convolutional}) {
      cases.push_back({{fmt::format("layer_{}_kernel", tile), fmt::format("gradient_{}_kernel", tile)},
                       with_block_tile(number, all_calls_match(network, {.instances = 2, .samples = 150}))});
      cases.push_back({{fmt::format("layer_{}_bf16_kernel", tile), fmt::format("gradient_{}_bf16_kernel", tile)},
                       with_block_tile(number, bf16_gradient_matches(network, 128))});
    }
    ++number;
  }
  return cases;
}

TEST(KernelCases, NameEveryBuiltInKernel) {
  std::set<std::string> named;
  for (const KernelCase& one : kernel_cases(1)) named.insert(one.kernels.begin(), one.kernels.end());
  EXPECT_THAT(named, testing::UnorderedElementsAreArray(gpu::builtin_names().begin(), gpu::builtin_names().end()));
}

using BuiltInKernels = OnPath;
FASCICLE_TEST_ON(BuiltInKernels, (std::vector<TestPath>{{"cuda"}, {every_device().back().device}}));

// One test for all the cases, because each process loads the whole program of kernels.
TEST_P(BuiltInKernels, EachRunsAndMatchesTheReference) {
  for (const auto& [kernels, check] : kernel_cases(open_backend(path().device).info().multiprocessors)) {
    SCOPED_TRACE(testing::Message() << "the case of " << kernels.front());
    gpu::LaunchLog log;  // NOLINT(misc-const-correctness): the back end writes to it
    check(path());
    for (const std::string_view kernel : kernels) EXPECT_THAT(log.launches, testing::Contains(testing::Key(kernel)));
  }
}

using Cublas = OnPath;
FASCICLE_TEST_ON(Cublas, std::vector<TestPath>{{"cuda"}});

/// The network needs a layer above the first with 512 neurons on both sides, and a billion multiply-adds in an
/// instance.
void expect_library_products(const TestPath& path, const Network& network, const Job& job) {
  using gpu::LaunchLog;
  Trial trial(path, network, job);
  LaunchLog log;
  trial.expect_run();
  const std::size_t forward = log.launches[LaunchLog::library_product];
  EXPECT_GT(forward, 0) << "cuBLAS did not run forward; is it installed?";
  log.launches.clear();
  trial.expect_gradient();
  EXPECT_GE(log.launches[LaunchLog::library_product], forward + 1) << "cuBLAS did not run backward";
  EXPECT_GT(log.launches[LaunchLog::library_weight_gradient], 0) << "cuBLAS computed no weight gradient";
}

TEST_P(Cublas, ProductsOfSeveralInstances) {
  expect_library_products(path(), mlp({5, 1030, 1025, 3}, {.activation = {"tanh"}}), {.instances = 3, .samples = 1000});
}

// The second use of the weights reads them transposed, and adds to the gradient of the first.
TEST_P(Cublas, ProductsOfTiedWeights) {
  expect_library_products(path(), autoencoder({1030, 1025}, {}, true), {.instances = 2, .samples = 1000});
}

TEST_P(Cublas, ProductsOfOneLargeInstance) {
  expect_library_products(path(), mlp({3, 1030, 1025, 2}, {.activation = {"tanh"}}), {.instances = 1, .samples = 1000});
}

}  // namespace
}  // namespace fascicle::test
