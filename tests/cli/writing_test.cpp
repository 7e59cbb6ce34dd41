// Full disks, closed pipes and kills lose nothing, and outputs may be links, pipes and devices.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <fstream>
#include <functional>
#include <future>
#include <map>
#include <thread>

#include "tests/cli/program.hpp"
#include "tests/cli/small_files.hpp"
#include "tests/formats/scratch.hpp"

namespace fascicle::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::StartsWith;

class Writing : public InScratchFolder {
 protected:
  Writing() {
    write_example_files();
    mkfifo("pipe", 0600);
    succeed("train mlp:_,40,_ flowers.csv -o m.safetensors --epochs 1");
  }

  static std::map<std::string, std::string> all_files() {
    std::map<std::string, std::string> files;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(".")) {
      // A benchmark's times differ from run to run.
      if (entry.is_regular_file()) files[entry.path()] = entry.path().filename() == "bench.csv" ? "" : read_file(entry);
    }
    return files;
  }

  /// Every file of every command, each in the folder out/. All are over 512 bytes, or have such a one among them.
  static std::vector<std::string> writers(const std::string& epochs) {
    const std::string train = "train mlp:_,40,_ flowers.csv --epochs " + epochs;
    const std::string digits = "digits mnist --epochs " + epochs;
    const std::string jobs = "jobs cluster.swf.gz --instances 1 --epochs " + epochs;
    return {"plan mlp:1,2,3,4,5,6 --dot out/plan.dot",
            "run m.safetensors flowers.csv -o out/outputs.csv",
            "run m.safetensors flowers.csv -o out/outputs.npy",
            "run m.safetensors flowers.csv -o /dev/null --report out/run",
            "test m.safetensors flowers.csv -o out/rows.csv.gz",
            "convert m.safetensors out/m.net",
            "faults m.safetensors flowers.csv -o out/faults.csv",
            "faults m.safetensors flowers.csv --report out/faults",
            "bench mlp:2,1 --instances 1 --device cpu --report out/bench",
            train + " -o out/m.json",
            train + " -o null.json --checkpoint out/c.safetensors",
            "train mlp:_,_ flowers.csv -o null.safetensors --report out/train --epochs " + epochs,
            digits + " -o out/digits.safetensors",
            digits + " --report out/digits",
            jobs + " -o out/jobs.safetensors",
            jobs + " --predictions out/predictions.csv",
            jobs + " --write-features out/features.csv",
            jobs + " --report out/jobs"};
  }

  static void wait_until(const std::function<bool()>& done) {
    for (int waits = 0; !done() && waits < 20'000; ++waits) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

  static std::string after(const std::string& words) { return fmt::format(R"(sh -c '{}; exec "$0" "$@"')", words); }

  const std::string endless = "2000000000";
  const std::string training = "train mlp:_,4,_ flowers.csv --device cpu --instances 3 ";
  const std::string closed_pipe = "3<>pipe 4>pipe 3<&- ";  // descriptor 4 has no reader
};

TEST_F(Writing, AFullDiskLeavesEveryEarlierFile) {
  fs::create_directory("out");
  for (const char* name : {"null.json", "null.safetensors"}) fs::create_symlink("/dev/null", name);
  for (const std::string& words : writers("1")) {
    succeed(words);
    const auto earlier = all_files();
    EXPECT_THAT(Process(words + " --quiet", after("ulimit -f 1")).wait(), ends_with_status(1, "fascicle: out/"))
        << words;
    EXPECT_TRUE(all_files() == earlier) << words;
  }
}

TEST_F(Writing, AFolderThatTakesNoFileIsFoundBeforeTraining) {
  write_file("out", "");
  for (const std::string& words : writers(endless))
    EXPECT_THAT(attempt(words), ends_with_status(1, "fascicle: out/", "Not a directory")) << words;
}

TEST_F(Writing, AReadOnlyFolderIsFoundBeforeTraining) {
  const std::string plain_user = geteuid() == 0 ? "setpriv --bounding-set -dac_override" : "";
  fs::create_directory("out");
  fs::permissions("out", fs::perms::owner_read | fs::perms::owner_exec);
  if (std::system((plain_user + " test ! -w out").c_str()) != 0) GTEST_SKIP() << "no folder is read-only for root here";
  for (const char* files : {"-o out/m.json", "-o m.json --checkpoint out/c.safetensors", "-o m.json --report out"}) {
    EXPECT_THAT(Process(fmt::format("{}{} --epochs {}", training, files, endless), plain_user).wait(),
                ends_with_status(1, "fascicle: out", "Permission denied"));
  }
}

TEST_F(Writing, AFullDiskIsFoundBeforeTraining) {
  for (const std::string& words : writers(endless)) {
    // Standard error must be no file either.
    const Outcome outcome = Process(words + " 2>/dev/null", after("mkdir -p out; ulimit -f 0")).wait();
    EXPECT_EQ(outcome.status, 1) << words;
  }
}

TEST_F(Writing, TooLittleRoomForAllInstancesIsFoundBeforeTraining) {
  const std::string words = "train mlp:_,4,_ flowers.csv --instances 1000 -o m.safetensors --epochs " + endless;
  EXPECT_THAT(Process(words, after("ulimit -f 20")).wait(), ends_with_status(1, "needs at least 108000 bytes"));
}

TEST_F(Writing, AModelThatCannotBeSavedGoesElsewhere) {
  fs::create_symlink("/dev/full", "full.safetensors");
  for (const std::string& words : {training + "--epochs 5", std::string("digits mnist --epochs 1"),
                                   std::string("jobs cluster.swf.gz --epochs 1")}) {
    succeed(words + " -o whole.safetensors");
    const Outcome outcome = attempt(words + " -o full.safetensors");
    ASSERT_THAT(outcome, ends_with_status(1, "full.safetensors: cannot be written: No space", "fascicle-rescued-"));
    const std::string rest = outcome.err.substr(outcome.err.find("fascicle-rescued-"));
    EXPECT_TRUE(read_file(rest.substr(0, rest.find(' '))) == read_file("whole.safetensors")) << words;
  }
}

TEST_F(Writing, TrainingOutlivesItsCheckpointAndItsTerminal) {
  fs::create_directory("kept");
  const Process process(training + "-o new.safetensors --checkpoint kept/c.safetensors --epochs " + endless,
                        "env --default-signal=HUP");
  wait_until([] { return fs::exists("kept/c.safetensors") && read_model("kept/c.safetensors").training->epochs > 0; });
  fs::rename("kept", "moved");
  wait_until([] { return read_file(".err").find("training goes on") != std::string::npos; });
  process.signal(SIGHUP);
  const Outcome outcome = process.wait();
  EXPECT_THAT(outcome, ends_with_status(1, "warning: kept/c.safetensors: cannot be written", "the model was saved"));
  EXPECT_THAT(outcome.out, HasSubstr("interrupted"));
  EXPECT_EQ(read_model("new.safetensors").instances, 3);
}

TEST_F(Writing, StandardOutputThatFailsIsAnErrorOnceTheFilesAreWritten) {
  for (const auto& [redirection, reason] : {std::pair<std::string, std::string>(">/dev/full", "No space"),
                                            {closed_pipe + ">&4", "Broken pipe"},
                                            {">&-", "Bad file descriptor"}}) {
    fs::remove_all("out");
    fs::create_directory("out");
    for (const char* words :
         {"--help", "train --help", "plan m.safetensors --dot out/plan.dot", "run m.safetensors flowers.csv",
          "run m.safetensors flowers.csv --json", "test m.safetensors flowers.csv -o out/rows.csv",
          "train m.safetensors flowers.csv --epochs 1 -o out/m.json", "convert m.safetensors out/m.net --json",
          "faults m.safetensors flowers.csv --each link --json -o out/faults.csv",
          "digits mnist --epochs 1 -o out/digits.safetensors", "jobs cluster.swf.gz --epochs 1 -o out/jobs.json",
          "bench mlp:2,1 --instances 1 --device cpu"}) {
      EXPECT_THAT(attempt(fmt::format("{} {}", words, redirection)),
                  ends_with_status(1, "fascicle: standard output: cannot be written: " + reason))
          << words;
    }
    EXPECT_EQ(std::distance(fs::directory_iterator("out"), {}), 7);
  }
}

TEST_F(Writing, NotesThatNobodyReadsStopNothing) {
  succeed(training + "--epochs 1 -o heard.json");
  for (const std::string& redirection : {std::string("2>/dev/full"), closed_pipe + "2>&4", std::string("2>&-")}) {
    fs::remove("unheard.json");
    EXPECT_EQ(attempt(training + "--epochs 1 -o unheard.json " + redirection).status, 0) << redirection;
    EXPECT_EQ(read_file("unheard.json"), read_file("heard.json"));
  }
}

TEST_F(Writing, AKillLeavesTheEarlierFileAndNoDraft) {
  const int nameless = open(".", O_WRONLY | O_TMPFILE, 0600);
  if (nameless < 0) GTEST_SKIP() << "a draft needs a name on this file system";
  close(nameless);
  write_file("out.csv", "earlier");
  const auto earlier = all_files();
  const Process process("run mlp:64,1 - -o out.csv --device cpu <pipe");
  std::ofstream rows("pipe");
  const std::string row = fmt::format("{}\n", fmt::join(std::vector(64, 1), ","));
  for (int i = 0; i < 70'000; ++i) rows << row;  // more than it reads at a time, so it has begun to write
  rows.flush();
  process.signal(SIGKILL);
  EXPECT_EQ(process.wait().status, 128 + SIGKILL);
  EXPECT_TRUE(all_files() == earlier);
}

TEST_F(Writing, AnOutputMayBeALinkAPipeOrStandardOutput) {
  const std::string run = "run m.safetensors new.csv ";
  const std::string outputs = succeed(run).out;
  fs::create_symlink("mnist/later.csv", "link.csv");
  succeed(run + "-o link.csv");
  EXPECT_EQ(read_file("mnist/later.csv"), outputs);

  write_file("log", "earlier\n");
  succeed(run + "-o /dev/stdout >>log");
  succeed(run + "-o /dev/fd/3 3>>log");
  EXPECT_EQ(read_file("log"), "earlier\n" + outputs + outputs);

  succeed(training + "--epochs 3 -o plain.json");
  fs::create_symlink("pipe", "pipe.json");
  auto received = std::async(std::launch::async, [] { return read_file("pipe"); });
  EXPECT_EQ(Process(training + "--epochs 3 -o pipe.json", "timeout 20").wait().status, 0);
  close(open("pipe", O_WRONLY | O_NONBLOCK));  // ends the wait, should the program never have opened it
  EXPECT_EQ(received.get(), read_file("plain.json"));
}

TEST_F(Writing, NoInputIsWrittenOver) {
  fs::create_symlink("flowers.csv", "link.csv");
  write_file("damage.txt", "remove n3\n");
  const auto earlier = all_files();
  for (const char* words :
       {"run m.safetensors flowers.csv -o link.csv", "run m.safetensors - -o flowers.csv <flowers.csv",
        "run m.safetensors flowers.csv >>flowers.csv", "plan m.safetensors --faults damage.txt --dot damage.txt",
        "test m.safetensors link.csv -o mnist/../flowers.csv", "faults m.safetensors flowers.csv -o m.safetensors",
        "train m.safetensors flowers.csv -o new.json --checkpoint m.safetensors",
        "train m.safetensors flowers.csv -o c.safetensors --checkpoint ./c.safetensors",
        "jobs cluster.swf.gz --predictions cluster.swf.gz"}) {
    EXPECT_THAT(attempt(words), ends_with_status(2, "would overwrite")) << words;
  }
  EXPECT_TRUE(all_files() == earlier);

  fs::copy("flowers.csv", "curves.csv");
  EXPECT_THAT(attempt("train m.safetensors curves.csv -o m.safetensors --epochs 1 --report ."),
              ends_with_status(0, "curves.csv is DATA"));
  EXPECT_EQ(read_file("curves.csv"), read_file("flowers.csv"));
  EXPECT_THAT(read_file("report-curves.csv"), StartsWith("epoch,"));
}

TEST_F(Writing, NamesStayTextInAReport) {
  write_file("odd.csv", "x,kind\n1,=1+1\n2,\"<a>\"\"&\"\n");
  succeed("train mlp:1,2 odd.csv -o '=\xe9<.json' --epochs 1");
  succeed("run '=\xe9<.json' odd.csv --report r");
  EXPECT_THAT(read_file("r/outputs.csv"), StartsWith("row,\"<a>\"\"&\",'=1+1\n"));
  EXPECT_THAT(read_file("r/outputs.svg"), HasSubstr(">&#60;a&#62;\"&#38;</text>"));
  succeed("bench '=\xe9<.json' --instances 1 --device cpu --report r");
  EXPECT_THAT(read_file("r/bench.csv"), HasSubstr("\n'=\xe9<.json,"));
  EXPECT_THAT(read_file("r/bench.svg"), HasSubstr(">=\xc3\xa9&#60;.json</text>"));
}

}  // namespace
}  // namespace fascicle::test
