// The searches' bounds and saved states, and evolution in an environment.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "tests/support/errors.hpp"
#include "tests/support/lesson.hpp"

namespace fascicle::test {
namespace {

const std::vector<std::string> every_search{"es", "pso", "cma", "sep-cma", "ga"};

/// Runs generations on a bowl whose bottom is at 2 in every parameter, and returns the last candidates.
std::vector<float> descend(Search& search, int generations) {
  std::vector<float> rows;
  for (int generation = 0; generation < generations; ++generation) {
    const Batch& batch = search.ask();
    rows = batch.parameters();
    std::vector<double> losses(batch.instances());
    for (std::size_t i = 0; i < rows.size(); ++i) losses[i * losses.size() / rows.size()] += std::pow(rows[i] - 2.0, 2);
    search.tell(std::span<const double>(losses));
  }
  return rows;
}

using EverySearch = OnPath;
FASCICLE_TEST_ON(EverySearch, every_device());

TEST_P(EverySearch, StaysWithinItsBounds) {
  const std::vector<float> high{1, 3, INFINITY};
  for (const std::string& trainer : every_search) {
    SCOPED_TRACE(trainer);
    Search search(3, {.instances = 20, .device = path().device}, Direction::minimize,
                  {.trainer = trainer, .bounds = {{{0.5F}, high}}});
    for (int generation = 0; generation < 120; ++generation) {
      if (trainer == "ga" && generation == 60) search.set_deviation(std::vector{0.01F});
      const std::vector<float> rows = descend(search, 1);
      for (std::size_t i = 0; i < rows.size(); ++i) ASSERT_TRUE(rows[i] >= 0.5F && rows[i] <= high[i % 3]) << rows[i];
    }
    EXPECT_TRUE(near(search.centre(), std::vector<double>{1, 2, 2}, 0.02));
  }
}

TEST_P(EverySearch, GoesOnFromItsStateToTheSameBits) {
  for (const std::string& trainer : every_search) {
    SCOPED_TRACE(trainer);
    Network network = mlp({2, 3, 1});
    network.links[1].frozen = true;
    std::array batches{Batch(network, {.instances = 9, .device = path().device}),
                       Batch(network, {.instances = 9, .device = path().device})};
    const SearchOptions options{.trainer = trainer, .seed = 7};
    Search unbroken(batches[0], Direction::minimize, options);
    Search resumed(batches[1], Direction::minimize, options);
    descend(unbroken, 5);
    unbroken.ask();
    resumed.restore(unbroken.state());
    EXPECT_TRUE(same_bits(resumed.best(), unbroken.best()));
    EXPECT_TRUE(same_bits(descend(resumed, 5), descend(unbroken, 5)));
    EXPECT_TRUE(same_bits(resumed.best(), unbroken.best()));
    EXPECT_EQ(resumed.exact_best_fitness(), unbroken.exact_best_fitness());
    EXPECT_EQ(resumed.generations(), 10);
    Search other(batches[1], Direction::minimize, {.trainer = trainer, .seed = 8});
    EXPECT_THAT([&] { other.restore(unbroken.state()); }, fails_saying("the seed 7"));
  }
}

TEST(SearchBounds, ASwarmStartsSpreadOverThemAndKeepsTheGivenPoint) {
  const std::vector<float> given{0.25F, 130, 8};
  const std::array<std::vector<float>, 2> bounds{{{0, 100, 7}, {1, 140, INFINITY}}};
  Search search(3, {.instances = 200, .device = "cpu", .parameters = given}, Direction::minimize,
                {.trainer = "pso", .bounds = bounds});
  const std::vector<float> rows = search.ask().parameters();
  EXPECT_TRUE(same_bits(std::vector(rows.begin(), rows.begin() + 3), given));
  for (const std::size_t p : {0, 1, 2}) {
    std::vector<float> column;
    for (std::size_t i = p; i < rows.size(); i += 3) column.push_back(rows[i]);
    std::ranges::sort(column);
    const float range = p == 2 ? 2 : bounds[1][p] - bounds[0][p];
    for (const int i : {50, 100, 150}) EXPECT_NEAR((column[i] - bounds[0][p]) / range, i / 200.0, 0.1) << p;
  }
}

TEST(SearchDeviation, IsThatOfTheCandidates) {
  const std::vector<float> wanted{0.01F, 1, 30};
  for (const char* trainer : {"es", "cma", "sep-cma", "ga"}) {
    Search search(3, {.instances = 4000, .device = "cpu"}, Direction::minimize, {.trainer = trainer});
    search.set_deviation(wanted);
    EXPECT_TRUE(near(search.deviation(), widened(wanted))) << trainer;
    const std::vector<float> rows = search.ask().parameters();
    std::vector<float> variances(3);
    for (std::size_t i = 0; i < rows.size(); ++i) variances[i % 3] += std::pow(rows[i] / wanted[i % 3], 2.0F) / 4000;
    EXPECT_TRUE(near(variances, std::vector<double>(3, 1), 0.1)) << trainer;
    EXPECT_THAT([&] { search.set_deviation(wanted); }, fails_saying("between ask and tell"));
  }
  EXPECT_THAT([] { return Search(3000, {.instances = 8, .device = "cpu"}, Direction::minimize, {.trainer = "cma"}); },
              fails_saying("sep-cma"));
}

TEST(PopulationTraining, ACopyGoesOnAsItsSourceDoes) {
  const std::vector<float> inputs = uniform(40, 1);
  const std::vector<float> targets = uniform(20, 2, 0);
  for (const char* name : {"adam", "rprop", "cg"}) {
    Batch batch(mlp({2, 3, 1}), {.instances = 3, .device = "cpu"});
    TrainOptions options{.trainer = name, .epochs = 3, .validation_inputs = inputs, .validation_targets = targets};
    if (options.trainer == "adam") options.settings["rate"] = {0.001, 0.1};
    Batch left_alone(batch.network(), batch.options());
    Trainer trainer(batch, inputs, targets, options);
    Trainer unchanged(left_alone, inputs, targets, options);
    trainer.run();
    unchanged.run();
    trainer.select(std::vector<std::size_t>{2, 0, 2});
    trainer.epoch();
    unchanged.epoch();
    for (const std::size_t i : {0, 1, 2})
      EXPECT_TRUE(same_bits(batch.parameters(i), left_alone.parameters(i == 1 ? 0 : 2))) << name;
  }
}

TEST(PopulationTraining, AChangedSettingActsFromTheNextEpoch) {
  const std::vector<float> inputs = uniform(40, 1);
  const std::vector<float> targets = uniform(20, 2, 0);
  Batch batch(mlp({2, 3, 1}), {.instances = 2, .device = "cpu"});
  Trainer trainer(batch, inputs, targets, {.trainer = "backprop"});
  trainer.epoch();
  EXPECT_THAT([&] { trainer.set("momentum", 2); }, fails_saying("at most 1"));
  EXPECT_THAT([&] { trainer.set("speed", 2); }, fails_saying("no setting"));
  const std::vector<double> rates{0.1, 0.3};
  Batch anew(batch.network(), {.instances = 2, .device = "cpu", .parameters = batch.parameters()});
  Trainer expected(anew, inputs, targets, {.trainer = "backprop", .settings = {{"momentum", 0.5}, {"rate", rates}}});
  trainer.set("momentum", 0.5);
  for (int epoch = 0; epoch < 2; ++epoch) {
    trainer.set("rate", rates);  // this must keep the momentum's last step
    trainer.epoch();
    expected.epoch();
  }
  EXPECT_TRUE(same_bits(batch.parameters(), anew.parameters()));
}

TEST(PopulationTraining, TrainingGoesOnAfterAnyChangeOfEpsilon) {
  const std::vector<float> inputs = uniform(40, 1);
  const std::vector<float> targets = uniform(20, 2, 0);
  for (const auto& [before, after] : {std::pair{0.0, 1e-4}, {10, 1e-4}, {10, 0}}) {
    Batch batch(mlp({2, 3, 1}), {.device = "cpu"});
    Trainer trainer(batch, inputs, targets,
                    {.trainer = "backprop", .settings = {{"momentum", 0.5}, {"epsilon", before}}, .epochs = 3});
    trainer.epoch();
    trainer.set("epsilon", after);
    const std::vector<float> weights = batch.parameters();
    EXPECT_EQ(trainer.run().stopped, "epochs") << before << " " << after;
    EXPECT_FALSE(same_bits(batch.parameters(), weights)) << before << " " << after;
  }
}

TEST(PopulationTraining, ANewDeviationReplacesTheAdaptedOne) {
  const std::vector<float> inputs = uniform(40, 1);
  const std::vector<float> targets = uniform(20, 2, 0);
  Batch batch(mlp({2, 3, 1}), {.device = "cpu"});
  Trainer trainer(batch, inputs, targets, {.trainer = "es"});
  trainer.epoch();
  trainer.set("deviation", 0.125);
  EXPECT_THAT(trainer.state().arrays.at("deviation"), testing::Each(0.125F));
}

TEST(PopulationTraining, TheBestInstanceIsFollowedToItsCopy) {
  Batch batch(mlp({2, 1}), {.instances = 4, .device = "cpu"});
  batch.set_best(3);
  batch.select(std::vector<std::size_t>{0, 3, 3, 3});
  EXPECT_EQ(batch.best(), 3);
  batch.select(std::vector<std::size_t>{0, 0, 3, 0});
  EXPECT_EQ(batch.best(), 2);
}

// The observation is far from 0 and hardly varies, so only a normalised network can use it. The best action is 100 x.
const std::string offset_world = R"(
steps = 6
def reset():
    return uniform(-0.01, 0.01)
def observe(x):
    return 50 + x, 1
def step(x, guess):
    return uniform(-0.01, 0.01), -(guess - 100 * x) ** 2, x > 0.008
)";

Batch linear_policies(const std::string& device, std::size_t threads = 0) {
  return Batch(mlp({2, 1}, {.activation = {"linear"}}), {.instances = 24, .device = device, .threads = threads});
}

using Evolutions = OnPath;
FASCICLE_TEST_ON(Evolutions, every_device());

TEST_P(Evolutions, LearnThroughNormalisationThatTheBatchKeeps) {
  Batch batch = linear_policies(path().device);
  const Environment world(offset_world);
  const EvolveResult result = evolve(batch, world, {.generations = 60});
  EXPECT_EQ(result.stopped, "generations");
  EXPECT_THAT(result.checks, testing::ElementsAre(0, 10, 20, 30, 40, 50, 60));
  EXPECT_GT(result.mean_return, -0.02);
  // An episode goes on with a chance of 0.9 at each step.
  EXPECT_NEAR(static_cast<double>(result.steps) / (60 * 24 * 8), (1 - std::pow(0.9, 6)) / 0.1, 0.3);
  const std::vector<Scale> scaling = batch.network().input_scaling;
  EXPECT_NEAR(scaling.at(0).centre, 50, 0.002);
  EXPECT_NEAR(1 / scaling.at(0).factor, 0.01 / std::sqrt(3), 0.001);
  EXPECT_EQ(scaling.at(1), (Scale{1, 1}));
  Batch saved(batch.network(), {.device = "reference", .parameters = batch.parameters(batch.best())});
  EXPECT_THAT(saved.rollout(world, {.episodes = 20, .seed = 99}).returns, testing::Each(testing::Gt(-0.1)));
}

// On a card that has clusters, several blocks share each of these few wide networks.
TEST_P(Evolutions, CountEachStepOnce) {
  Batch batch(mlp({3, 256, 256, 1}), {.instances = 4, .device = path().device});
  const EvolveOptions options{.generations = 2, .episodes = 2, .test_episodes = 2, .steps = 3};
  EXPECT_EQ(evolve(batch, Environment("pendulum"), options).steps, 4 * 2 * 2 * 3);
}

TEST(Evolution, LeavesTheBestNetworkInTheBatchWhenAnExceptionEndsIt) {
  Batch batch = linear_policies("cpu");
  Evolution evolution(batch, Environment(offset_world), {});
  const auto on_check = [](const EvolveResult& result) { return result.generations < 20 ? true : throw Error("stop"); };
  EXPECT_THAT([&] { evolution.run(on_check); }, fails_saying("stop"));
  EXPECT_EQ(batch.network().with_parameters(batch.parameters(batch.best())), evolution.best());
}

TEST(Evolution, GoesOnToTheSameBitsFromAnyGenerationOnAnyThreads) {
  const Environment world(offset_world);
  for (const std::string& trainer : every_search) {
    Batch unbroken = linear_policies("cpu", 1);
    const EvolveResult whole = evolve(unbroken, world, {.trainer = trainer, .generations = 25});
    for (const std::size_t stop : {0, 10, 13, 25}) {
      SCOPED_TRACE(trainer + " " + std::to_string(stop));
      Batch batch = linear_policies("cpu", 3);
      Evolution first(batch, world, {.trainer = trainer, .generations = stop});
      first.run();
      Evolution second(batch, world, {.trainer = trainer, .generations = 25});
      second.restore(first.state());
      const EvolveResult resumed = second.run();
      EXPECT_TRUE(same_bits(batch.parameters(0), unbroken.parameters(0)));
      EXPECT_EQ(batch.network().input_scaling, unbroken.network().input_scaling);
      EXPECT_EQ(resumed.steps, whole.steps);
      EXPECT_EQ(resumed.population_returns, whole.population_returns);
      EXPECT_EQ(resumed.mean_return, whole.mean_return);
    }
  }
}

TEST(Evolution, RanksAReturnThatIsNotFiniteLast) {
  const std::string cliff = R"(
steps = 1
beyond = 0
def reset():
    return 0
def observe(x):
    return 0, 0
def step(x, a):
    return x, 1 / beyond if a > 1 else log(a - 5) if a < -1 else a, False
)";
  Batch batch = linear_policies("cpu");
  EXPECT_NEAR(evolve(batch, Environment(cliff), {.trainer = "cma", .generations = 60}).mean_return, 1, 0.01);
  const Environment hopeless(cliff + "def step(x, a):\n    return x, log(-1), False\n");
  EXPECT_EQ(evolve(batch, hopeless).stopped, "diverged");
}

TEST(Evolution, KeepsATrainedNetworkUnlessItFindsABetterOne) {
  Network trained = mlp({2, 1}, {.activation = {"linear"}}).with_parameters({1, 0, 0});
  trained.input_scaling = {{50, 100}, {}};
  Batch batch(trained, {.instances = 8, .device = "cpu"});
  const EvolveResult result =
      evolve(batch, Environment(offset_world), {.settings = {{"deviation", 5}}, .generations = 10});
  EXPECT_GT(result.mean_return, -1e-4);
  EXPECT_THAT(batch.parameters(0), testing::ElementsAre(1, 0, 0));
  EXPECT_EQ(batch.network().input_scaling, trained.input_scaling);
}

}  // namespace
}  // namespace fascicle::test
