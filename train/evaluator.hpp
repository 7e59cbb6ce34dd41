#pragma once

#include <optional>

#include "engine/batch/device_batch.hpp"
#include "engine/runtime/instance_scalars.hpp"
#include "fascicle/train.hpp"
#include "train/data.hpp"

namespace fascicle::training {

/// Measures and ranks the batch's instances. With validation data it keeps each one's best weights so far.
///
/// From a check until training resumes, the batch holds a copy of the kept weights, and `aside_` the current ones.
/// An instance whose weights the caller changes in that time resumes from the changed weights.
class Evaluator {
 public:
  /// `validation` may be null. The batch and the data must outlive the evaluator.
  Evaluator(engine::DeviceBatch& batch, const Data& training, const Data* validation, std::size_t sequence_length);

  /// Fills in the errors and the ranking. Afterwards the batch holds the weights that have these errors.
  void evaluate(TrainResult& result);
  /// Puts the current weights back in the batch, so that training can continue.
  void resume();

  void save(TrainerState& state) const;
  void restore(const TrainerState& state);

 private:
  [[nodiscard]] engine::PassOp loss_on(const Data& data) const;
  /// The training error of the weights that are in the batch.
  [[nodiscard]] std::vector<float> measure();
  void validate(TrainResult& result);
  void rank(TrainResult& result);
  void keep(std::span<const float> rows);
  /// The weights from which training continues, as [instances, parameters].
  [[nodiscard]] std::vector<float> current_weights() const;

  engine::DeviceBatch& batch_;
  const Data& training_;
  const Data* validation_;
  std::size_t sequence_length_;
  engine::InstanceScalars scalars_;
  engine::InstanceArray kept_;
  engine::InstanceArray aside_;
  engine::Operands operands_;
  std::optional<std::size_t> shown_version_;  // of the batch's weights, while the current ones are in `aside_`
  std::vector<float> kept_mse_;               // the kept weights' errors at the last check; empty before the first
  std::vector<float> kept_validation_mse_;
  engine::Task measure_;
  engine::Task validate_;
  engine::Task show_kept_;
  engine::Task show_current_;
};

}  // namespace fascicle::training
