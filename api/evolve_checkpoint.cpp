#include <algorithm>

#include "api/checkpoint_file.hpp"
#include "fascicle/checkpoint.hpp"

namespace fascicle {
namespace {

/// Every part of a job has the evolution's whole state, so the first writes it alone.
class EvolutionCheckpoint final : public api::CheckpointFile {
 public:
  EvolutionCheckpoint(const std::filesystem::path& file, api::Record record, Part part)
      : CheckpointFile(file, std::move(record)), part_(std::move(part)) {}

 private:
  [[nodiscard]] bool agreed(bool here, bool urgent) const override {
    const std::array own{urgent || (part_.first == 0 && here) ? 1.0F : 0.0F};
    return part_.join ? std::ranges::count(part_.join(own), 1.0F) > 0 : own[0] != 0;
  }
  void save_all_parts(const Model& model) const override {
    if (part_.first == 0) write_model(file(), model);
  }

  Part part_;
};

api::Record record_of(const Batch& batch, const Environment& environment, const EvolveOptions& options) {
  // The scaling is left out, because an evolution sets it, and the batch of the first call may be given again.
  Network network = batch.network();
  network.input_scaling.clear();
  api::Digest world = api::Digest().add(environment.text());
  for (const auto& [name, value] : environment.constants()) world.add(fmt::format("{} {}", name, value));
  api::Record record{{"the model", api::whole_digest({&network, 1})},
                     {"the environment", world.text()},
                     {"the scaling of the observations", options.normalise ? "on" : "off"},
                     {"--instances", fmt::to_string(std::max(batch.instances(), batch.options().part.whole))},
                     {"--seed", fmt::to_string(batch.options().seed)},
                     {"--precision", batch.options().precision},
                     {"--trainer", options.trainer},
                     {"--episodes", fmt::to_string(options.episodes)},
                     {"--test-episodes", fmt::to_string(options.test_episodes)},
                     {"--steps", fmt::to_string(options.steps > 0 ? options.steps : environment.steps())},
                     {"--check-every", fmt::to_string(options.check_every)}};
  for (const auto& [name, value] : options.settings) record[api::option_for(name)] = fmt::to_string(value);
  return record;
}

}  // namespace

EvolveResult evolve(Batch& batch, const Environment& environment, const EvolveOptions& options,
                    const CheckpointOptions& checkpoint, const std::function<bool(const EvolveResult&)>& on_check) {
  EvolutionCheckpoint file(checkpoint.file, record_of(batch, environment, options), batch.options().part);
  Evolution evolution(batch, environment, options);
  const auto as_model = [&] { return Model{.network = evolution.best(), .training = evolution.state()}; };
  if (checkpoint.resume && file.exists()) {
    evolution.restore(file.read());
  } else {
    file.write(as_model());
  }
  return evolution.run([&](const EvolveResult& check) {
    const bool goes_on = !on_check || on_check(check);
    if (file.due(!goes_on || !check.stopped.empty())) file.renew(as_model);
    return goes_on;
  });
}

}  // namespace fascicle
