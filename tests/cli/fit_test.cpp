// `fascicle fit`, on made-up tables whose noise is known. That noise is the lowest error that any model can have.
#include <fmt/format.h>

#include <cmath>
#include <random>

#include "fascicle/fascicle.hpp"
#include "tests/cli/program.hpp"
#include "tests/formats/scratch.hpp"

namespace fascicle::test {
namespace {

using testing::HasSubstr;

class Fit : public InScratchFolder {
 protected:
  double draw() { return double(random_()) / double(std::mt19937::max()); }

  /// The price has uniform noise from -1 to 1, whose deviation is 0.577. The <door> says nothing.
  std::string plots(int rows) {
    std::string text = "size,soil,<door>,price\n";
    for (int i = 0; i < rows; ++i) {
      const double size = 4 * draw();
      const bool clay = draw() < 0.5;
      const std::string door = draw() < 0.1 ? "" : fmt::to_string(draw());
      text += fmt::format("{},{},{},{}\n", size, clay ? "clay" : "sand", door,
                          1000 + size * size * (clay ? 1 : 0.5) + 2 * draw() - 1);
    }
    return text;
  }

  /// x is the chance of "yes", so that the lowest log-loss is 0.5.
  std::string answers(int rows) {
    std::string text = "x,answer\n";
    for (int i = 0; i < rows; ++i) {
      const double x = draw();
      text += fmt::format("{},{}\n", x, draw() < x ? "yes" : "no");
    }
    return text;
  }

