#include "train/judge.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/ranking.hpp"
#include "train/workshop.hpp"

namespace fascicle::training {

using namespace engine;

Judge::Judge(Population& batch, const Data& data, const TrainOptions& options)
    : batch_(batch),
      training_(data),
      sequence_length_(options.sequence_length),
      scalars_(batch.backend, OWN_SCALARS, batch.instances()),
      operands_{.vectors = {batch.weights.address()}, .scalars = scalars_.address()} {
  if (options.validation_inputs.shape.count() + options.validation_targets.shape.count() == 0) return;
  validation_.emplace(batch, options.validation_inputs, options.validation_targets);
  kept_ = batch.zeros(batch.weights.layout());
  // An instance that diverges before its first check has nothing to keep, and must not pass for a healthy one.
  keep(std::vector(batch.plan.summary.parameters, std::numeric_limits<float>::quiet_NaN()));
  operands_.vectors[2] = kept_.address();
  scalars_.fill_row(RECORD, std::numeric_limits<float>::infinity());

  const auto apply = [&](int rule) {
    return Apply{batch.map(rule, kept_.layout(), OWN_SCALARS), operands_, batch.wishes.threads};
  };
  const Choose lower_records{{batch.instances(), 1, scalar_stride(batch.instances())}, operands_};
  validate_ = prepare(batch.backend, {loss_on(*validation_), apply(keep_better_rule), lower_records});
  exchange_ = prepare(batch.backend, {apply(exchange_rule)});
}

Sweep Judge::loss_on(const Data& data) const {
  Job job = batch_.job(data.samples, batch_.weights.layout(), sequence_length_);
  job.scalars = OWN_SCALARS;
  return batch_.sweep(loss_pass(batch_.plan, data.samples, TALLY_MSE, Loss::mse), job, operands_);
}

void Judge::keep(std::span<const float> rows) {
  kept_.set_flat(batch_.plan, 0, batch_.instances(), rows);
  batch_.damage.impose(kept_, 0, batch_.instances());
}

void Judge::judge(TrainResult& result) {
  std::vector<float> latest;  // an instance that has diverged counts as such, whatever weights it has kept
  if (validation_) {
    batch_.launch(validate_, validation_->call);
    latest = scalars_.row(LOSS);
    batch_.launch(exchange_, {});
    exchanged_ = true;
  }
  if (!measure_.launch) measure_ = prepare(batch_.backend, {loss_on(training_)});
  batch_.launch(measure_, training_.call);

  result.mse = scalars_.row(LOSS);
  if (validation_) result.validation_mse = scalars_.row(RECORD);
  std::vector<float>& scores = validation_ ? result.validation_mse : result.mse;
  bool diverged = false;
  for (std::size_t i = 0; i < scores.size(); ++i) {
    if (std::isfinite(result.mse[i]) && (!validation_ || std::isfinite(latest[i]))) continue;
    result.mse[i] = scores[i] = std::numeric_limits<float>::quiet_NaN();
    diverged = true;
  }
  if (batch_.part.join) {
    result.mse = batch_.joined(result.mse);
    if (validation_) result.validation_mse = batch_.joined(result.validation_mse);
    result.ranking = rank_on_host(scores);
  } else {
    if (validation_ || diverged) scalars_.set_row(LOSS, scores);
    result.ranking = batch_.backend.ranking(scalars_.address(), scores.size());
  }
  result.best = result.ranking.front();
  batch_.best = result.best + (batch_.part.join ? 0 : batch_.in_job(0));
}

void Judge::resume() {
  if (std::exchange(exchanged_, false)) batch_.launch(exchange_, {});
}

void Judge::save(TrainerState& state) const {
  state.arrays["weights"] = (exchanged_ ? kept_ : batch_.weights).flat(batch_.plan, 0, batch_.instances());
  if (!validation_) return;
  state.arrays["kept_weights"] = (exchanged_ ? batch_.weights : kept_).flat(batch_.plan, 0, batch_.instances());
  state.arrays["kept_error"] = scalars_.row(RECORD);
}

void Judge::restore(const TrainerState& state) {
  const std::size_t size = batch_.instances() * batch_.plan.summary.parameters;
  const std::vector<float>& weights = array_in(state, "weights", size);
  if (validation_) {
    const std::vector<float>& records = array_in(state, "kept_error", batch_.instances());
    keep(array_in(state, "kept_weights", size));
    scalars_.set_row(RECORD, records);
  }
  batch_.set_weights(0, batch_.instances(), weights);
  exchanged_ = false;
}

}  // namespace fascicle::training
