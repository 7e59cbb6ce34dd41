// Batch::predict: a run whose outputs stay on the device, and their mean over the instances.
#include "engine/batch/ensemble_mean.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "engine/batch/batch_impl.hpp"
#include "engine/runtime/fail.hpp"

namespace fascicle {

engine::EnsembleMean::EnsembleMean(DeviceBatch& batch) : batch_(batch) {
  const auto gives_winner = [&](const Links& entry) {
    return entry.pool == Pool::winner && std::ranges::count(batch.network.outputs, entry.to) > 0;
  };
  if (batch.instances() > 1 && batch.network.unsupervised && std::ranges::any_of(batch.network.links, gives_winner)) {
    fail("the winners of maps have no mean");
  }
}

engine::EnsembleMean::Changes engine::EnsembleMean::changes() const {
  return {batch_.launches(), batch_.weights.host_writes(), batch_.weights_version};
}

void engine::EnsembleMean::choose_instances() {
  const std::scoped_lock lock(*batch_.stream_order);
  if (seen_ == changes()) return;
  std::vector<std::uint8_t> diverged(batch_.instances());
  batch_.weights.read(0, batch_.instances(), [&](int instance, StridedSpan elements) {
    std::vector<float> row(batch_.plan.summary.parameters);
    gather(batch_.plan, elements, row.data());
    // A weight that is stuck at infinity is a fault to be studied, and no sign of divergence.
    batch_.fixed_parameters.keep_fixed(instance, {}, row);
    diverged[instance] = std::ranges::all_of(row, [](float value) { return std::isfinite(value); }) ? 0 : 1;
  });
  std::vector<int> chosen;
  for (int instance = 0; instance < batch_.instances(); ++instance) {
    if (diverged[instance] == 0) chosen.push_back(instance);
  }
  if (chosen.empty()) fail("every instance has diverged");
  chosen_ = upload_table(batch_.backend, chosen);
  count_ = static_cast<int>(chosen.size());
}

MutableView engine::EnsembleMean::outputs_for(std::size_t samples) {
  const Shape shape{static_cast<std::size_t>(batch_.instances()), samples, batch_.plan.outputs.size()};
  if (shape.count() > capacity_) {
    const std::scoped_lock lock(*batch_.stream_order);
    require_memory(batch_.backend, static_cast<double>(shape.count()), "the outputs of all instances");
    outputs_ = batch_.backend.allocate(shape.count());
    capacity_ = shape.count();
  }
  return {static_cast<float*>(outputs_.get()), shape, batch_.backend.memory()};
}

void engine::EnsembleMean::reduce(const View& outputs, const MutableView& mean) {
  const std::scoped_lock lock(*batch_.stream_order);
  Backend& backend = batch_.backend;
  backend.mean_of_rows(outputs_.get(), outputs.shape[1] * outputs.shape[2], chosen_.get(), count_,
                       mean_.out(backend, mean));
  mean_.back(backend, mean);
  seen_ = changes();
}

std::vector<float> Batch::predict(View inputs) {
  const engine::Rows rows = engine::rows_of(inputs, impl_->instances(), impl_->plan.inputs, "the inputs");
  std::vector<float> outputs(rows.count * impl_->plan.outputs.size());
  predict(inputs, outputs);
  return outputs;
}

void Batch::predict(View inputs, MutableView outputs) {
  const engine::Rows rows = engine::rows_of(inputs, impl_->instances(), impl_->plan.inputs, "the inputs");
  const auto samples = static_cast<std::size_t>(rows.count);
  const auto input_count = static_cast<std::size_t>(impl_->plan.inputs);
  const std::size_t output_count = impl_->plan.outputs.size();
  engine::require_shape(outputs, {samples, output_count}, "the outputs");
  if (samples == 0) return;
  engine::EnsembleMean& mean = impl_->ensemble_mean ? *impl_->ensemble_mean : impl_->ensemble_mean.emplace(*impl_);
  mean.choose_instances();
  const auto average = [&](const View& from, std::size_t count, const MutableView& to) {
    const MutableView all = mean.outputs_for(count);
    run(from, all);
    mean.reduce(all, to);
  };
  // Taking some rows at a time bounds the memory. That needs plain rows, and addresses that can be offset.
  if (rows.own || rows.patches || inputs.memory == Memory::opencl || outputs.memory == Memory::opencl) {
    return average(inputs, samples, outputs);
  }
  constexpr std::size_t most_floats = std::size_t{1} << 24U;
  const std::size_t most_rows = std::max<std::size_t>(most_floats / instances() / output_count, 1);
  for (std::size_t first = 0; first < samples; first += most_rows) {
    const std::size_t count = std::min(most_rows, samples - first);
    average({inputs.data + first * input_count, {count, input_count}, inputs.memory}, count,
            {outputs.data + first * output_count, {count, output_count}, outputs.memory});
  }
}

}  // namespace fascicle
