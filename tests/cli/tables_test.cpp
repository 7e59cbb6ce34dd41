// Every command takes a table as it is found.
#include <fmt/format.h>

#include <cmath>
#include <fstream>

#include "tests/cli/program.hpp"
#include "tests/cli/small_files.hpp"
#include "tests/formats/scratch.hpp"

namespace fascicle::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class RawTables : public InScratchFolder {
 protected:
  // The price is linear in the indicators, so a network with no hidden layer can learn it exactly.
  RawTables() {
    const std::array<std::pair<const char*, int>, 3> soils{{{"clay", 0}, {"sandy loam", 5}, {"peat", -3}}};
    std::string rows = ",sold,plot size,soil,fenced,price\n";
    for (int i = 0; i < 60; ++i) {
      const auto [soil, worth] = soils.at(i % 3);
      const bool gap = i % 11 == 0;
      rows += fmt::format("{},2031-01-{:02},{},{},{},{}\n", i, 1 + i % 28, gap ? "NA" : fmt::to_string(i % 7), soil,
                          i % 2 == 0 ? "True" : "False",
                          i == 40 ? "" : fmt::to_string((gap ? 1 : i % 7) + worth + 2 * (i % 2)));
    }
    write_file("plots.csv", rows);
  }

  static double first_output(const std::string& words) { return json_of(words).at("outputs").at(0).at(0); }
};

// The input says nothing, so the best output is the weighted mean of the targets.
TEST_F(RawTables, WeightsFollowTheirRowsThroughSplitsAndFolds) {
  std::string rows = "x,w,y\n0,1,\n";
  for (int i = 0; i < 100; ++i) rows += "0,3,1\n0,1,0\n";
  write_file("w.csv", rows);
  write_file("new.csv", "x\n0\n");
  const std::string training = "train mlp:_,_ w.csv --activation linear --weight w -o m.json --check-every 50 ";
  for (const std::string parts : {"--epochs 50", "--epochs 50 --split 50/50"}) {
    succeed(training + parts);
    EXPECT_NEAR(first_output("run m.json new.csv"), 0.75, 1e-3) << parts;
  }
  const nlohmann::json folded = json_of(training + "--folds 4 --instances 4 --patience 2");
  EXPECT_EQ(folded["stopped"], "patience");
  EXPECT_THAT(folded["validation_mse"].get<std::vector<double>>(), testing::Each(testing::DoubleNear(3.0 / 16, 1e-4)));
  EXPECT_THAT(attempt(training + "--folds 4 --split 50/50"), ends_with_status(2, "80/0/20"));
  write_file("w.csv", rows + "0,-2,1\n");
  EXPECT_THAT(attempt(training), ends_with_status(1, "line 203", "is no weight"));
}

TEST_F(RawTables, ASweepsReportHasTheLossAgainstTheSetting) {
  const nlohmann::json trained = json_of(
      "train mlp:_,_ plots.csv --trainer adam --rate 0.001..0.1 --instances 3 --epochs 10 --loss huber "
      "--rate-schedule cosine --warm-up 0.2 --own-order -o m.json --report r");
  const Data points = DataReader("r/sweep_rate.csv").read();
  EXPECT_THAT(points.inputs, testing::Pointwise(testing::FloatEq(), {0.001F, 0.01F, 0.1F}));
  EXPECT_EQ(points.targets, trained["loss"].get<std::vector<float>>());
  EXPECT_THAT(read_file("r/sweep_rate.svg"), HasSubstr("The final error by rate"));
}

TEST_F(RawTables, AModelRemembersItsEncodingThroughEveryCommand) {
  EXPECT_THAT(attempt("train mlp:_,_ plots.csv --activation linear --epochs 300 --instances 2 -o m.safetensors"),
              ends_with_status(0, "index", "holds dates", "indicators", "6 missing values", "1 row with no target"));
  const nlohmann::json tested = json_of("test m.safetensors plots.csv");
  EXPECT_EQ(tested["rows"], 59);
  EXPECT_LT(tested["mse"], 1e-3);
  succeed("faults m.safetensors plots.csv");
  succeed("convert m.safetensors m.json --pick mean");
  EXPECT_THAT(read_file("m.json"), HasSubstr("\"fascicle\": 2"));
  succeed("train m.json plots.csv --epochs 1 -o more.json");
  EXPECT_THAT(attempt("convert m.json m.net"), ends_with_status(0, "warning: ", "raw rows"));

  write_file("new.csv", "fenced;Soil;plot size\nFALSE;Sandy Loam;2,5\ntrue;chalk;?\n");
  for (const std::string model : {"m.safetensors", "m.json"}) {
    EXPECT_NEAR(first_output("run " + model + " new.csv"), 9.5, 0.1);
  }
  EXPECT_THAT(attempt("run m.json new.csv"), ends_with_status(0, "line 3", "\"chalk\""));
  EXPECT_THAT(attempt("run m.json " + write_file("few.csv", "soil,fenced\nclay,True\n")),
              ends_with_status(1, "no column \"plot size\""));
}

