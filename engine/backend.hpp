#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/program.hpp"

namespace fascicle::engine {

using Buffer = std::shared_ptr<void>;

/// Keeps a batch's calls in their order, though each may be on another stream. A call holds it as it would a mutex.
class Turns {
 public:
  virtual ~Turns() = default;
  virtual void lock() {}
  virtual void unlock() noexcept {}
};

/// One device. Its work is done in the order in which it was given to a stream, and any thread may give it.
class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual const DeviceInfo& info() const = 0;
  [[nodiscard]] virtual Memory memory() const = 0;

  /// Zeros.
  virtual Buffer allocate(std::size_t floats) = 0;
  /// On the host, where the device can reach it too; null if there is no such memory.
  virtual Buffer allocate_mapped(std::size_t /*floats*/) { return nullptr; }
  /// Both return once the host's floats are no longer needed, or are there.
  virtual void upload(std::span<const float> from, Address to, std::size_t offset) = 0;
  virtual void download(Address from, std::size_t offset, std::span<float> to) = 0;
  virtual void wait() = 0;
  virtual std::unique_ptr<Turns> turns() { return std::make_unique<Turns>(); }

  /// A sweep with several slices, or under the groups schedule on a GPU, is given one update at a time, and no maps.
  virtual Task prepare(const Sweep& sweep) = 0;
  virtual Task prepare(const Apply& apply) = 0;
  virtual Task prepare(const Choose& choose) = 0;
  virtual Task prepare(const MixedSweep& sweep) = 0;
  /// The same task, where that is faster with its launches recorded and replayed.
  virtual Task replayable(Task task) { return task; }

  virtual void arrange(const Arrange& how, Address vectors, Address rows, Address positions);
  /// The indices of the first `count` floats from the lowest to the highest; equals keep their order, NaNs go last.
  virtual std::vector<std::size_t> ranking(Address scores, std::size_t count);
};

/// The one back end for a name that BatchOptions::device allows. Defined in devices/, which knows them all.
Backend& open_backend(const std::string& name);

/// A table of ints on the device.
Buffer upload_table(Backend& backend, std::span<const int> words);

/// A batch's hold on its device: the order of its calls, and the scratch that its tasks share.
class Launcher {
 public:
  explicit Launcher(const std::string& device) : backend(open_backend(device)), turns(backend.turns()) {}
  void launch(const Task& task, Call call);

  Backend& backend;
  std::unique_ptr<Turns> turns;

 private:
  Buffer scratch_;
  std::size_t floats_ = 0;
};

/// Refuses what could not fit even on an empty device.
void require_memory(const Backend& backend, double floats, const std::string& purpose);

}  // namespace fascicle::engine