 private:
  std::mt19937 random_{1};
};

TEST_F(Fit, ValuesGetAnHonestScoreAndIntervalsThatCover) {
  write_file("plots.csv", plots(300));
  write_file("new.csv", plots(1000));
  const nlohmann::json fitted = json_of("fit plots.csv -o m.safetensors --instances 5 --report r");
  EXPECT_EQ(fitted["instances"], 5);
  const double rmse = std::sqrt(json_of("test m.safetensors new.csv")["mse"].get<double>());
  EXPECT_LT(rmse, 0.7);
  EXPECT_NEAR(fitted["rmse"], rmse, 0.08);

  const nlohmann::json ran = json_of("run m.safetensors new.csv --interval 0.9");
  EXPECT_EQ(ran["columns"], (std::vector<std::string>{"price", "low", "high"}));
  const Data fresh = DataReader("new.csv").read();
  int covered = 0;
  for (std::size_t i = 0; i < fresh.rows(); ++i)
    covered += int(ran["outputs"][i][1] <= fresh.targets[i] && fresh.targets[i] <= ran["outputs"][i][2]);
  EXPECT_NEAR(covered, 900, 50);
  EXPECT_EQ(ran["outputs"][0][0], json_of("run m.safetensors new.csv --pick mean")["outputs"][0][0]);
  EXPECT_THAT(attempt("run m.safetensors new.csv --interval 0.9 --pick 0"), ends_with_status(2, "mean"));
  EXPECT_THAT(attempt("run m.safetensors new.csv --interval 0.9999"), ends_with_status(1, "at most 300 / 301"));
  EXPECT_THAT(attempt("run m.safetensors new.csv --interval 90"), ends_with_status(2, "between 0 and 1"));

  succeed("convert m.safetensors m.json");
  EXPECT_NEAR(json_of("run m.json new.csv")["outputs"][0][0], ran["outputs"][0][0], 1e-2);
  EXPECT_THAT(attempt("run m.json new.csv --interval 0.9"), ends_with_status(1, "no intervals"));
  write_file("narrow.csv", "size,<door>\n1,1\n");
  EXPECT_THAT(attempt("run m.safetensors narrow.csv"), ends_with_status(1, "soil"));

  EXPECT_THAT(read_file("r/importance.csv"), testing::ContainsRegex("^column,rmse_rise\nsize,.*\nsoil,.*\n<door>,"));
  EXPECT_THAT(read_file("r/importance.svg"), HasSubstr("&#60;door&#62;"));
  EXPECT_EQ(DataReader("r/residuals.csv").read().rows(), 300);
}

TEST_F(Fit, ClassesGetCalibratedProbabilities) {
  write_file("answers.csv", answers(600));
  EXPECT_NEAR(json_of("fit answers.csv -o m.safetensors --instances 5 --report r")["log_loss"], 0.5, 0.05);
  // The table had no gap, but the model has the median for one.
  write_file("new.csv", "x\n0.2\nNA\n0.8\n");
  const nlohmann::json outputs = json_of("run m.safetensors new.csv")["outputs"];
  for (int i = 0; i < 3; ++i) EXPECT_NEAR(outputs[i][2], 0.2 + 0.3 * i, 0.1);
  EXPECT_THAT(read_file("r/calibration.csv"), testing::StartsWith("predicted probability,observed,ideal\n"));
}

TEST_F(Fit, PureNoiseIsNotFlattered) {
  std::string rows = "a,b,c,d,y\n";
  for (int i = 0; i < 100; ++i) rows += fmt::format("{},{},{},{},{}\n", draw(), draw(), draw(), draw(), i % 2);
  write_file("noise.csv", rows);
  EXPECT_NEAR(json_of("fit noise.csv -o m.safetensors --classes")["log_loss"], std::log(2), 0.02);
}

TEST_F(Fit, TheBitsDependOnNeitherTheThreadsNorADistantLimit) {
  write_file("plots.csv", plots(40));
  succeed("fit plots.csv -o a.safetensors --instances 7 --threads 1");
  succeed("fit plots.csv -o b.safetensors --instances 7 --threads 3 --time 1e6");
  EXPECT_EQ(read_model("a.safetensors").parameters, read_model("b.safetensors").parameters);
  EXPECT_EQ(json_of("fit plots.csv -o c.safetensors --instances 1 --time 1e-9")["stopped"], "time");
}

TEST_F(Fit, NamesThatNoModelCanHoldAreRefusedBeforeTraining) {
  write_file("latin.csv",
             "Temp \xB0"
             "C,y\n1,7\n5,3\n2,4\n");
  EXPECT_THAT(attempt("fit latin.csv -o m.safetensors"),
              testing::AllOf(ends_with_status(1, "UTF-8"), testing::Not(ends_with_status(1, "trained model"))));
}

TEST_F(Fit, DegenerateTablesGetANoteOrAnError) {
  write_file("constant.csv", "x,y\n1,7\n5,7\n2,7\n");
  EXPECT_THAT(attempt("fit constant.csv -o m.safetensors"), ends_with_status(0, "constant"));
  EXPECT_EQ(json_of("run m.safetensors constant.csv --interval 0.5")["outputs"][0], (std::vector{7.0, 7.0, 7.0}));
  EXPECT_THAT(attempt("fit constant.csv -o m.safetensors --classes"), ends_with_status(1, "only the class"));
  EXPECT_THAT(attempt("fit constant.csv -o m.net"), ends_with_status(2, ".safetensors"));
  write_file("one.csv", "x,y\n1,7\n");
  EXPECT_THAT(attempt("fit one.csv -o m.safetensors"), ends_with_status(1, "at least 2 rows"));

  std::string rows = "comment,x,answer\nodd one,3,maybe\n";
  for (int i = 0; i < 40; ++i) rows += fmt::format("remark number {},{},{}\n", i, i % 2, i % 2 == 0 ? "no" : "yes");
  write_file("rare.csv", rows);
  EXPECT_THAT(attempt("fit rare.csv -o m.safetensors --instances 5"),
              ends_with_status(0, R"("maybe" has fewer rows than the)", R"("comment")", "left out"));
  EXPECT_GT(json_of("test m.safetensors rare.csv")["accuracy"], 0.95);
}

TEST_F(Fit, WeightsCount) {
  std::string rows = "x,w,y\n0,0,1000\n";
  for (int i = 0; i < 20; ++i) rows += "0,3,1\n0,1,0\n";
  write_file("w.csv", rows);
  EXPECT_NEAR(json_of("fit w.csv -o m.safetensors --weight w --instances 5")["rmse"], std::sqrt(3.0 / 16), 0.01);
  EXPECT_NEAR(json_of("run m.safetensors w.csv")["outputs"][0][0], 0.75, 0.03);
}

}  // namespace
}  // namespace fascicle::test
