#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/runtime/fail.hpp"
#include "engine/runtime/instance_array.hpp"
#include "engine/runtime/instance_scalars.hpp"
#include "engine/runtime/samples.hpp"

namespace fascicle::engine {

/// Zeroes the vectors of the instances whose entry in a mask is not 0. If each vector consists of several `parts`, the
/// mask is [instances, parts].
class MaskedZero {
 public:
  MaskedZero(Backend& backend, const InstanceArray& vectors, int threads, int parts = 1)
      : backend_(backend),
        entries_{vectors.layout().instances, parts, vectors.layout().interleave, 0},
        flags_(backend, 1, static_cast<int>(element_count(entries_))) {
    if (vectors.layout().length == 0) return;
    RuleArgs rule_args{};
    rule_args.rule = forget_rule;
    // The rule takes each part for an instance. Their flags are then interleaved as the vectors are.
    rule_args.layout = {static_cast<int>(element_count(entries_)), vectors.layout().length / parts, entries_.interleave,
                        0};
    rule_args.scalars = 1;
    rule_args.stride = scalar_stride(rule_args.layout.instances);
    rule_args.sums = none;
    task_ = backend.prepare(RuleOp{rule_args, {.vectors = {vectors.address()}, .scalars = flags_.address()}, threads});
  }

  void erase(std::span<const std::uint8_t> mask) {
    widened_.assign(mask.begin(), mask.end());
    erase(widened_);
  }

  void erase(const View& mask) {
    const std::size_t count = mask.shape.count();
    if (count != std::size_t{1} * entries_.instances * entries_.length)
      fail("the mask has {} entries, but there are {} instances", count, entries_.instances);
    if (!task_.launch) return;
    if (mask.memory == Memory::host && entries_.length == 1) {
      flags_.set_row(FORGET_WANTED, {mask.data, count});
    } else {
      const PackArgs how{.layout = entries_, .width = entries_.length, .pitch = entries_.length, .into_vectors = 1};
      backend_.pack(how, flags_.address(), staged_.in(backend_, mask), nullptr);
    }
    task_.launch({});
  }

 private:
  Backend& backend_;
  Layout entries_;  // of the mask, on the device
  InstanceScalars flags_;
  StagingBuffer staged_;
  std::vector<float> widened_;
  Task task_;
};

}  // namespace fascicle::engine
