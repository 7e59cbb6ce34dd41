#include "fascicle/campaign.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/inquiry.hpp"
#include "analysis/return_measure.hpp"
#include "analysis/rows.hpp"
#include "formats/io/text.hpp"

namespace fascicle {
namespace {

std::vector<Network> picked_specimens(const Model& model, const std::string& pick, std::uint64_t seed) {
  const std::size_t count = model.parameters.empty() ? 0 : model.network.parameter_count();
  if (model.instances == 0 || model.parameters.size() != model.instances * count) {
    throw Error(fmt::format("the model has {} parameters, but its {} instances need {} each", model.parameters.size(),
                            model.instances, count));
  }
  const auto parameters_of = [&](std::size_t i) { return std::span(model.parameters).subspan(i * count, count); };
  const auto is_sound = [&](std::size_t i) {
    return std::ranges::all_of(parameters_of(i), [](float value) { return std::isfinite(value); });
  };
  if (pick == "mean") {
    std::vector<std::size_t> sound;
    for (std::size_t i = 0; i < model.instances; ++i) {
      if (is_sound(i)) sound.push_back(i);
    }
    if (sound.empty()) throw Error("every instance of the model has diverged");
    return analysis::specimens(model, sound, seed);
  }
  const std::size_t index = pick == "best" ? model.best : formats::to_count(pick).value_or(model.instances);
  if (index >= model.instances) {
    throw UsageError(fmt::format("pick must be best, mean or an index from 0 to {}, not {}", model.instances - 1,
                                 formats::quote(pick)));
  }
  if (!is_sound(index)) throw Error(fmt::format("instance {} has diverged; pick another", index));
  const std::span<const float> own = parameters_of(index);
  return {analysis::specimen({model.network, {own.begin(), own.end()}, model.instances}, index, seed)};
}

BatchOptions placement_of(const BatchOptions& given) {
  return {.seed = given.seed,
          .device = given.device,
          .schedule = given.schedule,
          .variant = given.variant,
          .threads = given.threads,
          .precision = given.precision};
}

}  // namespace

CampaignResult campaign(const Model& model, const Data& data, const CampaignOptions& options) {
  analysis::Inquiry inquiry(options, picked_specimens(model, options.pick, options.batch.seed));
  analysis::check_samples(model.network, data);
  const BatchOptions placement = placement_of(options.batch);
  return inquiry.run(std::make_unique<analysis::DataMeasure>(options.measure, inquiry.specimens(), data, placement),
                     {.batch = placement});
}

CampaignResult campaign(const Model& model, const Environment& environment, const CampaignOptions& options) {
  analysis::Inquiry inquiry(options, picked_specimens(model, options.pick, options.batch.seed));
  const RolloutOptions episodes{.episodes = options.episodes, .seed = options.batch.seed};
  return inquiry.run(std::make_unique<analysis::ReturnMeasure>(environment, episodes),
                     {.batch = placement_of(options.batch)});
}

}  // namespace fascicle
