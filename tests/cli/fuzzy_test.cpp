// The commands on a fuzzy system.
#include "tests/cli/program.hpp"
#include "tests/formats/scratch.hpp"

namespace fascicle::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

// The output's set is the line y / 4, scaled by x. Over the points 1 and 3 its centroid is 2.5; over 0 and 4 it is 4.
class FuzzyCommands : public InScratchFolder {
 protected:
  FuzzyCommands() {
    write_file("s.fis",
               "[System]\nType='mamdani'\nNumInputs=2\nNumOutputs=1\nNumRules=2\nImpMethod='prod'\nAggMethod='max'\n"
               "DefuzzMethod='centroid'\n"
               "[Input1]\nName='x<1>'\nRange=[-1 1]\nNumMFs=1\nMF1='=up&':'linsmf',[0 1]\n"
               "[Input2]\nName='idle'\nRange=[0 1]\nNumMFs=0\n"
               "[Output1]\nName='the y'\nRange=[0 4]\nNumMFs=1\nMF1='high':'linsmf',[0 4]\n"
               "[Rules]\n1 0, 1 (1) : 1\n");
    write_file("rows.fld", "first second\n0.5 7\n-1 nan\n");
  }
};

TEST_F(FuzzyCommands, RunTakesAResolutionAndMatlabsPoints) {
  const Outcome outcome = succeed("run s.fis rows.fld --resolution 2");
  EXPECT_EQ(outcome.out, "the y\n2.5\nnan\n");
  EXPECT_THAT(outcome.err, HasSubstr("NumRules"));
  EXPECT_EQ(succeed("run s.fis - --format fld --resolution 2 --matlab < rows.fld").out, "the y\n4\n2\n");
  write_file("rows.csv", "idle,x<1>\n0,1\n");
  EXPECT_EQ(succeed("run s.fis rows.csv --resolution 2").out, "the y\n2.5\n");
  EXPECT_THAT(attempt("run s.fis rows.fld --resolution 0"), ends_with_status(2, "--resolution"));
  EXPECT_THAT(attempt("run mlp:2,1 rows.fld --matlab"), ends_with_status(2, ".fis"));
}

TEST_F(FuzzyCommands, AWrittenFldHoldsTheInputsToo) {
  succeed("run s.fis rows.fld --resolution 2 -o out.fld");
  EXPECT_EQ(read_file("out.fld"), "x1 idle they\n0.5 7 2.5\n-1 nan nan\n");
  EXPECT_EQ(json_of("test s.fis out.fld --resolution 2")["mse"], 0);
  EXPECT_EQ(json_of("test s.fis out.fld --resolution 2 --matlab")["mse"], json());
}

TEST_F(FuzzyCommands, AConvertedSystemKeepsItsResolution) {
  succeed("convert s.fis s.json --resolution 2");
  EXPECT_EQ(succeed("run s.json rows.fld").out, "the y\n2.5\nnan\n");
  EXPECT_EQ(json_of("plan s.fis")["neurons"], json_of("plan s.json")["neurons"].get<int>() + 98);
}

TEST_F(FuzzyCommands, TheReportDrawsTheSetsAndTheSurface) {
  succeed("run s.fis rows.fld --resolution 2 --report r");
  EXPECT_THAT(read_file("r/input1.csv"),
              testing::AllOf(testing::StartsWith("x<1>,'=up&\n-1,0\n"), HasSubstr("\n0.5,0.5\n")));
  EXPECT_THAT(read_file("r/input1.svg"), HasSubstr(">=up&#38;<"));
  EXPECT_THAT(read_file("r/output1.svg"), HasSubstr(">high<"));
  EXPECT_THAT(read_file("r/surface.csv"), testing::AllOf(HasSubstr("\n-1,0,nan\n"), testing::EndsWith("\n1,1,2.5\n")));
  EXPECT_THAT(read_file("r/surface1.svg"), testing::AllOf(HasSubstr(">x&#60;1&#62;<"), testing::Not(HasSubstr("nan"))));
}

}  // namespace
}  // namespace fascicle::test
