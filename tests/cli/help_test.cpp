// What a newcomer reads: --help, and the errors after the usual mistakes.
#include <fmt/format.h>

#include <sstream>

#include "tests/cli/program.hpp"
#include "tests/cli/small_files.hpp"
#include "tests/formats/scratch.hpp"

namespace fascicle::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class Help : public InScratchFolder {
 protected:
  Help() { write_example_files(); }

  /// The entries under the headings that begin so, each as one line. Two blanks part a term from its meaning.
  static std::vector<std::string> entries(const std::string& help, const std::string& heading = "") {
    std::vector<std::string> found;
    std::istringstream lines(help);
    bool wanted = false;
    for (std::string line; std::getline(lines, line);) {
      EXPECT_LE(line.size(), 100) << line;
      const std::size_t indent = line.find_first_not_of(' ');
      if (indent == 0) wanted = line.starts_with(heading);
      if (!wanted || line.empty() || indent == 0) continue;
      (indent == 2 ? found.emplace_back() : found.back() += "  ") += line.substr(indent);
    }
    return found;
  }

  static std::vector<std::string> commands() {
    std::vector<std::string> names = entries(succeed("--help").out, "Commands");
    for (std::string& name : names) name.resize(name.find(' '));
    return names;
  }
};

TEST_F(Help, EveryExampleWorks) {
  EXPECT_EQ(commands().size(), 13);
  // The first example makes the model that the others read.
  std::vector<std::string> examples = entries(succeed("--help").out, "Example");
  for (const std::string& command : commands()) {
    examples.push_back(entries(succeed(command + " --help").out, "Example").at(0));
    EXPECT_THAT(examples.back(), testing::StartsWith("fascicle " + command));
  }
  for (const std::string& example : examples)
    EXPECT_THAT(attempt(replaced(example, "fascicle ", "")), ends_with_status(0)) << example;
}

TEST_F(Help, EveryOptionHasAMeaningAndADefault) {
  for (const std::string& command : commands()) {
    const std::string help = succeed(command + " --help").out;
    EXPECT_EQ(succeed("help " + command).out, help);
    for (const std::string& entry : entries(help)) {
      if (!entry.starts_with('-')) continue;
      EXPECT_THAT(entry, ContainsRegex("  [a-z]")) << command;
      const std::string term = entry.substr(0, entry.find("  "));
      const bool is_flag = term[term.rfind(' ') + 1] == '-';
      if (!is_flag && !term.ends_with("FILE") && !term.ends_with("FOLDER")) {
        EXPECT_THAT(entry, testing::EndsWith("]")) << command;
      }
    }
  }
}

TEST_F(Help, AMistakeIsNamedWithWhatWouldWork) {
  const std::string train = "train mlp:_,_ flowers.csv -o m.json --epochs 1 ";
  for (const auto& [words, message] : std::vector<std::array<std::string, 2>>{
           {"trian mlp:2,1", R"(a command, not "trian": devices, plan)"},
           {"train mlp:_,_ flowers.csv --output m.json", R"(no option "--output")"},
           {"train mlp:_,_ flowers.csv", "-o is required; the form is fascicle train MODEL [DATA] -o FILE"},
           {"convert mlp:2,1 -o m.json", "the form is fascicle convert MODEL FILE"},
           {"convert mlp:2,1 ''", "FILE takes a name"},
           {"run mlp:2,1 new.csv --output out.csv", R"("input", "output"; a file to write follows -o)"},
           {"run mlp:2,1 new.csv --pick -1", "best, mean, all or an index from 0 to 0"},
           {"run mlp:2,1 new.csv --patch 3x3", "new.csv is none"},
           {"run mlp:2,1 absent.csv --device cuda:first", "cuda[:N]"},
           {"test mlp:2,3 flowers.csv -o - --json", "cannot share standard output"},
           {train + "new.csv", R"("new.csv" is a word too many)"},
           {train + "--instance 5", "the nearest is --instances"},
           {train + "--epochs 2", "--epochs is given more than once"},
           {train + "--split", "--split needs a value"},
           {train + "--report --json", "--report needs a value"},
           {train + "--split 80,20", "as in 80/20"},
           {train + "--init -1...1", "as in -0.5..0.5"},
           {train + "--trainer adam --rate 0,01", "such as 0.5"},
           {train + "--first-step 1e-300..1e38", "one side of 0"},
           {train + "--activation relu:slop=2", "it takes slope"},
       }) {
    EXPECT_THAT(attempt(words), ends_with_status(2, message)) << words;
  }
  for (const auto& [words, warning] : std::vector<std::array<std::string, 2>>{
           {train + "--particles 5", "does nothing for rprop"},
           {train + "--first-step 0.1..1", "give --instances"},
           {train + "--split-order file", "without --split"},
           {"run mlp:2,1 new.csv -o out.xlsx", "out.xlsx gets CSV"},
           {"plan mlp:2,1 --dot plan.png", "plan.png gets the text"},
       }) {
    EXPECT_THAT(attempt(words), ends_with_status(0, "warning: ", warning)) << words;
  }
}

}  // namespace
}  // namespace fascicle::test
