#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "tests/cli/program.hpp"
#include "tests/cli/small_files.hpp"
#include "tests/formats/scratch.hpp"
#include "tests/support/compare.hpp"

namespace fascicle::test {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;

class Digits : public InScratchFolder {
 protected:
  Digits() {
    write_strokes("train", 600, {8, 10});
    write_strokes("t10k", 90, {8, 10});
  }

  const std::string held_out = "t10k-images-idx3-ubyte --target-file t10k-labels-idx1-ubyte";
};

TEST_F(Digits, SavesAModelThatRunsOnIdxAndPng) {
  const json result = json_of("digits . -o m.safetensors --report r");
  EXPECT_GT(result["accuracy"], 0.95);
  EXPECT_GT(result["frozen_accuracy"], 0.4);
  std::vector<int> epochs;
  double seconds = 0;
  for (const json& stage : result["stages"]) {
    epochs.push_back(stage["epochs"]);
    seconds += stage["seconds"].get<double>();
  }
  EXPECT_THAT(epochs, ElementsAre(2, 2, 2, 5));
  EXPECT_NEAR(result["seconds"], seconds, 1e-4);
  EXPECT_EQ(json_of("test m.safetensors " + held_out)["accuracy"], result["accuracy"]);

  const std::vector<float> images = DataReader("t10k-images-idx3-ubyte", {.inputs_only = true}).read().inputs;
  write_image("second.png", {&images[80], {8, 10, 1}});
  EXPECT_EQ(json_of("run m.safetensors second.png")["outputs"][0][0], "7");

  const std::vector<float> confusion = all_numbers("r/confusion.csv").inputs;  // a class, and its three counts
  EXPECT_EQ(std::reduce(confusion.begin(), confusion.end()), 3 + 7 + 10 + 90);
  EXPECT_NEAR((confusion.at(1) + confusion.at(6) + confusion.at(11)) / 90, result["accuracy"], 1e-6);
  EXPECT_NEAR(all_numbers("r/errors.csv").inputs.at(3 * 7 - 1), 1 - result["accuracy"].get<double>(), 1e-6);
  EXPECT_THAT(read_file("r/labels.csv"), testing::StartsWith("labels,random,pretrained\n9,"));
  const std::vector<float> parameters = read_model("m.safetensors").parameters;
  EXPECT_TRUE(same_bits(all_numbers("r/kernels1.csv").inputs, std::span(parameters).first(16 * 25)));
  EXPECT_THAT(read_file("r/confusion.svg"), HasSubstr(">10</text>"));
  for (const char* name : {"kernels1", "kernels2", "reconstructions1", "reconstructions2"}) {
    EXPECT_THAT(read_file(fmt::format("r/{}.png", name)), testing::StartsWith("\x89PNG"));
  }
}

TEST_F(Digits, ComparesAndCanStartFromRandomKernels) {
  write_strokes("train", 30, {16, 17});
  write_strokes("t10k", 9, {16, 17});
  const json result = json_of("digits . --pretrain 0 --epochs 1 --compare --device cpu");
  EXPECT_EQ(result["stages"][0]["name"], "head");
  EXPECT_EQ(result["compare"]["cpu_seconds"], result["seconds"]);
  EXPECT_GT(result["compare"]["unbatched_seconds_extrapolated"], 0);
  EXPECT_THAT(succeed("digits . --epochs 0 --compare").out, HasSubstr("(extrapolated)"));
}

TEST_F(Digits, SaysWhatIsWrongWithAFolder) {
  EXPECT_THAT(attempt("digits nowhere"), ends_with_status(1, "nowhere", "folder"));
  EXPECT_THAT(attempt("digits . --labels 601"), ends_with_status(2, "601 labels", "600 training images"));
  EXPECT_THAT(attempt("digits . --labels 2"), ends_with_status(2, "fewer than the 3 classes"));
  EXPECT_THAT(attempt("digits . -o m.net"), ends_with_status(1, "m.net"));
  write_strokes("t10k", 9, {10, 8});
  EXPECT_THAT(attempt("digits ."), ends_with_status(1, "t10k-images", "8x10"));
  write_file("t10k-labels-idx1-ubyte", idx_bytes({2}, "\3\7"));
  EXPECT_THAT(attempt("digits ."), ends_with_status(1, "t10k-labels", "do not match"));
  write_strokes("t10k", 9, {8, 10});
  write_file("train-images-idx3-ubyte", read_file("train-images-idx3-ubyte").substr(0, 1000));
  EXPECT_THAT(attempt("digits ."), ends_with_status(1, "train-images"));
  write_strokes("other-test", 9, {8, 10});
  EXPECT_THAT(attempt("digits ."), ends_with_status(1, "other-test-images", "t10k-images"));
  std::filesystem::remove("train-labels-idx1-ubyte");
  EXPECT_THAT(attempt("digits ."), ends_with_status(1, "has no train-labels-idx1-ubyte"));
}

TEST_F(Digits, ACommitteeAnswersWithItsMeanAndListsItsMistakes) {
  const json result = json_of("digits . --instances 3 --augment --pretrain 1 --epochs 1 -o m.safetensors --report r");
  const Model saved = read_model("m.safetensors");
  EXPECT_EQ(saved.instances, 3);
  EXPECT_FALSE(same_bits(row(saved.parameters, 0, 3), row(saved.parameters, 1, 3)));
  EXPECT_EQ(json_of("test m.safetensors " + held_out), json_of("test m.safetensors --pick mean " + held_out));
  EXPECT_EQ(json_of("test m.safetensors " + held_out)["accuracy"], result["accuracy"]);
  const auto mistakes = double(std::ranges::count(read_file("r/wrong_answers.csv"), '\n') - 1);
  EXPECT_NEAR(mistakes / 90, 1 - result["accuracy"].get<double>(), 1e-6);
}

TEST_F(Digits, UsesNoLabelBeyondTheFirstOfEachClass) {
  const std::string command = "digits . --labels 14 --epochs 1 --pretrain 1 -o ";
  EXPECT_EQ(json_of(command + "a.safetensors")["labels"], 12);
  std::string labels = read_file("train-labels-idx1-ubyte");
  std::reverse(labels.begin() + 8 + 12, labels.end());
  write_file("train-labels-idx1-ubyte", labels);
  succeed(command + "b.safetensors");
  EXPECT_TRUE(same_bits(read_model("a.safetensors").parameters, read_model("b.safetensors").parameters));
}

TEST_F(Digits, TheRecipesHaveTheirStages) {
  const auto epochs_of = [](const json& result) {
    std::vector<int> epochs;
    for (const json& stage : result["stages"]) epochs.push_back(stage["epochs"]);
    return epochs;
  };
  EXPECT_THAT(epochs_of(json_of("digits . --autoencoder patches --epochs 1 --report r")), ElementsAre(1, 1, 2, 1));
  const json quick = json_of("digits . --quick");
  EXPECT_THAT(epochs_of(quick), ElementsAre(2));
  EXPECT_TRUE(quick["frozen_accuracy"].is_null());
}

TEST_F(Digits, ADrawingIsFittedToTheModel) {
  succeed("digits . --pretrain 0 -o m.json");
  succeed("convert m.json m.onnx");
  EXPECT_THAT(attempt("convert m.onnx m.onnx"), ends_with_status(2, "overwrite"));
  std::vector<float> paper(std::size_t{200} * 150, 0.9F);
  write_image("blank.png", {paper.data(), {200, 150, 1}});
  for (std::size_t i = 0; i < 360; ++i) paper[(20 + i / 3) * 150 + 30 + i % 3] = 0.2F;
  write_image("upright.png", {paper.data(), {200, 150, 1}});
  for (const std::string model : {"m.json", "m.onnx"}) {
    EXPECT_EQ(json_of("run " + model + " upright.png")["outputs"][0][0], "7");
    EXPECT_THAT(attempt("run " + model + " upright.png"), ends_with_status(0, "200x150", "centred", "8x10"));
    EXPECT_THAT(attempt("run " + model + " blank.png"), ends_with_status(1, "blank.png", "is blank"));
  }
}

}  // namespace
}  // namespace fascicle::test
