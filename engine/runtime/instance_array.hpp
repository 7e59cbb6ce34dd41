#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "engine/runtime/backend.hpp"

namespace fascicle::engine {

/// One instance's vector, whose elements are interleaved with the others of its packet.
struct StridedSpan {
  float* first;
  std::size_t stride;

  float& operator[](std::size_t position) const { return first[position * stride]; }
};

/// Copies a row of flat parameters to their positions in an instance's vector. The row may omit `gap` parameters from
/// `gap_start` on, whose positions are then left alone.
void scatter(const Plan& plan, const float* row, StridedSpan elements, std::size_t gap_start = 0, std::size_t gap = 0);

/// Copies an instance's vector to a row of flat parameters.
void gather(const Plan& plan, StridedSpan elements, float* row);

/// Returns the rows with these numbers, of a table that has as many rows as there are numbers.
std::vector<float> rows_at(std::span<const float> rows, std::span<const std::size_t> numbers);

/// A vector for each instance, on a device: weights, their gradient, a trainer's state, or the history.
class InstanceArray {
 public:
  using Visitor = std::function<void(int instance, StridedSpan elements)>;

  InstanceArray() = default;
  /// The vectors start as zeros. The host works on them with up to `threads` threads, or with all if that is 0.
  InstanceArray(Backend& backend, Layout layout, int threads);

  /// Calls `visit` on the host for each of the instances [first, end), a few megabytes at a time and on several
  /// threads.
  void read(int first, int end, const Visitor& visit) const { transfer(first, end, visit, Access::read); }
  /// As `read`, but stores what the visitor writes. Other positions may become 0, which can save the download.
  void write(int first, int end, const Visitor& visit) {
    ++host_writes_;
    transfer(first, end, visit, Access::write);
  }
  /// As `write`, but other positions always keep their values.
  void amend(int first, int end, const Visitor& visit) {
    ++host_writes_;
    transfer(first, end, visit, Access::amend);
  }

  /// Returns the flat parameters of the instances [first, end), a row for each.
  [[nodiscard]] std::vector<float> flat(const Plan& plan, int first, int end) const;
  /// `rows` has a row for each of the instances [first, end), or one row for them all.
  void set_flat(const Plan& plan, int first, int end, std::span<const float> rows);

  /// Gives each instance the vector of the instance that a table on the device names.
  void select(Address sources);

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
