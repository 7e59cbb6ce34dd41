#include "cli/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <tuple>

#include "cli/mpi/ranks.hpp"

namespace fascicle::cli {
namespace {

std::atomic<bool> stopping = false;

void request_stop_quietly(int /*signal*/) { stopping = true; }

void request_stop(int /*signal*/) {
  constexpr std::string_view message = "\nstopping at the next check; Ctrl-C again quits without saving\n";
  stopping = true;
  std::ignore = write(STDERR_FILENO, message.data(), message.size());
}

}  // namespace

ProgressBar::ProgressBar(const Arguments& arguments)
    : visible_(ranks().leads() && !arguments.flag("--quiet") && isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (visible_) std::fputs("\r\033[K", stderr);
}

void ProgressBar::show(double done, std::string_view status) {
  constexpr std::size_t width = 20;
  const auto now = std::chrono::steady_clock::now();
  if (!visible_ || now < next_) return;
  next_ = now + std::chrono::milliseconds(100);
  const std::string filled(std::size_t(std::clamp(done, 0.0, 1.0) * width), '#');
  std::fputs(fmt::format("\r[{:<{}}] {}\033[K", filled, width, status).c_str(), stderr);
}

void ProgressBar::show(const TrainResult& check, const TrainOptions& options) {
  const std::vector<float>& errors = check.validation_mse.empty() ? check.mse : check.validation_mse;
  const std::string current =
      check.validation_mse.empty() ? "" : fmt::format(", now {:.4g}", check.current_validation_mse[check.best]);
  show(std::max(double(check.epochs) / double(std::max<std::size_t>(options.epochs, 1)),
                options.time > 0 ? check.seconds / options.time : 0),
       fmt::format("epoch {}, {:.0f} s, best mse {:.4g}{}", check.epochs, check.seconds, errors[check.best], current));
}

void catch_stop_requests() {
  struct sigaction action{};
  // A launcher also sends SIGTERM when a rank has died, and then there will be no next check.
  action.sa_handler = ranks().count() > 1 ? request_stop_quietly : request_stop;
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) sigaction(signal, &action, nullptr);
  // A hang-up often comes twice: from the terminal, and from the shell.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) std::signal(SIGHUP, request_stop_quietly);
}

bool stop_requested() { return stopping; }

}  // namespace fascicle::cli
