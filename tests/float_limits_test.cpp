// The limits of float32 on every path: NaN, infinities, huge values, long sums and subnormal numbers.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/support/paths.hpp"

namespace fascicle::test {
namespace {

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
constexpr float endless = std::numeric_limits<float>::infinity();
constexpr float largest_float = std::numeric_limits<float>::max();

bool is_same_value(float actual, float expected) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected)) return actual == expected;
  return std::abs(actual - expected) <= 5e-5F * std::max(1.0F, std::abs(expected));
}

/// Calls `check(input row, output column, the path's value, the reference's)`. The rows go a few at a time, so that
/// the path takes the lanes that it names.
template <typename Check>
void compare_each_output(const TestPath& path, const Network& network, std::vector<float> rows, Check check) {
  const std::size_t inputs = network.input_count();
  const std::size_t outputs = network.output_count();
  const std::size_t chunk = path.samples() * inputs;
  rows.resize((rows.size() + chunk - 1) / chunk * chunk, 1);
  Batch batch = path.batch(network, {.instances = path.instances()});
  Batch reference(network, {.device = "reference"});
  for (auto first = rows.begin(); first != rows.end(); first += std::ptrdiff_t(chunk)) {
    const std::vector<float> some(first, first + std::ptrdiff_t(chunk));
    const std::vector<float> actual = batch.run(some);
    const std::vector<float> expected = reference.run(some);
    for (std::size_t i = 0; i < expected.size(); ++i)
      check(std::span(some).subspan(i / outputs * inputs, inputs), i % outputs, actual[i], expected[i]);
  }
}

using SpecialValues = OnPath;
FASCICLE_TEST_ON(SpecialValues, every_path_across({"instances", "samples", "neurons"}));

TEST_P(SpecialValues, EveryActivationMatchesTheReference) {
  std::vector<Activation> kinds = activations();
  std::erase_if(kinds, [](const Activation& one) { return one.kind == "softmax"; });
  kinds.push_back({"step", {{"radius", 2}}});
  kinds.push_back({"linear", {{"limit", 2}}});
  const Network network{.neurons = {{.name = "x", .size = 1}, {.name = "y", .size = kinds.size(), .activation = kinds}},
                        .links = {{.from = "x", .to = "y", .weights = std::vector<float>(kinds.size(), 1)}},
                        .inputs = {"x"},
                        .outputs = {"y"}};
  std::vector<float> values;
  for (const float size : {not_a_number, endless, largest_float, 3e38F, 1e38F, 1e20F, 1e10F, 200.0F, 89.0F, 88.5F})
    values.insert(values.end(), {size, -size});

  compare_each_output(path(), network, values, [&](auto row, std::size_t column, float actual, float expected) {
    const std::string& kind = kinds[column].kind;
    // Float32 cannot tell where in its period a huge angle lies.
    const bool lost_phase = (kind == "sine" || kind == "cosine") && std::isfinite(row[0]) && std::abs(row[0]) > 1e6F;
    EXPECT_TRUE(lost_phase ? std::abs(actual) <= 1.00001F : is_same_value(actual, expected))
        << fmt::format("{}({}) is {}, not {}", kind, row[0], actual, expected);
  });
}

