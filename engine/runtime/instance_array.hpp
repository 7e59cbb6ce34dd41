#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "engine/runtime/backend.hpp"

namespace fascicle::engine {

/// One instance's vector within its tile.
struct StridedSpan {
  float* first;
  std::size_t stride;

  float& operator[](std::size_t position) const { return first[position * stride]; }
};

/// Spreads a row of flat parameters over an instance's vector. It may lack `gap` of them, from `gap_start` on.
void scatter(const Plan& plan, const float* row, StridedSpan elements, std::size_t gap_start = 0, std::size_t gap = 0);

/// The other way, with no gap.
void gather(const Plan& plan, StridedSpan elements, float* row);

/// A vector for each instance, on a device: weights, their gradient, a trainer's state, or the history.
class InstanceArray {
 public:
  using Visitor = std::function<void(int instance, StridedSpan elements)>;

  InstanceArray() = default;
  /// Zeros. The host works on them with up to `threads`, or with 0 with all.
  InstanceArray(Backend& backend, Layout layout, int threads);

  /// Shows the host the instances [first, end), a few megabytes at a time and on several threads.
  void read(int first, int end, const Visitor& visit) const { transfer(first, end, visit, Access::read); }
  /// Likewise, and keeps what is written. Positions that are not written are left as they were, or become 0.
  void write(int first, int end, const Visitor& visit) {
    ++host_writes_;
    transfer(first, end, visit, Access::write);
  }
  /// Likewise, and they are always left as they were.
  void amend(int first, int end, const Visitor& visit) {
    ++host_writes_;
    transfer(first, end, visit, Access::amend);
  }

  /// The rows [first, end) of [instances, parameters], in the flat order.
  [[nodiscard]] std::vector<float> flat(const Plan& plan, int first, int end) const;
  /// `rows` has one for each of those instances, or one for them all.
  void set_flat(const Plan& plan, int first, int end, std::span<const float> rows);

  [[nodiscard]] Address address() const { return buffer_.get(); }
  [[nodiscard]] const Layout& layout() const { return layout_; }
  /// How often the host has written to the vectors.
  [[nodiscard]] std::int64_t host_writes() const { return host_writes_; }

 private:
  enum class Access : std::uint8_t { read, write, amend };
  void transfer(int first, int end, const Visitor& visit, Access access) const;

  Backend* backend_ = nullptr;
  Layout layout_{};
  Buffer buffer_;
  int threads_ = 1;
  std::int64_t host_writes_ = 0;
};

}  // namespace fascicle::engine
