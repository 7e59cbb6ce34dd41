#include "train/search/fitness_pass.hpp"

#include <mutex>

namespace fascicle::training {

using namespace engine;

FitnessPass::FitnessPass(DeviceBatch& batch, const Episodes& episodes)
    : episodes(episodes),
      batch_(batch),
      starts_(batch.backend, episodes),
      fitness_(batch.backend, 1, batch.instances()) {
  require_memory(batch.backend, 1.0 * batch.instances() * static_cast<double>(episodes.record_floats()),
                 "the record of the episodes");
  record_ = batch.backend.allocate(batch.instances() * episodes.record_floats());
  const PassOp placed = episodes_op(batch, episodes, fitness_.address());
  task_ = prepare(batch.backend, {placed});
  path = batch.backend.describe(placed.placement);
}

void FitnessPass::set_normalisation(std::span<const float> values) {
  const std::scoped_lock lock(*batch_.stream_order);
  if (!values.empty()) starts_.set_normalisation(values);
}

void FitnessPass::launch(std::uint64_t seed, int epoch) {
  const std::scoped_lock lock(*batch_.stream_order);
  batch_.launch(task_, starts_.draw(batch_, seed, epoch, record_.get()));
}

View FitnessPass::fitness() const {
  return {static_cast<const float*>(fitness_.address()),
          {static_cast<std::size_t>(batch_.instances())},
          batch_.backend.memory()};
}

std::vector<float> FitnessPass::downloaded_fitness() const {
  const std::scoped_lock lock(*batch_.stream_order);
  return fitness_.row(LOSS);
}

std::vector<float> FitnessPass::record() const {
  const std::scoped_lock lock(*batch_.stream_order);
  std::vector<float> values(batch_.instances() * episodes.record_floats());
  batch_.backend.download(record_.get(), 0, values);
  return values;
}

void FitnessPass::set_record(std::span<const float> record) {
  const std::scoped_lock lock(*batch_.stream_order);
  batch_.backend.upload(record, record_.get(), 0);
}

}  // namespace fascicle::training
