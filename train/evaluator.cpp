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
constexpr float nothing_kept = std::numeric_limits<float>::infinity();

}  // namespace

Evaluator::Evaluator(DeviceBatch& batch, const Data& training, const Data& validation, const RowChoices& rows,
                     const TrainOptions& options, Metric judge)
    : batch_(batch),
      training_(batch, training, rows.training, options),
      judge_(judge),
      patience_(static_cast<double>(options.patience) * static_cast<double>(options.check_every)),
      scalars_(batch.backend, OWN_SCALARS, batch.instances()) {
  if (!rows.validation) return;
  validation_.emplace(batch, validation, *rows.validation, options);
  const Layout& layout = batch.weights.layout();
  require_memory(batch.backend, 3.0 * static_cast<double>(element_count(layout)), "the weights and the best so far");
  kept_ = batch.zeros(layout);
  aside_ = batch.zeros(layout);
  // An instance that diverges before its first check keeps no weights. NaNs stop it from looking healthy.
  keep(std::vector(batch.plan.summary.parameters, std::numeric_limits<float>::quiet_NaN()));
  kept_loss_ = kept_validation_mse_ = std::vector(batch.instances(), nothing_kept);
  kept_epoch_.resize(batch.instances());

  Operands operands{.vectors = {batch.weights.address()}, .scalars = scalars_.address()};
  operands.vectors[BEST_WEIGHT] = kept_.address();
  keep_better_ =
      prepare(batch.backend,
              {RuleOp{batch.rule_args(keep_better_rule, layout, OWN_SCALARS), operands, batch.requested.threads}});

  RuleOp exchange{batch.rule_args(exchange_rule, layout, OWN_SCALARS), operands, batch.requested.threads};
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

void Evaluator::keep(std::span<const float> rows) {
  kept_.set_flat(batch_.plan, 0, batch_.instances(), rows);
  batch_.fixed_parameters.impose(kept_, 0, batch_.instances());
  kept_mse_.clear();
}

void Evaluator::evaluate(TrainResult& result) {
  result.mse = result.current_mse = training_.measure(Metric::mse);
  if (validation_) {
    validate(result);
  } else {
    result.loss = judge_ == Metric::mse ? result.mse : training_.measure(judge_);
    for (std::size_t i = 0; i < result.mse.size(); ++i) {
      if (std::isnan(result.mse[i]) || std::isnan(result.loss[i])) result.mse[i] = result.loss[i] = diverged_error;
    }
  }
  rank(result);
}

void Evaluator::validate(TrainResult& result) {
  result.current_validation_mse = validation_->measure(Metric::mse);
  const std::vector<float> loss = judge_ == Metric::mse ? result.current_validation_mse : validation_->measure(judge_);
  const std::size_t count = loss.size();
  const auto epoch = static_cast<float>(result.epochs);
  std::vector<float> change(count);  // the rule compares it with a RECORD of 0
  std::vector<bool> diverged(count);
  any_improving_ = false;
  for (std::size_t i = 0; i < count; ++i) {
    // An instance that is done still trains, but nothing of that counts. So its result does not depend on the others.
    if (patience_ > 0 && epoch - kept_epoch_[i] > patience_) continue;
    diverged[i] = std::isnan(loss[i]) || std::isnan(result.current_validation_mse[i]);
    const bool better = !diverged[i] && loss[i] < kept_loss_[i];
    if (better || diverged[i]) kept_epoch_[i] = epoch;
    any_improving_ = any_improving_ || (!diverged[i] && epoch - kept_epoch_[i] < patience_);
    if (!better) continue;
    change[i] = -1;
    kept_loss_[i] = loss[i];
    kept_validation_mse_[i] = result.current_validation_mse[i];
    if (!kept_mse_.empty()) kept_mse_[i] = result.current_mse[i];
  }
  scalars_.set_row(LOSS, change);
  batch_.launch(keep_better_, {});
  batch_.launch(show_kept_, {});
  shown_version_ = ++batch_.weights_version;

  // Kept weights were the current ones at some check, so only a first check has to measure their training error.
  if (kept_mse_.empty()) kept_mse_ = training_.measure(Metric::mse);
  result.mse = kept_mse_;
  result.validation_mse = kept_validation_mse_;
  result.validation_loss = kept_loss_;
  // An instance that has diverged is reported as NaN, even if it kept good weights earlier.
  for (std::size_t i = 0; i < count; ++i) {
    if (diverged[i] || std::isnan(result.mse[i]))
      result.mse[i] = result.validation_mse[i] = result.validation_loss[i] = diverged_error;
  }
}

void Evaluator::rank(TrainResult& result) {
  const std::vector<float>& scores = validation_ ? result.validation_loss : result.loss;
  if (batch_.part.join) {
    for (std::vector<float>* errors : {&result.mse, &result.current_mse, &result.loss, &result.validation_mse,
                                       &result.current_validation_mse, &result.validation_loss}) {
      if (!errors->empty()) *errors = batch_.joined(*errors);
    }
    result.ranking = rank_on_host(scores);
  } else {
    scalars_.set_row(LOSS, scores);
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
  if (!validation_) return;
  state.arrays["kept_weights"] = kept_.flat(batch_.plan, 0, batch_.instances());
  state.arrays["kept_error"] = kept_validation_mse_;
  if (patience_ > 0) state.arrays["kept_epoch"] = kept_epoch_;
}

void Evaluator::restore(const TrainerState& state) {
  const std::size_t size = batch_.instances() * batch_.plan.summary.parameters;
  const std::vector<float>& weights = array_in(state, "weights", size);
  if (validation_) {
    const std::vector<float>& records = array_in(state, "kept_error", batch_.instances());
    const std::vector<float>& kept = array_in(state, "kept_weights", size);
    if (patience_ > 0) kept_epoch_ = array_in(state, "kept_epoch", batch_.instances());
    keep(kept);
    kept_loss_ = kept_validation_mse_ = records;
    // A state has only the mse, as in release 0.1.0, so another loss is measured anew.
    if (judge_ != Metric::mse) {
      batch_.set_weights(0, batch_.instances(), kept);
      kept_loss_ = validation_->measure(judge_);
      std::ranges::replace_if(kept_loss_, [](float loss) { return std::isnan(loss); }, nothing_kept);
    }
  }
  batch_.set_weights(0, batch_.instances(), weights);
  shown_version_.reset();
}

}  // namespace fascicle::training
