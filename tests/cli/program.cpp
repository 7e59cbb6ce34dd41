#include "tests/cli/program.hpp"

#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>

#include "tests/formats/scratch.hpp"

namespace fascicle::test {

std::ostream& operator<<(std::ostream& out, const Outcome& outcome) {
  return out << "status " << outcome.status << "\n" << outcome.out << outcome.err;
}

std::filesystem::path program_path() {
  return std::filesystem::canonical("/proc/self/exe").replace_filename("fascicle");
}

Process::Process(const std::string& words, const std::string& launcher) : id_(0) {
  const std::string program = program_path();
  const std::string line = "exec " + launcher + " \"$0\" </dev/null >.out 2>.err " + words;
  const std::array<const char*, 5> arguments{"sh", "-c", line.c_str(), program.c_str(), nullptr};
  if (posix_spawnp(&id_, "sh", nullptr, nullptr, const_cast<char* const*>(arguments.data()), environ) != 0) {
    throw std::runtime_error("cannot start a shell");
  }
}

void Process::signal(int number) const { kill(id_, number); }

Outcome Process::wait() const {
  int status = 0;
  rusage usage{};
  wait4(id_, &status, 0, &usage);
  Outcome outcome{WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read_file(".out"),
                  read_file(".err"), double(usage.ru_maxrss) * 1024};
  for (const char* file : {".out", ".err"}) std::filesystem::remove(file);
  return outcome;
}

Outcome succeed(const std::string& words) {
  Outcome outcome = attempt(words);
  if (outcome.status != 0) throw std::runtime_error("fascicle " + words + " failed: " + outcome.err);
  return outcome;
}

nlohmann::json json_of(const std::string& words) { return nlohmann::json::parse(succeed(words + " --json").out); }

std::vector<Device> listed_devices() {
  const nlohmann::json listing = json_of("devices");
  std::vector<Device> all;
  for (const auto& one : listing["devices"])
    all.push_back({one["name"], one["description"], one["memory"], one["gpu"]});
  return all;
}

}  // namespace fascicle::test
