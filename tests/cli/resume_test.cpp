// However training is stopped, going on from the checkpoint gives the bits of a run that was left alone.
#include <fmt/format.h>

#include <chrono>
#include <cmath>
#include <csignal>
#include <thread>

#include "tests/cli/program.hpp"
#include "tests/formats/scratch.hpp"
#include "tests/support/trainers.hpp"

namespace fascicle::test {
namespace {

using testing::HasSubstr;

// `auto` would take a GPU for an endless run and the CPU for a short one, and their bits differ.
const std::string any_device = "train mlp:2,5,1 d.csv --instances 3 --split 70/30 -o m.safetensors ";
const std::string job = any_device + "--device cpu ";
const std::string kept = " --checkpoint c.safetensors --resume";
const std::string endless = " --epochs 2000000000";

class Resume : public InScratchFolder {
 protected:
  Resume() {
    std::string rows;
    for (int i = 0; i < 100; ++i)
      rows += fmt::format("{},{},{}\n", i % 10, i / 10, std::sin(i % 10) * std::cos(i / 10));
    write_file("d.csv", rows);
  }

  static std::string model_after(const std::string& words) {
    succeed(words);
    return read_file("m.safetensors");
  }

  static std::size_t epochs_kept() {
    return std::filesystem::exists("c.safetensors") ? read_model("c.safetensors").training->epochs : 0;
  }

  // Starts training, and sends the signal once the checkpoint has moved on.
  static Outcome stop_with(int signal, const std::string& words) {
    const std::size_t before = epochs_kept();
    const Process process(words + kept + endless);
    for (int waits = 0; epochs_kept() == before && waits < 60'000; ++waits)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    process.signal(signal);
    return process.wait();
  }
};

TEST_F(Resume, AKilledRunEndsWithTheSameBits) {
  for (const TrainerInfo& trainer : supervised_trainers()) {
    const std::string command =
        fmt::format("{}--device {} --trainer {}", any_device, listed_devices().front().name, trainer.name);
    std::filesystem::remove("c.safetensors");
    for (int kills = 0; kills < 3; ++kills) ASSERT_EQ(stop_with(SIGKILL, command).status, 128 + SIGKILL);
    const std::string limit = fmt::format(" --epochs {}", epochs_kept() + 35);
    EXPECT_EQ(model_after(fmt::format("{}{}{} --threads 1 --report resumed", command, kept, limit)),
              model_after(command + limit + " --report whole"))
        << trainer.name;
    EXPECT_EQ(read_file("resumed/curves.csv"), read_file("whole/curves.csv"));
  }
}

TEST_F(Resume, OtherFaultsAreRefused) {
  write_file("a.faults", "remove n3");
  write_file("b.faults", "remove n4");
  succeed(job + kept + " --epochs 10 --faults a.faults");
  for (const char* other : {"", " --faults b.faults"})
    EXPECT_THAT(attempt(job + kept + other), ends_with_status(1, "the list of faults has changed"));
  EXPECT_THAT(succeed(job + kept + " --epochs 20 --faults a.faults").err, HasSubstr("going on from epoch 10"));
}

TEST_F(Resume, CtrlCSavesWhatWasLearnt) {
  const Outcome outcome = stop_with(SIGINT, job + "--json");
  ASSERT_EQ(outcome.status, 0) << outcome;
  const auto result = nlohmann::json::parse(outcome.out);
  EXPECT_EQ(result["stopped"], "interrupted");
  EXPECT_EQ(result["epochs"], epochs_kept());
  const std::string saved = read_file("m.safetensors");
  EXPECT_EQ(saved, model_after(job + fmt::format("--epochs {}", epochs_kept())));
}

TEST_F(Resume, TheEpochsCanBeRaised) {
  for (const char* first : {"--epochs 3", "--epochs 20", "--epochs 27"})
    succeed(fmt::format("{}{}{}", job, first, kept));
  EXPECT_EQ(model_after(job + "--epochs 30" + kept), model_after(job + "--epochs 30"));
  EXPECT_EQ(epochs_kept(), 30);
}

TEST_F(Resume, AFinishedRunStaysAsItEnded) {
  for (const auto& [limit, reason] : {std::pair("--goal 0.4", "goal"), std::pair("--epochs 40", "epochs")}) {
    std::filesystem::remove("c.safetensors");
    const std::string command = fmt::format("{}{}{}", job, limit, kept);
    const std::string first = model_after(command);
    EXPECT_EQ(json_of(command)["stopped"], reason);
    EXPECT_EQ(read_file("m.safetensors"), first);
  }
}

TEST_F(Resume, RadialNeuronsKeepTheirStart) {
  const std::string command = replaced(job, "mlp", "rbf");
  succeed(command + "--epochs 10" + kept);
  EXPECT_EQ(model_after(command + "--epochs 30" + kept), model_after(command + "--epochs 30"));
}

TEST_F(Resume, AnotherCommandsCheckpointIsRefused) {
  succeed(job + "--epochs 10" + kept);
  const std::string checkpoint = read_file("c.safetensors");
  EXPECT_THAT(attempt(job + "--trainer adam" + kept), ends_with_status(1, "--trainer was rprop and is adam"));
  EXPECT_THAT(attempt(job + "--increase 1.5" + kept), ends_with_status(1, "--increase was not given and is 1.5"));
  EXPECT_THAT(attempt(job + "--seed 2" + kept), ends_with_status(1, "--seed"));
  EXPECT_THAT(attempt(job + "--scale range" + kept), ends_with_status(1, "scaling"));
  EXPECT_THAT(attempt(job + "--activation tanh" + kept), ends_with_status(1, "the model has changed"));
  write_file("d.csv", read_file("d.csv") + "1,1,0\n");
  EXPECT_THAT(attempt(job + kept), ends_with_status(1, "the data"));
  EXPECT_EQ(read_file("c.safetensors"), checkpoint);
  EXPECT_THAT(succeed("test c.safetensors d.csv").out, HasSubstr("mse"));
}

}  // namespace
}  // namespace fascicle::test
