// The program under mpirun, held against the same command on its own. All ranks run here, over shared memory.
#include <fmt/format.h>
#include <sched.h>

#include <chrono>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <map>
#include <thread>

#include "tests/cli/program.hpp"
#include "tests/formats/scratch.hpp"

namespace fascicle::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

/// `grace` is the seconds between the signals by which mpirun ends a job. Open MPI leaks in plug-ins that it has
/// unloaded, which no suppression can name. Jobs that start at once race for its temporary folder, so each test has its
/// own.
std::string mpirun(int ranks, int grace = 0) {
  return fmt::format(
      "env -u OMP_NUM_THREADS LSAN_OPTIONS=detect_leaks=0 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader "
      "OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_orte_tmpdir_base=\"$PWD/mpi\" "
      "PRTE_MCA_prte_if_include=lo OMPI_MCA_odls_base_sigkill_timeout={} mpirun --allow-run-as-root --oversubscribe "
      "--bind-to none --timeout 300 -np {}",
      grace, ranks);
}

/// Each rank runs these words of the shell first, with its number in $RANK.
std::string after_running(const std::string& words) {
  return fmt::format(R"( sh -c 'RANK=$OMPI_COMM_WORLD_RANK; {}; exec "$0" "$@"')", words);
}

std::size_t times_in(const std::string& text, const std::string& part) {
  std::size_t times = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++times;
  return times;
}

void expect_one_error(const Outcome& outcome, int status, const std::string& words) {
  EXPECT_THAT(outcome, ends_with_status(status, words));
  EXPECT_EQ(times_in(outcome.err, "fascicle: "), 1) << outcome;
}

class OnRanks : public InScratchFolder {
 protected:
  void SetUp() override {
    if (!fs::exists(program_path().replace_filename("fascicle-mpi.so"))) GTEST_SKIP() << "this build has no MPI";
    if (std::system("command -v mpirun >/dev/null") != 0) GTEST_SKIP() << "mpirun is not installed";
    std::string table = "a,b,kind\n";
    std::string bits;
    for (int i = 0; i < 100; ++i) {
      table += fmt::format("{},{},{}\n", i % 10, i / 10, std::sin(i % 10) * std::cos(i / 10) > 0 ? 1 : 0);
      for (int k = 0; k < 36 && i < 12; ++k) bits += fmt::format("{}{}", (i * 7 + k * k) % 5 / 3, k < 35 ? ',' : '\n');
    }
    write_file("d.csv", table);
    write_file("bits.csv", bits);
  }

  /// All that the command leaves in out/, and what it prints but for the time and how it ran.
  static std::map<std::string, std::string> results_of(const std::string& words, int ranks) {
    fs::remove_all("out");
    fs::create_directory("out");
    const Outcome outcome = Process(words + " --json --threads 1", ranks == 0 ? "" : mpirun(ranks)).wait();
    if (outcome.status != 0) throw std::runtime_error(fmt::format("{} on {} ranks: {}", words, ranks, outcome.err));
    nlohmann::json printed = nlohmann::json::parse(outcome.out);
    EXPECT_EQ(printed["ranks"], std::max(ranks, 1));
    for (const char* key : {"seconds", "ranks", "lanes"}) printed.erase(key);
    std::map<std::string, std::string> results{{"standard output", printed.dump()},
                                               {"warnings", fmt::to_string(times_in(outcome.err, "warning: "))}};
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator("out")) {
      if (entry.is_regular_file()) results[entry.path()] = read_file(entry);
    }
    return results;
  }

  static void expect_same_bits(const std::string& words, std::initializer_list<int> counts = {3}) {
    const std::map<std::string, std::string> alone = results_of(words + " --device cpu", 0);
    for (const int ranks : counts) {
      std::map<std::string, std::string> split = results_of(words + " --device cpu", ranks);
      EXPECT_EQ(split.size(), alone.size()) << words;
      for (const auto& [name, bytes] : alone)
        EXPECT_TRUE(split[name] == bytes) << name << ", " << ranks << ": " << words;
    }
  }

  static std::size_t epochs_in_checkpoint() {
    return fs::exists("c.safetensors") ? read_model("c.safetensors").training->epochs : 0;
  }

  /// Returns once its checkpoint has moved on. Rank N's process number is in the file idN.
  Process start_endless(int ranks, int grace = 0) const {
    const std::size_t before = epochs_in_checkpoint();
    const Process job(ensemble + kept + " --json --epochs 2000000000",
                      mpirun(ranks, grace) + after_running("echo $$ >id$RANK"));
    for (int waits = 0; epochs_in_checkpoint() == before && waits < 10'000; ++waits)
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return job;
  }

  void expect_model_of_a_plain_run(std::size_t epochs, const std::string& options = "") const {
    const std::string model = read_file("m.safetensors");
    succeed(fmt::format("{}{} --epochs {}", ensemble, options, epochs));
    EXPECT_TRUE(model == read_file("m.safetensors"));
  }

  const std::string ensemble = "train mlp:2,5,1 d.csv --instances 5 --split 70/30 --device cpu -o m.safetensors";
  const std::string kept = " --checkpoint c.safetensors --resume";
  const std::string all_files = " --epochs 20 -o out/m.safetensors --checkpoint out/c.safetensors";
};

