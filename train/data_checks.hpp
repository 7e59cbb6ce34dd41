// Checks of the values in a caller's data, made once before training changes any weight.
#pragma once

#include <cstddef>
#include <limits>
#include <string_view>
#include <vector>

#include "engine/batch/device_batch.hpp"
#include "fascicle/train.hpp"

namespace fascicle::training {

struct Interval {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();
};

/// Throws if a value is NaN or infinite, and says where it is. Otherwise returns the range of each of the `columns` or,
/// for patches, of each channel. An array on the device is downloaded a piece at a time.
std::vector<Interval> require_finite(engine::Backend& backend, const View& array, std::size_t columns,
                                     std::string_view name);

/// Requires the training and validation data to be finite, and warns through the Scope if the training targets lie
/// outside the range of the output activations. The shapes must have been checked.
void check_data(const engine::DeviceBatch& batch, const engine::Samples& samples, const View& inputs,
                const View& targets, const TrainOptions& options);

}  // namespace fascicle::training
