// The CPU's matrix products. Their sizes choose among dot products, packed panels and panels read in place, and each of
// those has edges where a tile is not full.
#include <gmock/gmock.h>

#include "tests/support/compare.hpp"
#include "tests/support/trial.hpp"

namespace fascicle::test {
namespace {

std::vector<TestPath> cpu_targets_across_neurons() {
  std::vector<TestPath> paths = every_path_across({"neurons"});
  std::erase_if(paths, [](const TestPath& path) { return !path.cpu(); });
  return paths;
}

using CpuGemm = OnPath;
FASCICLE_TEST_ON(CpuGemm, cpu_targets_across_neurons());

TEST_P(CpuGemm, EveryHeightOfTileMatchesTheReference) {
  const Network network = mlp({3, 67, 45, 77, 6}, {.activation = {"tanh"}});
  for (const std::size_t samples : {2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 13, 16}) {
    SCOPED_TRACE(testing::Message() << samples << " samples");
    Trial(path(), network, {.instances = 2, .samples = samples, .own_data = true}).expect_gradient();
  }
}

TEST_P(CpuGemm, ProductsOfSeveralBlocksMatchTheReference) {
  for (const Network& network :
       {mlp({261, 259, 1}, {.activation = {"tanh"}}), mlp({5, 131, 530, 17}), autoencoder({131, 122}, {}, true)}) {
    for (const std::size_t samples : {5, 29, 131}) {
      SCOPED_TRACE(testing::Message() << network.parameter_count() << " parameters, " << samples << " samples");
      Trial trial(path(), network, {.instances = 1, .samples = samples});
      trial.expect_run();
      trial.expect_gradient();
    }
  }
}

TEST_P(CpuGemm, ThreadsWithinAnInstanceDoNotChangeABit) {
  const Network network = mlp({403, 650, 611, 3}, {.activation = {"tanh"}});
  const std::vector<float> inputs = uniform(41 * network.input_count(), 1);
  const std::vector<float> targets = uniform(41 * network.output_count(), 2);
  for (const TrainOptions& options :
       {TrainOptions{.trainer = "adam", .batch = 33}, TrainOptions{.trainer = "backprop"}}) {
    const auto trained = [&](std::size_t threads) {
      Batch batch = path().batch(network, {.threads = threads});
      Trainer(batch, inputs, targets, options).epoch();
      return batch.parameters();
    };
    const std::vector<float> alone = trained(1);
    for (const std::size_t threads : {2, 5}) EXPECT_TRUE(same_bits(trained(threads), alone)) << options.trainer;
  }
}

}  // namespace
}  // namespace fascicle::test
