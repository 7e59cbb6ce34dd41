// What a long command owes the person at the terminal.
#pragma once

#include <chrono>
#include <string_view>

#include "cli/command.hpp"
#include "fascicle/train.hpp"

namespace fascicle::cli {

/// A line on standard error, only if that is a terminal. It is wiped at the end.
class ProgressBar {
 public:
  explicit ProgressBar(const Arguments& arguments);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void show(double done, std::string_view status);
  void show(const TrainResult& check, const TrainOptions& options);

 private:
  bool visible_;
  std::chrono::steady_clock::time_point next_;
};

/// From now on the first Ctrl-C, SIGTERM or SIGUSR1 only makes `stop_requested` true. A second one ends the process.
/// The loss of the terminal asks likewise, unless nohup has said to ignore that.
void catch_stop_requests();
[[nodiscard]] bool stop_requested();

}  // namespace fascicle::cli
