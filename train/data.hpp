#pragma once

#include "engine/batch/device_batch.hpp"

namespace fascicle::training {

/// Inputs and targets, on the device for as long as this lasts.
class Data {
 public:
  Data(engine::Population& batch, const View& inputs, const View& targets)
      : samples(engine::samples_of(batch.plan, batch.instances(), inputs, targets)) {
    call = stands_.in(batch.backend, samples, inputs, targets);
  }

  engine::Samples samples;
  engine::Call call;

 private:
  engine::Stands stands_;
};

}  // namespace fascicle::training
