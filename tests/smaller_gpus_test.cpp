// Placements and generated kernels for cards with less shared memory than an H100. No GPU is needed.
#include <gmock/gmock.h>

#include <cmath>

#include "fascicle/topologies.hpp"
#include "gpu/fused/tiled_kernel.hpp"
#include "gpu/schedules.hpp"
#include "gpu/unfused/block_tiles.hpp"
#include "gpu/unfused/direct_convolution.hpp"
#include "gpu/unfused/fused_layers.hpp"
#include "tests/support/gpu_jobs.hpp"
#ifdef FASCICLE_HAS_CUDA
#include "cuda/nvrtc_compiler.hpp"
#endif

namespace fascicle::test {
namespace {

class SmallerGpu : public testing::TestWithParam<GpuModel> {
 protected:
  void expect_fused_kernel_fits(const engine::PassOp& pass_op) const {
    const engine::Placement& placement = pass_op.placement;
    const int threads = placement.columns * placement.threads_per_column;
    EXPECT_LE(threads, card_.device.max_threads);
    EXPECT_EQ(placement.cluster_size, 1);
    EXPECT_LE(gpu::generate(pass_op, model_).shared_floats, card_.device.max_shared_floats);
    if (!placement.tiled) return;
    EXPECT_LE(threads * gpu::TiledKernel(*pass_op.pass, pass_op.args, placement, model_).registers, 65536);
  }

  void expect_fused_layers_fit(const engine::PassOp& pass_op) const {
    const engine::Pass& pass = *pass_op.pass;
    for (const engine::Steps* phase : {&pass.forward, &pass.backward}) {
      const gpu::FusedLayers layers(pass, *phase, pass_op.args, pass_op.placement, 0, model_);
      EXPECT_LE(layers.shared_floats, card_.device.max_shared_floats);
      EXPECT_FALSE(layers.warpgroups);
    }
  }

  /// Gives the number of products.
  [[nodiscard]] int expect_block_tiles_fit(const engine::PassOp& pass_op) const {
    const engine::Pass& pass = *pass_op.pass;
    const int units = pass_op.args.weights.instances;
    std::vector<gpu::TileChoice> choices;
    for (const engine::Steps* steps : {&pass.forward, &pass.backward}) {
      for (const engine::Step& step : *steps) {
        const auto* const product = std::get_if<engine::Contraction>(&step);
        if (product == nullptr || !gpu::is_layer_product(*product, pass.tables, pass_op.placement, card_.tuning))
          continue;
        choices.push_back(
            choose_layer_tile(gpu::layer_size(pass.tables, product->links, pass_op.placement, units), model_));
      }
    }
    for (const engine::LinkBlock& links : pass.weight_grads)
      choices.push_back(choose_gradient_tile(
          gpu::gradient_size(pass.tables, links, pass_op.args.weights, pass_op.placement, units), model_));
    for (const gpu::TileChoice& choice : choices) {
      EXPECT_TRUE(std::isfinite(choice.clocks)) << choice.tile.name;
      EXPECT_LE(choice.tile.shared_floats(card_.tuning), card_.device.max_shared_floats) << choice.tile.name;
    }
    return static_cast<int>(choices.size());
  }

