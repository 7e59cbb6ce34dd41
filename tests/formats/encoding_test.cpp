// Tables as they are found: words, booleans, gaps, dates and identifiers.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <random>
#include <set>

#include "formats/data/cell.hpp"
#include "tests/formats/tables.hpp"
#include "tests/support/errors.hpp"

namespace fascicle::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Encodings = InScratchFolder;

const std::string plots = "size,soil type,fenced,price\n1,clay,True,10\nNA,sand,false,20\n4,,TRUE,30\n9,clay,?,40\n";

std::string table_of(const std::string& header, int rows, const std::function<std::string(int)>& row) {
  std::string text = header.empty() ? "" : header + "\n";
  for (int i = 0; i < rows; ++i) text += row(i) + "\n";
  return text;
}

DataOptions as_model_of(const DataReader& reader, bool inputs_only = true) {
  return {.inputs_only = inputs_only, .widths = reader.info().widths, .columns = reader.info().columns};
}

TEST_F(Encodings, ARowOfTotalsGetsANote) {
  EXPECT_THAT(open("part,size,cost\nA,1,10\nB,2,20\nTOTAL:,,30\n").info().remarks,
              Contains(AllOf(HasSubstr("line 4"), HasSubstr("row of totals"))));
}

TEST_F(Encodings, NumbersWithAUnitAreNoFreeTextButAFewAreCategories) {
  const auto pressures = [](int levels) {
    return table_of("pressure,x,y", 40, [=](int i) { return fmt::format("{}.5 bar,{},1.5", i % levels, i * i); });
  };
  EXPECT_THAT(reading(pressures(40)), fails_saying("line 2", "\"0.5 bar\"", "--ignore"));
  EXPECT_THAT(open(pressures(2)).info().columns.encodings[0].categories, ElementsAre("0.5 bar", "1.5 bar"));
}

TEST_F(Encodings, WordsBecomeIndicatorsAndGapsMedians) {
  DataReader reader = open(plots);
  EXPECT_THAT(reader.info().columns.encodings,
              ElementsAre(Encoding{{}, 4, true}, Encoding{{"clay", "sand"}, 0, true}, Encoding{{}, 1, true}));
  EXPECT_THAT(reader.read().inputs, ElementsAre(1, 0, 1, 0, 0, 1, 0,  //
                                                4, 1, 0, 1, 0, 0, 0,  //
                                                4, 0, 0, 0, 1, 1, 0,  //
                                                9, 0, 1, 0, 0, 1, 1));
  EXPECT_THAT(reader.info().remarks,
              ElementsAre(HasSubstr("\"soil type\" become indicators"), HasSubstr("3 missing values")));
  EXPECT_THAT(open("a,y\n1,2\n3,4\n").info().columns.encodings, IsEmpty());
}

TEST_F(Encodings, AModelEncodesNewRowsAndTellsOfSurprises) {
  const DataOptions model = as_model_of(open("n,soil,y\n1,clay,1\n2,sand,2\n7,clay,3\n"));
  DataReader reader = open("note,SOIL,n\nx,Sand,5\nx,peat,\nx,,1\nx,moss,1\n", model);
  EXPECT_THAT(reader.read().inputs, ElementsAre(5, 0, 1, 2, 0, 0, 1, 0, 0, 1, 0, 0));
  EXPECT_THAT(reader.info().remarks,
              ElementsAre(AllOf(HasSubstr("line 3"), HasSubstr("the median, 2")),
                          AllOf(HasSubstr("\"peat\""), HasSubstr("2 such cells")), HasSubstr("line 4")));
  EXPECT_THAT(open("3,\n", model).read().inputs, ElementsAre(3, 0, 0));
  EXPECT_THAT(open("NA,clay\n", model).read().inputs, ElementsAre(2, 1, 0));
  EXPECT_THAT(reading("n\n1\n", model), fails_saying("no column \"soil\""));
  EXPECT_THAT(reading("n,soil\nmany,clay\n", model), fails_saying("line 2", "\"many\""));
  EXPECT_THAT(reading("1,?\n", {.inputs_only = true, .widths = {2, 1}}),
              fails_saying("column 2", "\"?\"", "no median"));
}

