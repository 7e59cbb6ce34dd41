#pragma once

#include <functional>
#include <string>

namespace fascicle {

struct ScopeOptions {
  /// A `cudaStream_t` that takes the work instead of the legacy default stream. A batch's calls stay in their order,
  /// whichever streams they are on.
  void* stream = nullptr;
  /// Called on this thread about every 50 ms of a long call, which ends with whatever it throws. The outputs are then
  /// incomplete, and the state and a trainer's weights are those of some point on the way.
  std::function<void()> poll{};
  /// Told of what went wrong without failing the call, such as a damaged kernel cache. By default the outer scope's.
  std::function<void(const std::string&)> warn{};
};

/// Sets how this thread's calls are carried out, for as long as it lasts. Scopes nest.
class Scope {
 public:
  explicit Scope(ScopeOptions options);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

 private:
  ScopeOptions options_;
  const ScopeOptions* outer_;
};

}  // namespace fascicle
