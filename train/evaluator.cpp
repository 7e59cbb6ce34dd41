#include "train/evaluator.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "engine/runtime/ranking.hpp"
#include "train/program_builder.hpp"

namespace fascicle::training {

using namespace engine;

namespace {

constexpr float diverged_error = std::numeric_limits<float>::quiet_NaN();

std::vector<float> with_nan_if_diverged(std::vector<float> errors) {
  std::ranges::replace_if(errors, [](float error) { return !std::isfinite(error); }, diverged_error);
  return errors;
}

}  // namespace

Evaluator::Evaluator(DeviceBatch& batch, const Data& training, const Data* validation, std::size_t sequence_length)
    : batch_(batch),
      training_(training),
      validation_(validation),
      sequence_length_(sequence_length),
      scalars_(batch.backend, OWN_SCALARS, batch.instances()),
      operands_{.vectors = {batch.weights.address()}, .scalars = scalars_.address()} {
  if (validation_ == nullptr) return;
  const Layout& layout = batch.weights.layout();
  require_memory(batch.backend, 3.0 * static_cast<double>(element_count(layout)), "the weights and the best so far");
  kept_ = batch.zeros(layout);
  aside_ = batch.zeros(layout);
  // An instance that diverges before its first check keeps no weights. NaNs stop it from looking healthy.
  keep(std::vector(batch.plan.summary.parameters, std::numeric_limits<float>::quiet_NaN()));
  operands_.vectors[BEST_WEIGHT] = kept_.address();
  scalars_.fill_row(RECORD, std::numeric_limits<float>::infinity());

  const RuleOp keep_better{batch.rule_args(keep_better_rule, layout, OWN_SCALARS), operands_, batch.requested.threads};
  const SelectOp lower_records{{batch.instances(), 1, scalar_stride(batch.instances())}, operands_};
  validate_ = prepare(batch.backend, {loss_on(*validation_), keep_better, lower_records});

  RuleOp exchange{batch.rule_args(exchange_rule, layout, OWN_SCALARS), operands_, batch.requested.threads};
  exchange.operands.vectors[BEST_WEIGHT] = aside_.address();
  RuleOp copy_kept{
      batch.rule_args(copy_last_rule, layout, 0), {.scalars = scalars_.address()}, batch.requested.threads};
  copy_kept.operands.vectors[WEIGHT] = aside_.address();
  copy_kept.operands.vectors[LAST_VECTOR] = kept_.address();
  copy_kept.rule_args.swarm_size = copy_kept.rule_args.span = 1;
  copy_kept.rule_args.interleave = layout.interleave;
  show_kept_ = prepare(batch.backend, {copy_kept, exchange});
  show_current_ = prepare(batch.backend, {exchange});
}

PassOp Evaluator::loss_on(const Data& data) const {
  PassArgs args = batch_.pass_args(data.samples, batch_.weights.layout(), sequence_length_);
  args.scalars = OWN_SCALARS;
  return batch_.pass_op(loss_pass(batch_.plan, data.samples), args, operands_);
}

void Evaluator::keep(std::span<const float> rows) {
  kept_.set_flat(batch_.plan, 0, batch_.instances(), rows);
  batch_.fixed_parameters.impose(kept_, 0, batch_.instances());
  kept_mse_.clear();
}

std::vector<float> Evaluator::measure() {
  if (!measure_.launch) measure_ = prepare(batch_.backend, {loss_on(training_)});
  batch_.launch(measure_, training_.call);
  return with_nan_if_diverged(scalars_.row(LOSS));
}

void Evaluator::evaluate(TrainResult& result) {
  result.mse = result.current_mse = measure();
  if (validation_ != nullptr) validate(result);
  rank(result);
}

void Evaluator::validate(TrainResult& result) {
  batch_.launch(validate_, validation_->call);
  result.current_validation_mse = with_nan_if_diverged(scalars_.row(LOSS));
  result.validation_mse = scalars_.row(RECORD);
  batch_.launch(show_kept_, {});
  shown_version_ = ++batch_.weights_version;

  // Kept weights were the current ones at some check, so only a first check has to measure their training error.
  if (kept_mse_.empty()) {
    kept_mse_ = measure();
  } else {
    for (std::size_t i = 0; i < kept_mse_.size(); ++i) {
      if (result.validation_mse[i] < kept_validation_mse_[i]) kept_mse_[i] = result.current_mse[i];
    }
  }
  kept_validation_mse_ = result.validation_mse;
  result.mse = kept_mse_;

  // An instance that has diverged is reported as NaN, even if it kept good weights earlier.
  for (std::size_t i = 0; i < result.mse.size(); ++i) {
    if (std::isnan(result.mse[i]) || std::isnan(result.current_validation_mse[i]))
      result.mse[i] = result.validation_mse[i] = diverged_error;
  }
}

void Evaluator::rank(TrainResult& result) {
  const bool validates = validation_ != nullptr;
  const std::vector<float>& scores = validates ? result.validation_mse : result.mse;
  if (batch_.part.join) {
    result.mse = batch_.joined(result.mse);
    result.current_mse = validates ? batch_.joined(result.current_mse) : result.mse;
    if (validates) {
      result.validation_mse = batch_.joined(result.validation_mse);
      result.current_validation_mse = batch_.joined(result.current_validation_mse);
    }
    result.ranking = rank_on_host(scores);
  } else {
    const bool diverged = std::ranges::any_of(scores, [](float score) { return std::isnan(score); });
    if (validates || diverged) scalars_.set_row(LOSS, scores);
    result.ranking = batch_.backend.ranking(scalars_.address(), scores.size());
  }
  result.best = result.ranking.front();
  batch_.set_best(result.best + (batch_.part.join ? 0 : batch_.global_index(0)));
}

std::vector<float> Evaluator::current_weights() const {
  const auto rows_in = [&](const InstanceArray& vectors) { return vectors.flat(batch_.plan, 0, batch_.instances()); };
  if (!shown_version_) return rows_in(batch_.weights);
  std::vector<float> current = rows_in(aside_);
  if (*shown_version_ == batch_.weights_version) return current;
  const std::vector<float> shown = rows_in(kept_);
  const std::vector<float> edited = rows_in(batch_.weights);
  const std::size_t width = batch_.plan.summary.parameters;
  for (std::size_t first = 0; first < current.size(); first += width) {
    // Bits are compared, since the weights of an instance that has kept nothing are NaN.
    if (std::memcmp(&edited[first], &shown[first], width * sizeof(float)) != 0)
      std::copy_n(&edited[first], width, &current[first]);
  }
  return current;
}

void Evaluator::resume() {
  if (shown_version_ == batch_.weights_version) {
    batch_.launch(show_current_, {});
  } else if (shown_version_) {
    batch_.set_weights(0, batch_.instances(), current_weights());
  }
  shown_version_.reset();
  ++batch_.weights_version;
}

void Evaluator::save(TrainerState& state) const {
  state.arrays["weights"] = current_weights();
  if (validation_ == nullptr) return;
  state.arrays["kept_weights"] = kept_.flat(batch_.plan, 0, batch_.instances());
  state.arrays["kept_error"] = scalars_.row(RECORD);
}

void Evaluator::restore(const TrainerState& state) {
  const std::size_t size = batch_.instances() * batch_.plan.summary.parameters;
  const std::vector<float>& weights = array_in(state, "weights", size);
  if (validation_ != nullptr) {
    const std::vector<float>& records = array_in(state, "kept_error", batch_.instances());
    keep(array_in(state, "kept_weights", size));
    scalars_.set_row(RECORD, records);
  }
  batch_.set_weights(0, batch_.instances(), weights);
  shown_version_.reset();
}

}  // namespace fascicle::training
