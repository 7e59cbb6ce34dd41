// The text of .fis and .fld files.
#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "fascicle/fuzzy.hpp"
#include "formats/data/table_writer.hpp"
#include "tests/formats/scratch.hpp"
#include "tests/support/errors.hpp"

namespace fascicle::test {
namespace {

using Fis = InScratchFolder;
using Fld = InScratchFolder;

const std::string fan_fis = R"([System]
Name='fan'
Type='mamdani'
NumInputs=2
NumOutputs=1
NumRules=2
AndMethod='prod'
OrMethod='probor'
ImpMethod='min'
AggMethod='sum'
DefuzzMethod='mom'

[Input1]
Name='heat'
Range=[0 40]
NumMFs=2
MF1='cold':'zmf',[5 20]
MF2='hot':'trimf',[15 30 40]

[Input2]
Name='damp'
Range=[-1 1]
NumMFs=1
MF1='wet':'gaussmf',[0.5 1]

[Output1]
Name='speed'
Range=[0 100]
NumMFs=1
MF1='fast':'linsmf',[50 100]

[Rules]
1 -1, 1 (0.25) : 1
2 1, 1 (1) : 2
)";

FuzzySystem fan_system() {
  return {{{"heat", 0, 40, {{"cold", "zmf", {5, 20}}, {"hot", "trimf", {15, 30, 40}}}},
           {"damp", -1, 1, {{"wet", "gaussmf", {0.5, 1}}}}},
          {{"speed", 0, 100, {{"fast", "linsmf", {50, 100}}}}},
          {{{1, -1}, {1}, 0.25}, {{2, 1}, {1}, 1, true}},
          "prod",
          "probor",
          "min",
          "sum",
          "mom"};
}

std::string fan_with(std::string_view old_part, std::string_view new_part) {
  return write_file("fan.fis", replaced(fan_fis, old_part, new_part));
}

TEST_F(Fis, OtherSpellingsGiveTheSameSystem) {
  for (const auto& [clean, odd] : std::vector<std::pair<const char*, const char*>>{
           {"[System]\n", "\xEF\xBB\xBF% saved\r\n\r\n # by hand\r\n [system] \r\nVersion=2.0\r\n"},
           {"Type='mamdani'", "\ttype = 'Mamdani' "},
           {"'zmf',[5 20]", " 'ZMF' ,\t[ +5 2e1 0 0 ]"},
           {"[0.5 1]", "[.5, 1.]"},
           {"1 -1, 1 (0.25) : 1", "1.000 -1.000,1.000( 2.5e-001 ):1"},
           {": 2\n", ": 2"}}) {
    std::vector<std::string> remarks;
    EXPECT_EQ(read_fis(fan_with(clean, odd), &remarks), fan_system()) << odd;
    EXPECT_THAT(remarks, testing::IsEmpty());
  }
}

TEST_F(Fis, NamesAreOnlyLabels) {
  EXPECT_EQ(read_fis(fan_with("'cold'", "'#1: [a,b] = \xE9t\xE9'")).inputs[0].sets[0].name,
            "#1: [a,b] = \xC3\xA9t\xC3\xA9");
  EXPECT_EQ(read_fis(fan_with("'damp'", "'\xC5\x9F'")).inputs[1].name, "\xC5\x9F");
  EXPECT_EQ(read_model(fan_with("'damp'", "'heat'")).network.columns, (Columns{{"heat", "heat_2"}, {"speed"}}));
  EXPECT_EQ(read_model(fan_with("'speed'", "''")).network.columns, (Columns{{"heat", "damp"}, {"output1"}}));
}

TEST_F(Fis, WhatIsPassedOverIsRemarkedOn) {
  const auto remark = [](const char* words) { return testing::ElementsAre(testing::HasSubstr(words)); };
  EXPECT_THAT(read_model(fan_with("NumRules=2", "NumRules=99999999999")).remarks, remark("line 6: NumRules"));
  EXPECT_THAT(read_model(fan_with("Name='fan'", "Colour=1")).remarks, remark("line 2: \"Colour\" is ignored"));
  EXPECT_THAT(read_model(fan_with("[Input2]", "[Input1]")).remarks, remark("counts as [Input2]"));
  EXPECT_THAT(read_model(fan_with("2 1, 1", "2 1, -1")).remarks, remark("line 34: a negated output"));
}

TEST_F(Fis, AMistakeIsRefusedWithItsLine) {
  for (const auto& [clean, wrong, line, word] :
       std::vector<std::array<const char*, 4>>{{"[System]", "Engine: fan", "line 1:", "[System]"},
                                               {"'mamdani'", "'hybrid'", "line 3:", "hybrid"},
                                               {"'mamdani'", "'sugeno'", "line 11:", "wtaver"},
                                               {"NumInputs=2", "NumInputs=2000000000", "line 4:", "NumInputs"},
                                               {"NumOutputs=1", "NumOutputs=2", "line 5:", "NumOutputs"},
                                               {"'probor'", "'einstein_sum'", "line 8:", "einstein_sum"},
                                               {"'prod'", "''", "line 33:", "AndMethod"},
                                               {"[Input2]", "[Notes]", "line 20:", "[Input2]"},
                                               {"Range=[0 40]\n", "", "line 13:", "Range"},
                                               {"[-1 1]", "[-pi/4 pi/4]", "line 22:", "-pi/4"},
                                               {"[0 100]", "[100 100]", "line 28:", "Range"},
                                               {"NumMFs=2", "NumMFs=3", "line 16:", "NumMFs"},
                                               {"MF2=", "MF1=", "line 18:", "line 17"},
                                               {"[5 20]", "[5 20 1 0]", "line 17:", "zmf"},
                                               {"[15 30 40]", "[15 40 30]", "line 18:", "trimf"},
                                               {"[15 30 40]", "[15 30 1e300]", "line 18:", "32-bit"},
                                               {"'gaussmf',[0.5 1]", "'constant',[1]", "line 24:", "constant"},
                                               {"'gaussmf',[0.5 1]", "'function',[x*2]", "line 24:", "function"},
                                               {"(0.25)", "(0,25)", "line 33:", "0,25"},
                                               {"(0.25)", "(nan)", "line 33:", "nan"},
                                               {"2 1, 1", "2 1.2, 1", "line 34:", "1.2"},
                                               {"2 1, 1", "2 1, 2", "line 34:", "index 2"},
                                               {"2 1, 1", "2, 1", "line 34:", "each input"},
                                               {": 2", ": 3", "line 34:", "2 for OR"}}) {
    const std::string file = fan_with(clean, wrong);
    EXPECT_THAT([&] { std::ignore = read_model(file); }, fails_saying("fan.fis", line, word)) << wrong;
  }
}

TEST_F(Fis, ADamagedFileIsReadOrRefused) {
  std::mt19937 random(1);
  std::size_t refused = 0;
  for (std::size_t at = 0; at < fan_fis.size(); ++at) {
    for (const std::string& text :
         {fan_fis.substr(0, at), std::string(fan_fis).replace(at, 1, 1, "[]():,'=\n-9 "[random() % 12])}) {
      try {
        EXPECT_EQ(read_model(write_file("fan.fis", text)).network.input_count(), 2);
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), testing::StartsWith("fan.fis"));
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, fan_fis.size());
}

TEST_F(Fis, ASystemSurvivesAsJsonAndSafetensors) {
  const Model model = read_model(write_file("fan.fis", fan_fis), {.resolution = 33, .matlab = true});
  const std::vector<float> inputs{1, 0, 22, 0.5, 100, -9, -INFINITY, 0};
  for (const char* name : {"fan.json", "fan.safetensors"}) {
    write_model(name, model);
    EXPECT_EQ(run_on_cpu(read_model(name), inputs), run_on_cpu(model, inputs)) << name;
    EXPECT_THAT([&] { std::ignore = read_model(name, {.matlab = true}); }, fails_saying("only a .fis file"));
  }
}

Data two_inputs_of(std::string_view text) {
  return DataReader(write_file("rows.fld", text), {.inputs_only = true, .widths = {2, 1}, .columns = {{"a", "b"}}})
      .read();
}

TEST_F(Fld, ColumnsGoByPosition) {
  for (const char* text : {"1 2\n3 4\n", "b a y\n1 2 9\n3 4",
                           "\xEF\xBB\xBF# note\r\n\r\n\t1\t+2 \r\n#\r\n3e0  4 word\r\n", "1 2\r3 4\r"}) {
    EXPECT_THAT(two_inputs_of(text).inputs, testing::ElementsAre(1, 2, 3, 4)) << text;
  }
  EXPECT_THAT(two_inputs_of("nan -inf\n+inf 1e300\n").inputs,
              testing::ElementsAre(testing::IsNan(), -INFINITY, INFINITY, INFINITY));
  EXPECT_THAT(DataReader(write_file("rows.fld", "1 2 3 4\n"), {.widths = {2, 1}}).read().targets,
              testing::ElementsAre(3));
  EXPECT_THAT(DataReader("rows.fld", {.targets = {"1"}}).read().inputs, testing::ElementsAre(2, 3, 4));
}

TEST_F(Fld, AWrongRowIsRefusedWithItsLine) {
  EXPECT_THAT([] { two_inputs_of("0,5 1,5\n1 2\n"); }, fails_saying("line 1", "\"0,5\"", "ambiguous"));
  EXPECT_THAT([] { two_inputs_of("a b\r\n\r\n1 none\r\n"); }, fails_saying("line 3", "column 2", "\"none\""));
  EXPECT_THAT([] { two_inputs_of("1 2\n3\n4 5\n"); }, fails_saying("line 2", "2 inputs"));
  EXPECT_THAT([] { two_inputs_of("a b\n"); }, fails_saying("no rows"));
}

// A row has 7 bytes, so the blocks in which the file is read end at each place in one.
TEST_F(Fld, LinesAreCountedAcrossBlocks) {
  std::string text;
  for (int row = 0; row < 70000; ++row) text += "12 34\r\n";
  EXPECT_THAT([&] { two_inputs_of(text + "5"); }, fails_saying("line 70001:"));
  const std::vector<float> inputs = two_inputs_of(text).inputs;
  EXPECT_EQ(std::ranges::count(inputs, 12), 70000);
  EXPECT_EQ(std::ranges::count(inputs, 34), 70000);
}

TEST_F(Fld, WhatIsWrittenReadsBack) {
  formats::TableWriter table("out.fld", {{"# air speed"}, {"1e3"}});
  table.write(std::vector{0.1F, -NAN, -INFINITY, 7.0F});
  table.commit();
  EXPECT_EQ(read_file("out.fld"), "airspeed _1e3\n0.100000001 nan\n-inf 7\n");
  EXPECT_THAT(two_inputs_of(read_file("out.fld")).inputs, testing::ElementsAre(0.1F, testing::IsNan(), -INFINITY, 7));
}

}  // namespace
}  // namespace fascicle::test
