#include "train/meter.hpp"

#include <algorithm>
#include <cmath>

namespace fascicle::training {

using namespace engine;

Meter::Meter(DeviceBatch& batch, const Data& data, const RowChoice& choice, const TrainOptions& options)
    : batch_(batch),
      data_(data),
      choice_(choice),
      objective_{options.loss, options.quantile},
      args_(batch.pass_args(data.samples, batch.weights.layout(), options.sequence_length)),
      scalars_(batch.backend, OWN_SCALARS, batch.instances()) {
  args_.scalars = OWN_SCALARS;
}

Task Meter::prepare(Metric metric) {
  Samples samples = data_.samples;
  samples.listed = !choice_.takes_all_alike();
  if (samples.listed && !feed_) feed_.emplace(batch_, choice_, Pace{}, args_).start_epoch(0);
  const Operands operands{.vectors = {batch_.weights.address()},
                          .scalars = scalars_.address(),
                          .order = feed_ ? feed_->address() : nullptr};
  Pass pass = loss_pass(batch_.plan, samples, metric, metric == Metric::mse ? Objective{} : objective_);
  return engine::prepare(batch_.backend, {batch_.pass_op(std::move(pass), args_, operands)});
}

std::vector<float> Meter::measure(Metric metric) {
  if (!tasks_.contains(metric)) tasks_.emplace(metric, prepare(metric));
  batch_.launch(tasks_.at(metric), data_.call);
  std::vector<float> errors = scalars_.row(LOSS);
  std::ranges::replace_if(errors, [](float error) { return !std::isfinite(error); }, NAN);
  return errors;
}

}  // namespace fascicle::training
