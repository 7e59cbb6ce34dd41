#pragma once

#include <optional>

#include "engine/batch/device_batch.hpp"
#include "engine/runtime/instance_scalars.hpp"
#include "fascicle/train.hpp"
#include "train/meter.hpp"

namespace fascicle::training {

/// Measures and ranks the batch's instances. With validation data it keeps each one's best weights so far.
///
/// From a check until training resumes, the batch holds a copy of the kept weights, and `aside_` the current ones.
/// An instance whose weights the caller changes in that time resumes from the changed weights.
class Evaluator {
 public:
  /// Instances are kept and ranked by the metric `judge`. The batch, the data and the rows must outlive the evaluator.
  Evaluator(engine::DeviceBatch& batch, const Data& training, const Data& validation, const RowChoices& rows,
            const TrainOptions& options, engine::Metric judge);

  /// Fills in the errors and the ranking at `result.epochs`. Afterwards the batch holds the weights that have these
  /// errors.
  void evaluate(TrainResult& result);
  /// Whether at the last check every instance, of all parts of the job, had diverged or run out of patience.
  [[nodiscard]] bool out_of_patience() const { return patience_ > 0 && !batch_.anywhere(any_improving_); }
  /// Puts the current weights back in the batch, so that training can continue.
  void resume();

  void save(TrainerState& state) const;
  void restore(const TrainerState& state);

 private:
  void validate(TrainResult& result);
  void rank(TrainResult& result);
  void keep(std::span<const float> rows);
  /// The weights from which training continues, as [instances, parameters].
  [[nodiscard]] std::vector<float> current_weights() const;

  engine::DeviceBatch& batch_;
  Meter training_;
  std::optional<Meter> validation_;
  engine::Metric judge_;
  double patience_;  // in epochs
  bool any_improving_ = true;
  engine::InstanceScalars scalars_;
  engine::InstanceArray kept_;
  engine::InstanceArray aside_;
  std::optional<std::size_t> shown_version_;  // of the batch's weights, while the current ones are in `aside_`
  std::vector<float> kept_mse_;               // the kept weights' training errors; empty before the first check
  std::vector<float> kept_validation_mse_;    // this and the next are infinite until an instance has kept weights
  std::vector<float> kept_loss_;
  std::vector<float> kept_epoch_;  // from which patience counts
  engine::Task keep_better_;
  engine::Task show_kept_;
  engine::Task show_current_;
};

}  // namespace fascicle::training
