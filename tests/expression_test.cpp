// What the expression language means, and what it refuses.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>
#include <numbers>
#include <numeric>

#include "fascicle/fascicle.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/errors.hpp"

namespace fascicle::test {
namespace {

/// One neuron whose formula can read the inputs a and b, and a group of two.
Network with_text(std::string formula) {
  return {.neurons = {{"a", 1},
                      {"b", 1},
                      {"pair", 2},
                      {.name = "y", .size = 1, .bias = false, .formula = std::move(formula)}},
          .inputs = {"a", "b"},
          .outputs = {"y"}};
}

std::string repeated(std::string_view text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += text;
  return all;
}

// Each expected value is Python's, with a = -7 and b = 2. Each text also runs with the numbers in it, to be folded.
TEST(Expressions, MeanWhatTheyDoInPython) {
  const std::vector<std::pair<std::string, double>> cases{
      {"-b ** b", -4},
      {"b ** -b", 0.25},
      {"b ** 3 ** b", 512},
      {"a ** (b + 1)", -343},
      {"(a + 7) ** (b - 2)", 1},
      {"a % b + 10 * (7 % -b) + 100 * (6 % b)", -9},
      {"a - b - 1 + a / b / 2", -11.75},
      {"floor(a / b) + floor(b)", -2},
      {"(a < b < 1) + 2 * (a < b <= 2 != a) + 4 * (b >= 2) + 8 * (a == b)", 6},
      {"(a and b) + 10 * (0 or a) + 100 * (not a) + (not a > b)", -67},
      {"1 if a > 0 else 2 if b > 5 else 3", 3},
      {"True + False + +b - -b + 1_0 + .5 + 5. + 25e-1", 23},
      {"min(b, a, 0) + max(a, 1, b) + clip(a, -1, b) + abs(a)", 1},
      {"atan2(a, b) + 10 * atan2(b, a) + atan2(a + 7, a) + atan2(a + 7, b - 2)",
       std::atan2(-7, 2) + 10 * std::atan2(2, -7) + std::numbers::pi},
      {"tan(a) + cos(pi * b) + log(b) + sqrt(b) * exp(-b)",
       std::tan(-7) + 1 + std::log(2) + std::sqrt(2) * std::exp(-2)},
      {"leaky_relu(a, 1, 0.5) + step(a, 10) + pi(b - 2)", 7.5},
      {"p, q = a, b\np, q = q, p\nr = s = p - q\nr **= 2; s /= 3\nr + s", 84},
      {"t = 0\nfor i in range(5, 0, -2):\n\tfor _ in range(i): t += b\nt + i", 19},
      {"def f(v):\n  'Doc.'\n  if v > 0: return v, 1\n  elif v < -5:\n    return -v, 2\n  return 0, 3\nu = f(a)\np, q "
       "= u\np * q",
       14},
      {"k = 3\ndef f(v): return k * v\nk = 4\nf(b)", 8},
      {"def step(a):\n  return a + 1\nstep(b) + a", -4},
      {"\xEF\xBB\xBF\r\n    \"\"\"Two\r\nlines.\"\"\"\r\n    from math import (sin,\r\n cos)  # why\r\n\r\n    θ = (a "
       "+\r\nb) + \\\r\n1\r\n    θ\r\n",
       -4},
      {"a" + repeated("+b", 10000), 19993}};
  for (const auto& [text, expected] : cases) {
    const bool plain = text.find_first_of("\r") == std::string::npos;
    for (const std::string& whole : {text, plain ? "a = -7; b = 2\n" + text : text}) {
      for (const std::string device : {"cpu", "reference"}) {
        EXPECT_TRUE(near(Batch(with_text(whole), {.device = device}).run(std::vector{-7.0F, 2.0F}), {{expected}}, 2e-6))
            << whole.substr(0, 200) << " on " << device;
      }
    }
  }
}

TEST(Expressions, GiveANanOrAnInfinityWherePythonRaises) {
  const auto value = [](const std::string& text) {
    return Batch(with_text(text), {.device = "cpu"}).run(std::vector{-7.0F, 0.0F})[0];
  };
  for (const std::string text : {"sqrt(a)", "log(a)", "a ** (b + 0.5)", "a % b", "b / b", "sqrt(-1) + a"})
    EXPECT_TRUE(std::isnan(value(text))) << text;
  for (const std::string text : {"a / b", "log(b)", "-b ** a", "a - 1 / 0"}) EXPECT_EQ(value(text), -INFINITY) << text;
}

TEST(Expressions, AreRefusedWithTheLineAndColumn) {
  const std::vector<std::array<std::string, 3>> cases{
      {"a +", "line 1, column 4", "expected a value"},
      {"x = 1\nx = (a + b\n", "line 2, column 5", "never closed"},
      {"θ = a\nθ + c", "line 2, column 5", "unknown name \"c\""},
      {"sinh(a)", "line 1, column 1", "unknown function"},
      {"a + pair", "line 1, column 5", "has 2 neurons"},
      {"a * y", "line 1, column 5", "y[-1]"},
      {"a[1]", "line 1, column 3", "negative"},
      {"a[-b]", "line 1, column 3", "constant"},
      {"a[-70000]", "line 1, column 1", "65535"},
      {"potential[-1]", "line 1, column 1", "not remembered"},
      {"math.sin(a)", "line 1, column 5", "attributes"},
      {"[a, b]", "line 1, column 1", "lists"},
      {"a ^ 2", "line 1, column 3", "**"},
      {"2a", "line 1, column 1", "number"},
      {"while a: b = 1\nb", "line 1, column 1", "while"},
      {"import math\na", "line 1, column 1", "from math import"},
      {"def f(v): return f(v)\nf(a)", "line 1, column 18", "recursion"},
      {"def f(v: float): return v\nf(a)", "line 1, column 8", "type annotation"},
      {"def f(v):\n  if v: return 1\nf(a)", "line 1, column 1", "without returning"},
      {"if a: x = 1\nx", "line 2, column 1", "only some"},
      {"if a:\n    x = 1\n  x = 2\nx", "line 3, column 3", "indentation"},
      {"x = 0\nif a: x = sum(b)\nx", "line 2, column 11", "every neuron"},
      {"for i in range(a): b = 1\nb", "line 1, column 16", "constant"},
      {"p, q = a, b, 1\np", "line 1, column 1", "tuple of 3"},
      {"a, b", "line 1, column 1", "expected a number"},
      {"atan2(a)", "line 1, column 1", "2 arguments"},
      {"sigmoid(a, b)", "line 1, column 12", "constant"},
      {"sigmoid(a, slope=2)", "line 1, column 12", "position"},
      {"a\n+ b", "line 1, column 1", "never used"},
      {"x = a", "line 1, column 1", "last line"},
      {" # nothing", "line 1, column 1", "last line"},
      {"a + \"b\"", "line 1, column 5", "string"},
      {"a" + repeated(" ", 70000), "line 1, column 65537", "65536"},
      {repeated("(", 5000) + "a" + repeated(")", 5000), "line 1, column 101", "100 levels"},
      {repeated("-", 5000) + "a", "line 1, column 100", "100 levels"},
      {"for i in range(10 ** 9): pass\na", "line 1, column 1", "500000"},
      {"x = a\nfor i in range(10 ** 5): x = sin(x)\nx", "line 2", "16384 operations"}};
  for (const auto& [text, place, cause] : cases) {
    const Network network = with_text(text);
    EXPECT_THAT([&] { std::ignore = plan(network); }, fails_saying("\"y\"", place, cause)) << text.substr(0, 200);
  }
}

TEST(Expressions, FunctionsThatCallManyOthersReachALimit) {
  std::string doubling = "def f0(v): return v\n";
  std::string deep = doubling;
  for (int i = 1; i < 60; ++i) doubling += fmt::format("def f{0}(v): return f{1}(v) + f{1}(v)\n", i, i - 1);
  for (int i = 1; i < 1000; ++i) deep += fmt::format("def f{}(v): return f{}(v)\n", i, i - 1);
  EXPECT_THAT([&] { std::ignore = plan(with_text(doubling + "f59(a)")); }, fails_saying("500000"));
  EXPECT_THAT([&] { std::ignore = plan(with_text(deep + "f999(a)")); }, fails_saying("nesting"));
}

TEST(Expressions, ACycleThroughLinksNamesTheRead) {
  Network network = with_text("a +\\\n b");
  network.inputs = {"a"};
  network.links = {{"y", "b"}};
  EXPECT_THAT([&] { std::ignore = plan(network); }, fails_saying("line 2, column 2", "cycle", "b[-1]"));
}

TEST(Expressions, AGroupHasAFormulaOrAnActivationAndAnInputNeither) {
  Network network = with_text("a");
  network.neurons.back().activation = {"tanh"};
  EXPECT_THAT([&] { std::ignore = plan(network); }, fails_saying("both"));
  network = with_text("a");
  network.neurons[1].formula = "a";
  EXPECT_THAT([&] { std::ignore = plan(network); }, fails_saying("an input takes no formula"));
}

TEST(Expressions, DrawsFollowTheSeedAndDifferInEachCallRowAndInstance) {
  const Network network = with_text("gauss(a, b) + uniform(1, 2) - uniform(0, 1)");
  std::vector<float> inputs(2 * 4000);
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = i % 2 == 0 ? 3 : 2;
  Batch batch(network, {.instances = 2, .device = "cpu"});
  const std::vector<float> first = batch.run(inputs);
  const double mean = std::reduce(first.begin(), first.end(), 0.0) / 8000;
  EXPECT_NEAR(mean, 4, 0.08);
  EXPECT_NEAR(std::inner_product(first.begin(), first.end(), first.begin(), 0.0) / 8000 - mean * mean, 4 + 1.0 / 6,
              0.2);
  EXPECT_NE(first[0], first[4000]);
  EXPECT_NE(batch.run(inputs), first);
  EXPECT_EQ(Batch(network, {.instances = 2, .device = "cpu"}).run(inputs), first);
  EXPECT_NE(Batch(network, {.instances = 2, .seed = 2, .device = "cpu"}).run(inputs), first);
}

TEST(ParameterViews, NameAndShapeEachPartInOrder) {
  Network network = cnn({4, 4, 2}, {{.window = {{3, 2}}, .channels = 5}, {.window = {{2, 2}}, .pool = Pool::max}}, {3});
  network.links.push_back({.from = "output", .to = "output", .delay = 2, .pairs = {{{0, 1}}}, .frozen = true});
  network.links.push_back(network.links.back());
  network.neurons[1].frozen = true;
  std::vector<std::string> found;
  for (const auto& [name, first, shape] : network.views())
    found.push_back(fmt::format("{} {} {}", name, first, testing::PrintToString(shape)));
  EXPECT_THAT(found, testing::ElementsAre("input->convolution1 0 { 5, 3, 2, 2 }", "pooling1->output 60 { 3, 10 }",
                                          "output[-2]->output 90 { 1 }", "output[-2]->output#2 91 { 1 }",
                                          "convolution1.bias 92 { 5 }", "output.bias 97 { 3 }"));
  std::vector<bool> free(100, true);
  std::fill_n(free.begin() + 90, 7, false);
  EXPECT_EQ(network.free_parameters(), free);
}

}  // namespace
}  // namespace fascicle::test
