#pragma once

#include <map>
#include <optional>
#include <vector>

#include "engine/runtime/instance_scalars.hpp"
#include "train/row_feed.hpp"

namespace fascicle::training {

/// Measures each instance of a batch on its own rows of a table. The batch, the data and the choice must outlive it.
class Meter {
 public:
  Meter(engine::DeviceBatch& batch, const Data& data, const RowChoice& choice, const TrainOptions& options);

  /// Of the weights that are in the batch. An error that is not finite becomes NaN.
  [[nodiscard]] std::vector<float> measure(engine::Metric metric);

 private:
  [[nodiscard]] engine::Task prepare(engine::Metric metric);

  engine::DeviceBatch& batch_;
  const Data& data_;
  const RowChoice& choice_;
  engine::Objective objective_;
  engine::PassArgs args_;
  engine::InstanceScalars scalars_;
  // These are made on first use, since a caller who only queues epochs needs none.
  std::optional<RowFeed> feed_;
  std::map<engine::Metric, engine::Task> tasks_;
};

}  // namespace fascicle::training
