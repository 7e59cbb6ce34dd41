// Runs the `fascicle` that lies beside the test program, as a user would.
#pragma once

#include <gmock/gmock.h>
#include <sys/types.h>

#include <fascicle/batch.hpp>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace fascicle::test {

struct Outcome {
  int status = 0;  ///< 128 plus the signal, if one ended it
  std::string out;
  std::string err;
  double peak_memory = 0;  ///< in bytes, of the largest of its processes
};
std::ostream& operator<<(std::ostream& out, const Outcome& outcome);

[[nodiscard]] std::filesystem::path program_path();

class Process {
 public:
  /// `words` follow the program's name and `launcher` comes before it. Both go through a shell.
  explicit Process(const std::string& words, const std::string& launcher = "");

  void signal(int number) const;
  Outcome wait() const;

 private:
  pid_t id_;
};

inline Outcome attempt(const std::string& words) { return Process(words).wait(); }
/// These fail the test if the command fails.
Outcome succeed(const std::string& words);
nlohmann::json json_of(const std::string& words);

/// As the program lists them. An OpenCL loader that is opened here may spoil the environment of programs started later.
std::vector<Device> listed_devices();

template <typename... Words>
auto ends_with_status(int status, const Words&... words) {
  return testing::AllOf(testing::Field("status", &Outcome::status, status),
                        testing::Field("err", &Outcome::err, testing::HasSubstr(words))...);
}

/// A sanitizer reserves terabytes of address space, so the program cannot start under a limit.
inline bool has_sanitizer() { return Process("devices", "prlimit --as=8000000000").wait().status != 0; }

}  // namespace fascicle::test
