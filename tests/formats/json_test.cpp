#include <gmock/gmock.h>

#include "tests/formats/scratch.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/random_graphs.hpp"

namespace fascicle::test {
namespace {

using NetworkJson = InScratchFolder;

const std::string example = R"({
  "fascicle": 1,
  "neurons": [
    {"name": "x", "size": 2},
    {"name": "h", "size": 3, "activation": "tanh", "bias": [0.1, 0, -0.2]},
    {"name": "y", "size": 1, "activation": {"kind": "sigmoid", "slope": 2}, "bias": false}
  ],
  "links": [
    {"from": "x", "to": "h", "weights": [[1, 2], [3, 4], [5, 6]]},
    {"from": "h", "to": "h", "delay": 1},
    {"from": "h", "to": "y", "pairs": [[0, 0], [2, 0]], "weights": [0.5, -1]}
  ],
  "inputs": ["x"],
  "outputs": ["y"]
})";

Network read(const std::string& text) { return read_model(write_file("net.json", text)).network; }

auto reading_with(const char* old_part, const std::string& new_part) {
  return [=] { read(replaced(example, old_part, new_part)); };
}

TEST_F(NetworkJson, HasTheWordsOfNetwork) {
  const Network expected{
      .neurons = {{"x", 2},
                  {.name = "h", .size = 3, .activation = {"tanh"}, .biases = {0.1F, 0, -0.2F}},
                  {.name = "y", .size = 1, .activation = {{"sigmoid", {{"slope", 2}}}}, .bias = false}},
      .links = {{.from = "x", .to = "h", .weights = {1, 2, 3, 4, 5, 6}},
                {"h", "h", 1},
                {"h", "y", 0, {{{0, 0}, {2, 0}}}, {0.5, -1}}},
      .inputs = {"x"},
      .outputs = {"y"}};
  EXPECT_EQ(read(example), expected);
  EXPECT_EQ(read("\xEF\xBB\xBF" + example + "\r\n"), expected);
}

TEST_F(NetworkJson, RandomGraphsComeBackExactly) {
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    Network network = random_graph({.seed = seed, .delays = true});
    network = network.with_parameters(random_parameters(network, 1, seed));
    save("net.json", {network});
    EXPECT_EQ(read_model("net.json").network, network) << "seed " << seed;
  }
}

TEST_F(NetworkJson, KeepsEveryBitAndEveryName) {
  const std::vector<float> awkward{-0.0F, 7.038531e-26F, 1e-45F, 3.4028235e38F, 16777216, 0.1F};
  Network network = mlp({2, 2}).with_parameters(awkward);
  network.columns = {.inputs = {"a \"b\"\n", "größe\\"}, .targets = {"kind"}, .classes = {"=1", "二"}};
  save("net.json", {network});
  EXPECT_EQ(read_model("net.json").network, network);
  EXPECT_TRUE(same_bits(load("net.json", {.device = "cpu"}).parameters(), awkward));
}

TEST_F(NetworkJson, AnInfiniteLimitIsNoLimit) {
  save("net.json", {mlp({1, 1}, {.output_activation = Activation("tanh", {{"limit", INFINITY}})})});
  EXPECT_EQ(read_model("net.json").network.neurons[1].activation[0], Activation("tanh"));
}

TEST_F(NetworkJson, ErrorsNameTheLineTheTextAndWhatWouldWork) {
  EXPECT_THAT(reading_with("\"delay\"", "\"dealy\""), fails_saying("net.json, line 10", "\"dealy\"", "\"delay\""));
  EXPECT_THAT(reading_with("\"slope\"", "\"slop\""), fails_saying("line 6", "\"slop\"", "\"slope\""));
  EXPECT_THAT(reading_with("\"tanh\"", "\"than\""), fails_saying("line 5", "\"than\"", "\"tanh\""));
  EXPECT_THAT(reading_with("[3, 4]", "[3]"), fails_saying("line 9", "expected 2", "\"x\"", "found 1"));
  EXPECT_THAT(reading_with(", [5, 6]", ""), fails_saying("line 9", "expected 3", "\"h\"", "found 2"));
  EXPECT_THAT(reading_with("[0.5, -1]", "[]"), fails_saying("line 11", "a weight per pair"));
  EXPECT_THAT(reading_with("[2, 0]", "[4294967296, 0]"), fails_saying("line 11", "[4294967296, 0]", "3 sources"));
  EXPECT_THAT(reading_with("\"to\": \"y\"", "\"to\": \"z\""), fails_saying("line 11", "\"z\"", "\"x\", \"h\", \"y\""));
  EXPECT_THAT(reading_with("\"size\": 2", "\"size\": 2.5"), fails_saying("line 4", "whole number", "2.5"));
  EXPECT_THAT(reading_with("\"size\": 2", "\"size\": 2, \"size\": 2"), fails_saying("line 4", "\"size\" comes twice"));
  EXPECT_THAT(reading_with("0.5", "1e39"), fails_saying("line 11", "finite", "1e+39"));
  EXPECT_THAT(reading_with("0.5", "NaN"), fails_saying("line 11", "not valid JSON", "[NaN, -1]"));
  EXPECT_THAT(reading_with("\"fascicle\": 1", "\"fascicle\": 2"), fails_saying("line 2", "version 2"));
  EXPECT_THAT(reading_with("\"inputs\": [\"x\"],", ""), fails_saying("\"inputs\" is missing"));
  EXPECT_THAT(reading_with("[\"y\"]", R"(["y"], "columns": {"classes": ["a", "b", "c"]})"),
              fails_saying("line 14", "\"classes\""));
}

TEST_F(NetworkJson, TheEnginesErrorsNameTheFile) {
  EXPECT_THAT(reading_with("\"delay\": 1", "\"delay\": 0"), fails_saying("net.json", "cycle"));
  EXPECT_THAT(
      [] {
        read(
            R"({"fascicle": 1, "neurons": [{"name": "x", "size": 1e12}], "links": [], "inputs": ["x"], "outputs": ["x"]})");
      },
      fails_saying("net.json", "limit"));
}

TEST_F(NetworkJson, NestsAtMost64Deep) {
  EXPECT_THAT([] { read(std::string(64, '[') + std::string(64, ']')); }, fails_saying("expected an object"));
  EXPECT_THAT([] { read(std::string(65, '[') + std::string(65, ']')); }, fails_saying("64 deep"));
}

}  // namespace
}  // namespace fascicle::test