TEST_F(OnRanks, AnEnsembleHasTheBitsOfAPlainRun) {
  expect_same_bits("train mlp:_,6,_ d.csv --classes --instances 37 --split 60/20/20 --report out" + all_files,
                   {1, 2, 3});
}

TEST_F(OnRanks, EveryTrainerAndTopologyHasTheBitsOfAPlainRun) {
  for (const char* job : {
           "mlp:2,5,1 d.csv --instances 17 --trainer backprop --rate 0.01..2 --momentum 0.5 --shuffle --report out",
           "mlp:2,40,40,1 d.csv --instances 4 --trainer adam --rate 0.001..0.1 --init -0.5..0.5 --batch 16",
           "shortcut:2,3,1 d.csv --instances 5 --trainer cg --check-every 1",
           "mlp:2,3,1 d.csv --instances 5 --trainer pso --particles 7 --split 70/30",
           "mlp:2,3,1 d.csv --instances 4 --trainer es --particles 6",
           "rbf:2,6,1 d.csv --instances 4 --trainer quickprop",
           "elman:2,4,1 d.csv --instances 7 --sequence-length 16",
           "rbm:36,5 bits.csv --instances 4 --persistent --batch 4",
           "kohonen:36,3x3 bits.csv --instances 5 --report out",
           "hopfield:36 bits.csv --instances 4",
           "cnn:5x7x1,c2k2,c2k2,1 bits.csv --instances 4 --pretrain 2 --trainer adam --rate 0.01..0.1",
           "cnn:5x7x1,c2k2,1 bits.csv --scale none --instances 4 --pretrain 2 --trainer pso --particles 4",
       }) {
    expect_same_bits(fmt::format("train {}{}", job, all_files));
  }
}

// No checkpoint is compared. A run that meets its goal keeps an earlier one, and which depends on the clock.
TEST_F(OnRanks, AGoalStopsAllRanksAtTheEpochOfAPlainRun) {
  expect_same_bits(
      "train shortcut:2,3,1 d.csv --instances 5 --trainer cg --goal 0.2 --check-every 1 --epochs 20 -o "
      "out/m.safetensors");
}

TEST_F(OnRanks, FaultsAreThoseOfAPlainRun) {
  Network network = mlp({2, 3, 1});
  using enum Fault::Kind;
  network.faults = {{add, 6, 2, {}, 4}, {noise, 3, 1, 0.1F}, {remove, 4, 0, {}, 2},
                    {add, 6, 1, {}, 0}, {flip, 6, 5, 3.0F},  {stuck, 5, 2, 0.5F}};
  write_model("damaged.json", {network});
  expect_same_bits("train damaged.json d.csv --instances 5" + all_files);
  fs::copy("out/m.safetensors", "damaged.safetensors");
  expect_same_bits("train damaged.safetensors d.csv --epochs 10 -o out/best.json", {2});
}

TEST_F(OnRanks, ASavedPopulationTrainsOn) {
  succeed(replaced(ensemble, "m.safetensors", "m.safetensors.gz --epochs 10"));
  expect_same_bits("train m.safetensors.gz d.csv" + all_files);
  expect_same_bits("train m.safetensors.gz d.csv --instances 3 --trainer adam --rate 0.01..1" + all_files, {2});
}

TEST_F(OnRanks, RanksMayOutnumberTheInstances) {
  expect_same_bits("train mlp:2,5,1 d.csv --instances 2 --split 60/20/20" + all_files);
  expect_same_bits("train mlp:2,5,1 d.csv" + all_files, {2});
}

TEST_F(OnRanks, InstancesThatDivergeOnOneRankStopNoOther) {
  expect_same_bits("train mlp:2,5,1 d.csv --instances 3 --activation linear --trainer backprop --rate 1e4..1e-4" +
                   all_files);
}

TEST_F(OnRanks, ACampaignHasTheErrorsOfAPlainRun) {
  succeed(replaced(ensemble, "2,5,1", "2,9,4,1") + " --epochs 30");
  const std::string campaign = "faults m.safetensors d.csv -o out/ranking.csv ";
  expect_same_bits(campaign + "--each link --report out", {2, 3});
  for (const char* options : {"--pick 3 --random 1 --trials 2", "--pick mean --kind noise:0.5 --random 2 --trials 4100",
                              "--pick all --kind stuck:1"}) {
    expect_same_bits(campaign + options);
  }
}

