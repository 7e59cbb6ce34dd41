#include "engine/runtime/scope.hpp"

#include <chrono>
#include <utility>

#include "fascicle/scope.hpp"

namespace fascicle {
namespace {

constexpr std::chrono::milliseconds between_polls(50);

thread_local const ScopeOptions* innermost = nullptr;
thread_local std::chrono::steady_clock::time_point last_poll;

}  // namespace

Scope::Scope(ScopeOptions options) : options_(std::move(options)), outer_(std::exchange(innermost, &options_)) {
  if (outer_ == nullptr) last_poll = std::chrono::steady_clock::now();
  if (outer_ != nullptr && !options_.warn) options_.warn = outer_->warn;
}

Scope::~Scope() { innermost = outer_; }

void* engine::current_stream() { return innermost != nullptr ? innermost->stream : nullptr; }

void engine::warn(const std::string& message) {
  if (innermost != nullptr && innermost->warn) innermost->warn(message);
}

bool engine::poll_is_due() {
  return innermost != nullptr && innermost->poll && std::chrono::steady_clock::now() - last_poll >= between_polls;
}

void engine::poll() {
  if (!poll_is_due()) return;
  last_poll = std::chrono::steady_clock::now();
  innermost->poll();
}

}  // namespace fascicle
