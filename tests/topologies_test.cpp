#include <fmt/core.h>

#include "fascicle/fascicle.hpp"
#include "tests/support/errors.hpp"

namespace fascicle::test {
namespace {

/// The activations after the inputs, then the links with their delays.
std::string outline(const Network& network) {
  std::string text;
  for (const Neurons& group : network.neurons)
    for (const Activation& activation : group.activation) text += activation.kind + " ";
  for (const Links& links : network.links) text += fmt::format("| {} {} {} ", links.from, links.to, links.delay);
  return text;
}

TEST(Topologies, HaveTheirOwnLinksAndActivations) {
  EXPECT_EQ(outline(mlp({2, 3, 1})), "sigmoid sigmoid | input hidden 0 | hidden output 0 ");
  EXPECT_EQ(outline(shortcut({2, 3, 1})), "sigmoid sigmoid | input hidden 0 | input output 0 | hidden output 0 ");
  EXPECT_EQ(outline(rbf({2, 3, 1})), "gaussian linear | input hidden 0 | hidden output 0 ");
  EXPECT_EQ(outline(elman({2, 3, 4, 1})),
            "tanh tanh linear | input hidden1 0 | hidden1 hidden1 1 | hidden1 hidden2 0 | hidden2 hidden2 1 "
            "| hidden2 output 0 ");
}

TEST(Topologies, RadialNeuronsMeasureADistanceAndHaveNoBias) {
  const Network network = rbf({2, 3, 1});
  EXPECT_EQ(network.group("hidden").gather, Gather::distance);
  EXPECT_EQ(network.parameter_count(), 6 + 3 + 1);
}

TEST(Topologies, TakeOneActivationOrOnePerLayer) {
  using testing::StartsWith;
  EXPECT_THAT(outline(mlp({2, 3, 3, 1}, {.activation = {"relu"}})), StartsWith("relu relu relu"));
  EXPECT_THAT(outline(elman({2, 3, 1}, {.activation = {"relu"}})), StartsWith("relu linear"));
  EXPECT_THAT(outline(elman({2, 3, 1}, {.activation = {"relu", "sine"}})), StartsWith("relu sine"));
  EXPECT_THAT(outline(mlp({2, 3, 2}, {.output_activation = "softmax"})), StartsWith("sigmoid softmax"));
}

TEST(Topologies, RefuseSizesThatMakeNoSense) {
  EXPECT_THAT([] { (void)mlp({3}); }, fails_saying("mlp", "at least 2"));
  EXPECT_THAT([] { (void)elman({3, 1}); }, fails_saying("elman", "at least 3"));
  EXPECT_THAT([] { (void)rbf({3, 4, 4, 1}); }, fails_saying("rbf", "needs 3"));
  EXPECT_THAT([] { (void)shortcut({3, 0, 1}); }, fails_saying("shortcut", "size 0"));
  EXPECT_THAT([] { (void)mlp({3, 4, 4, 1}, {.activation = {"relu", "tanh"}}); }, fails_saying("2 activations", "3"));
}

}  // namespace
}  // namespace fascicle::test
