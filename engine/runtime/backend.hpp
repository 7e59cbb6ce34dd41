// The interface that every back end implements. Nothing above it knows the kind of device.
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

/// Keeps a batch's calls in order, even if each is on a different stream. A call locks it like a mutex.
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

/// One device. Work on the same stream runs in the order in which it was submitted, and any thread may submit it.
class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual const DeviceInfo& info() const = 0;
  [[nodiscard]] virtual Memory memory() const = 0;
  /// Why the device cannot run our kernels; empty if it can.
  virtual std::string cannot_run() { return ""; }
  /// Whether the caller is capturing this thread's work in a CUDA graph, so that it is recorded and not done.
  [[nodiscard]] virtual bool capturing() const { return false; }

  /// Returns zeroed memory.
  virtual Buffer allocate(std::size_t floats) = 0;
  /// Returns host memory that the device can access too, or null if there is no such memory.
  virtual Buffer allocate_mapped(std::size_t /*floats*/) { return nullptr; }
  /// `upload` returns once `from` may be reused, and `download` once `to` is filled. Offsets are in floats.
  virtual void upload(std::span<const float> from, Address to, std::size_t offset) = 0;
  virtual void download(Address from, std::size_t offset, std::span<float> to) = 0;
  /// Within the device. It need not wait for the copy.
  virtual void copy_floats(Address from, Address to, std::size_t count) = 0;
  virtual void wait() = 0;
  virtual std::unique_ptr<StreamOrder> stream_order() { return std::make_unique<StreamOrder>(); }

  // A placement depends on sizes alone, so that the same call always adds in the same order.

  /// Returns how many instances form a packet. The choice holds for every operation on their weights.
  [[nodiscard]] virtual int interleave(const Plan& plan, InstanceCounts instances) const = 0;
  /// `args` counts the instances on this device, and `global_instances` those of all parts of an MPI job.
  [[nodiscard]] virtual Placement place(const Pass& pass, const PassArgs& args, int global_instances,
                                        const ScheduleRequest& requested) const = 0;
  [[nodiscard]] virtual MixedPlacement place_mixed(std::span<const MixedPass> members, const PassArgs& args) const = 0;
  [[nodiscard]] virtual Path describe(const Placement& placement) const = 0;
  /// Whether a unit that has a whole mini-batch also applies the rules, and goes on to the next mini-batch.
  [[nodiscard]] virtual bool runs_updates(const Placement& placement) const = 0;
  /// Whether a unit would take a mini-batch of several samples at once, so that it can update the weights without
  /// storing their gradient. The arguments are those of `place`.
  [[nodiscard]] virtual bool updates_in_one_microbatch(const Pass& pass, const PassArgs& args, int global_instances,
                                                       const ScheduleRequest& requested) const = 0;

  /// If a PassOp has several slices, or `runs_updates` is false, its task is launched for one mini-batch at a time. Its
  /// rules are then prepared as separate RuleOps, unless `applies_rules` is true.
  virtual Task prepare(const PassOp& pass_op) = 0;
  virtual Task prepare(const RuleOp& rule_op) = 0;
  virtual Task prepare(const SelectOp& select_op) = 0;
  virtual Task prepare(const MomentsOp& moments_op) = 0;
  virtual Task prepare(const BestOp& best_op) = 0;
  virtual Task prepare(const MixedPassOp& pass_op) = 0;
  /// Whether a PassOp that is launched for one mini-batch at a time applies its own rules.
  [[nodiscard]] virtual bool applies_rules(const PassOp& /*pass_op*/) { return false; }
  /// Returns a task that records and replays the launches of `task`, where that is faster, as with CUDA graphs.
  virtual Task replayable(Task task) { return task; }

  /// Only a back end that sets Placement::streams_bf16 needs to override this.
  virtual void round_to_bf16(Address /*floats*/, Address /*rounded*/, std::size_t /*count*/) {}
  virtual void pack(const PackArgs& how, Address vectors, Address rows, Address positions);
  /// Writes the mean of some rows of a matrix whose rows have `width` floats. `chosen` is a table of their `count`
  /// numbers.
  virtual void mean_of_rows(Address matrix, std::size_t width, Address chosen, int count, Address mean);
  /// In each of `count` matrices of [depth, width], row r gets what row (r + rows) % depth had. Only a back end that
  /// can be captured needs this.
  virtual void rotate_rows(Address /*matrices*/, std::size_t /*count*/, int /*depth*/, std::size_t /*width*/,
                           int /*rows*/) {}
  /// Returns the indices that sort the first `count` floats in ascending order. Ties keep their order, and NaNs go
  /// last.
  virtual std::vector<std::size_t> ranking(Address scores, std::size_t count);

  /// No GPU driver can be used in a process that was forked after the driver was opened.
  [[nodiscard]] virtual bool survives_fork() const { return false; }
  /// Throws if the process was forked after this device was opened, and the device does not survive that.
  void refuse_after_fork() const;

 private:
  int opened_at_ = fork_depth();
};

/// Copies a table of ints to the device.
Buffer upload_table(Backend& backend, std::span<const int> words);

/// Launches a batch's tasks on its device. It owns the order of the batch's calls, and the scratch memory that they
/// share.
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

/// Throws if the call is being captured. Call it before using the host's memory.
void require_no_capture(const Backend& backend);

/// Throws if `floats` could not fit even on an empty device.
void require_memory(const Backend& backend, double floats, const std::string& purpose);

}  // namespace fascicle::engine