TEST_F(OnRanks, StandardInputReachesEveryRank) {
  expect_same_bits("train mlp:_,5,_ - --instances 3 <d.csv" + all_files);
}

TEST_F(OnRanks, OtherCommandsRunOnce) {
  for (const char* words : {"run mlp:2,3,1 - --instances 3 --pick all <d.csv", "train --help"})
    EXPECT_EQ(Process(words, mpirun(2)).wait().out, succeed(words).out);
}

TEST_F(OnRanks, TheRanksShareTheCores) {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  EXPECT_THAT(Process("train mlp:2,5,1 d.csv --instances 2 -o m.json", mpirun(2)).wait(),
              ends_with_status(0, fmt::format("takes cpu and {} thread", std::max(CPU_COUNT(&cores) / 2, 1))));
}

TEST_F(OnRanks, ARankHoldsOnlyItsShare) {
  if (has_sanitizer()) GTEST_SKIP() << "a sanitizer adds its own memory";
  const std::string options = " d.csv --epochs 0 --device cpu --threads 1 --checkpoint c.safetensors -o ";
  succeed("convert mlp:2,100,100,1 wide.safetensors --instances 601");
  write_file("d.csv", "0,1,1\n1,1,0\n1,0,1\n");
  ASSERT_EQ(Process("train wide.safetensors" + options + "split.safetensors", mpirun(3)).wait().status, 0);
  const Outcome alone = succeed("train wide.safetensors" + options + "alone.safetensors --resume");
  const Outcome split = Process("train wide.safetensors" + options + "split.safetensors --resume", mpirun(4)).wait();
  ASSERT_EQ(split.status, 0) << split;
  EXPECT_LT(split.peak_memory, alone.peak_memory / 2);
  EXPECT_EQ(std::system("cmp alone.safetensors split.safetensors"), 0);
}

TEST_F(OnRanks, ACheckpointResumesOnAnotherNumberOfRanks) {
  for (const char* trainer : {" --trainer rprop", " --trainer pso --particles 7"}) {
    fs::remove("c.safetensors");
    succeed(ensemble + trainer + " --epochs 10" + kept);
    for (const auto& [ranks, epochs] : {std::pair(3, 20), std::pair(2, 40)}) {
      EXPECT_THAT(Process(fmt::format("{}{}{} --epochs {}", ensemble, trainer, kept, epochs), mpirun(ranks)).wait(),
                  ends_with_status(0, fmt::format("going on from epoch {}", epochs / 2)));
    }
    expect_model_of_a_plain_run(40, trainer);
  }
}

TEST_F(OnRanks, ARankThatDiesEndsTheJobAndTheCheckpointResumes) {
  for (const char* victim : {"id1", "id0"}) {
    const Process job = start_endless(3);
    kill(std::stoi(read_file(victim)), SIGKILL);
    EXPECT_THAT(job.wait(), ends_with_status(128 + SIGKILL, "exited on signal 9"));
  }
  const std::size_t epochs = epochs_in_checkpoint() + 25;
  ASSERT_EQ(Process(fmt::format("{}{} --epochs {}", ensemble, kept, epochs), mpirun(2)).wait().status, 0);
  expect_model_of_a_plain_run(epochs);
}

TEST_F(OnRanks, ARequestToStopOnOneRankSavesAll) {
  const Process job = start_endless(3);
  kill(std::stoi(read_file("id2")), SIGUSR1);
  const Outcome outcome = job.wait();
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(nlohmann::json::parse(outcome.out)["stopped"], "interrupted");
  expect_model_of_a_plain_run(epochs_in_checkpoint());
}

TEST_F(OnRanks, CtrlCSavesWhatWasLearnt) {
  const Process job = start_endless(2, 2);
  job.signal(SIGINT);
  std::ignore = job.wait();
  ASSERT_TRUE(fs::exists("m.safetensors"));
  expect_model_of_a_plain_run(epochs_in_checkpoint());
}

TEST_F(OnRanks, EvolveGivesTheBitsOfOneProcess) {
  expect_same_bits(
      "evolve elman:_,4,_ swing-up-hard -o out/e.safetensors --checkpoint out/c.safetensors --report out/r --instances "
      "20 "
      "--steps 50 --generations 15");
}

TEST_F(OnRanks, BadInputOnAllRanksIsOneError) {
  expect_one_error(Process(ensemble + " --epochs many", mpirun(3)).wait(), 2, "--epochs takes");
  write_file("d.csv", read_file("d.csv") + "1,2,0,4\n");
  expect_one_error(Process(ensemble, mpirun(3)).wait(), 1, "line 102");
}