TEST_F(RawTables, AnEncodedJobResumes) {
  const std::string job = "train mlp:_,3,_ plots.csv --device cpu -o m.json --epochs ";
  succeed(job + "20");
  const std::string unbroken = read_file("m.json");
  succeed(job + "10 --checkpoint c.safetensors");
  succeed(job + "20 --checkpoint c.safetensors --resume");
  EXPECT_EQ(read_file("m.json"), unbroken);
}

// Release 0.1.0 made such a checkpoint from mlp:_,3,_ too.
TEST_F(RawTables, ACheckpointThatHasAnIndexForAnInputResumes) {
  write_file("d.csv", "id,x,y\n1,5,0\n2,3,1\n3,4,1\n");
  succeed("train mlp:2,3,1 d.csv -o m.json --epochs 10 --checkpoint c.safetensors");
  EXPECT_THAT(attempt("train mlp:_,3,_ d.csv -o m.json --epochs 20 --checkpoint c.safetensors --resume"),
              ends_with_status(0, "from epoch 10"));
}

TEST_F(RawTables, AConstantTargetAndPixelsInAnotherRangeAreWarnedOf) {
  write_file("d.csv", "1,200,0\n0,30,0\n1,250,0\n");
  EXPECT_THAT(attempt("train mlp:_,_ d.csv --epochs 1 -o m.json -q"),
              ends_with_status(0, "warning: ", "column 3, is 0 in every row"));
  write_file("d.csv", "200,10,a\n30,220,b\n");
  succeed("train mlp:_,_ d.csv --epochs 1 -o m.json");
  EXPECT_THAT(attempt("run m.json -q " + write_file("p.pgm", "P2 2 1 255 200 10")),
              ends_with_status(0, "warning: ", "0 to 255"));
  EXPECT_THAT(succeed("run m.json d.csv").err, Not(HasSubstr("warning")));
}

TEST_F(RawTables, OneColumnOfAnIdxTableIsTheTarget) {
  write_file("x.idx", idx_bytes({3, 1, 2}, "abcdef"));
  write_file("y.idx", idx_bytes({3, 2}, {9, 4, 9, 5, 8, 6}));
  const std::string data = " x.idx --target-file y.idx ";
  EXPECT_THAT(attempt("train mlp:_,_" + data + "--epochs 1 -o m.json"), ends_with_status(0, "all 2 columns"));
  succeed("train mlp:_,_" + data + "--target 2 --classes --epochs 1 -o m.json");
  EXPECT_THAT(read_model("m.json").network.columns.classes, testing::ElementsAre("4", "5", "6"));
  EXPECT_EQ(json_of("test m.json" + data)["rows"], 3);
}

TEST_F(RawTables, TrainingTakesAtMostFourTimesTheTablesSize) {
  if (has_sanitizer()) GTEST_SKIP() << "a sanitizer adds its own memory";
  const auto peak_with = [](int rows) {
    std::string row;
    for (int column = 0; column < 48; ++column) row += fmt::format("{},", column % 10);
    {
      std::ofstream file("big.csv");
      for (int i = 0; i < rows; ++i) file << row << (i + 1 < rows ? "1," : "NA,") << i % 3 << '\n';
    }
    return succeed("train mlp:_,1 big.csv --epochs 0 --split 80/20 --device cpu --threads 1 -o m.json").peak_memory;
  };
  constexpr int rows = 100'000;
  EXPECT_LT(peak_with(rows) - peak_with(10), 4.0 * rows * 50 * sizeof(float));
}

TEST_F(RawTables, EverydayFilesGiveTheirResults) {
  FASCICLE_NEEDS_TEST_DATA();
  std::filesystem::create_directory_symlink(test_data() / "cases/everyday", "e");
  for (const char* data :
       {"numbered.csv --ignore 1", "numbered.csv", "comments.csv", "table.data", "mixed.txt --ignore 3",
        "row_names.txt --ignore 1", "row_names.txt", "index.csv", "table.npz", "stack.npy"}) {
    EXPECT_EQ(succeed(fmt::format("run e/line.json e/{}", data)).out, "y\n5.5\n5\n5\n") << data;
  }
  for (const std::string model : {"exported.json", "brain.dat"}) {
    EXPECT_THAT(succeed("run e/" + model + " e/rows.csv").out, testing::EndsWith("\n5.5\n5\n5\n")) << model;
  }
  EXPECT_EQ(json_of("test e/line.json e/x.npy --target-file e/y.npy")["mse"], 0);
  EXPECT_THAT(attempt("run e/linear.safetensors e/rows.csv"), ends_with_status(1, "onnx"));
  for (const auto& [data, rows] : {std::pair("missing_label.csv", 17), {"gaps.csv", 12}, {"words.csv", 12}}) {
    succeed(fmt::format("train mlp:_,4,_ e/{} --epochs 1 -o m.json", data));
    EXPECT_EQ(json_of(fmt::format("test m.json e/{}", data))["rows"], rows) << data;
  }
  EXPECT_THAT(attempt("train mlp:_,4,_ e/dated.csv --lags 3 --epochs 1 -o m.json"), ends_with_status(0, "dates"));
  EXPECT_EQ(json_of("test m.json e/dated.csv")["rows"], 13);
}

}  // namespace
}  // namespace fascicle::test
