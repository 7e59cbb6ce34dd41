#include "fascicle/checkpoint.hpp"

#include "api/checkpoint_file.hpp"
#include "devices/devices.hpp"
#include "engine/runtime/fail.hpp"
#include "engine/runtime/samples.hpp"
#include "formats/models/shards.hpp"
#include "train/options.hpp"

namespace fascicle {
namespace {

std::string digest_of_arrays(const Batch& batch, std::initializer_list<View> arrays) {
  api::Digest digest;
  for (const View& array : arrays) {
    const std::size_t count = engine::stored_floats(array);
    if (array.memory == Memory::host) {
      digest.add(std::span(array.data, count));
      continue;
    }
    std::vector<float> copy(count);
    open_backend(batch.path().device).download(const_cast<float*>(array.data), 0, copy);
    digest.add(copy);
  }
  return digest.text();
}

}  // namespace

TrainResult train(Batch& batch, View inputs, View targets, TrainOptions options, const CheckpointOptions& checkpoint,
                  const std::function<bool(const TrainResult&)>& on_check) {
  if (batch.options().part.whole > batch.instances()) engine::refuse("a part of a job cannot keep a checkpoint alone");
  options = training::with_trainer(std::move(options), batch.network());
  // A trainer may adapt the network to the data, so the record takes it first. It leaves out the batch's weights, which
  // resuming replaces, so that the batch of the first call can be given again.
  const Network start = batch.network();
  Trainer trainer(batch, inputs, targets, options);
  const api::Digests digests{
      api::digest_of(start).add(std::span<const float>()).text(),
      digest_of_arrays(batch, {inputs, targets, options.validation_inputs, options.validation_targets})};
  api::CheckpointFile file(checkpoint.file, api::training_record(start, digests, options, batch.options()));

  if (checkpoint.resume && file.exists()) {
    TrainerState saved = file.read();
    // The command keeps the curves of its report there too.
    std::erase_if(saved.arrays, [](const auto& array) { return array.first.starts_with(formats::uncut_prefix); });
    trainer.restore(saved);
  } else {
    file.write(api::model_in_training(batch, trainer.state()));
  }
  return trainer.run([&](const TrainResult& check) {
    const bool goes_on = !on_check || on_check(check);
    if (file.due(check, options, !goes_on)) file.renew([&] { return api::model_in_training(batch, trainer.state()); });
    return goes_on;
  });
}

}  // namespace fascicle
