#include <gmock/gmock.h>

#include "fascicle/fascicle.hpp"
#include "tests/support/random_graphs.hpp"

namespace fascicle::test {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

std::vector<std::size_t> each_groups(std::size_t LinkGroup::* count, const PlanSummary& summary) {
  std::vector<std::size_t> counts;
  counts.reserve(summary.groups.size());
  for (const LinkGroup& group : summary.groups) counts.push_back(group.*count);
  return counts;
}

TEST(Plan, OfAnMlpHasAGroupPerLayer) {
  const PlanSummary summary = plan(mlp({9, 15, 6, 1}));
  EXPECT_EQ(summary.neurons, 31);
  EXPECT_EQ(summary.links, 231);
  EXPECT_EQ(summary.parameters, 253);
  EXPECT_THAT(each_groups(&LinkGroup::links, summary), ElementsAre(135, 90, 6));
  EXPECT_THAT(each_groups(&LinkGroup::dense_links, summary), ElementsAre(135, 90, 6));
  EXPECT_THAT(each_groups(&LinkGroup::neurons, summary), ElementsAre(15, 6, 1));
}

TEST(Plan, MergesAnElmanNetsInputAndContextLinks) {
  const PlanSummary summary = plan(elman({8, 32, 4}));
  ASSERT_THAT(each_groups(&LinkGroup::links, summary), ElementsAre(8 * 32 + 32 * 32, 32 * 4));
  EXPECT_THAT(summary.groups[0].from, UnorderedElementsAre("input", "hidden"));
  EXPECT_THAT(summary.groups[0].to, ElementsAre("hidden"));
}

TEST(Plan, MergesBranchesThatCanRunTogether) {
  Network network = mlp({2, 3, 1});
  network.neurons.push_back({.name = "branch", .size = 4, .gather = Gather::max});
  network.links.push_back({.from = "input", .to = "branch"});
  network.links.push_back({.from = "branch", .to = "output"});
  const PlanSummary summary = plan(network);
  ASSERT_THAT(each_groups(&LinkGroup::links, summary), ElementsAre(14, 7));
  EXPECT_THAT(summary.groups[0].to, UnorderedElementsAre("hidden", "branch"));
}

TEST(Plan, FindsTheDenseBlocksInABareList) {
  for (const Network& layered : {mlp({9, 15, 13, 6, 2}), shortcut({8, 16, 8, 2})}) {
    const PlanSummary bare = plan(as_bare_list(layered, 1));
    const std::vector<std::size_t> links = each_groups(&LinkGroup::links, plan(layered));
    EXPECT_EQ(each_groups(&LinkGroup::links, bare), links);
    EXPECT_EQ(each_groups(&LinkGroup::dense_links, bare), links);
  }
}

TEST(Plan, SplitsAGroupThatFeedsItselfIntoLevels) {
  const Network network{.neurons = {{.name = "x", .size = 1}, {.name = "g", .size = 5}},
                        .links = {{.from = "g", .to = "g", .pairs = {{{1, 0}, {4, 0}, {4, 1}, {2, 3}}}},
                                  {.from = "x", .to = "g", .pairs = {{{0, 4}, {0, 2}}}}},
                        .inputs = {"x"},
                        .outputs = {"g"}};
  const PlanSummary summary = plan(network);
  EXPECT_THAT(each_groups(&LinkGroup::neurons, summary), ElementsAre(2, 2, 1));
  EXPECT_THAT(each_groups(&LinkGroup::links, summary), ElementsAre(2, 2, 2));
}

TEST(Plan, HoldsEveryLinkOfARandomGraphOnce) {
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    const Network network = random_graph({.seed = seed, .delays = seed % 4 < 2});
    std::size_t links = 0;
    for (const Links& entry : network.links)
      links += entry.pairs ? entry.pairs->size() : network.group(entry.from).size * network.group(entry.to).size;
    const PlanSummary summary = plan(network);
    EXPECT_EQ(summary.links, links);
    for (const LinkGroup& group : summary.groups) links -= group.links;
    EXPECT_EQ(links, 0) << "graph " << seed;
  }
}

TEST(Plan, TakesAChainTooDeepForRecursion) {
  constexpr std::uint32_t depth = 200'000;
  Network network = mlp({1, depth});
  Links& chain = network.links.emplace_back(Links{.from = "output", .to = "output"});
  chain.pairs.emplace();
  for (std::uint32_t neuron = 1; neuron < depth; ++neuron) chain.pairs->push_back({neuron, neuron - 1});
  EXPECT_EQ(plan(network).groups.size(), depth);
}

TEST(Plan, DoesNotExpandDenseLinks) { EXPECT_EQ(plan(mlp({40'000, 50'000})).links, 2'000'000'000); }

}  // namespace
}  // namespace fascicle::test
