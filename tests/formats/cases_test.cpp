// Networks whose outputs were computed elsewhere: random graphs in float64, and FANN's own.
#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "tests/formats/scratch.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/errors.hpp"

namespace fascicle::test {
namespace {

namespace fs = std::filesystem;

// Not through the readers under test.
std::vector<double> numbers_beside(fs::path model, const char* extension) {
  std::string text = read_file(model.replace_extension(extension));
  std::ranges::replace(text, ',', ' ');
  std::istringstream words(text);
  return {std::istream_iterator<double>(words), {}};
}

std::vector<float> floats_beside(const fs::path& model, const char* extension) {
  const std::vector<double> numbers = numbers_beside(model, extension);
  return {numbers.begin(), numbers.end()};
}

std::vector<fs::path> models_in(const char* folder, const char* extension) {
  std::vector<fs::path> models;
  for (const auto& entry : fs::directory_iterator(test_data() / "cases" / folder)) {
    if (entry.path().extension() == extension) models.push_back(entry.path());
  }
  EXPECT_GE(models.size(), 10);
  return models;
}

class Cases : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    FASCICLE_NEEDS_TEST_DATA();
    for (const Device& device : devices()) {
      if (!device.name.starts_with(GetParam())) continue;
      const bool reference = device.name == "reference";
      paths_.push_back({.instances = 3, .device = device.name, .schedule = reference ? "auto" : "groups"});
      if (!reference && !device.name.starts_with("cpu"))
        paths_.push_back({.instances = 3, .device = device.name, .schedule = "fused"});
    }
    if (paths_.empty()) GTEST_SKIP() << "there is no " << GetParam() << " device";
  }

  template <typename Check>
  void on_every_path(const fs::path& model, Check check) const {
    for (const BatchOptions& options : paths_) {
      SCOPED_TRACE(model.filename().string() + " on " + options.device + ", " + options.schedule);
      Batch batch = load(model.string(), options);
      const std::vector<float> results = check(batch);
      EXPECT_EQ(batch.path().device, options.device);
      if (options.schedule != "auto") {
        EXPECT_EQ(batch.path().schedule, options.schedule);
      }
      for (std::size_t i = 0; i < options.instances; ++i)
        EXPECT_TRUE(near(row(results, i, options.instances), expected_, tolerance_));
    }
  }

  void expect_outputs(const fs::path& model, double tolerance) {
    expected_ = numbers_beside(model, ".out.csv");
    tolerance_ = tolerance;
    on_every_path(model, [&](Batch& batch) { return batch.run(floats_beside(model, ".in.csv")); });
  }

  std::vector<BatchOptions> paths_;
  std::vector<double> expected_;
  double tolerance_ = 1e-4;
};

TEST_P(Cases, GraphsGiveTheirOutputs) {
  for (const fs::path& model : models_in("graph", ".json")) expect_outputs(model, 1e-4);
}

TEST_P(Cases, FannNetworksGiveFannsOutputs) {
  for (const fs::path& model : models_in("fann", ".net")) expect_outputs(model, 1e-5);
}

TEST_P(Cases, GraphsGiveTheirGradients) {
  for (const char* name : {"gradient.json", "gradient-delays.json", "gradient-product.json"}) {
    const fs::path model = test_data() / "cases/graph" / name;
    expected_ = numbers_beside(model, ".gradient.csv");
    on_every_path(model, [&](Batch& batch) {
      return batch.gradient(floats_beside(model, ".in.csv"), floats_beside(model, ".targets.csv"));
    });
  }
}

INSTANTIATE_TEST_SUITE_P(, Cases, testing::Values("cpu", "reference", "cuda", "opencl"),
                         [](const auto& info) { return info.param; });

using ConvertedCases = InScratchFolder;

TEST_F(ConvertedCases, KeepTheirOutputsInEveryFormat) {
  FASCICLE_NEEDS_TEST_DATA();
  for (const fs::path& model : models_in("fann", ".net")) {
    for (const char* copy : {"copy.json", "copy.safetensors", "copy.net"}) {
      write_model(copy, read_model(model));
      EXPECT_TRUE(
          near(run_on_cpu(read_model(copy), floats_beside(model, ".in.csv")), numbers_beside(model, ".out.csv"), 1e-5))
          << model << " as " << copy;
    }
  }
}

TEST(OddFannFiles, AreReadLikeTheCleanOnesOrRefused) {
  FASCICLE_NEEDS_TEST_DATA();
  const fs::path folder = test_data() / "cases/fann-odd";
  const auto contents = [&](const fs::path& file, const fs::path& clean) {
    if (file.extension() == ".net")
      return run_on_cpu(read_model(folder / file), floats_beside(folder / clean, ".in.csv"));
    Data data = DataReader(folder / file).read();
    data.inputs.insert(data.inputs.end(), data.targets.begin(), data.targets.end());
    return data.inputs;
  };
  std::ifstream expectations(folder / "EXPECT.tsv");
  int checked = 0;
  for (std::string file, verb, object; expectations >> file >> verb >> object; ++checked) {
    SCOPED_TRACE(file);
    if (verb == "refuse") {
      EXPECT_THAT([&] { contents(file, "clean.net"); }, fails_saying(file, object, "line"));
    } else if (file.ends_with(".net")) {
      EXPECT_TRUE(near(contents(file, object), numbers_beside(folder / object, ".out.csv"), 1e-5));
    } else {
      EXPECT_EQ(contents(file, object), contents(object, object));
    }
  }
  EXPECT_GE(checked, 19);
}

}  // namespace
}  // namespace fascicle::test
