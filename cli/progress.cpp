#include "cli/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <tuple>

namespace fascicle::cli {
namespace {

std::atomic<bool> stopping = false;

void request_stop(int /*signal*/) {
  constexpr std::string_view message = "\nstopping at the next check; Ctrl-C again quits without saving\n";
  stopping = true;
  std::ignore = write(STDERR_FILENO, message.data(), message.size());
}

}  // namespace

ProgressBar::ProgressBar(const Arguments& arguments)
    : visible_(!arguments.flag("--quiet") && isatty(STDERR_FILENO) != 0) {}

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
  action.sa_handler = request_stop;
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

bool stop_requested() { return stopping; }

}  // namespace fascicle::cli
