#pragma once

#include "engine/batch/device_batch.hpp"

namespace fascicle::training {

/// A trainer's inputs and targets on the device. Arrays on the host are copied, and those on the device are borrowed.
class Data {
 public:
  Data(engine::DeviceBatch& batch, const View& inputs, const View& targets)
      : samples(engine::samples_of(batch.plan, batch.instances(), inputs, targets)) {
    call = staging_.in(batch.backend, samples, inputs, targets);
  }

  engine::Samples samples;
  engine::Call call;

 private:
  engine::SampleStaging staging_;
};

}  // namespace fascicle::training