TEST_F(OnRanks, BadInputOnOneRankIsOneError) {
  fs::create_directory("elsewhere");
  const std::string launcher = mpirun(3) + after_running("[ $RANK != 1 ] || cd elsewhere");
  expect_one_error(Process(ensemble, launcher).wait(), 1, "rank 1: d.csv: cannot be read");
  write_file("elsewhere/d.csv", replaced(read_file("d.csv"), "9,9,", "9,8,"));
  expect_one_error(Process(ensemble, launcher).wait(), 1, "rank 1: the data differs from rank 0's");
  expect_one_error(Process(ensemble, mpirun(2) + after_running("set -- \"$@\" --seed $RANK")).wait(), 1,
                   "rank 1: --seed differs from rank 0's");
  EXPECT_FALSE(fs::exists("m.safetensors"));
}

TEST_F(OnRanks, AModelThatFillsItsDiskGoesElsewhere) {
  const std::string wide = replaced(ensemble, "2,5,1", "2,100,100,1") + " --epochs 0";
  succeed(replaced(wide, "m.safetensors", "whole.safetensors"));
  for (const std::string file : {"m.safetensors", "m.json"}) {
    fs::create_symlink("/dev/full", file);
    const Outcome outcome = Process(replaced(wide, "m.safetensors", file), mpirun(3)).wait();
    expect_one_error(outcome, 1, file + ": cannot be written");
    const std::string rest = outcome.err.substr(outcome.err.find("fascicle-rescued-"));
    EXPECT_TRUE(read_file(rest.substr(0, rest.find(' '))) == read_file("whole.safetensors"));
  }
}

TEST_F(OnRanks, AnErrorDoesNotWaitForARankThatIsStuck) {
  const std::string launcher = mpirun(2) + after_running("[ $RANK != 0 ] || { mkdir stuck; cd stuck; mkfifo d.csv; }");
  fs::remove("d.csv");
  expect_one_error(Process(ensemble, launcher).wait(), 1, "rank 1: d.csv: cannot be read");
}

TEST_F(OnRanks, TwoRanksShareOneCudaCard) {
  const std::vector<Device> devices = listed_devices();
  if (devices.front().name != "cuda:0") GTEST_SKIP() << "there is no CUDA device here";
  const auto expect_near = [](const nlohmann::json& split, const nlohmann::json& alone) {
    EXPECT_NEAR(split.get<double>(), alone.get<double>(), 1e-4 * alone.get<double>());
  };
  const auto printed = [](const std::string& words, int ranks) {
    const auto object = nlohmann::json::parse(results_of(words + " --device cuda", ranks)["standard output"]);
    EXPECT_EQ(object["device"], "cuda:0");
    return object;
  };
  const std::string sweep = "train mlp:2,8,1 d.csv --instances 301 --trainer backprop --batch all --rate 0.01..1 ";
  const nlohmann::json alone = printed(sweep + "--epochs 40 -o alone.safetensors", 0);
  std::ignore = printed(sweep + "--epochs 20 -o m.safetensors" + kept, 3);
  const nlohmann::json split = printed(sweep + "--epochs 40 -o m.safetensors" + kept, 2);
  ASSERT_EQ(split["mse"].size(), 301);
  for (std::size_t i = 0; i < 301; ++i) expect_near(split["mse"][i], alone["mse"][i]);
  expect_near(json_of("test m.safetensors d.csv --pick 300 --device reference")["mse"], alone["mse"][300]);

  const std::string campaign = "faults m.safetensors d.csv --each link";
  const nlohmann::json faults_alone = printed(campaign, 0)["faults"];
  const nlohmann::json faults_split = printed(campaign, 2)["faults"];
  ASSERT_EQ(faults_split.size(), 24);
  for (std::size_t i = 0; i < 24; ++i) expect_near(faults_split[i]["mse"], faults_alone[i]["mse"]);
}

// These pose as a launcher, and so run in every build.
using WithoutMpi = InScratchFolder;

TEST_F(WithoutMpi, TheProgramRunsAloneAndRefusesToBeOneOfSeveral) {
  fs::copy(program_path(), "fascicle");
  const auto plan_with = [](const std::string& variables) {
    return Process("plan mlp:2,3,1", fmt::format(R"(env {} sh -c 'exec ./fascicle "$@"')", variables)).wait();
  };
  for (const char* alone :
       {"", "SLURM_PROCID=0 SLURM_NTASKS=4", "PMI_RANK=0 PMI_SIZE=1", "PMI_RANK=1 PMI_SIZE=2 FASCICLE_MPI=off"}) {
    EXPECT_THAT(plan_with(alone).out, HasSubstr("links")) << alone;
  }
  for (const char* launched :
       {"OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2", "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2"})
    expect_one_error(plan_with(launched), 1, "this build has no MPI");
  write_file("fascicle-mpi.so", "");
  expect_one_error(plan_with("PMIX_RANK=0"), 1, "MPI cannot be loaded");
}

}  // namespace
}  // namespace fascicle::test
