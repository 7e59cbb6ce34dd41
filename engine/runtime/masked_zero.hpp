#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/runtime/fail.hpp"
#include "engine/runtime/instance_array.hpp"
#include "engine/runtime/instance_scalars.hpp"
#include "engine/runtime/samples.hpp"

namespace fascicle::engine {

/// Zeroes the vectors of the instances whose entry in a mask is not 0.
class MaskedZero {
 public:
  MaskedZero(Backend& backend, const InstanceArray& vectors, int threads)
      : backend_(backend), instances_(vectors.layout().instances), flags_(backend, 1, instances_) {
    if (vectors.layout().length == 0) return;
    RuleArgs rule_args{};
    rule_args.rule = forget_rule;
    rule_args.layout = vectors.layout();
    rule_args.scalars = 1;
    rule_args.stride = scalar_stride(instances_);
    rule_args.sums = none;
    task_ = backend.prepare(RuleOp{rule_args, {.vectors = {vectors.address()}, .scalars = flags_.address()}, threads});
  }

  void erase(std::span<const std::uint8_t> mask) {
    widened_.assign(mask.begin(), mask.end());
    erase(widened_);
  }

  void erase(const View& mask) {
    const std::size_t count = mask.shape.count();
    if (std::cmp_not_equal(count, instances_))
      fail("the mask has {} entries, but there are {} instances", count, instances_);
    if (!task_.launch) return;
    if (mask.memory == Memory::host) {
      flags_.set_row(FORGET_WANTED, {mask.data, count});
    } else {
      const PackArgs how{
          .layout = {.instances = 1, .length = instances_, .interleave = 1}, .width = instances_, .into_vectors = 1};
      backend_.pack(how, flags_.address(), StagingBuffer().in(backend_, mask), nullptr);
    }
    task_.launch({});
  }

 private:
  Backend& backend_;
  int instances_;
  InstanceScalars flags_;
  std::vector<float> widened_;
  Task task_;
};

}  // namespace fascicle::engine
