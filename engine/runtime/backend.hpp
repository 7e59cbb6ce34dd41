#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "engine/ir/program.hpp"
#include "engine/runtime/fork.hpp"

namespace fascicle::engine {

using Buffer = std::shared_ptr<void>;

/// Keeps a batch's calls in their order, though each may be on another stream. A call holds it as it would a mutex.
class StreamOrder {
 public:
  virtual ~StreamOrder() = default;
  virtual void lock() {}
  /// As `lock`, for a call that the caller may capture in a CUDA graph. Under a capture, `lock` throws.
  virtual void lock_capturable() {}
  virtual void unlock() noexcept {}
};

/// Locks for a call that does the same launches every time, and so can be captured.
class CapturableLock {
 public:
  explicit CapturableLock(StreamOrder& order) : order_(order) { order_.lock_capturable(); }
  CapturableLock(const CapturableLock&) = delete;
  CapturableLock& operator=(const CapturableLock&) = delete;
  ~CapturableLock() { order_.unlock(); }

 private:
  StreamOrder& order_;
};

/// One device. Its work is done in the order in which it was given to a stream, and any thread may give it.
class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual const DeviceInfo& info() const = 0;
  [[nodiscard]] virtual Memory memory() const = 0;
  /// Why the device cannot run our kernels; empty if it can.
  virtual std::string cannot_run() { return ""; }
  /// Whether the caller is capturing this thread's work in a CUDA graph, so that it is recorded and not done.
  [[nodiscard]] virtual bool capturing() const { return false; }

  /// Zeros.
  virtual Buffer allocate(std::size_t floats) = 0;
  /// On the host, where the device can reach it too; null if there is no such memory.
  virtual Buffer allocate_mapped(std::size_t /*floats*/) { return nullptr; }
  /// Both return once the host's floats are no longer needed, or are there.
  virtual void upload(std::span<const float> from, Address to, std::size_t offset) = 0;
  virtual void download(Address from, std::size_t offset, std::span<float> to) = 0;
  /// Within the device. It need not wait for the copy.
  virtual void copy_floats(Address from, Address to, std::size_t count) = 0;
  virtual void wait() = 0;
  virtual std::unique_ptr<StreamOrder> stream_order() { return std::make_unique<StreamOrder>(); }

  // A placement depends on sizes alone, so that the same job always adds up in the same order.

  /// How many instances' weights lie side by side. It holds for all that is done with them.
  [[nodiscard]] virtual int interleave(const Plan& plan, InstanceCounts instances) const = 0;
  /// `args` counts the instances on this device, and `global_instances` those of all parts.
  [[nodiscard]] virtual Placement place(const Pass& pass, const PassArgs& args, int global_instances,
                                        const ScheduleRequest& requested) const = 0;
  [[nodiscard]] virtual MixedPlacement place_mixed(std::span<const MixedPass> members, const PassArgs& args) const = 0;
  [[nodiscard]] virtual Path describe(const Placement& placement) const = 0;
  /// Whether a unit that has all of an update's samples also applies the maps, and goes on to the next update.
  [[nodiscard]] virtual bool runs_updates(const Placement& placement) const = 0;
  /// Whether a unit would take a mini-batch of several samples at once, so that it can move the weights without
  /// storing their gradient. The arguments are those of `place`.
  [[nodiscard]] virtual bool updates_in_one_microbatch(const Pass& pass, const PassArgs& args, int global_instances,
                                                       const ScheduleRequest& requested) const = 0;

  /// A sweep with several slices, or whose units do not run updates, is given one update at a time, and no maps.
  virtual Task prepare(const PassOp& pass_op) = 0;
  virtual Task prepare(const RuleOp& rule_op) = 0;
  virtual Task prepare(const SelectOp& select_op) = 0;
  virtual Task prepare(const MomentsOp& moments_op) = 0;
  virtual Task prepare(const BestOp& best_op) = 0;
  virtual Task prepare(const MixedPassOp& pass_op) = 0;
  /// Whether an operation that is given one update at a time applies its own rules, and so is given those too.
  [[nodiscard]] virtual bool applies_rules(const PassOp& /*pass_op*/) { return false; }
  /// The same task, where that is faster with its launches recorded and replayed.
  virtual Task replayable(Task task) { return task; }

  /// Only a back end whose placements ask for such a copy needs this.
  virtual void round_to_bf16(Address /*floats*/, Address /*rounded*/, std::size_t /*count*/) {}
  virtual void pack(const PackArgs& how, Address vectors, Address rows, Address positions);
  /// In each of `count` matrices of [depth, width], row r gets what row (r + rows) % depth had. Only a back end that
  /// can be captured needs this.
  virtual void rotate_rows(Address /*matrices*/, std::size_t /*count*/, int /*depth*/, std::size_t /*width*/,
                           int /*rows*/) {}
  /// The indices of the first `count` floats from the lowest to the highest; equals keep their order, NaNs go last.
  virtual std::vector<std::size_t> ranking(Address scores, std::size_t count);

  /// No GPU driver can be used in a process that was forked after the driver was opened.
  [[nodiscard]] virtual bool survives_fork() const { return false; }
  /// Throws in such a process.
  void refuse_after_fork() const;

 private:
  int opened_at_ = fork_depth();
};

/// A table of ints on the device.
Buffer upload_table(Backend& backend, std::span<const int> words);

/// A batch's hold on its device: the order of its calls, and the scratch that its tasks share.
class Launcher {
 public:
  explicit Launcher(Backend& device);
  void launch(const Task& task, Call call);
  /// Whether any launch has been captured in a caller's graph, which may repeat it at any time.
  [[nodiscard]] bool was_captured() const { return !captured_.empty(); }
  [[nodiscard]] std::int64_t launches() const { return launches_; }

  Backend& backend;
  std::unique_ptr<StreamOrder> stream_order;

 private:
  Buffer scratch_;
  std::size_t floats_ = 0;
  std::vector<std::pair<Task, Buffer>> captured_;  // keeps the tables and the scratch that those graphs point to
  std::int64_t launches_ = 0;
};

/// Refuses to use the host's memory in a call that is being captured.
void require_no_capture(const Backend& backend);

/// Refuses what could not fit even on an empty device.
void require_memory(const Backend& backend, double floats, const std::string& purpose);

}  // namespace fascicle::engine
