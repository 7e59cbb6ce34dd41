#pragma once

#include "engine/population.hpp"
#include "engine/scalars.hpp"
#include "fascicle/train.hpp"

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

/// Measures and ranks the batch's instances. With validation data it keeps each one's best weights so far.
class Judge {
 public:
  Judge(engine::Population& batch, const Data& data, const TrainOptions& options);

  /// Fills in the errors and the ranking, and leaves the weights that they are of in the batch.
  void judge(TrainResult& result);
  /// Puts back the weights that training goes on from.
  void resume();

  void save(TrainerState& state) const;
  void restore(const TrainerState& state);

 private:
  [[nodiscard]] engine::Sweep loss_on(const Data& data) const;
  void keep(std::span<const float> rows);

  engine::Population& batch_;
  const Data& training_;
  std::optional<Data> validation_;
  std::size_t sequence_length_;
  engine::Scalars scalars_;
  engine::Vectors kept_;
  engine::Operands operands_;
  bool exchanged_ = false;  // the batch holds the kept weights, and `kept_` the current ones
  engine::Task measure_;
  engine::Task validate_;
  engine::Task exchange_;
};

}  // namespace fascicle::training