TEST_P(SpecialValues, EveryGatherAndPoolMatchesTheReference) {
  Network network{.neurons = {{.name = "x", .size = 3, .grid = {1, 3}}}, .inputs = {"x"}};
  std::vector<std::string> columns;
  const auto add = [&](const Neurons& group, Links links) {
    links.from = "x";
    links.to = group.name;
    network.neurons.push_back(group);
    network.links.push_back(links);
    network.outputs.push_back(group.name);
    columns.insert(columns.end(), group.size, group.name);
  };
  const Links halves{.weights = {0.5F, 0.5F, 0.5F}};
  for (const auto& [name, gather] : {std::pair{"sum", Gather::sum},
                                     {"product", Gather::product},
                                     {"min", Gather::min},
                                     {"max", Gather::max},
                                     {"distance", Gather::distance},
                                     {"probor", Gather::probor}}) {
    add({.name = name, .size = 1, .gather = gather}, halves);
    if (gather != Gather::distance)
      add({.name = name + std::string("_of_min"), .size = 1, .gather = gather, .combine = Combine::min}, halves);
  }
  for (const auto& [name, pool] : {std::pair{"winner", Pool::winner},
                                   {"centroid", Pool::centroid},
                                   {"bisector", Pool::bisector},
                                   {"som", Pool::som},
                                   {"mom", Pool::mom},
                                   {"lom", Pool::lom}})
    add({.name = name, .size = pool == Pool::winner ? 2U : 1U, .bias = false}, {.pool = pool});
  add({.name = "softmax", .size = 3, .activation = {"softmax"}},
      {.pairs = {{{0, 0}, {1, 1}, {2, 2}}}, .weights = {1, 1, 1}});
  if (!path().fused()) {  // which has no windows
    add({.name = "max_pool", .size = 1, .bias = false}, {.window = Window{{1, 3}}, .pool = Pool::max});
    add({.name = "mean_pool", .size = 1, .bias = false}, {.window = Window{{1, 3}}, .pool = Pool::mean});
  }
  constexpr float huge = 1e12F;  // whose cube is still finite
  const std::vector<float> values{not_a_number, endless, -endless, huge, 0.25F};
  std::vector<float> rows;
  for (std::size_t i = 0; i < 125; ++i) rows.insert(rows.end(), {values[i / 25], values[i / 5 % 5], values[i % 5]});

  compare_each_output(path(), network, rows, [&](auto row, std::size_t column, float actual, float expected) {
    const std::string& name = columns[column];
    bool right = is_same_value(actual, expected);
    if (name.starts_with("probor") && std::isinf(expected)) right = !std::isfinite(actual);
    // Beside a huge height the others round away, and they decide on which side of it the bisector falls.
    if (name == "bisector" && std::isfinite(expected) && std::ranges::count(row, huge) > 0)
      right = actual >= -0.5F && actual <= 2.5F;
    EXPECT_TRUE(right) << fmt::format("{}({}, {}, {}) is {}, not {}", name, row[0], row[1], row[2], actual, expected);
  });
}

using LongSums = OnPath;
FASCICLE_TEST_ON(LongSums, every_path_across({"instances", "neurons"}));

// Equal terms are the worst case, because their rounding errors do not cancel.
TEST_P(LongSums, TheGradientOfALongSeriesStaysAccurate) {
  const Network network{
      .neurons = {{.name = "x", .size = 1}, {.name = "y", .size = 1, .bias = false}},
      .links = {{.from = "x", .to = "y", .weights = {1}}, {.from = "x", .to = "y", .delay = 1, .weights = {0}}},
      .inputs = {"x"},
      .outputs = {"y"}};
  // On a GPU the groups schedule launches several kernels for each step.
  const std::size_t steps = path().cpu() ? 2'000'000 : path().fused() ? 100'000 : 9'000;
  const std::vector<float> inputs(steps, 1);
  const std::vector<float> targets(steps, 0.3F);
  Batch batch = path().batch(network, {.instances = path().instances()});
  for (int call = 0; call < 2; ++call) {  // the second must not see the first's totals
    const std::vector<float> gradient = batch.gradient(inputs, targets);
    for (std::size_t i = 0; i < gradient.size(); i += 2) {
      ASSERT_NEAR(gradient[i], 0.7, 2e-5);
      ASSERT_NEAR(gradient[i + 1], 0.7 * (1 - 1 / static_cast<double>(steps)), 2e-5);
    }
  }
}

TEST(Subnormals, APollSeesTheCallersFloatingPointMode) {
  struct Seen {
    float half_of_least;
  };
  const std::vector<float> rows(std::size_t{1} << 22U);
  for (const std::size_t threads : {1, 2}) {
    Batch batch(elman({1, 500, 1}), {.instances = threads, .device = "cpu", .threads = threads});
    const Scope scope({.poll = [] {
      const volatile float least = std::numeric_limits<float>::min();
      throw Seen{least / 2};
    }});
    try {
      std::ignore = batch.loss(rows, rows);
      ADD_FAILURE() << "the poll was never called";
    } catch (const Seen& seen) {
      EXPECT_GT(seen.half_of_least, 0);
    }
  }
}

}  // namespace
}  // namespace fascicle::test