  const GpuModel& card_ = GetParam();
  gpu::CostModel model_{card_.device, card_.tuning};
};
INSTANTIATE_TEST_SUITE_P(, SmallerGpu, testing::ValuesIn(smaller_gpus()),
                         [](const auto& card) { return card.param.name; });

TEST_P(SmallerGpu, EveryPlacementOfRandomShapesFits) {
  int tiled_kernels = 0;
  int products = 0;
  for (std::uint32_t seed = 0; seed < 100; ++seed) {
    GpuJob job = random_gpu_job(seed, 400, 20000);
    job.precision = seed % 2 == 0 ? "bf16" : "float32";
    gpu::Tuning tuning = card_.tuning;
    if (seed % 3 == 0) tuning.forced_tiled_kernel = static_cast<int>(seed % 16);  // also those that the model rates low
    for (const GpuCall call : {GpuCall::run, GpuCall::loss, GpuCall::gradient, GpuCall::epoch}) {
      SCOPED_TRACE(testing::Message() << "seed " << seed << ", call " << int(call) << ": " << job);
      const engine::PassOp pass_op = placed_on(card_.device, tuning, job, call);
      const engine::Placement& placement = pass_op.placement;
      EXPECT_LE(placement.bf16 || placement.streams_bf16, tuning.has_bf16 && job.precision == "bf16");
      tiled_kernels += placement.tiled ? 1 : 0;
      if (placement.fused) {
        expect_fused_kernel_fits(pass_op);
      } else if (placement.fused_samples > 0) {
        expect_fused_layers_fit(pass_op);
      } else if (placement.lanes == engine::Lanes::samples) {
        products += expect_block_tiles_fit(pass_op);
      }
    }
  }
  EXPECT_GT(tiled_kernels, 30);
  EXPECT_GT(products, 100);
}

TEST_P(SmallerGpu, TiledKernelsCompileWithNvrtc) {
#ifdef FASCICLE_HAS_CUDA
  if (const std::string problem = cuda::compiler_problem(card_.architecture); !problem.empty()) GTEST_SKIP() << problem;
  const Network small = mlp({20, 37, 35, 3}, {.activation = {"tanh"}});
  const std::vector<std::pair<GpuJob, GpuCall>> calls{
      {{.network = small, .instances = 500}, GpuCall::loss},
      {{.network = small, .instances = 500, .precision = "bf16"}, GpuCall::epoch},
      {{.network = elman({8, 32, 2}), .instances = 500, .steps = 5}, GpuCall::epoch},
      {{.network = mlp({90, 200, 90}), .instances = 500, .sequences = 16, .precision = "bf16"}, GpuCall::run}};
  gpu::Tuning tuning = card_.tuning;
  tuning.forced_tiled_kernel = 0;
  for (auto [job, call] : calls) {
    job.schedule = "fused";
    SCOPED_TRACE(job);
    const engine::PassOp pass_op = placed_on(card_.device, tuning, job, call);
    ASSERT_TRUE(pass_op.placement.tiled);
    EXPECT_THAT(cuda::compile_cubin(gpu::generate(pass_op, model_).text, card_.architecture),
                testing::StartsWith("\177ELF"));
  }
#else
  GTEST_SKIP() << "this build has no CUDA, and so no NVRTC";
#endif
}

TEST_P(SmallerGpu, FusedLayersCompileWithNvrtcWhereThereIsBf16) {
  gpu::Tuning tuning = card_.tuning;
  tuning.forced_fused_layers = 3;
  const GpuJob job{.network = mlp({50, 132, 70, 5}), .sequences = 300, .minibatch = 200, .precision = "bf16"};
  const engine::PassOp pass_op = placed_on(card_.device, tuning, job, GpuCall::epoch);
  ASSERT_EQ(pass_op.placement.fused_samples > 0, tuning.has_bf16);
  if (!tuning.has_bf16) return;
#ifdef FASCICLE_HAS_CUDA
  if (const std::string problem = cuda::compiler_problem(card_.architecture); !problem.empty()) GTEST_SKIP() << problem;
  const engine::Pass& pass = *pass_op.pass;
  const gpu::FusedLayers layers(pass, pass.backward, pass_op.args, pass_op.placement, 0, model_);
  EXPECT_THAT(cuda::compile_cubin(gpu::generate(pass_op, layers).text, card_.architecture),
              testing::StartsWith("\177ELF"));
#else
  GTEST_SKIP() << "this build has no CUDA, and so no NVRTC";
#endif
}

TEST_P(SmallerGpu, DirectConvolutionsFitAndCompileWithNvrtc) {
  const GpuJob job{.network = cnn({30, 30, 40}, {{{{5, 5}}, 48}}, {2}), .precision = "bf16"};
  const engine::PassOp pass_op = placed_on(card_.device, card_.tuning, job, GpuCall::run);
  const auto& step = std::get<engine::Contraction>(pass_op.pass->forward.at(1));
  const auto candidates = gpu::DirectConvolution::candidates({.contraction = step,
                                                              .geometry = pass_op.pass->tables.geometry(step.links),
                                                              .stores_unpooled = true,
                                                              .bf16 = pass_op.placement.bf16,
                                                              .weights = pass_op.args.weights,
                                                              .samples = pass_op.placement.columns},
                                                             3, model_);
  ASSERT_FALSE(candidates.empty());
  for (const gpu::DirectConvolution& one : candidates) EXPECT_LE(one.shared_floats, card_.device.max_shared_floats);
#ifdef FASCICLE_HAS_CUDA
  if (const std::string problem = cuda::compiler_problem(card_.architecture); !problem.empty()) GTEST_SKIP() << problem;
  EXPECT_THAT(cuda::compile_cubin(candidates.front().text(), card_.architecture), testing::StartsWith("\177ELF"));
#else
  GTEST_SKIP() << "this build has no CUDA, and so no NVRTC";
#endif
}

TEST_P(SmallerGpu, ASmallNetworkWithListedLinksTrainsInOneKernel) {
  Network network = mlp({32, 64, 8});
  network.links.push_back({.from = "input", .to = "output", .pairs = {{{0, 0}, {5, 2}}}});
  const GpuJob job{.network = network, .instances = 500, .sequences = 320, .minibatch = 32, .precision = "bf16"};
  EXPECT_TRUE(placed_on(card_.device, card_.tuning, job, GpuCall::epoch).placement.fused);
}

TEST_P(SmallerGpu, WholeEpisodesAreOneKernel) {
  const std::vector<std::pair<std::vector<std::size_t>, std::size_t>> policies{
      {{5, 16, 1}, 16384}, {{5, 64, 64, 1}, 1024}, {{5, 32, 32, 1}, 64}};
  for (const auto& [sizes, instances] : policies) {
    const GpuJob job{.network = mlp(sizes, {.activation = {"tanh"}}), .instances = instances, .sequences = 16};
    SCOPED_TRACE(job);
    const engine::PassOp pass_op = placed_on(card_.device, card_.tuning, job, GpuCall::swing_up);
    ASSERT_TRUE(pass_op.placement.fused);
    expect_fused_kernel_fits(pass_op);
#ifdef FASCICLE_HAS_CUDA
    if (const std::string problem = cuda::compiler_problem(card_.architecture); !problem.empty())
      GTEST_SKIP() << problem;
    EXPECT_THAT(cuda::compile_cubin(gpu::generate(pass_op, model_).text, card_.architecture),
                testing::StartsWith("\177ELF"));
#endif
  }
}

}  // namespace
}  // namespace fascicle::test
