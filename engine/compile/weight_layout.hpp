#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "engine/compile/plan.hpp"
#include "engine/runtime/fail.hpp"

namespace fascicle::engine {

/// Allocates the positions of an instance's vector, and records in the plan's segments which flat parameters lie there.
class WeightLayout {
 public:
  explicit WeightLayout(Plan& plan) : plan_(plan) {}

  int reserve(int count) { return reserve(count, count >= 256 ? 16 : count >= 16 ? 4 : 1); }

  int reserve(int count, int alignment) {
    if (count > std::numeric_limits<int>::max() - plan_.length - alignment) fail("the network has too many links");
    alignment_ = std::max(alignment_, alignment);
    plan_.length = round_up(plan_.length, alignment) + count;
    return plan_.length - count;
  }

  void assign(const Segment& next) {
    if (!plan_.segments.empty()) {
      Segment& last = plan_.segments.back();
      if (last.flat + last.count == next.flat && last.stride == next.stride &&
          last.position + std::int64_t{last.count} * last.stride == next.position) {
        last.count += next.count;
        return;
      }
    }
    plan_.segments.push_back(next);
  }

  /// Gives consecutive flat parameters consecutive positions, and returns the first.
  int store(int flat, int count) {
    const int position = reserve(count);
    if (count > 0) assign({flat, position, count, 1});
    return position;
  }

  /// Pads the vector, so that the next instance's vector has the same alignment. A long one starts on a line of a GPU's
  /// cache, because an optimizer that writes parts of lines is a quarter slower.
  void finish() { reserve(0, plan_.length >= 16384 ? 32 : alignment_); }

 private:
  Plan& plan_;
  int alignment_ = 1;
};

}  // namespace fascicle::engine