// The expected samples are built from the values that the cells were written from, with no parsing.
TEST_F(Encodings, RandomTablesMatchTheirValuesHoweverTheyAreSaved) {
  const std::vector<std::string> words{"ash", "black oak", "cedar", "Douglas fir", "érable"};
  const std::vector<std::string> gaps{"", "NA", "N/A", "NaN", "null", "?", "nan"};
  for (unsigned seed = 0; seed < 48; ++seed) {
    std::mt19937 random(seed);
    const std::size_t rows = 30 + random() % 20;
    const char separator = ",;\t|"[seed % 4];
    const bool header = seed / 4 % 2 == 0;
    std::vector<std::string> lines(rows + 1);
    std::vector<std::vector<float>> expected(rows);
    Frame frame;
    for (std::size_t column = 0, columns = 2 + random() % 4; column < columns; ++column) {
      const bool of_words = column > 0 && random() % 2 == 0;
      const bool with_gaps = random() % 2 == 0;
      std::vector<float> values(rows);
      std::vector<float> sorted;
      for (std::size_t row = 0; row < rows; ++row) {
        values[row] = of_words ? float(random() % words.size()) : float(int(random() % 400) - 200) / 4;
        if (with_gaps && random() % 5 == 0) values[row] = NAN;
        if (!std::isnan(values[row])) sorted.push_back(values[row]);
      }
      std::ranges::sort(sorted);
      const float median = (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
      lines[0] += fmt::format("kind {}{}", char('a' + column), separator);
      for (std::size_t row = 0; row < rows; ++row) {
        const float value = values[row];
        std::string cell = gaps[random() % gaps.size()];
        if (!std::isnan(value)) cell = of_words ? words[std::size_t(value)] : fmt::to_string(value);
        if (separator == ';') std::ranges::replace(cell, '.', ',');
        lines[row + 1] += cell + separator;
        if (!of_words) expected[row].push_back(std::isnan(value) ? median : value);
        for (const float level : of_words ? std::set(sorted.begin(), sorted.end()) : std::set<float>()) {
          expected[row].push_back(level == value ? 1 : 0);
        }
        if (sorted.size() < rows) expected[row].push_back(std::isnan(value) ? 1 : 0);
      }
      frame.columns.push_back({"", values, of_words ? words : std::vector<std::string>()});
    }
    const std::string text =
        table_of(header ? lines[0] + "y" : "", int(rows), [&](int i) { return lines[i + 1] + fmt::to_string(i); });
    SCOPED_TRACE(text);
    std::vector<float> flat;
    for (const std::vector<float>& row : expected) flat.insert(flat.end(), row.begin(), row.end());
    DataReader reader = open(text);
    EXPECT_EQ(reader.read().inputs, flat);
    EXPECT_EQ(DataReader(frame, {.inputs_only = true}).read().inputs, flat);

    Network network = mlp({reader.info().widths.inputs, 1});
    network.columns = reader.info().columns;
    const char* const file = seed % 3 == 0 ? "m.json" : "m.safetensors";
    write_model(file, {network});
    DataReader again = open(text, {.widths = reader.info().widths, .columns = read_model(file).network.columns});
    std::vector<float> pieces;
    for (Data some = again.read(7); some.rows() > 0; some = again.read(7)) {
      pieces.insert(pieces.end(), some.inputs.begin(), some.inputs.end());
    }
    EXPECT_EQ(pieces, flat);
  }
}

TEST_F(Encodings, RowsWithNoTargetAreLeftOut) {
  DataReader classes = open("x,y\n1,NA\n2,pass\n3,\n4,fail\n");
  EXPECT_THAT(classes.info().columns.classes, ElementsAre("fail", "pass"));
  EXPECT_THAT(classes.read().inputs, ElementsAre(2, 4));
  EXPECT_THAT(classes.info().remarks, Contains(AllOf(HasSubstr("line 2"), HasSubstr("2 rows with no target"))));
  EXPECT_THAT(open("1,?\n2,0.5\n3,nan\n", {.widths = {1, 1}}).read().targets, ElementsAre(0.5));
  EXPECT_THAT(open("1,NA\n", {.columns = {.classes = {"EU", "NA"}}}).read().targets, ElementsAre(0, 1));
  EXPECT_THAT(reading("x,y\n1,\n2,NA\n"), fails_saying("every other row", "--target"));
}

TEST_F(Encodings, AGapInASeriesKeepsItsPlace) {
  DataReader reader =
      open("day,v\n2031-01-01,1\n2031-01-02,2\n2031-01-03,\n2031-01-04,6\n2031-01-05,7\n", {.columns = {.lags = 2}});
  const Data data = reader.read();
  EXPECT_THAT(data.inputs, ElementsAre(2, 0, 4, 1, 4, 1, 6, 0));
  EXPECT_THAT(data.targets, ElementsAre(6, 7));
  EXPECT_THAT(reader.info().latest, ElementsAre(2));
}

TEST_F(Encodings, DatesAreKnownInManySpellings) {
  for (const char* date : {"2031-01", "2031-01-05", "2031/1/5", "5/1/2031", "05.01.31", "1/5/31 9:30", "5 Jan 2031",
                           "January 5th, 2031", "JAN-31", "Mon, 5 Jan 2031 10:00:00 GMT", "2031-01-05T10:00:00+01:00",
                           "2031Q1", "Q1 2031", "2031-W05", "5. März 2031", "10:30", "9:30 PM"}) {
    EXPECT_TRUE(formats::is_date(date)) << date;
    DataReader reader = open(fmt::format("when,x,y\n\"{0}\",1,2\n\"{0}\",3,4\n", date));
    EXPECT_THAT(reader.info().columns.inputs, ElementsAre("x")) << date;
    EXPECT_THAT(reader.info().remarks, ElementsAre(HasSubstr("\"when\" holds dates"))) << date;
  }
  for (const char* word :
       {"may", "Monday", "40-49", "0-2", "1.2.3", "16:9", "A11", "7th-8th", "2000-2999", "Q1", "M"}) {
    EXPECT_FALSE(formats::is_date(word)) << word;
  }
  EXPECT_THAT(open("x,y,when\n1,2,2031-01\n3,4,2031-02\n").read().targets, ElementsAre(2, 4));
  EXPECT_THAT(open("sale date,x,y\n20310105,1,2\n20310106,3,4\n").read().inputs, ElementsAre(1, 3));
}

TEST_F(Encodings, IndexesAndIdentifiersAreLeftOut) {
  const auto with_first = [](const std::string& name, const std::function<std::string(int)>& cell) {
    return table_of(name == "none" ? "" : name + ",x,y", 30,
                    [&](int i) { return fmt::format("{},{},{}", cell(i), i % 7, i % 3); });
  };
  const auto counter = [](int i) { return fmt::to_string(i + 1); };
  const auto scattered = [](int i) { return fmt::to_string(i * 37 % 101); };
  for (const std::string& text : {with_first("", counter), with_first("none", counter), with_first("Person", counter),
                                  with_first("Unnamed: 0", scattered), with_first("CustomerID", scattered),
                                  with_first("name", [](int i) { return fmt::format("C{:04}", i); }),
                                  with_first("blank", [](int) { return ""; })}) {
    DataReader reader = open(text);
    EXPECT_EQ(reader.info().widths.inputs, 1) << text;
    EXPECT_THAT(reader.info().remarks, Contains(HasSubstr("left out"))) << text;
    EXPECT_EQ(open(text, as_model_of(reader, false)).read().inputs, reader.read().inputs) << text;
  }
  for (const std::string& text : {with_first("t", counter), with_first("age", counter), with_first("paid", scattered),
                                  with_first("store_id", [](int i) { return fmt::to_string(i % 4); })}) {
    EXPECT_EQ(open(text).info().widths.inputs, 2) << text;
  }
  for (const std::size_t inputs : {1, 2}) {
    EXPECT_EQ(open(with_first("id", counter), {.widths = {inputs, 1}, .learn_encoding = true}).info().widths.inputs,
              inputs);
  }
}

TEST_F(Encodings, FreeTextIsLeftOutAndRareCategoriesSetNoIndicator) {
  DataReader text =
      open(table_of("x,remark,y", 12000, [](int i) { return fmt::format("{},\"well, no. {}\",{}", i % 5, i, i % 3); }));
  EXPECT_THAT(text.info().columns.inputs, ElementsAre("x"));
  EXPECT_THAT(text.info().remarks, ElementsAre(AllOf(HasSubstr("\"remark\""), HasSubstr("free text"))));
  EXPECT_THAT(reading(table_of("remark,y", 30, [](int i) { return fmt::format("no. {0},{0}", i); })),
              fails_saying("free text", "no inputs"));

  DataReader towns =
      open(table_of("town,y", 1000, [](int i) { return fmt::format("t{},{}", i < 900 ? i % 100 : i, i); }));
  EXPECT_EQ(towns.info().widths.inputs, 100);
  EXPECT_EQ(std::ranges::count(towns.read().inputs, 1), 900);
  EXPECT_THAT(towns.info().remarks, Contains(HasSubstr("100 cells set none")));
}

TEST_F(Encodings, AStrayWordIsAnErrorButLevelsMayMixWithWords) {
  const std::string stray =
      table_of("x,y", 100, [](int i) { return i == 70 ? "4O,1" : fmt::format("{},{}", i % 4, i); });
  EXPECT_THAT(reading(stray), fails_saying("line 72, column \"x\"", "\"4O\"", "--categories"));
  EXPECT_EQ(open(stray, {.categories = {"x"}}).info().widths.inputs, 5);
  EXPECT_THAT(reading(table_of("x,y", 99, [](int i) { return i % 3 > 0 ? "-,1" : fmt::format("{}.5,2", i); })),
              fails_saying("\"-\""));
  EXPECT_THAT(reading("x,y\n$5,1\n$7,2\n$5,3\n"), fails_saying("line 2", "\"$5\""));

  DataReader levels = open("doors,y\n2,1\n4.0,2\n5more,3\n5more,4\n4,5\n5more,6\n");
  EXPECT_THAT(levels.info().columns.encodings.at(0).categories, ElementsAre("2", "4", "5more"));
  EXPECT_THAT(open("doors\n4.00\n", as_model_of(levels)).read().inputs, ElementsAre(0, 1, 0));
  EXPECT_THAT(open("code,y\n900000001,1\n900000002,2\n", {.categories = {"1"}}).read().inputs, ElementsAre(1, 0, 0, 1));
}

TEST_F(Encodings, ACategoryIsOneInAnyLetterCase) {
  DataReader reader = open("a,y\nOak,1\noak,2\noak,3\nÄSH,4\näsh,5\nÄSH,6\n");
  EXPECT_THAT(reader.info().columns.encodings.at(0).categories, ElementsAre("oak", "ÄSH"));
  EXPECT_THAT(reader.read().inputs, ElementsAre(1, 0, 1, 0, 1, 0, 0, 1, 0, 1, 0, 1));
  EXPECT_THAT(reader.info().remarks, Contains(HasSubstr("letter case")));
  EXPECT_THAT(open("a,y\ngr\xFCn,1\ngr\xFCn,2\n").info().columns.encodings.at(0).categories, ElementsAre("grün"));
}

TEST_F(Encodings, ATableOfOnlyWordsMayHaveAHeaderOrNone) {
  const std::string rows = "red,wide,yes\nred,thin,no\nblue sky,wide,yes\nblue sky,thin,no\n";
  EXPECT_EQ(open("colour,shape,edible\n" + rows).read().rows(), 4);
  DataReader bare = open(rows);
  EXPECT_EQ(bare.read().rows(), 4);
  EXPECT_THAT(open("blue sky,wide\n", as_model_of(bare)).read().inputs, ElementsAre(1, 0, 0, 1));
  EXPECT_THAT(open("land,2019,2020\nA,1,2\nA,3,4\n").info().remarks, Contains(HasSubstr("--header")));
}

TEST_F(Encodings, AGivenSizeMustFitTheEncoding) {
  EXPECT_EQ(open(plots, {.widths = {7, 1}, .learn_encoding = true}).read().rows(), 4);
  EXPECT_THAT(reading(plots, {.widths = {3, 1}, .learn_encoding = true}), fails_saying("make 7 inputs", "or _"));
  EXPECT_THAT(reading(plots, {.widths = {3, 1}}), fails_saying("line 2", "\"clay\""));
  EXPECT_THAT(reading(plots, {.widths = {6, 1}, .columns = open(plots).info().columns}),
              fails_saying("make 7 inputs", "has 6"));
}

TEST_F(Encodings, ALongTableOfNumbersIsStreamedUnlessAllRowsAreToCount) {
  constexpr std::size_t rows = 500'002;
  Frame frame{{{"x", std::vector<float>(rows, 3)}, {"y", std::vector<float>(rows, 1)}}};
  frame.columns[0].numbers.back() = NAN;
  EXPECT_EQ(DataReader(frame).info().widths.inputs, 1);
  EXPECT_EQ(DataReader(frame, {.learn_encoding = true}).info().widths.inputs, 2);
}

TEST_F(Encodings, AFrameIsChecked) {
  const auto of = [](const Frame& frame) { return [=] { std::ignore = DataReader(frame).read(); }; };
  EXPECT_THAT(DataReader(Frame{{{"a", {}, {" x", "y", "x"}}, {"t", {1, 2, 3}}}}).read().inputs,
              ElementsAre(1, 0, 0, 1, 1, 0));
  EXPECT_THAT(of({{{"a", {1, 2}}, {"b", {1}}}}), fails_saying("\"b\" has 1 row"));
  EXPECT_THAT(of({{{"a", {2}, {"x", "y"}}, {"b", {1}}}}), fails_saying("no index"));
  EXPECT_THAT(of({{{"a", {1, INFINITY}}, {"b", {1, 2}}}}), fails_saying("row 2, column \"a\"", "inf"));
  EXPECT_THAT(of({}), fails_saying("no columns"));
}

TEST_F(Encodings, TargetsMayHaveAFileOfTheirOwn) {
  const std::string inputs = "a,b\n1,2\n3,4\n5,6\n";
  DataReader reader = open(inputs, {.target_file = write_file("y.csv", "kind\ncat\nNA\ndog\n")});
  EXPECT_EQ(reader.info().columns, (Columns{{"a", "b"}, {"kind"}, {"cat", "dog"}}));
  EXPECT_THAT(reader.read().inputs, ElementsAre(1, 2, 5, 6));
  write_file("y.csv", "7,8\n9,10\n11,12\n");
  EXPECT_THAT(open(inputs, {.targets = {"2"}, .target_file = "y.csv"}).read().targets, ElementsAre(8, 10, 12));
  EXPECT_THAT(reading("1\n2\n", {.target_file = "y.csv"}), fails_saying("t.csv: has 2 rows", "y.csv has more"));
  EXPECT_THAT(reading("1\n2\n3\n4\n", {.target_file = "y.csv"}), fails_saying("y.csv: has 3 rows"));
}

TEST_F(Encodings, ScalingLeavesIndicatorsAlone) {
  DataReader reader = open(plots);
  Network network = mlp({7, 1});
  network.columns = reader.info().columns;
  fit_scaling(network, reader.read(), Scaling::standard);
  EXPECT_EQ(network.input_scaling[0].centre, 4.5);
  for (const int indicator : {1, 2, 3, 4, 6}) EXPECT_EQ(network.input_scaling[indicator], Scale{});
}

}  // namespace
}  // namespace fascicle::test
