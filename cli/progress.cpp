#include "cli/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <tuple>

#include "cli/ranks.hpp"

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
  fmt::print(stderr, "\r[{:<{}}] {}\033[K", std::string(std::size_t(std::clamp(done, 0.0, 1.0) * width), '#'), width,
             status);
}

void catch_stop_requests() {
  struct sigaction action{};
  // A launcher also sends SIGTERM when a rank has died, and then there will be no next check.
  action.sa_handler = ranks().count() > 1 ? request_stop_quietly : request_stop;
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) sigaction(signal, &action, nullptr);
}

bool stop_requested() { return stopping; }

}  // namespace fascicle::cli
